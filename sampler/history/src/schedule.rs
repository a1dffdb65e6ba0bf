//! When the writer next does each of the things that recur:
//!
//! - A *flush* extends the open spans to the present, and writes what a kill would lose.
//! - A *refresh* files the written spans and reads the logs of live sessions.
//! - A *scan* deletes what is too old and looks through all the agents' folders for changed logs.

use std::time::{Duration, Instant};

use pitlane_core::time;
use pitlane_shared::Millis;

use super::key::HOUR_MS;
use super::live_logs::Scope;

const FLUSH_INTERVAL: Duration = Duration::from_secs(5);
/// What no log could tell again is written this soon.
const URGENT_FLUSH_DELAY: Duration = Duration::from_millis(900);
/// The board has the cost of subagents only from a refresh.
pub const SUBAGENTS_INTERVAL: Duration = Duration::from_secs(30);
/// There is a refresh this long after a session has ended, or the last work has.
pub const DELAY_AFTER_WORK: Duration = Duration::from_secs(1);
/// A scan finds the logs that no session was seen to write.
const SCAN_INTERVAL: Duration = Duration::from_secs(600);
/// A query causes a scan too, if the last one took less than this.
const QUICK_SCAN: Duration = Duration::from_millis(15);

pub struct Schedule {
    pub next_flush: Instant,
    pub next_scan: Instant,
    next_pressing_refresh: Option<Instant>,
    next_full_refresh: Option<Instant>,
    last_scan_took: Duration,
}

impl Schedule {
    pub fn new(now: Instant) -> Self {
        Self {
            next_flush: now,
            next_scan: now,
            next_pressing_refresh: None,
            next_full_refresh: Some(now),
            last_scan_took: Duration::ZERO,
        }
    }

    pub fn next_refresh(&self) -> Option<Instant> {
        let both = [self.next_pressing_refresh, self.next_full_refresh];
        both.into_iter().flatten().min()
    }

    pub fn flush_soon(&mut self, now: Instant) {
        self.next_flush = self.next_flush.min(now + URGENT_FLUSH_DELAY);
    }

    /// One that is planned for sooner stays.
    pub fn refresh_by(&mut self, scope: Scope, due: Instant) {
        let planned = match scope {
            Scope::Pressing => &mut self.next_pressing_refresh,
            Scope::All => &mut self.next_full_refresh,
        };
        *planned = Some(planned.map_or(due, |planned| planned.min(due)));
    }

    /// For work that does not pause. The rows of one hour lie together in the store, in no order,
    /// so a refresh within that hour would write pages that the next one writes again.
    pub fn refresh_on_the_hour(&mut self, now: Instant, time_of_day: Millis) {
        let rest_of_hour = time::duration(HOUR_MS - time_of_day.rem_euclid(HOUR_MS));
        self.refresh_by(Scope::All, now + rest_of_hour);
    }

    /// Brings the store up to `now`.
    pub fn catch_up(&mut self, now: Instant) {
        self.next_flush = now;
        self.refresh_by(Scope::All, now);
    }

    pub fn scan_if_quick(&mut self, now: Instant) {
        if self.last_scan_took < QUICK_SCAN {
            self.next_scan = now;
        }
    }

    /// Returns whether a flush is due, and plans the next.
    pub fn take_flush(&mut self, now: Instant) -> bool {
        let is_due = now >= self.next_flush;
        if is_due {
            self.next_flush = now + FLUSH_INTERVAL;
        }
        is_due
    }

    /// The refresh that is due.
    pub fn take_refresh(&mut self, now: Instant) -> Option<Scope> {
        if self.next_full_refresh.take_if(|due| *due <= now).is_some() {
            self.next_pressing_refresh = None;
            return Some(Scope::All);
        }
        let pressing = self.next_pressing_refresh.take_if(|due| *due <= now);
        pressing.map(|_| Scope::Pressing)
    }

    pub fn note_scan(&mut self, began_at: Instant) {
        self.next_scan = began_at + SCAN_INTERVAL;
        self.last_scan_took = began_at.elapsed();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_work_is_read_in_on_the_hour_and_only_what_is_pressing_sooner() {
        let start = Instant::now();
        let at = |minutes: u64| start + Duration::from_secs(minutes * 60);
        let mut schedule = Schedule::new(start);
        assert!(schedule.take_refresh(start) == Some(Scope::All));
        schedule.refresh_on_the_hour(start, 7 * HOUR_MS + 20 * 60_000);
        schedule.refresh_by(Scope::Pressing, at(1));
        let refreshes = [0, 1, 39, 40, 41].map(|minutes| schedule.take_refresh(at(minutes)));
        assert!(refreshes == [None, Some(Scope::Pressing), None, Some(Scope::All), None]);
    }
}
