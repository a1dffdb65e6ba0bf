//! Keeps the past in a SQLite file, on a thread of its own at low priority. Whatever goes wrong here,
//! the live view goes on, and says so.

mod import;
mod journal;
mod keeper;
mod notes;
mod pass;
pub mod prices;
mod recorder;
mod report;
mod store;

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::Context;
use pitlane_shared::{History, Session};

pub use self::keeper::import;
use self::keeper::{Job, Keeper};
use self::notes::{Note, Notes};
#[cfg(any(test, fuzzing))]
pub use self::recorder::Recorder;
pub use self::report::Query;
use self::store::Store;
use crate::agents::LogRef;
use crate::hub::Hub;
use crate::queue::{Queue, Sender};
use crate::settings::{LiveSettings, Settings};
use crate::{clock, tuning};

/// Queries are made one at a time, so few jobs ever wait.
const INBOX: usize = 64;
/// A query waits this long at most for the logs to be caught up with.
const FRESHNESS_WAIT: Duration = Duration::from_millis(500);

/// A handle on the history thread.
#[derive(Clone)]
pub struct HistoryHandle {
    jobs: Sender<Job>,
    notes: Arc<Notes>,
    path: PathBuf,
}

impl HistoryHandle {
    /// With no `user_home`, for a demo, no log is read.
    pub fn start(
        path: PathBuf,
        user_home: Option<PathBuf>,
        settings: LiveSettings,
        hub: Hub,
    ) -> Self {
        let (jobs, inbox) = Queue::History.open(INBOX);
        let (mut keeper, notes) = (
            Keeper::new(path.clone(), user_home),
            Arc::<Notes>::default(),
        );
        let history = Self {
            jobs,
            notes: notes.clone(),
            path,
        };
        std::thread::spawn(move || {
            tuning::lower_thread_priority();
            keeper.run(&inbox, &notes, &settings, &hub);
        });
        history
    }

    pub fn note(&self, session: Arc<Session>, log: Option<LogRef>) {
        if self.notes.put(Note {
            session,
            log,
            at: clock::now(),
        }) {
            self.jobs.offer(Job::Wake);
        }
    }

    /// Writes what is waiting, or gives up after a moment. It blocks.
    pub fn catch_up(&self) {
        let (done, caught_up) = mpsc::sync_channel(1);
        self.jobs.offer(Job::CatchUp(done));
        let _ = caught_up.recv_timeout(FRESHNESS_WAIT);
    }

    /// It blocks.
    pub fn report(&self, query: &Query, settings: &Settings) -> anyhow::Result<History> {
        self.catch_up();
        let history = read(&self.path, query, settings);
        tuning::give_memory_back();
        history
    }

    /// It blocks.
    pub fn clear(&self) -> anyhow::Result<()> {
        let (done, cleared) = mpsc::sync_channel(1);
        self.jobs.send(Job::Clear(done));
        cleared.recv().context("the sampler is stopping")?
    }
}

pub fn read(path: &Path, query: &Query, settings: &Settings) -> anyhow::Result<History> {
    let report = || {
        report::report(
            &store::open_for_reading(path)?,
            query,
            settings,
            &settings.host_name(),
        )
    };
    report().with_context(|| format!("cannot read the history in {}", path.display()))
}

pub fn clear(path: &Path) -> anyhow::Result<()> {
    Store::open(path)
        .and_then(|store| store.clear(clock::now()))
        .with_context(|| format!("cannot clear the history in {}", path.display()))
}
