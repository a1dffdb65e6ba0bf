//! The wall clock, and noticing when it jumps.

use std::time::{Duration, Instant, SystemTime};

use pitlane_core::time;
use pitlane_shared::Millis;

/// Smaller disagreements between the clocks are drift or scheduling.
pub const SMALLEST_JUMP_MS: Millis = 3000;

pub fn now() -> Millis {
    time::millis(SystemTime::now())
}

/// Tells time that really passed from a machine's sleep or a clock that was set.
pub struct JumpDetector {
    wall: Millis,
    steady: Instant,
}

pub struct ClockReading {
    pub now: Millis,
    /// How far the clock has jumped since the last reading.
    pub jump: Option<Millis>,
}

impl Default for JumpDetector {
    fn default() -> Self {
        Self {
            wall: now(),
            steady: Instant::now(),
        }
    }
}

impl JumpDetector {
    /// `longest_wait` is the most that the caller meant to wait. On Windows the steady clock runs
    /// on during sleep, and only that tells.
    pub fn read(&mut self, longest_wait: Duration) -> ClockReading {
        let before = std::mem::take(self);
        let passed = (self.steady - before.steady).min(longest_wait);
        let jump = self.wall - before.wall - time::span(passed);
        ClockReading {
            now: self.wall,
            jump: (jump.abs() >= SMALLEST_JUMP_MS).then_some(jump),
        }
    }
}
