//! The time, and the days that it falls in.

use std::ops::Range;
use std::time::SystemTime;

use jiff::tz::TimeZone;
use pitlane_core::time;
use pitlane_shared::Millis;

pub fn now() -> Millis {
    time::millis(SystemTime::now())
}

pub fn zoned(at: Millis, zone: &TimeZone) -> Result<jiff::ZonedDateTime, jiff::Error> {
    Ok(jiff::Timestamp::from_millisecond(at)?.to_zoned_datetime(zone.clone()))
}

/// From the start of the day that `at` is in to the start of the next.
pub fn day_around(at: Millis, zone: &TimeZone) -> anyhow::Result<Range<Millis>> {
    let start = zoned(at, zone)?.start_of_day()?;
    let end = start.tomorrow()?.start_of_day()?;
    Ok(start.timestamp().as_millisecond()..end.timestamp().as_millisecond())
}
