//! Reads agents' logs into the store, a slice at a time. Every row has a key that comes from the
//! log, so reading something twice, after a kill or in a fork, changes nothing.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, Scope};

use pitlane_shared::Millis;

use super::agent_log::AgentLog;
use super::findings::Findings;
use super::pass::{ImportPass, ReadResult};
use super::recorder::Recorder;
use super::runner::Machine;
use super::scan::{self, FoundLog};
use super::store::{Owner, Store};
use pitlane_agents::all;
use pitlane_agents::kit::files;
use pitlane_agents::log::{self, Tailed};
use pitlane_core::session::LogRef;
use pitlane_core::time;

/// At most this much of a log is read before what it says is saved.
const CHUNK_BYTES: u64 = 16 << 20;
/// With a long queue, so many threads read logs while this one writes.
const READER_THREADS: usize = 2;
/// Those threads are given at most so many logs, and so many bytes, at a time.
const MAX_PARALLEL_LOGS: usize = 128;
const MAX_PARALLEL_BYTES: u64 = 48 << 20;
/// A reader thread pauses when so many of its results have yet to be saved.
const MAX_UNSAVED_RESULTS: usize = 4;
/// So many growing logs keep their place in memory, if their last turn is long. The others are read
/// again from the start of that turn: what is kept would pin the freed memory around it.
const MAX_OPEN_PASSES: usize = 128;
const LONG_TURN_BYTES: u64 = 1 << 20;

pub struct Importer {
    machine: Machine,
    queue: VecDeque<FoundLog>,
    /// The passes through logs that are partly read or still growing.
    open_passes: HashMap<PathBuf, ImportPass>,
    progress: Progress,
    pub findings: Findings,
}

/// Counted since the queue was last empty.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub read_bytes: u64,
    pub total_bytes: u64,
}

impl Progress {
    /// For an import that is still under way, so it is never 100.
    pub fn percent(self) -> u8 {
        let percent = self.read_bytes * 100 / self.total_bytes.max(1);
        percent.min(99) as u8
    }
}

/// A log for a reader thread to read.
struct ReadTask {
    pass: ImportPass,
    path: PathBuf,
}

impl Importer {
    pub fn new(machine: Machine) -> Self {
        Self {
            machine,
            queue: VecDeque::new(),
            open_passes: HashMap::new(),
            progress: Progress::default(),
            findings: Findings::default(),
        }
    }

    pub fn is_busy(&self) -> bool {
        !self.queue.is_empty()
    }

    pub fn progress(&self) -> Progress {
        self.progress
    }

    /// Queues those of `logs` that are not in the queue yet.
    pub fn enqueue(&mut self, mut logs: Vec<FoundLog>) {
        if self.queue.is_empty() {
            self.progress = Progress::default();
        }
        // The oldest is read first, so that a turn belongs to its own session and not to a fork.
        logs.sort_by_cached_key(created_at);
        let log_of = |found: &FoundLog| found.agent_log.log.clone();
        let mut queued: HashSet<LogRef> = self.queue.iter().map(log_of).collect();
        logs.retain(|found| queued.insert(log_of(found)));
        self.progress.total_bytes += logs.iter().map(|found| found.bytes).sum::<u64>();
        self.queue.extend(logs);
    }

    /// Works for as long as it `may_go_on`, in one transaction, and keeps nothing from before
    /// `cutoff`. After a failure, it must be replaced by a new importer.
    pub fn work(
        &mut self,
        store: &Store,
        cutoff: Millis,
        may_go_on: impl Fn() -> bool,
    ) -> anyhow::Result<()> {
        store.transact(|| {
            while self.is_busy() && may_go_on() {
                self.import_in_parallel(store, cutoff)?;
                self.import_first(store, cutoff)?;
            }
            Ok(())
        })
    }

    /// Frees the memory held for logs that have stopped growing, and the queue's spare room.
    pub fn release_idle_logs(&mut self) {
        self.open_passes
            .retain(|path, _| files::modified_at(path).is_some_and(scan::may_grow));
        self.open_passes.shrink_to_fit();
        self.queue.shrink_to_fit();
    }

    /// Imports the logs at the head of the queue that need only one read each. They are read on
    /// other threads, and saved on this one in the order of the queue.
    fn import_in_parallel(&mut self, store: &Store, cutoff: Millis) -> anyhow::Result<()> {
        let count = self.count_parallel_logs();
        if count <= READER_THREADS {
            return Ok(());
        }
        let mut tasks_by_thread: [Vec<ReadTask>; READER_THREADS] = Default::default();
        for (index, found) in self.queue.iter().take(count).enumerate() {
            tasks_by_thread[index % READER_THREADS].push(ReadTask {
                pass: resume_pass(store, &found.agent_log, cutoff)?,
                path: found.agent_log.log.path.clone(),
            });
        }
        thread::scope(|scope| {
            let results_by_thread =
                tasks_by_thread.map(|tasks| spawn_reader(scope, tasks, self.machine));
            for index in 0..count {
                let result = results_by_thread[index % READER_THREADS].recv()?;
                let is_done = self.save_first(store, result, cutoff)?;
                if !is_done {
                    break;
                }
            }
            Ok(())
        })
    }

    /// How many logs at the head of the queue can be given to the reader threads.
    fn count_parallel_logs(&self) -> usize {
        let mut count = 0;
        let mut bytes = 0;
        for found in self.queue.iter().take(MAX_PARALLEL_LOGS) {
            bytes += found.bytes;
            let needs_one_read = found.agent_log.is_lines() && found.bytes <= CHUNK_BYTES;
            let is_open = self.open_passes.contains_key(&found.agent_log.log.path);
            if bytes > MAX_PARALLEL_BYTES || !needs_one_read || is_open {
                break;
            }
            count += 1;
        }
        count
    }

    /// Imports one chunk of the first log in the queue, or all of it if it is not made of lines.
    fn import_first(&mut self, store: &Store, cutoff: Millis) -> anyhow::Result<()> {
        let Some(first) = self.queue.front() else {
            return Ok(());
        };
        if first.agent_log.is_lines() {
            let path = &first.agent_log.log.path;
            let pass = match self.open_passes.remove(path) {
                Some(pass) => pass,
                None => resume_pass(store, &first.agent_log, cutoff)?,
            };
            let result = pass.read(path, CHUNK_BYTES);
            self.save_first(store, result, cutoff)?;
        } else {
            self.progress.read_bytes += first.bytes;
            import_whole(store, first, cutoff, &mut self.findings)?;
            self.queue.pop_front();
        }
        Ok(())
    }

    /// Saves what was read of the first log in the queue, and returns whether that log has left
    /// the queue. A log that cannot be read is tried again at the next scan.
    fn save_first(
        &mut self,
        store: &Store,
        result: ReadResult,
        cutoff: Millis,
    ) -> anyhow::Result<bool> {
        let Some(first) = self.queue.front() else {
            return Ok(false);
        };
        let agent_log = &first.agent_log;
        self.progress.read_bytes += result.bytes;
        let is_fully_read = matches!(result.tailed, Ok(Tailed::All));
        let is_done = is_fully_read || result.tailed.is_err();
        let mut pass = result.pass;
        if let Ok(Tailed::Replaced) = result.tailed {
            pass = ImportPass::resume(agent_log, None, cutoff);
        }

        save_recorded(store, &mut pass.recorder, agent_log, &mut self.findings)?;
        let stamp = is_fully_read.then_some(first.stamp.as_str());
        let bookmark = serde_json::to_string(&pass.bookmark)?;
        store.put_read_position(&agent_log.name(), stamp, Some(&bookmark))?;

        let has_room = self.open_passes.len() < MAX_OPEN_PASSES;
        let is_worth_keeping =
            pass.bytes_past_bookmark() > LONG_TURN_BYTES && scan::may_grow(first.modified_at);
        if !is_done || (has_room && is_worth_keeping) {
            self.open_passes.insert(agent_log.log.path.clone(), pass);
        }
        if is_done {
            self.queue.pop_front();
        }
        Ok(is_done)
    }
}

/// Where the file system does not tell, the time of the last change stands in.
fn created_at(found: &FoundLog) -> Millis {
    let metadata = found.agent_log.log.path.metadata();
    match metadata.and_then(|metadata| metadata.created()) {
        Ok(created) => time::millis(created),
        Err(_) => found.modified_at,
    }
}

/// Starts a pass at the log's stored bookmark, or at its beginning if it has none.
fn resume_pass(store: &Store, agent_log: &AgentLog, cutoff: Millis) -> anyhow::Result<ImportPass> {
    let stored = store.read_position(&agent_log.name())?.bookmark;
    let bookmark = stored.and_then(|json| serde_json::from_str(&json).ok());
    Ok(ImportPass::resume(agent_log, bookmark, cutoff))
}

/// Starts a thread that does `tasks` in order. It stops early if the receiver is dropped.
fn spawn_reader<'scope>(
    scope: &'scope Scope<'scope, '_>,
    tasks: Vec<ReadTask>,
    machine: Machine,
) -> Receiver<ReadResult> {
    let (sender, results) = mpsc::sync_channel(MAX_UNSAVED_RESULTS);
    scope.spawn(move || {
        (machine.lower_thread_priority)();
        for task in tasks {
            let result = task.pass.read(&task.path, CHUNK_BYTES);
            if sender.send(result).is_err() {
                break;
            }
        }
    });
    results
}

/// Imports a log that is not made of lines. If it cannot be read, it gets no stamp, so that the
/// next scan finds it again.
fn import_whole(
    store: &Store,
    found: &FoundLog,
    cutoff: Millis,
    findings: &mut Findings,
) -> anyhow::Result<()> {
    let agent_log = &found.agent_log;
    let mut recorder = Recorder::new(agent_log.agent, cutoff);
    let replayed = all::by_id(agent_log.agent)
        .archive
        .replay(&agent_log.log, &mut recorder);
    save_recorded(store, &mut recorder, agent_log, findings)?;
    // A packed log is written once, so it will be no better the next time.
    let is_final = replayed.is_ok() || log::is_packed(&agent_log.log.path);
    let stamp = is_final.then_some(found.stamp.as_str());
    store.put_read_position(&agent_log.name(), stamp, None)
}

fn save_recorded(
    store: &Store,
    recorder: &mut Recorder,
    agent_log: &AgentLog,
    findings: &mut Findings,
) -> anyhow::Result<()> {
    let path = &agent_log.log.path;
    findings.note_limits(agent_log, &recorder.reading);
    for mut batch in recorder.take() {
        let profile = &mut batch.profile;
        if profile.cwd.is_none() {
            profile.cwd = all::by_id(agent_log.agent).archive.folder_of(path);
        }
        let key = store.put_session(profile)?;
        if batch.is_of_main_log {
            store.put_main_log(key, path, profile)?;
        }
        let old_key = match &batch.subagent_id {
            Some(id) => store.session_key(&profile.agent, id)?,
            None => None,
        };
        let owner = Owner {
            key,
            old_key: old_key.unwrap_or(key),
        };
        for turn in &batch.turns {
            store.put_turn(owner, turn)?;
        }
        for call in &batch.calls {
            store.put_call(owner, call)?;
        }
        if batch.calls.iter().any(|call| call.is_subagent) {
            findings.note_subagent_calls(&profile.agent, &profile.session_id);
        }
    }
    Ok(())
}
