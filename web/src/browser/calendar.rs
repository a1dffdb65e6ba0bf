//! Days and times in the browser's time zone.

use js_sys::{Array, Date, Intl, Object, Reflect};
use pitlane_shared::{Board, Millis, words};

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

/// `Fri Dec 25 14:05`
pub fn day_and_minute(at: Millis) -> String {
    format!("{} {}", day(at), minute(at))
}

/// `14:05`, or `Fri 14:05` for a time that is not within hours of `now`.
pub fn near(at: Millis, now: Millis) -> String {
    if (at - now).abs() < words::SAME_DAY_MS {
        minute(at)
    } else {
        format!("{:.3} {}", day(at), minute(at))
    }
}

/// `2026-12-25`
pub fn iso_date(at: Millis) -> String {
    let day = date(at);
    format!(
        "{}-{:02}-{:02}",
        day.get_full_year(),
        day.get_month() + 1,
        day.get_date()
    )
}

/// The sampler names such a time in its own zone, which need not be this browser's.
pub fn localise_limits(board: &mut Board) {
    for session in &mut board.sessions {
        if let Some(until) = session.limited_until {
            session.reason = Some(words::limited_until(&near(until, session.state_since)));
        }
    }
}

pub fn zone() -> Option<String> {
    let options = Intl::DateTimeFormat::new(&Array::new(), &Object::new()).resolved_options();
    Reflect::get(&options, &"timeZone".into()).ok()?.as_string()
}
