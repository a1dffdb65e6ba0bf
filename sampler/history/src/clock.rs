//! The time, and the days that it falls in.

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
