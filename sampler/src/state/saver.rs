//! Writes `board.json` whenever the engine asks, on a thread of its own.

use std::path::PathBuf;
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
pub struct Saver(Arc<(Mutex<SaveRequests>, Condvar)>);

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
            self.changed().notify_all();
        }
    }

    /// Blocks until the board as it is now has been written, or that has failed.
    pub fn flush(&self) {
        self.request(true);
        let requests = self.lock();
        let wanted = requests.requested;
        drop(
            self.changed()
                .wait_timeout_while(requests, FLUSH_LIMIT, |requests| {
                    requests.attempted < wanted
                }),
        );
    }

    pub fn retry_if_failed(&self) {
        let has_failed = self.lock().has_failed;
        if has_failed {
            self.request(false);
        }
    }

    fn run(&self, path: &std::path::Path, run: u64, hub: &Hub) {
        // A token bucket, kept as the time at which it will be full again.
        let mut full_at = Instant::now();
        let mut had_failed = false;
        loop {
            let pause = full_at
                .saturating_duration_since(Instant::now())
                .saturating_sub(BUSY_INTERVAL * BURST);
            let taken = self.wait_for_request(pause);
            let now = Instant::now();
            full_at = (full_at.max(now) + BUSY_INTERVAL).min(now + BUSY_INTERVAL * (BURST + 1));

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
            self.changed().notify_all();
        }
    }

    /// Waits for a request, and then for `pause`, or less if it is urgent. Returns the count of
    /// requests that the next save answers.
    fn wait_for_request(&self, pause: Duration) -> u64 {
        let began = Instant::now();
        let is_idle = |requests: &mut SaveRequests| requests.requested == requests.attempted;
        let requests = self
            .changed()
            .wait_while(self.lock(), is_idle)
            .unwrap_or_else(PoisonError::into_inner);
        let rest = pause.saturating_sub(began.elapsed());
        drop(
            self.changed()
                .wait_timeout_while(requests, rest, |requests| !requests.is_urgent),
        );
        std::thread::sleep(pause.min(URGENT_INTERVAL).saturating_sub(began.elapsed()));

        let mut requests = self.lock();
        requests.is_urgent = false;
        requests.requested
    }

    fn lock(&self) -> MutexGuard<'_, SaveRequests> {
        let (requests, _) = &*self.0;
        requests.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn changed(&self) -> &Condvar {
        let (_, changed) = &*self.0;
        changed
    }
}
