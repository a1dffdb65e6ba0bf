//! Puts right what can go wrong around a running sampler, and says so where it cannot.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use pitlane_core::observation::{Observation, Part};

use crate::hub::Hub;
use crate::state::instance::{Instance, Lock};
use crate::state::saver::Saver;
use crate::watcher::Watcher;

const INTERVAL: Duration = Duration::from_secs(2);

pub struct Upkeep {
    pub lock: Lock,
    pub instance: Instance,
    pub saver: Saver,
    pub watcher: Watcher,
    pub hub: Hub,
}

/// A handle on the thread, which holds the sampler's lock.
pub struct UpkeepThread {
    keep_going: mpsc::Sender<()>,
    thread: JoinHandle<()>,
}

#[derive(Default, PartialEq)]
struct Problems {
    state_folder: Option<String>,
    watcher: Option<String>,
}

impl Upkeep {
    /// The sampler has been announced when this returns, if that is possible.
    pub fn start(mut self) -> UpkeepThread {
        let mut problems = self.check(&Problems::default());
        let (keep_going, stop) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            while stop.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                problems = self.check(&problems);
            }
        });
        UpkeepThread { keep_going, thread }
    }

    fn check(&mut self, before: &Problems) -> Problems {
        let problems = Problems {
            watcher: self.watcher.problem(),
            state_folder: self.restore_state_folder(),
        };
        if problems != *before {
            self.hub.observe(vec![
                Observation::Problems(
                    Part::StateFolder,
                    Vec::from_iter(problems.state_folder.clone()),
                ),
                Observation::Problems(Part::Watcher, Vec::from_iter(problems.watcher.clone())),
            ]);
        }
        problems
    }

    /// Puts back what has been deleted or could not be written. Returns the problem, if that fails.
    fn restore_state_folder(&mut self) -> Option<String> {
        match self.lock.announce(&self.instance) {
            // The lock had been deleted, and likely the saved board with it.
            Ok(true) => self.saver.request(true),
            Ok(false) => self.saver.retry_if_failed(),
            Err(error) => {
                return Some(format!(
                    "Commands and hooks cannot find this sampler: {error:#}."
                ));
            }
        }
        None
    }
}

impl UpkeepThread {
    /// The lock has been given up when this returns.
    pub fn stop(self) {
        drop(self.keep_going);
        let _ = self.thread.join();
    }
}
