//! Connects the history to the hub and the settings.

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::Context;
use pitlane_shared::{History, PastAnswer, Session};

use pitlane_agents::all;
use pitlane_core::observation::{Observation, Part};
use pitlane_core::privacy;
use pitlane_core::session::LogRef;
use pitlane_history::{
    HistoryWriter, Inbox, Job, PendingChanges, Policy, Query, StateChange, Status, Tuning,
};
use pitlane_host::{clock, tuning};

use crate::hub::Hub;
use crate::hub::queue::{Queue, Receiver, Sender};
use crate::settings::{LiveSettings, Settings};

const TUNING: Tuning = Tuning {
    lower_thread_priority: tuning::lower_thread_priority,
    give_memory_back: tuning::give_memory_back,
};
/// Queries are made one at a time, so few jobs ever wait.
const MAX_WAITING_JOBS: usize = 64;
/// A query waits this long at most for the writer to catch up with the logs.
const CATCH_UP_TIMEOUT: Duration = Duration::from_millis(500);

/// A handle on the history thread.
#[derive(Clone)]
pub struct HistoryHandle {
    jobs: Sender<Job>,
    changes: Arc<PendingChanges>,
    path: PathBuf,
}

impl HistoryHandle {
    /// Starts the thread. A demo has no `user_home`, and then no log is read.
    pub fn start(
        path: PathBuf,
        user_home: Option<PathBuf>,
        settings: LiveSettings,
        hub: Hub,
    ) -> Self {
        let (jobs, inbox) = Queue::History.open(MAX_WAITING_JOBS);
        let changes = Arc::new(PendingChanges::default());
        let mut writer = HistoryWriter::new(path.clone(), TUNING);
        let handle = Self {
            jobs,
            changes: changes.clone(),
            path,
        };
        std::thread::spawn(move || {
            tuning::lower_thread_priority();
            let current_policy = follow_settings(settings, user_home);
            let report_status = |status: Status| {
                hub.observe_soon(vec![
                    Observation::Importing(status.import_percent),
                    Observation::Problems(Part::History, Vec::from_iter(status.problem)),
                ]);
            };
            writer.run(&inbox, &changes, current_policy, report_status);
        });
        handle
    }

    /// Records that a session has changed its state just now.
    pub fn note(&self, session: Arc<Session>, log: Option<LogRef>) {
        let change = StateChange {
            session,
            log,
            at: clock::now(),
        };
        let must_wake_writer = self.changes.put(change);
        if must_wake_writer {
            self.jobs.offer(Job::Wake);
        }
    }

    pub fn note_answer(&self, answer: PastAnswer) {
        self.jobs.offer(Job::Answered(answer));
    }

    /// Blocks until all that is waiting has been written, or gives up after a moment.
    pub fn catch_up(&self) {
        let (done, caught_up) = mpsc::sync_channel(1);
        self.jobs.offer(Job::CatchUp(done));
        let _ = caught_up.recv_timeout(CATCH_UP_TIMEOUT);
    }

    /// Catches up and then reads the store. It blocks.
    pub fn report(&self, query: &Query, settings: &Settings) -> anyhow::Result<History> {
        self.catch_up();
        let history = read(&self.path, query, settings);
        tuning::give_memory_back();
        history
    }

    /// Blocks until the history has been erased.
    pub fn clear(&self) -> anyhow::Result<()> {
        let (done, cleared) = mpsc::sync_channel(1);
        self.jobs.send(Job::Clear(done));
        cleared.recv().context("the sampler is stopping")?
    }
}

/// Reads the logs in now, for when no sampler runs. Returns what the user should be told.
pub fn import(path: &Path, user_home: &Path, settings: &Settings) -> Option<String> {
    HistoryWriter::import_once(path, &policy_of(settings, Some(user_home)), TUNING)
}

/// Makes a report of what is stored at `path`.
pub fn read(path: &Path, query: &Query, settings: &Settings) -> anyhow::Result<History> {
    let mut history = pitlane_history::report(path, query, &policy_of(settings, None))?;
    if settings.privacy {
        privacy::hide_in_history(&mut history);
    }
    Ok(history)
}

impl Inbox for Receiver<Job> {
    fn take_all(&self, timeout: Duration) -> Option<Vec<Job>> {
        self.take(timeout, usize::MAX)
    }

    fn is_empty(&self) -> bool {
        Receiver::is_empty(self)
    }
}

/// Returns a function that gives the current policy. The writer asks at every wake-up, so the
/// policy is made again only when the settings have changed.
fn follow_settings(live: LiveSettings, user_home: Option<PathBuf>) -> impl FnMut() -> Arc<Policy> {
    let mut settings = live.borrow().clone();
    let mut policy = Arc::new(policy_of(&settings, user_home.as_deref()));
    move || {
        let latest = live.borrow().clone();
        if !Arc::ptr_eq(&latest, &settings) {
            settings = latest;
            policy = Arc::new(policy_of(&settings, user_home.as_deref()));
        }
        policy.clone()
    }
}

fn policy_of(settings: &Settings, user_home: Option<&Path>) -> Policy {
    let mut folders = Vec::new();
    if let Some(user_home) = user_home {
        for agent in all::descriptions() {
            for home in settings.homes(agent, user_home) {
                folders.push((agent.released_name(), home));
            }
        }
    }
    Policy {
        retention: settings.history.retention,
        prices: settings.prices().clone(),
        folders,
        host: settings.host_name(),
    }
}
