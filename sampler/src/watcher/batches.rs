//! Takes changes in batches when they come close together, since waking up costs more than reading
//! a line.

use std::time::{Duration, Instant};

use pitlane_host::file_events::{Changes, Heed};

/// A change that may tell of a request or of a turn's end waits no longer than this.
const URGENT_INTERVAL: Duration = Duration::from_millis(4);
/// Changes that come closer together than this are a flood, of which even the urgent wait.
const FLOOD_GAP: Duration = Duration::from_micros(500);
const UNHURRIED_INTERVAL: Duration = Duration::from_millis(85);
/// A larger batch may have left more in the OS's queue, which must not wait.
const MAX_SMALL_BATCH: usize = 256;

pub struct Batches {
    taken_at: Instant,
    /// When the unhurried changes were last taken too.
    all_taken_at: Instant,
    /// Between the last two batches. It is `None` once one has been empty.
    gap: Option<Duration>,
}

impl Batches {
    pub fn new(now: Instant) -> Self {
        Self {
            taken_at: now,
            all_taken_at: now,
            gap: None,
        }
    }

    /// What the next wait heeds, and how long it may last.
    pub fn plan(&self, now: Instant) -> (Heed, Duration) {
        let until_urgent = (self.taken_at + URGENT_INTERVAL).saturating_duration_since(now);
        let until_all = (self.all_taken_at + UNHURRIED_INTERVAL).saturating_duration_since(now);
        match self.gap {
            Some(_) if until_all.is_zero() => (Heed::All, Duration::ZERO),
            Some(gap) if gap < FLOOD_GAP => (Heed::None, until_urgent),
            Some(gap) if gap < UNHURRIED_INTERVAL * 2 => (Heed::Urgent, until_all),
            _ => (Heed::All, Duration::MAX),
        }
    }

    pub fn note(&mut self, changes: &Changes, now: Instant) {
        let is_small = (1..MAX_SMALL_BATCH).contains(&changes.paths.len());
        self.gap = is_small.then(|| now - self.taken_at);
        if is_small {
            self.taken_at = now;
        }
        if !changes.are_only_urgent {
            self.all_taken_at = now;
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
        let mut plan_after = |gap_us, count, are_only_urgent| {
            now += Duration::from_micros(gap_us);
            let paths = vec!["log".into(); count];
            batches.note(
                &Changes {
                    paths,
                    are_only_urgent,
                    ..Changes::default()
                },
                now,
            );
            batches.plan(now)
        };
        assert!(plan_after(1_000_000, 1, false) == (Heed::All, Duration::MAX));
        assert!(plan_after(50_000, 1, false) == (Heed::Urgent, UNHURRIED_INTERVAL));
        assert!(plan_after(80_000, 1, true) == (Heed::Urgent, Duration::from_millis(5)));
        assert!(plan_after(100, 1, true) == (Heed::None, URGENT_INTERVAL));
        assert!(plan_after(4000, 1, false) == (Heed::Urgent, UNHURRIED_INTERVAL));
        assert!(plan_after(85_000, 0, false) == (Heed::All, Duration::MAX));
    }
}
