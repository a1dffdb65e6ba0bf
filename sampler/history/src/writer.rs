//! Decides when to write what the sampler saw and when to read the logs, and recovers from a store
//! that fails.
//!
//! Three things recur:
//!
//! - A *flush* extends the open spans to the present and writes them.
//! - A *refresh* files the written spans and reads the logs of live sessions.
//! - A *scan* deletes what is too old and looks through all the agents' folders for changed logs.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

use pitlane_core::time;
use pitlane_shared::{Millis, PastAnswer, Session, State};

use super::agent_log::AgentLog;
use super::changes::{PendingChanges, StateChange};
use super::import::Importer;
use super::journal::Journal;
use super::policy::Policy;
use super::runner::{Inbox, Job, Tuning};
use super::scan;
use super::store::{self, Fact, Store};
use crate::clock;

/// What the sampler sees is written this often, so a kill loses no more than this.
const FLUSH_INTERVAL: Duration = Duration::from_millis(900);
/// While an agent works, there is a refresh this often.
const REFRESH_INTERVAL: Duration = Duration::from_secs(30);
/// There is a refresh this long after the last work has ended.
const REFRESH_DELAY_AFTER_WORK: Duration = Duration::from_secs(1);
/// A scan finds the logs that no session was seen to write.
const SCAN_INTERVAL: Duration = Duration::from_secs(600);
/// A query causes a scan too, if the last one took less than this.
const QUICK_SCAN: Duration = Duration::from_millis(15);
/// After the store has failed, it is tried again this much later.
const RETRY_DELAY: Duration = Duration::from_secs(5);

/// An import gives way to everything else this often.
const IMPORT_SLICE: Duration = Duration::from_millis(400);
/// A query does not wait for an import of more than this. A few lines of a live log are far less.
const LARGE_IMPORT_BYTES: u64 = 64 << 20;
/// An import's cache and slices grow with its size, up to this size.
const LARGEST_IMPORT_GB: u64 = 10;
const CACHE_MB_PER_GB: u32 = 10;
const GB: u64 = 1_000_000_000;

/// What the user is shown about the history.
#[derive(Clone, PartialEq)]
pub struct Status {
    /// How far the import has come, if one is under way.
    pub import_percent: Option<u8>,
    pub problem: Option<String>,
}

pub struct HistoryWriter {
    path: PathBuf,
    tuning: Tuning,
    /// It runs for a command, whose settings may differ from those that the sampler had. A command
    /// deletes nothing that the sampler would keep.
    is_command: bool,
    /// It is `None` until it has been opened, and again after it has failed or been cleared.
    store: Option<Store>,
    journal: Journal,
    unwritten_answers: Vec<PastAnswer>,
    importer: Importer,
    live_logs: LiveLogs,
    /// Open spans must be extended at each flush, even while the store fails.
    needs_flush: bool,
    next_flush: Instant,
    next_refresh: Option<Instant>,
    next_scan: Instant,
    last_scan_took: Duration,
    /// Each sender keeps one query waiting until it is dropped.
    waiting_queries: Vec<SyncSender<()>>,
    /// Why nothing is being written.
    failure: Option<String>,
    /// Tells the user that a damaged store was set aside.
    damage_notice: Option<String>,
}

/// The logs that the next refresh reads.
#[derive(Default)]
struct LiveLogs {
    /// The logs of the sessions that are in a turn, by the session's id on the board.
    in_turn: HashMap<String, AgentLog>,
    /// Other logs that may have grown since they were last read.
    unread: HashSet<AgentLog>,
}

impl HistoryWriter {
    pub fn new(path: PathBuf, tuning: Tuning) -> Self {
        let now = Instant::now();
        Self {
            path,
            tuning,
            is_command: false,
            store: None,
            journal: Journal::default(),
            unwritten_answers: Vec::new(),
            importer: Importer::new(tuning),
            live_logs: LiveLogs::default(),
            needs_flush: false,
            next_flush: now,
            next_refresh: None,
            next_scan: now,
            last_scan_took: Duration::ZERO,
            waiting_queries: Vec::new(),
            failure: None,
            damage_notice: None,
        }
    }

    /// Reads the logs in now, for when no sampler runs. Returns what the user should be told.
    pub fn import_once(path: &Path, policy: &Policy, tuning: Tuning) -> Option<String> {
        let mut writer = Self::new(path.to_owned(), tuning);
        writer.is_command = true;
        loop {
            writer.work_or_recover(policy, &|| false);
            let is_done = writer.store.is_some() && !writer.importer.is_busy();
            if is_done || writer.failure.is_some() {
                return writer.problem();
            }
        }
    }

    /// Works until all senders of jobs have gone. It calls `report_status` once at first, and then
    /// whenever the status changes.
    pub fn run(
        &mut self,
        inbox: &impl Inbox,
        changes: &PendingChanges,
        mut current_policy: impl FnMut() -> Arc<Policy>,
        mut report_status: impl FnMut(Status),
    ) {
        let mut reported: Option<Status> = None;
        loop {
            let timeout = self.next_due().saturating_duration_since(Instant::now());
            let Some(jobs) = inbox.take_all(timeout) else {
                return;
            };
            let policy = current_policy();
            for change in changes.take() {
                self.record(change, &policy);
            }
            for job in jobs {
                self.accept(job);
            }
            self.work_or_recover(&policy, &|| !inbox.is_empty());
            self.needs_flush = changes.plan_collection(self.journal.has_work());
            self.release_queries();

            let status = self.status();
            if reported.as_ref() != Some(&status) {
                log_new_problem(&status, reported.as_ref());
                report_status(status.clone());
                reported = Some(status);
            }
        }
    }

    /// When to wake if no job comes first.
    fn next_due(&self) -> Instant {
        let mut due = self.next_scan;
        if self.needs_flush {
            due = due.min(self.next_flush);
        }
        if self.failure.is_some() {
            return due;
        }
        if let Some(next_refresh) = self.next_refresh {
            due = due.min(next_refresh);
        }
        if self.importer.is_busy() {
            due = due.min(Instant::now());
        }
        due
    }

    fn record(&mut self, change: StateChange, policy: &Policy) {
        let StateChange { session, log, at } = change;
        let agent = session.agent;
        let log = match log {
            Some(log) if policy.reads_logs() => Some(AgentLog { agent, log }),
            _ => None,
        };
        self.live_logs.update(&session, log);
        let has_ended = session.state == State::Ended;
        self.journal.record(Arc::unwrap_or_clone(session), at);

        // The log of a session that has ended is read soon, because it may be deleted next.
        let delay = if has_ended || !self.journal.has_open_spans() {
            REFRESH_DELAY_AFTER_WORK
        } else {
            REFRESH_INTERVAL
        };
        let due = Instant::now() + delay;
        if self.next_refresh.is_none_or(|planned| due < planned) {
            self.next_refresh = Some(due);
        }
    }

    fn accept(&mut self, job: Job) {
        let now = Instant::now();
        match job {
            Job::Wake => {}
            Job::CatchUp(query) => {
                self.next_flush = now;
                self.next_refresh = Some(now);
                if self.last_scan_took < QUICK_SCAN {
                    self.next_scan = now;
                }
                self.waiting_queries.push(query);
            }
            Job::Answered(answer) => self.unwritten_answers.push(answer),
            Job::Clear(done) => {
                self.unwritten_answers.clear();
                self.journal.restart(clock::now());
                self.close_store(now);
                self.damage_notice = None;
                let _ = done.send(store::clear(&self.path));
            }
        }
    }

    /// Lets the waiting queries go on once the logs have been read, or if that will take long.
    fn release_queries(&mut self) {
        let is_large_import = self.importer.progress().total_bytes > LARGE_IMPORT_BYTES;
        if !self.importer.is_busy() || is_large_import {
            self.waiting_queries.clear();
        }
    }

    fn status(&self) -> Status {
        let percent = self.importer.progress().percent();
        Status {
            import_percent: self.importer.is_busy().then_some(percent),
            problem: self.problem(),
        }
    }

    fn problem(&self) -> Option<String> {
        let problem = self.failure.as_ref().or(self.damage_notice.as_ref());
        problem.cloned()
    }

    /// Gives up the store and any import into it, and plans a scan that starts afresh.
    fn close_store(&mut self, now: Instant) {
        self.store = None;
        self.importer = Importer::new(self.tuning);
        self.next_scan = now;
    }

    fn work_or_recover(&mut self, policy: &Policy, is_job_waiting: &dyn Fn() -> bool) {
        let now = Instant::now();
        // Whatever is written to a file that has been deleted is lost at the next start.
        if self.store.is_some() && !self.path.exists() {
            self.close_store(now);
        }
        let is_flush_due = now >= self.next_flush;
        if is_flush_due {
            self.journal.extend_open_spans(clock::now());
            self.next_flush = now + FLUSH_INTERVAL;
        }
        let is_awaiting_retry = self.failure.is_some() && now < self.next_scan;
        if is_awaiting_retry {
            return;
        }
        match self.open_store_and_work(policy, is_flush_due, is_job_waiting) {
            Ok(()) => self.failure = None,
            Err(error) => self.recover(&error, now),
        }
    }

    /// Sets a damaged store aside. After any other error, it plans a retry.
    fn recover(&mut self, error: &anyhow::Error, now: Instant) {
        self.close_store(now);
        // The scan that follows a recovery finds these logs again.
        self.live_logs.unread.clear();
        if store::is_damage(error)
            && let Ok(notice) = store::set_aside(&self.path)
        {
            self.damage_notice = Some(notice);
            self.failure = None;
        } else {
            let path = self.path.display();
            self.failure = Some(format!("History is not being kept in {path}: {error:#}."));
            self.next_scan = now + RETRY_DELAY;
        }
    }

    fn open_store_and_work(
        &mut self,
        policy: &Policy,
        is_flush_due: bool,
        is_job_waiting: &dyn Fn() -> bool,
    ) -> anyhow::Result<()> {
        let store = match self.store.take() {
            Some(store) => store,
            None => {
                self.journal.forget_keys();
                Store::open(&self.path)?
            }
        };
        self.work(&store, policy, is_flush_due, is_job_waiting)?;
        self.store = Some(store);
        Ok(())
    }

    /// Does whatever is due, and one slice of any import.
    fn work(
        &mut self,
        store: &Store,
        policy: &Policy,
        is_flush_due: bool,
        is_job_waiting: &dyn Fn() -> bool,
    ) -> anyhow::Result<()> {
        let now = Instant::now();
        let is_refresh_due = self.next_refresh.is_some_and(|due| due <= now);
        let is_scan_due = now >= self.next_scan;
        let was_importing = self.importer.is_busy();
        while let Some(answer) = self.unwritten_answers.last() {
            store.put_answer(answer)?;
            self.unwritten_answers.pop();
        }
        if (is_flush_due || is_refresh_due) && self.journal.has_work() {
            self.journal.write(store)?;
        }
        if !was_importing && !is_scan_due && !is_refresh_due {
            return Ok(());
        }

        let retention = self.settle_retention(store, policy)?;
        let oldest_kept = clock::now() - retention;
        // Nothing from before the cutoff is read in.
        let cutoff = oldest_kept.max(store.fact(Fact::ClearedAt)?);
        if is_scan_due {
            store.prune(oldest_kept)?;
            self.scan(store, policy, cutoff)?;
            self.next_scan = now + SCAN_INTERVAL;
            self.last_scan_took = now.elapsed();
        }
        if is_refresh_due {
            self.refresh(store, cutoff)?;
            let is_work_going_on = self.journal.has_open_spans();
            self.next_refresh = is_work_going_on.then_some(now + REFRESH_INTERVAL);
        }
        if self.importer.is_busy() {
            self.import_slice(store, cutoff, was_importing, is_job_waiting)?;
        }

        // Rows have random keys, so each commit writes most of a table again. A large import keeps
        // its pace with a cache that holds that table.
        let is_importing = self.importer.is_busy();
        if is_importing && !was_importing {
            store.use_import_cache(CACHE_MB_PER_GB * self.import_gigabytes())?;
        } else if was_importing && !is_importing {
            store.use_small_cache()?;
        }
        if !is_importing && (was_importing || is_scan_due) {
            self.importer.release_idle_logs();
            (self.tuning.give_memory_back)();
        }
        Ok(())
    }

    /// Returns how long things are kept. The sampler stores its setting for commands to respect.
    fn settle_retention(&self, store: &Store, policy: &Policy) -> anyhow::Result<Millis> {
        let own = time::span(policy.retention);
        let stored = store.fact(Fact::Retention)?;
        if self.is_command {
            return Ok(own.max(stored));
        }
        if own != stored {
            store.put_fact(Fact::Retention, own)?;
        }
        Ok(own)
    }

    fn scan(&mut self, store: &Store, policy: &Policy, cutoff: Millis) -> anyhow::Result<()> {
        if policy.reads_logs() {
            let changed = scan::in_folders(store, &policy.folders, cutoff)?;
            self.importer.enqueue(changed);
        }
        Ok(())
    }

    fn refresh(&mut self, store: &Store, cutoff: Millis) -> anyhow::Result<()> {
        store.file_spans()?;
        self.journal.forget_keys();
        let changed = scan::among_live_logs(store, self.live_logs.all(), cutoff)?;
        self.importer.enqueue(changed);
        self.live_logs.unread.clear();
        Ok(())
    }

    fn import_slice(
        &mut self,
        store: &Store,
        cutoff: Millis,
        was_importing: bool,
        is_job_waiting: &dyn Fn() -> bool,
    ) -> anyhow::Result<()> {
        let length = self.slice_length(was_importing);
        let began = Instant::now();
        let may_go_on = || {
            let elapsed = began.elapsed();
            elapsed < length && (elapsed < IMPORT_SLICE || !is_job_waiting())
        };
        self.importer.work(store, cutoff, may_go_on)
    }

    /// Each slice ends in a commit, which is costly in a large import. So its slices grow as it
    /// goes on, as long as there are no spans to flush.
    fn slice_length(&self, was_importing: bool) -> Duration {
        if !was_importing {
            return IMPORT_SLICE / 10;
        }
        if self.journal.has_work() {
            return IMPORT_SLICE;
        }
        let gigabytes_read = (self.importer.progress().read_bytes / GB) as u32;
        IMPORT_SLICE * 2 * (1 + gigabytes_read).min(self.import_gigabytes())
    }

    /// The size of the import, for choosing its cache and its slices.
    fn import_gigabytes(&self) -> u32 {
        let gigabytes = self.importer.progress().total_bytes / GB;
        gigabytes.clamp(1, LARGEST_IMPORT_GB) as u32
    }
}

impl LiveLogs {
    fn update(&mut self, session: &Session, log: Option<AgentLog>) {
        if let Some(previous) = self.in_turn.remove(&session.id)
            && log.as_ref() != Some(&previous)
        {
            self.unread.insert(previous);
        }
        let Some(log) = log else {
            return;
        };
        if session.state.is_in_turn() {
            self.in_turn.insert(session.id.clone(), log);
        } else {
            self.unread.insert(log);
        }
    }

    fn all(&self) -> impl Iterator<Item = &AgentLog> {
        self.in_turn.values().chain(&self.unread)
    }
}

fn log_new_problem(status: &Status, previous: Option<&Status>) {
    let is_new = previous.is_none_or(|previous| previous.problem != status.problem);
    if is_new && let Some(problem) = &status.problem {
        tracing::warn!("{problem}");
    }
}
