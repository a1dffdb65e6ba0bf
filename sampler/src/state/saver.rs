//! Writes `board.json` whenever the engine asks, on a thread of its own.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use pitlane_core::observation::{Observation, Part};

use super::board_file;
use crate::hub::Hub;

/// On a busy board, changes that the logs could tell again are written this often.
const BUSY_INTERVAL: Duration = Duration::from_secs(5);
/// After a quiet time, so many changes are each written at once.
const BURST: u32 = 50;
/// However busy the board, an urgent change waits no longer than this.
const URGENT_INTERVAL: Duration = Duration::from_millis(50);
/// A disk that does not answer holds up a command, or the sampler's stop, no longer than this.
const FLUSH_LIMIT: Duration = Duration::from_secs(1);

/// A handle on the saving thread.
#[derive(Clone, Default)]
pub struct Saver(Arc<Shared>);

#[derive(Default)]
struct Shared {
    requests: Mutex<SaveRequests>,
    changed: Condvar,
}

/// Requests are counted, so that a caller can wait for its own.
#[derive(Default)]
struct SaveRequests {
    requested: u64,
    attempted: u64,
    is_urgent: bool,
    has_failed: bool,
}

impl Saver {
    pub fn start(path: PathBuf, run: u64, hub: Hub) -> Self {
        let saver = Self::default();
        let own = saver.clone();
        std::thread::spawn(move || own.run(&path, run, &hub));
        saver
    }

    pub fn request(&self, is_urgent: bool) {
        let mut requests = self.lock();
        // The thread is woken only if this changes what it would do.
        let is_news =
            requests.requested == requests.attempted || (is_urgent && !requests.is_urgent);
        requests.requested += 1;
        requests.is_urgent |= is_urgent;
        if is_news {
            self.0.changed.notify_all();
        }
    }

    /// Blocks until the board as it is now has been written, or that has failed.
    pub fn flush(&self) {
        self.request(true);
        let requests = self.lock();
        let wanted = requests.requested;
        let is_unsaved = |requests: &mut SaveRequests| requests.attempted < wanted;
        let changed = &self.0.changed;
        drop(changed.wait_timeout_while(requests, FLUSH_LIMIT, is_unsaved));
    }

    pub fn retry_if_failed(&self) {
        let has_failed = self.lock().has_failed;
        if has_failed {
            self.request(false);
        }
    }

    fn run(&self, path: &Path, run: u64, hub: &Hub) {
        let mut bucket = TokenBucket {
            full_at: Instant::now(),
        };
        let mut had_failed = false;
        loop {
            let taken = self.wait_for_request(bucket.next_token_in());
            bucket.spend();

            let board = hub.ask(|engine, _| engine.saved());
            let problem = board_file::save(path, run, board).err().map(|error| {
                // The error's own text names a temporary file, which differs each time.
                format!(
                    "A restart would lose the board's marks: cannot write {}: {}.",
                    path.display(),
                    error.kind()
                )
            });
            let has_failed = problem.is_some();
            if has_failed || had_failed {
                hub.observe(vec![Observation::Problems(
                    Part::SavedBoard,
                    problem.into_iter().collect(),
                )]);
            }
            had_failed = has_failed;

            let mut requests = self.lock();
            requests.attempted = taken;
            requests.has_failed = has_failed;
            self.0.changed.notify_all();
        }
    }

    /// Waits for a request, and then for `pause`, or less if it is urgent. Returns the count of
    /// requests that the next save answers.
    fn wait_for_request(&self, pause: Duration) -> u64 {
        let began = Instant::now();
        let is_idle = |requests: &mut SaveRequests| requests.requested == requests.attempted;
        let changed = &self.0.changed;
        let requests = changed
            .wait_while(self.lock(), is_idle)
            .unwrap_or_else(PoisonError::into_inner);
        let rest = pause.saturating_sub(began.elapsed());
        drop(changed.wait_timeout_while(requests, rest, |requests| !requests.is_urgent));
        std::thread::sleep(pause.min(URGENT_INTERVAL).saturating_sub(began.elapsed()));

        let mut requests = self.lock();
        requests.is_urgent = false;
        requests.requested
    }

    fn lock(&self) -> MutexGuard<'_, SaveRequests> {
        self.0
            .requests
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

/// Allows a [`BURST`] of saves, and then one in each [`BUSY_INTERVAL`].
struct TokenBucket {
    full_at: Instant,
}

impl TokenBucket {
    fn next_token_in(&self) -> Duration {
        let until_full = self.full_at.saturating_duration_since(Instant::now());
        until_full.saturating_sub(BUSY_INTERVAL * BURST)
    }

    /// An urgent save that finds it empty runs up no debt.
    fn spend(&mut self) {
        let now = Instant::now();
        let latest = now + BUSY_INTERVAL * (BURST + 1);
        self.full_at = (self.full_at.max(now) + BUSY_INTERVAL).min(latest);
    }
}
