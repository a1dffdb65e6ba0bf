//! Conversions between the standard library's times and milliseconds.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::tz::TimeZone;
use pitlane_shared::{Millis, words};

/// The year 9999. No later time from outside is believed.
pub const LAST_TIME: Millis = 253_402_300_799_000;

pub fn millis(time: SystemTime) -> Millis {
    time.duration_since(UNIX_EPOCH).map_or(0, span)
}

pub fn span(duration: Duration) -> Millis {
    duration.as_millis().try_into().unwrap_or(Millis::MAX)
}

/// A negative span is no time at all.
pub fn duration(span: Millis) -> Duration {
    Duration::from_millis(span.max(0).unsigned_abs())
}

/// The earlier of two deadlines, either of which may be missing.
pub fn earliest(one: Option<Millis>, other: Option<Millis>) -> Option<Millis> {
    one.into_iter().chain(other).min()
}

/// `21:30`, or `Thu 21:30` for a time that is not within hours of `now`.
pub fn name(at: Millis, now: Millis, zone: &TimeZone) -> String {
    let format = if (at - now).abs() < words::SAME_DAY_MS {
        "%H:%M"
    } else {
        "%a %H:%M"
    };
    let time = jiff::Timestamp::from_millisecond(at).unwrap_or_default();
    time.to_zoned_datetime(zone.clone())
        .strftime(format)
        .to_string()
}
