//! Connects the history to the rest of the sampler. No other file here knows the hub or the
//! settings.

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::Context;
use pitlane_shared::{History, Session};

use super::changes::{PendingChanges, StateChange};
use super::policy::Policy;
use super::query::Query;
use super::writer::{HistoryWriter, Job, Status};
use super::{report, store};
use crate::agents::{self, LogRef};
use crate::engine::Observation;
use crate::hub::Hub;
use crate::queue::{Queue, Sender};
use crate::settings::{LiveSettings, Settings};
use crate::{clock, tuning};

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
        let mut writer = HistoryWriter::new(path.clone());
        let handle = Self {
            jobs,
            changes: changes.clone(),
            path,
        };
        std::thread::spawn(move || {
            tuning::lower_thread_priority();
            let current_policy = follow_settings(settings, user_home);
            let report_status = |status: Status| {
                hub.observe_soon(Observation::HistoryIs {
                    progress: status.import_percent,
                    problem: status.problem,
                });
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
    HistoryWriter::import_once(path, &policy_of(settings, Some(user_home)))
}

/// Makes a report of what is stored at `path`.
pub fn read(path: &Path, query: &Query, settings: &Settings) -> anyhow::Result<History> {
    let mut history = report::read(path, query, &policy_of(settings, None))?;
    if settings.privacy {
        for session in &mut history.sessions {
            session.title = None;
            session.cwd = None;
        }
    }
    Ok(history)
}

/// Erases the history at `path`, for when no sampler runs.
pub fn clear(path: &Path) -> anyhow::Result<()> {
    store::clear(path)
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
        for &adapter in agents::ALL {
            for home in settings.homes(adapter, user_home) {
                folders.push((adapter.agent(), home));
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
