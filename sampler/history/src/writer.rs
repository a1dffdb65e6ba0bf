//! Writes what the sampler saw and reads the logs, each when it is due, and recovers from a store that fails.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

use pitlane_agents::all;
use pitlane_core::engine::Record;
use pitlane_core::observation::{Observation, Part};
use pitlane_shared::{Millis, PastAnswer, State};

use super::agent_log::AgentLog;
use super::backlog::Backlog;
use super::changes::{PendingChanges, StateChange};
use super::import::Importer;
use super::journal::Journal;
use super::live_logs::Scope;
use super::policy::Policy;
use super::retention::{Reach, Retention};
use super::runner::{Inbox, Job, Machine};
use super::scan::FoundLog;
use super::schedule::{DELAY_AFTER_WORK, SUBAGENTS_INTERVAL, Schedule};
use super::store::{self, Store, damage};
use super::today::Today;
use super::{beside_logs, clearing, clock};

/// After the store has failed, it is tried again this much later.
const RETRY_DELAY: Duration = Duration::from_secs(5);

/// Most imports are a few lines of a live log, and end within a first slice of this length.
const FIRST_SLICE: Duration = Duration::from_millis(40);
/// After that they give way to everything else this often. Each slice writes the hour's index anew.
const LATER_SLICE: Duration = Duration::from_secs(3);
/// A large one gives way more often, to show its progress and let queries through.
const LARGE_IMPORT_SLICE: Duration = Duration::from_millis(400);
/// A query does not wait for a scan that has found more than this in logs that were never read.
const LARGE_IMPORT_BYTES: u64 = 64 << 20;
/// After a refresh, the folders of the sessions that were active within this time are looked at.
const RECENT_MS: Millis = 3_600_000;

/// What the user is shown about the history.
#[derive(Clone, PartialEq)]
struct Status {
    /// How far the import has come, if one is under way.
    import_percent: Option<u8>,
    problem: Option<String>,
}

pub struct HistoryWriter {
    path: PathBuf,
    machine: Machine,
    retention: Retention,
    /// A command holds the store's lock from its start to its end. The sampler takes it when it must.
    held_lock: Option<File>,
    /// Every page of the store has been found sound in this run.
    is_checked: bool,
    /// A scan has been made whose import has yet to end.
    is_scanning: bool,
    /// No query waits for that import.
    is_import_large: bool,
    /// For the board.
    observations: Vec<Observation>,
    /// It is `None` until it has been opened, and again after it has failed or been cleared.
    store: Option<Store>,
    journal: Journal,
    unwritten_answers: Vec<PastAnswer>,
    importer: Importer,
    backlog: Backlog,
    today: Today,
    /// Open spans must be extended at each flush, even while the store fails.
    needs_flush: bool,
    schedule: Schedule,
    /// Each sender keeps one query waiting until it is dropped.
    waiting_queries: Vec<SyncSender<()>>,
    /// Why nothing is being written.
    failure: Option<String>,
    /// Tells the user that a damaged store was set aside.
    damage_notice: Option<String>,
}

impl HistoryWriter {
    pub fn new(path: PathBuf, machine: Machine) -> Self {
        Self {
            path,
            machine,
            retention: Retention::default(),
            held_lock: None,
            is_checked: false,
            is_scanning: false,
            is_import_large: false,
            observations: Vec::new(),
            store: None,
            journal: Journal::default(),
            unwritten_answers: Vec::new(),
            importer: Importer::new(machine),
            backlog: Backlog::default(),
            today: Today::default(),
            needs_flush: false,
            schedule: Schedule::new(Instant::now()),
            waiting_queries: Vec::new(),
            failure: None,
            damage_notice: None,
        }
    }

    /// For when no sampler runs. Another command waits until this is dropped.
    pub fn for_command(path: &Path, machine: Machine) -> Self {
        let mut writer = Self::new(path.to_owned(), machine);
        writer.retention.is_of_command = true;
        // If this fails, it fails again when the store is opened, and is reported then.
        writer.held_lock = store::lock(path).ok();
        writer
    }

    /// Reads the logs in now. Returns what the user should be told.
    pub fn import_all(
        &mut self,
        policy: &Policy,
        mut show_percent: impl FnMut(u8),
    ) -> Option<String> {
        loop {
            self.work_or_recover(policy);
            let is_done = self.store.is_some() && !self.importer.is_busy();
            if is_done || self.failure.is_some() {
                return self.problem();
            }
            show_percent(self.importer.progress().percent());
        }
    }

    /// Sets the store aside, and keeps what can be read of it. The next import does the rest.
    pub fn repair(&mut self) {
        let now = Instant::now();
        self.close_store(now);
        match self.with_lock(damage::repair) {
            Ok(notice) => {
                self.damage_notice = Some(notice);
                self.failure = None;
            }
            Err(error) => self.fail(&error, now),
        }
    }

    /// Works until all senders of jobs have gone, and has `tell_board` pass on what is new.
    pub fn run(
        &mut self,
        inbox: &impl Inbox,
        changes: &PendingChanges,
        mut current_policy: impl FnMut() -> Arc<Policy>,
        mut tell_board: impl FnMut(Vec<Observation>),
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
                self.accept(job, &policy);
            }
            self.catch_up_for_today(inbox.client_count());
            self.work_or_recover(&policy);
            self.plan_refreshes();
            self.needs_flush = changes.plan_collection(self.journal.has_work());
            self.release_queries();

            let status = self.status();
            if reported.as_ref() != Some(&status) {
                log_new_problem(&status, reported.as_ref());
                let problems = Vec::from_iter(status.problem.clone());
                self.observations
                    .push(Observation::Importing(status.import_percent));
                self.observations
                    .push(Observation::Problems(Part::History, problems));
                reported = Some(status);
            }
            if !self.observations.is_empty() {
                tell_board(std::mem::take(&mut self.observations));
            }
        }
    }

    /// When to wake if no job comes first.
    fn next_due(&self) -> Instant {
        let mut due = self.schedule.next_scan;
        if self.needs_flush {
            due = due.min(self.schedule.next_flush);
        }
        if self.failure.is_some() {
            return due;
        }
        if let Some(next_refresh) = self.schedule.next_refresh() {
            due = due.min(next_refresh);
        }
        if let Some(rest_of_day) = self.today.due_in() {
            due = due.min(Instant::now() + rest_of_day);
        }
        if self.importer.is_busy() {
            due = due.min(Instant::now());
        }
        due
    }

    fn record(&mut self, change: StateChange, policy: &Policy) {
        let now = Instant::now();
        if change.is_urgent() {
            self.schedule.flush_soon(now);
        }
        let Record {
            session,
            log,
            is_new_state,
            spending,
        } = change.record;
        let agent = all::by_id(&session.agent_id).description.id;
        let log = log.filter(|_| policy.reads_logs());
        let log = log.map(|log| AgentLog { agent, log });
        let was_in_turn = self.journal.is_in_turn(&session.id);
        let has_left_a_log = self.backlog.live_logs.update(&session, log.as_ref());
        self.importer.findings.follow(&session);
        if is_new_state {
            self.journal.record(&session, log.is_some(), change.at);
        }
        if let Some(log) = log {
            let begins_turn = !was_in_turn && self.journal.is_in_turn(&session.id);
            self.backlog.unread.note(log, begins_turn, spending);
        }

        if !self.journal.has_open_spans() {
            self.schedule.refresh_by(Scope::All, now + DELAY_AFTER_WORK);
        } else if has_left_a_log || session.state == State::Ended {
            self.schedule
                .refresh_by(Scope::Pressing, now + DELAY_AFTER_WORK);
        }
    }

    fn plan_refreshes(&mut self) {
        let now = Instant::now();
        if self.journal.has_open_spans() {
            self.schedule.refresh_on_the_hour(now, clock::now());
        }
        if self.backlog.live_logs.has_pressing() {
            self.schedule
                .refresh_by(Scope::Pressing, now + SUBAGENTS_INTERVAL);
        }
    }

    /// What the store lacks would count towards today, whichever day it is from.
    fn catch_up_for_today(&mut self, client_count: usize) {
        let has_new_client = client_count > self.today.clients();
        let is_new_day = self.today.take_midnight();
        if is_new_day || (has_new_client && self.journal.has_open_spans()) {
            self.schedule.catch_up(Instant::now());
        }
        self.observations
            .extend(self.today.set_clients(client_count));
    }

    fn accept(&mut self, job: Job, policy: &Policy) {
        let now = Instant::now();
        match job {
            Job::Wake => {}
            Job::CatchUp(query) => {
                self.schedule.catch_up(now);
                self.schedule.scan_if_quick(now);
                self.waiting_queries.push(query);
            }
            Job::Answered(answer) => self.unwritten_answers.push(answer),
            Job::Repair(query) => {
                self.repair();
                self.waiting_queries.push(query);
            }
            Job::Clear(done) => {
                self.unwritten_answers.clear();
                self.journal.restart(clock::now());
                self.close_store(now);
                self.damage_notice = None;
                let outcome = clearing::clear(&self.path, policy);
                self.observations.push(Observation::HistoryCleared);
                let _ = done.send(outcome);
            }
        }
    }

    /// Lets the waiting queries go on once the logs have been read, or if that will take long.
    fn release_queries(&mut self) {
        if !self.importer.is_busy() || self.is_import_large {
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
        let findings = std::mem::take(&mut self.importer.findings);
        self.importer = Importer::new(self.machine);
        self.importer.findings = findings;
        self.schedule.next_scan = now;
        self.schedule.refresh_by(Scope::All, now);
    }

    fn with_lock<T>(&self, work: impl FnOnce(&Path) -> anyhow::Result<T>) -> anyhow::Result<T> {
        let _lock = match self.held_lock {
            Some(_) => None,
            None => Some(store::lock(&self.path)?),
        };
        work(&self.path)
    }

    fn work_or_recover(&mut self, policy: &Policy) {
        let now = Instant::now();
        // Whatever is written to a file that has been deleted is lost at the next start.
        if self.store.is_some() && !self.path.exists() {
            self.close_store(now);
        }
        let is_flush_due = self.schedule.take_flush(now);
        if is_flush_due {
            self.journal.extend_open_spans(clock::now());
        }
        let is_awaiting_retry = self.failure.is_some() && now < self.schedule.next_scan;
        if is_awaiting_retry {
            return;
        }
        match self.open_store_and_work(policy, is_flush_due) {
            Ok(()) => self.failure = None,
            Err(error) if damage::is_damage(&error) => self.repair(),
            Err(error) => self.fail(&error, now),
        }
    }

    fn fail(&mut self, error: &anyhow::Error, now: Instant) {
        self.close_store(now);
        self.today.store_changed();
        self.observations.push(Observation::Today(None));
        let path = self.path.display();
        self.failure = Some(format!("History is not being kept in {path}: {error:#}."));
        self.schedule.next_scan = now + RETRY_DELAY;
    }

    fn open_store_and_work(&mut self, policy: &Policy, is_flush_due: bool) -> anyhow::Result<()> {
        let store = match self.store.take() {
            Some(store) => store,
            None => {
                self.journal.forget_keys();
                self.with_lock(Store::open)?
            }
        };
        if !self.is_checked {
            damage::check(&store.connection)?;
            self.is_checked = true;
        }
        self.work(&store, policy, is_flush_due)?;
        if !self.importer.is_busy() {
            let unstored = || {
                let mut tally = self.backlog.unread.tally(&policy.prices);
                tally.add(&self.journal.unfiled_time);
                tally
            };
            let total = self.today.update(&store, policy, unstored)?;
            self.observations.extend(total);
        }
        self.store = Some(store);
        Ok(())
    }

    /// Does whatever is due, and one slice of any import.
    fn work(&mut self, store: &Store, policy: &Policy, is_flush_due: bool) -> anyhow::Result<()> {
        let now = Instant::now();
        let refresh = self.schedule.take_refresh(now);
        let is_scan_due = now >= self.schedule.next_scan;
        let was_importing = self.importer.is_busy();
        while let Some(answer) = self.unwritten_answers.last() {
            store.put_answer(answer)?;
            self.unwritten_answers.pop();
        }
        if is_flush_due && self.journal.needs_writing() {
            self.journal.write(store)?;
        }
        if !was_importing && !is_scan_due && refresh.is_none() {
            return Ok(());
        }

        let reach = self
            .retention
            .settle(store, policy.retention, clock::now())?;
        let mut changed = Vec::new();
        if is_scan_due {
            changed.extend(self.scan(store, policy, reach)?);
            self.schedule.note_scan(now);
        }
        if let Some(scope) = refresh {
            self.journal.file(store)?;
            changed.extend(self.backlog.refresh(store, scope, reach)?);
        }
        let logs = self.backlog.hand_over(store, changed, reach)?;
        self.importer.enqueue(logs);
        if self.importer.is_busy() {
            let length = if !was_importing {
                FIRST_SLICE
            } else if self.is_import_large {
                LARGE_IMPORT_SLICE
            } else {
                LATER_SLICE
            };
            let began = Instant::now();
            self.importer
                .work(store, reach.records_from, || began.elapsed() < length)?;
        }
        if !self.importer.is_busy() {
            self.finish_import(store, policy, was_importing)?;
        } else if !was_importing {
            store.use_import_cache()?;
        }
        Ok(())
    }

    fn scan(
        &mut self,
        store: &Store,
        policy: &Policy,
        reach: Reach,
    ) -> anyhow::Result<Vec<FoundLog>> {
        self.retention.expire(store, clock::now())?;
        if !policy.reads_logs() {
            return Ok(Vec::new());
        }
        let changed = self.backlog.scan(store, policy, reach)?;
        // A subagent's work would otherwise count beside its session's unfiled time.
        if !changed.is_empty() {
            self.journal.file(store)?;
        }
        let new_logs = changed.iter().filter(|found| found.is_new);
        let new_bytes: u64 = new_logs.map(|found| found.bytes).sum();
        self.is_import_large |= new_bytes > LARGE_IMPORT_BYTES;
        self.is_scanning = true;
        Ok(changed)
    }

    fn finish_import(
        &mut self,
        store: &Store,
        policy: &Policy,
        was_long: bool,
    ) -> anyhow::Result<()> {
        self.today.store_changed();
        self.is_import_large = false;
        let was_scan = std::mem::take(&mut self.is_scanning);
        if was_scan && self.importer.progress().total_bytes > 0 {
            beside_logs::add_titles(store, policy)?;
        }
        if policy.reads_logs() {
            let since = if was_scan {
                0
            } else {
                clock::now() - RECENT_MS
            };
            beside_logs::add_repositories(store, self.machine, since)?;
        }
        let findings = &mut self.importer.findings;
        self.observations.extend(findings.take(store, policy)?);
        if self.backlog.live_logs.has_taken_the_ended() {
            findings.forget_ended_sessions();
        }
        if was_long {
            store.use_small_cache()?;
        }
        if was_long || was_scan {
            self.importer.release_idle_logs();
            (self.machine.give_memory_back)();
        }
        Ok(())
    }
}

fn log_new_problem(status: &Status, previous: Option<&Status>) {
    let is_new = previous.is_none_or(|previous| previous.problem != status.problem);
    if is_new && let Some(problem) = &status.problem {
        tracing::warn!("{problem}");
    }
}
