//! Wall-clock time as milliseconds, and noticing when it jumps.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use pitlane_shared::Millis;

/// The year 9999. No later time from outside is believed.
pub const LAST_TIME: Millis = 253_402_300_799_000;
/// Smaller disagreements between the clocks are drift or scheduling.
const SMALLEST_JUMP_MS: Millis = 3000;

pub fn now() -> Millis {
    millis(SystemTime::now())
}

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

/// Reads an RFC 3339 time with any offset.
pub fn parse(text: &str) -> Option<Millis> {
    text.parse::<jiff::Timestamp>()
        .ok()
        .map(|time| time.as_millisecond())
}

pub fn zoned(at: Millis, zone: &jiff::tz::TimeZone) -> Result<jiff::ZonedDateTime, jiff::Error> {
    Ok(jiff::Timestamp::from_millisecond(at)?.to_zoned_datetime(zone.clone()))
}

/// Tells time that really passed from a machine's sleep or a clock that was set.
pub struct JumpDetector {
    wall: Millis,
    steady: Instant,
}

impl JumpDetector {
    pub fn new() -> Self {
        Self {
            wall: now(),
            steady: Instant::now(),
        }
    }

    /// The time, and how far it has jumped since the last call. `longest_wait` is the most that the
    /// caller meant to wait: on Windows the steady clock runs on during sleep, and only that tells.
    pub fn read(&mut self, longest_wait: Duration) -> (Millis, Option<Millis>) {
        let before = std::mem::replace(self, Self::new());
        let passed = (self.steady - before.steady).min(longest_wait);
        let jump = self.wall - before.wall - span(passed);
        (self.wall, (jump.abs() >= SMALLEST_JUMP_MS).then_some(jump))
    }
}
