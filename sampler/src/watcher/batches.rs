//! Takes changes in batches when they come close together, since waking up costs more than reading a line.

use std::time::{Duration, Instant};

use pitlane_host::file_events::Heed;

/// A change that may tell of a request or of a turn's end waits no longer than this.
const URGENT_INTERVAL: Duration = Duration::from_millis(4);
const UNHURRIED_INTERVAL: Duration = Duration::from_millis(85);

pub struct Batches {
    taken_at: Instant,
    /// Between the last two batches. It is `None` once one has been empty.
    gap: Option<Duration>,
}

impl Batches {
    pub fn new(now: Instant) -> Self {
        Self {
            taken_at: now,
            gap: None,
        }
    }

    /// What the next wait heeds, and how long it may last.
    pub fn plan(&self, now: Instant) -> (Heed, Duration) {
        let rest_of =
            |interval: Duration| (self.taken_at + interval).saturating_duration_since(now);
        match self.gap {
            Some(gap) if gap < URGENT_INTERVAL / 2 => (Heed::None, rest_of(URGENT_INTERVAL)),
            Some(gap) if gap < UNHURRIED_INTERVAL * 2 => {
                (Heed::Urgent, rest_of(UNHURRIED_INTERVAL))
            }
            _ => (Heed::All, Duration::MAX),
        }
    }

    pub fn note(&mut self, has_changes: bool, now: Instant) {
        self.gap = has_changes.then(|| now - self.taken_at);
        if has_changes {
            self.taken_at = now;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closer_changes_come_the_fewer_end_a_wait() {
        let mut now = Instant::now();
        let mut batches = Batches::new(now);
        let mut plan_after = |gap_ms, has_changes| {
            now += Duration::from_millis(gap_ms);
            batches.note(has_changes, now);
            batches.plan(now)
        };
        assert!(plan_after(1000, true) == (Heed::All, Duration::MAX));
        assert!(plan_after(50, true) == (Heed::Urgent, UNHURRIED_INTERVAL));
        assert!(plan_after(1, true) == (Heed::None, URGENT_INTERVAL));
        assert!(plan_after(4, true) == (Heed::Urgent, UNHURRIED_INTERVAL));
        assert!(plan_after(85, false) == (Heed::All, Duration::MAX));
    }
}
