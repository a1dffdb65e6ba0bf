//! Days and times in the browser's time zone.

use js_sys::{Array, Date, Intl, Object, Reflect};
use pitlane_shared::Millis;

fn date(at: Millis) -> Date {
    Date::new(&(at as f64).into())
}

/// The start of the day that is so many days after the one with `at` in it.
pub fn midnight(at: Millis, days_on: i32) -> Millis {
    let day = date(at);
    Date::new_with_year_month_day(
        day.get_full_year(),
        day.get_month() as i32,
        day.get_date() as i32 + days_on,
    )
    .get_time() as Millis
}

/// `Fri Dec 25`
pub fn day(at: Millis) -> String {
    String::from(date(at).to_date_string())
        .chars()
        .take(10)
        .collect()
}

/// `14:05`
pub fn minute(at: Millis) -> String {
    String::from(date(at).to_time_string())
        .chars()
        .take(5)
        .collect()
}

pub fn zone() -> Option<String> {
    let options = Intl::DateTimeFormat::new(&Array::new(), &Object::new()).resolved_options();
    Reflect::get(&options, &"timeZone".into()).ok()?.as_string()
}
