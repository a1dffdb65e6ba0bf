//! The agents' logs and registries, kept in memory and offered to the tracker as sources.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use pitlane_agents::agent::KnownAgent;
use pitlane_agents::all;
use pitlane_agents::log::Reader;
use pitlane_core::host::Host;
use pitlane_core::process::{Process, ProcessId};
use pitlane_core::reading::{Reading, Task};
use pitlane_core::session::{LogRef, Sighting};
use pitlane_core::source::{
    Claim, Feed, LogHead, Progress, Registry, RegistryChange, Source, Wake,
};
use pitlane_core::tracker::AgentSource;
use pitlane_host::fake::FakeHost;
use pitlane_shared::{Exit, Millis};

use crate::monitor::Surroundings;

pub const USER_HOME: &str = "/home/me";
/// A change to this file in an agent's folder is a change to its registry.
pub const REGISTRY: &str = "registry";

pub struct Machine {
    pub host: &'static FakeHost,
    pub surroundings: Surroundings,
    disk: &'static Mutex<Disk>,
}

#[derive(Default)]
pub struct Disk {
    pub logs: BTreeMap<PathBuf, Log>,
    /// By the number of the script's agent that they are about.
    pub claims: BTreeMap<usize, Claim>,
}

pub struct Log {
    pub text: String,
    /// A subagent's log has none.
    pub head: Option<LogHead>,
}

impl Machine {
    pub fn leaked() -> &'static Self {
        let disk: &'static Mutex<Disk> = Box::leak(Box::default());
        let source = |agent: &'static KnownAgent| AgentSource {
            agent: agent.description,
            source: Box::leak(Box::new(MemorySource { agent, disk })),
        };
        let host = FakeHost::leaked();
        Box::leak(Box::new(Self {
            host,
            surroundings: Surroundings {
                host,
                sources: all::ALL.iter().copied().map(source).collect(),
                user_home: USER_HOME.into(),
            },
            disk,
        }))
    }

    pub fn disk(&self) -> MutexGuard<'_, Disk> {
        self.disk.lock().unwrap()
    }

    pub fn wipe(&self) {
        *self.disk() = Disk::default();
        *self.host.machine() = Default::default();
    }
}

pub fn home_of(agent: &KnownAgent) -> PathBuf {
    (agent.description.home)(Path::new(USER_HOME), &|_| None).unwrap_or_default()
}

pub fn subagent_log(parent: &Path, id: &str) -> PathBuf {
    parent.with_extension("").join(format!("{id}.jsonl"))
}

struct MemorySource {
    agent: &'static KnownAgent,
    disk: &'static Mutex<Disk>,
}

impl Source for MemorySource {
    fn logs_of(
        &self,
        _process: &Process,
        home: &Path,
        since: Millis,
        _host: &dyn Host,
    ) -> Vec<LogHead> {
        let disk = self.disk.lock().unwrap();
        let heads = disk.logs.values().filter_map(|log| log.head.as_ref());
        heads
            .filter(|head| head.modified_at >= since && head.log.path.starts_with(home))
            .cloned()
            .collect()
    }

    fn head(&self, path: &Path) -> Option<LogHead> {
        self.disk.lock().unwrap().logs.get(path)?.head.clone()
    }

    fn open(&self, log: &LogRef) -> Box<dyn Feed> {
        Box::new(MemoryFeed {
            disk: self.disk,
            path: log.path.clone(),
            reader: Reader::new(self.agent.archive.parser()),
            reading: Reading::default(),
            offset: 0,
        })
    }

    fn assumed_window(
        &self,
        _reading: &Reading,
        _session: &Sighting,
        _host: &dyn Host,
    ) -> Option<u64> {
        None
    }

    fn subagent_logs(&self, parent: &LogRef, task: &Task) -> Vec<LogRef> {
        let path = subagent_log(&parent.path, &task.id);
        let exists = self.disk.lock().unwrap().logs.contains_key(&path);
        Vec::from_iter(exists.then(|| path.into()))
    }

    fn registry(&self, host: &'static dyn Host, _wake: Wake) -> Option<Box<dyn Registry>> {
        Some(Box::new(MemoryRegistry {
            disk: self.disk,
            host,
            home: home_of(self.agent),
            claims: Vec::new(),
        }))
    }
}

struct MemoryFeed {
    disk: &'static Mutex<Disk>,
    path: PathBuf,
    reader: Reader,
    reading: Reading,
    offset: usize,
}

impl Feed for MemoryFeed {
    fn advance(&mut self) -> io::Result<Progress> {
        let disk = self.disk.lock().unwrap();
        let text = &disk
            .logs
            .get(&self.path)
            .ok_or(io::ErrorKind::NotFound)?
            .text;
        // As with a real file, the first read is of the past.
        let progress = Progress {
            has_changed: text.len() > self.offset,
            is_history: self.offset == 0,
            has_more: false,
        };
        self.reader
            .push(&text.as_bytes()[self.offset..], &mut self.reading);
        self.offset = text.len();
        Ok(progress)
    }

    fn reading(&self) -> &Reading {
        &self.reading
    }
}

struct MemoryRegistry {
    disk: &'static Mutex<Disk>,
    host: &'static dyn Host,
    home: PathBuf,
    claims: Vec<Claim>,
}

impl MemoryRegistry {
    fn refresh(&mut self) -> RegistryChange {
        let disk = self.disk.lock().unwrap();
        let is_live = |claim: &&Claim| claim.home == self.home && self.host.is_alive(claim.process);
        let current: Vec<Claim> = disk.claims.values().filter(is_live).cloned().collect();
        let before = std::mem::replace(&mut self.claims, current);
        if before.len() != self.claims.len() {
            return RegistryChange::Claims;
        }
        let changed: Vec<_> = before
            .iter()
            .zip(&self.claims)
            .filter(|(old, new)| old != new)
            .collect();
        match changed[..] {
            [] => RegistryChange::Nothing,
            [(old, new)] if old.session_id == new.session_id && old.report != new.report => {
                RegistryChange::Status(new.process, new.report)
            }
            _ => RegistryChange::Claims,
        }
    }
}

impl Registry for MemoryRegistry {
    fn configure(&mut self, _homes: &[PathBuf], _may_ask_daemon: bool) {}

    fn file_changed(&mut self, path: &Path) -> RegistryChange {
        if path.ends_with(REGISTRY) {
            self.refresh()
        } else {
            RegistryChange::UnknownFile
        }
    }

    fn poll(&mut self, is_thorough: bool) -> bool {
        is_thorough && self.refresh() != RegistryChange::Nothing
    }

    fn claims(&self) -> Vec<Claim> {
        self.claims.clone()
    }

    fn remove_exited(&mut self, process: ProcessId) -> Option<Exit> {
        self.claims.retain(|claim| claim.process != process);
        None
    }
}
