//! The tracker of all agents, which hands each event to the agent that it is about.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use pitlane_shared::Millis;

use super::agent_tracker::AgentTracker;
use super::context::Context;
use super::unowned;
use crate::agent::Description;
use crate::host::Host;
use crate::observation::Observation;
use crate::process::{Process, ProcessId};
use crate::source::{Source, Wake};

/// A join's cost grows with the number of sessions, so each millisecond between joins pays for so
/// many.
const SESSIONS_A_MS_OF_JOIN_GAP: usize = 5;

#[derive(Clone, Copy)]
pub struct AgentSource {
    pub agent: &'static Description,
    pub source: &'static dyn Source,
}

pub struct Tracker {
    pub(super) agents: Vec<AgentTracker>,
    pub(super) context: Context,
    user_home: PathBuf,
    next_join_at: Millis,
}

impl Tracker {
    /// A log that has not changed for this long has no car without a process.
    pub const SILENCE_MS: Millis = unowned::SILENCE_MS;

    pub fn new(
        agents: &[AgentSource],
        host: &'static dyn Host,
        user_home: PathBuf,
        wake: &Wake,
    ) -> Self {
        let track = |&AgentSource { agent, source }| {
            AgentTracker::new(agent, source, source.registry(host, wake.clone()))
        };
        Self {
            agents: agents.iter().map(track).collect(),
            context: Context::new(host),
            user_home,
            next_join_at: 0,
        }
    }

    pub fn configure(&mut self, agent: &str, homes: Vec<PathBuf>, may_ask_daemon: bool) {
        let host = self.context.host;
        if let Some(tracker) = self.tracker_mut(agent) {
            tracker.configure(homes, may_ask_daemon, host);
        }
    }

    pub fn keep_excerpts(&mut self, keeps_them: bool, now: Millis) {
        if self.context.keeps_excerpts == keeps_them {
            return;
        }
        self.context.keeps_excerpts = keeps_them;
        for tracker in &mut self.agents {
            tracker
                .followers
                .read_each(|follower| follower.reopen(&mut self.context, now));
        }
    }

    /// Each agent's folders.
    pub fn homes(&self) -> impl Iterator<Item = (&'static Description, &Path)> {
        self.agents.iter().flat_map(|tracker| {
            tracker
                .homes
                .iter()
                .map(|home| (tracker.agent, home.as_path()))
        })
    }

    /// The folders that need a watch for as long as their sessions are followed.
    pub fn followed_folders(&self) -> BTreeSet<PathBuf> {
        let mut folders = BTreeSet::new();
        for tracker in &self.agents {
            for name in tracker.agent.watched_with_log {
                let of_logs = tracker.followers.paths().filter_map(Path::parent);
                folders.extend(
                    of_logs.map(|folder| folder.join(name).components().collect::<PathBuf>()),
                );
            }
        }
        folders
    }

    pub fn followed_files(&self) -> impl Iterator<Item = &Path> {
        self.agents
            .iter()
            .flat_map(|tracker| tracker.followers.paths())
    }

    /// Why logs cannot be read.
    pub fn problems(&self) -> impl Iterator<Item = &String> {
        self.agents
            .iter()
            .flat_map(|tracker| tracker.followers.iter())
            .filter_map(|follower| follower.problem())
    }

    pub fn take_observations(&mut self) -> Vec<Observation> {
        std::mem::take(&mut self.context.out)
    }

    /// The caller is to report the exit of each of these.
    pub fn take_new_processes(&mut self) -> Vec<ProcessId> {
        std::mem::take(&mut self.context.new_processes)
    }

    /// Takes on a process whose command line is an agent's. Returns whether it did.
    pub fn adopt(&mut self, process: Process) -> bool {
        let tracker = self
            .agents
            .iter_mut()
            .find(|tracker| (tracker.agent.role)(&process.invocation()).is_some());
        tracker.is_some_and(|tracker| tracker.adopt(process, &self.user_home, &mut self.context))
    }

    pub fn remove_exited(&mut self, process: ProcessId, now: Millis) {
        self.context.remove_exited(process);
        for tracker in &mut self.agents {
            tracker.remove_exited(process, &mut self.context, now);
        }
    }

    /// Returns whether the file is one that is being followed, and needs nothing more done.
    pub fn followed_file_changed(&mut self, path: &Path, now: Millis) -> bool {
        self.agents
            .iter_mut()
            .any(|tracker| tracker.followed_file_changed(path, now))
    }

    /// Returns whether the file is a log that nobody is known to write, which calls for a look at
    /// the processes.
    pub fn other_file_changed(&mut self, path: &Path, now: Millis) -> bool {
        self.agents
            .iter_mut()
            .any(|tracker| tracker.other_file_changed(path, &mut self.context, now))
    }

    /// For a file that changed shortly before the start: gives it a car if it ends in a wait.
    pub fn check_for_wait(&mut self, path: &Path, now: Millis) {
        for tracker in &mut self.agents {
            tracker.check_for_wait(path, now);
        }
    }

    /// `may_list_folders` allows the checks that cost most.
    pub fn poll_registries(&mut self, is_thorough: bool, may_list_folders: bool) {
        for tracker in &mut self.agents {
            tracker.poll_registry(is_thorough, may_list_folders);
        }
    }

    /// Reads the logs that no file event has led to `since`.
    pub fn poll_logs(&mut self, since: Millis, now: Millis) {
        for tracker in &mut self.agents {
            tracker
                .followers
                .read_each(|follower| follower.poll(since, &mut self.context, now));
        }
    }

    /// Asks again what was asked of projects' folders, since one that was slow has now answered.
    pub fn reread_projects(&mut self, now: Millis) {
        for tracker in &mut self.agents {
            tracker
                .followers
                .read_each(|follower| follower.reread(&mut self.context, now));
            tracker.join_soon();
        }
    }

    pub fn clock_jumped(&mut self, by: Millis, now: Millis) {
        self.next_join_at = 0;
        self.context.refresh_start_times();
        for tracker in &mut self.agents {
            tracker.shift(by);
            tracker
                .followers
                .read_each(|follower| follower.file_changed(now));
        }
    }

    /// Joins and reads what is due. With `may_backfill`, it also reads a little of one long log's
    /// past.
    pub fn advance(&mut self, mut may_backfill: bool, now: Millis) {
        if now >= self.next_join_at {
            let sessions: usize = self
                .agents
                .iter()
                .map(|tracker| tracker.followers.len())
                .sum();
            for tracker in &mut self.agents {
                if tracker.join_at.is_some_and(|at| at <= now) {
                    tracker.join(&mut self.context, now);
                    self.next_join_at = now + (sessions / SESSIONS_A_MS_OF_JOIN_GAP) as Millis;
                }
            }
        }
        for tracker in &mut self.agents {
            tracker
                .followers
                .read_on(&mut may_backfill, &mut self.context, now);
        }
    }

    /// When `advance` next has something to do.
    pub fn due_at(&self) -> Option<Millis> {
        let joins = self
            .agents
            .iter()
            .filter_map(|tracker| Some(tracker.join_at?.max(self.next_join_at)));
        let reads = self
            .agents
            .iter()
            .filter_map(|tracker| tracker.followers.due_at());
        joins.chain(reads).min()
    }

    pub(super) fn tracker(&self, agent: &str) -> Option<&AgentTracker> {
        self.agents.iter().find(|tracker| tracker.agent.id == agent)
    }

    pub(super) fn tracker_mut(&mut self, agent: &str) -> Option<&mut AgentTracker> {
        self.agents
            .iter_mut()
            .find(|tracker| tracker.agent.id == agent)
    }
}
