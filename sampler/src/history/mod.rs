//! Connects the history to the hub and the settings.

mod resume;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::Context;
use pitlane_agents::all;
use pitlane_core::engine::Record;
use pitlane_history::{
    HistoryWriter, Inbox, Job, Machine, PendingChanges, Policy, Query, StateChange, is_damage,
};
use pitlane_host::git::Repository;
use pitlane_host::{clock, tuning};
use pitlane_shared::{History, PastAnswer};

use self::resume::ResumeCommands;
use crate::hub::Hub;
use crate::hub::queue::{Queue, Receiver, Sender};
use crate::settings::{LiveSettings, Settings};

const MACHINE: Machine = Machine {
    repository_of,
    lower_thread_priority: tuning::lower_thread_priority,
    give_memory_back: tuning::give_memory_back,
};
/// Queries are made one at a time, so few jobs ever wait.
const MAX_WAITING_JOBS: usize = 64;
/// A stop waits this long at most for the writer. The logs can be read at the next start.
const STOP_TIMEOUT: Duration = Duration::from_millis(500);
/// A query waits this long at most for the writer to catch up with the logs.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(10);
/// And this long for a damaged store to be replaced.
const REPAIR_TIMEOUT: Duration = Duration::from_secs(20);

/// A handle on the history thread.
#[derive(Clone)]
pub struct HistoryHandle {
    jobs: Sender<Job>,
    changes: Arc<PendingChanges>,
    path: PathBuf,
    user_home: Option<PathBuf>,
    flags: Arc<Flags>,
}

#[derive(Default)]
struct Flags {
    client_count: AtomicUsize,
    /// Further wakes would crowd other jobs out of the queue.
    has_wake_waiting: AtomicBool,
}

/// The day's total is kept on the board for as long as one of these lives.
pub struct ClientGuard<'a>(&'a HistoryHandle);

impl Drop for ClientGuard<'_> {
    fn drop(&mut self) {
        self.0.flags.client_count.fetch_sub(1, Ordering::SeqCst);
        self.0.wake_writer();
    }
}

struct WriterInbox {
    jobs: Receiver<Job>,
    flags: Arc<Flags>,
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
        let mut writer = HistoryWriter::new(path.clone(), MACHINE);
        let inbox = WriterInbox {
            jobs: inbox,
            flags: Arc::default(),
        };
        let handle = Self {
            flags: inbox.flags.clone(),
            jobs,
            changes: changes.clone(),
            path,
            user_home: user_home.clone(),
        };
        std::thread::spawn(move || {
            tuning::lower_thread_priority();
            let current_policy = follow_settings(settings, user_home);
            writer.run(&inbox, &changes, current_policy, |news| {
                hub.observe_soon(news)
            });
        });
        handle
    }

    /// Records that a session has changed its state just now.
    pub fn note(&self, record: Record) {
        let at = clock::now();
        let change = StateChange { record, at };
        let must_wake_writer = self.changes.put(change);
        if must_wake_writer {
            self.wake_writer();
        }
    }

    pub fn count_client(&self) -> ClientGuard<'_> {
        self.flags.client_count.fetch_add(1, Ordering::SeqCst);
        self.wake_writer();
        ClientGuard(self)
    }

    fn wake_writer(&self) {
        if !self.flags.has_wake_waiting.swap(true, Ordering::SeqCst) {
            self.jobs.offer(Job::Wake);
        }
    }

    pub fn note_answer(&self, answer: PastAnswer) {
        self.jobs.offer(Job::Answered(answer));
    }

    /// Blocks until all that is waiting has been written, or gives up after a moment.
    pub fn write_before_stop(&self) {
        self.catch_up(STOP_TIMEOUT);
    }

    fn catch_up(&self, timeout: Duration) {
        let (done, caught_up) = mpsc::sync_channel(1);
        self.jobs.offer(Job::CatchUp(done));
        let _ = caught_up.recv_timeout(timeout);
    }

    /// Catches up and then reads the store. It blocks.
    pub fn report(&self, query: &Query, settings: &Settings) -> anyhow::Result<History> {
        self.catch_up(CATCH_UP_TIMEOUT);
        let read = || read(&self.path, self.user_home.as_deref(), query, settings);
        let mut history = read();
        if history.as_ref().is_err_and(is_damage) {
            let (done, repaired) = mpsc::sync_channel(1);
            self.jobs.offer(Job::Repair(done));
            let _ = repaired.recv_timeout(REPAIR_TIMEOUT);
            history = read();
        }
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

/// For when no sampler runs: reads the logs in first. It also returns what the user should be told.
pub fn import_and_read(
    path: &Path,
    user_home: &Path,
    query: &Query,
    settings: &Settings,
    mut show_percent: impl FnMut(u8),
) -> (anyhow::Result<History>, Option<String>) {
    let policy = policy_of(settings, Some(user_home));
    let mut writer = HistoryWriter::for_command(path, MACHINE);
    let mut warning = writer.import_all(&policy, &mut show_percent);
    let mut history = read(path, Some(user_home), query, settings);
    if history.as_ref().is_err_and(is_damage) {
        writer.repair();
        warning = writer.import_all(&policy, &mut show_percent);
        history = read(path, Some(user_home), query, settings);
    }
    (history, warning)
}

/// For when no sampler runs.
pub fn clear(path: &Path, user_home: &Path, settings: &Settings) -> anyhow::Result<()> {
    pitlane_history::clear(path, &policy_of(settings, Some(user_home)))
}

/// Makes a report of what is stored at `path`.
pub fn read(
    path: &Path,
    user_home: Option<&Path>,
    query: &Query,
    settings: &Settings,
) -> anyhow::Result<History> {
    let mut commands = user_home.map(ResumeCommands::new);
    pitlane_history::report(
        path,
        query,
        &policy_of(settings, None),
        &mut |session, log| commands.as_mut()?.of(session, log),
    )
}

fn repository_of(folder: &str) -> Option<String> {
    // Agents keep their worktrees in a folder of this name, and delete each when they are done.
    const WORKTREES: &str = "worktrees";
    let folder = Path::new(folder);
    let of_deleted_worktree = || {
        let worktrees = folder
            .ancestors()
            .find(|above| above.ends_with(WORKTREES))?;
        Repository::around(worktrees.parent()?.parent()?)
    };
    let repository = if folder.exists() {
        Repository::around(folder)
    } else {
        of_deleted_worktree()
    };
    Some(repository?.path.to_string_lossy().into_owned())
}

impl Inbox for WriterInbox {
    fn take_all(&self, timeout: Duration) -> Option<Vec<Job>> {
        let jobs = self.jobs.take(timeout, usize::MAX);
        self.flags.has_wake_waiting.store(false, Ordering::SeqCst);
        jobs
    }

    fn client_count(&self) -> usize {
        self.flags.client_count.load(Ordering::SeqCst)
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
                folders.push((agent.id, home));
            }
        }
    }
    Policy {
        retention: settings.history.retention,
        prices: settings.prices().clone(),
        folders,
        host: settings.host_name(),
        privacy: settings.privacy,
    }
}
