//! What is known of one agent's sessions: its processes, its registry, hook posts and stray logs.

mod survey;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pitlane_shared::{Exit, Millis};

use super::hints::Hint;
use super::pairing::Link;
use super::roster::Roster;
use super::strays::Strays;
use crate::agents::{Adapter, FileChange, LogRef, Registry};
use crate::engine::CarKey;
use crate::paths;
use crate::process::{Process, ProcessId};

/// A store changes many times a second, and is searched at most this often.
const STORE_GAP_MS: Millis = 250;

pub struct Scout {
    pub adapter: &'static dyn Adapter,
    pub homes: Vec<PathBuf>,
    pub hints: HashMap<CarKey, Hint>,
    /// When the sightings may next differ from the last ones.
    pub due_at: Option<Millis>,
    registry: Option<Box<dyn Registry>>,
    /// Processes found by their command line, each with its home.
    found: BTreeMap<ProcessId, (Arc<Process>, PathBuf)>,
    /// Those that show a daemon's thread, or when they stopped. One that dies with its daemon is no new session.
    viewers: HashMap<ProcessId, Option<Millis>>,
    links: HashMap<ProcessId, Link>,
    /// For a process whose registry entry fell behind: the log that it names, and the one being written.
    takeovers: HashMap<ProcessId, (Option<LogRef>, Link)>,
    strays: Strays,
    has_unclaimed: bool,
}

impl Scout {
    pub fn new(adapter: &'static dyn Adapter) -> Self {
        Self {
            adapter,
            homes: Vec::new(),
            hints: HashMap::new(),
            due_at: Some(0),
            registry: adapter.registry(),
            found: BTreeMap::new(),
            viewers: HashMap::new(),
            links: HashMap::new(),
            takeovers: HashMap::new(),
            strays: Strays::default(),
            has_unclaimed: false,
        }
    }

    pub fn wake(&mut self) {
        self.due_at = Some(0);
    }

    fn wake_at(&mut self, at: Millis) {
        self.due_at = Some(self.due_at.map_or(at, |due| due.min(at)));
    }

    /// `configured`, and the homes that running processes have chosen for themselves.
    pub fn set_homes(&mut self, configured: Vec<PathBuf>) {
        self.homes = configured;
        self.homes
            .extend(self.found.values().map(|(_, home)| home.clone()));
        let mut seen = HashSet::new();
        self.homes
            .retain(|home| seen.insert(home.canonicalize().unwrap_or_else(|_| home.clone())));
        self.wake();
    }

    /// Takes on a process of this agent, unless it lives in another user home. Returns whether it did.
    pub fn adopt(&mut self, process: Process, user_home: &Path, roster: &mut Roster) -> bool {
        if self
            .found
            .get(&process.id)
            .is_some_and(|(known, _)| known.arguments == process.arguments)
        {
            return false;
        }
        let its_user_home = process
            .variable(paths::HOME_VARIABLE)
            .map_or(user_home, Path::new);
        let Some(home) = self.adapter.home(its_user_home, &|name| {
            process.variable(name).map(String::from)
        }) else {
            return false;
        };
        let home = process.cwd.as_deref().unwrap_or(user_home).join(home);
        let watched = self
            .homes
            .iter()
            .find(|watched| paths::is_same(watched, &home))
            .cloned();
        let Some(home) =
            watched.or_else(|| paths::is_same(its_user_home, user_home).then_some(home))
        else {
            return false;
        };
        self.found.insert(process.id, (roster.add(process), home));
        true
    }

    pub fn bury(&mut self, process: ProcessId) -> Option<Exit> {
        self.found.remove(&process);
        self.viewers.remove(&process);
        self.links.remove(&process);
        self.takeovers.remove(&process);
        self.hints.retain(|_, hint| hint.process != Some(process));
        self.wake();
        self.registry.as_mut()?.bury(process)
    }

    /// A log has lost its car: what it gains from now on is another run's.
    pub fn retire(&mut self, log: LogRef, now: Millis) {
        self.strays.retire(log, now);
    }

    /// Takes in a changed file that no car follows. It is unknown only if it is a log that nobody is known to write.
    pub fn notice(&mut self, path: &Path, now: Millis) -> FileChange {
        if !self.homes.iter().any(|home| path.starts_with(home)) {
            return FileChange::NoChange;
        }
        let notice = match self
            .registry
            .as_mut()
            .map_or(FileChange::UnknownFile, |registry| registry.notice(path))
        {
            FileChange::UnknownFile if !self.strays.notice(self.adapter, path, now) => {
                FileChange::NoChange
            }
            // With a survey due, or an entry that has fallen behind, a status may not be that of the log being read.
            FileChange::Status(process, _)
                if self.due_at == Some(0) || self.takeovers.contains_key(&process) =>
            {
                FileChange::Claims
            }
            notice => notice,
        };
        if matches!(notice, FileChange::Claims | FileChange::UnknownFile) {
            self.wake();
        }
        notice
    }

    /// The store that a changed file is a part of. Any change there may be a new session.
    pub fn notice_store(&mut self, path: &Path, now: Millis) -> Option<PathBuf> {
        let store = self.adapter.store_of(path)?;
        if self.has_unclaimed
            || self
                .hints
                .values()
                .any(|hint| now - hint.heard_at < STORE_GAP_MS * 10)
        {
            self.wake_at(now + STORE_GAP_MS);
        }
        Some(store)
    }

    /// The safety net. `is_slow_beat` is true on every few polls, for the checks that list folders.
    pub fn poll(&mut self, is_thorough: bool, is_slow_beat: bool) {
        let has_changed = self
            .registry
            .as_mut()
            .is_some_and(|registry| registry.poll(&self.homes, is_thorough));
        if has_changed || is_thorough || (is_slow_beat && self.has_unclaimed) {
            self.wake();
        }
    }
}
