//! Wall-clock time as milliseconds, and noticing when it jumps.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use pitlane_shared::Millis;

/// The end of the year 9999. A later time in a log or a message is rejected.
pub const LAST_TIME: Millis = 253_402_300_799_000;
/// Smaller disagreements between the clocks are drift or scheduling.
const SMALLEST_JUMP_MS: Millis = 3000;

pub fn now() -> Millis {
    millis(SystemTime::now())
}

/// Milliseconds since the epoch, or zero for an earlier time.
pub fn millis(time: SystemTime) -> Millis {
    time.duration_since(UNIX_EPOCH).map_or(0, span)
}

/// A duration in milliseconds.
pub fn span(duration: Duration) -> Millis {
    duration.as_millis().try_into().unwrap_or(Millis::MAX)
}

/// A negative span becomes a duration of zero.
pub fn duration(span: Millis) -> Duration {
    Duration::from_millis(span.max(0).unsigned_abs())
}

/// Reads an RFC 3339 time with any offset.
pub fn parse(text: &str) -> Option<Millis> {
    let time: jiff::Timestamp = text.parse().ok()?;
    Some(time.as_millisecond())
}

pub fn zoned(at: Millis, zone: &jiff::tz::TimeZone) -> Result<jiff::ZonedDateTime, jiff::Error> {
    Ok(jiff::Timestamp::from_millisecond(at)?.to_zoned_datetime(zone.clone()))
}

/// Notices when the wall clock jumps, because the machine slept or the clock was set.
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

    /// Returns the time, and how far it has jumped since the last call.
    ///
    /// `longest_wait` is the longest that the caller meant to wait between the calls. On Windows
    /// the steady clock keeps running during sleep, so only a wait longer than that reveals a sleep.
    pub fn read(&mut self, longest_wait: Duration) -> (Millis, Option<Millis>) {
        let current = Self::new();
        let steady_elapsed = (current.steady - self.steady).min(longest_wait);
        let wall_elapsed = current.wall - self.wall;
        *self = current;

        let difference = wall_elapsed - span(steady_elapsed);
        let jump = (difference.abs() >= SMALLEST_JUMP_MS).then_some(difference);
        (self.wall, jump)
    }
}
