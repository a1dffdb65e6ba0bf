//! A registry for an agent that keeps a folder with a small JSON file for each open session.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pitlane_core::agent::Description;
use pitlane_core::host::Host;
use pitlane_core::process::{Process, ProcessId, START_SLACK_MS};
use pitlane_core::source::{Claim, Registry, RegistryChange};
use pitlane_shared::{Exit, Millis};

use super::files::{Stamp, entries, modified_at, read_small};
use crate::log::json::Object;

/// A larger marker is not read.
const MAX_MARKER_BYTES: u64 = 1 << 20;

pub struct MarkerFormat {
    pub agent: &'static Description,
    /// Its place in the agent's folder.
    pub folder: &'static str,
    /// The key under which a marker gives its process's PID.
    pub pid_key: &'static str,
    /// What a marker claims for its process, in that home. `None` if it is not a session's.
    pub read: fn(&Object, &Process, &Path) -> Option<Claim>,
    /// How a process has ended that left its marker behind.
    pub exit_if_left: Option<Exit>,
}

pub struct Markers {
    format: &'static MarkerFormat,
    host: &'static dyn Host,
    folders: BTreeMap<PathBuf, Folder>,
    markers: BTreeMap<PathBuf, Marker>,
}

#[derive(Default)]
struct Folder {
    home: PathBuf,
    /// If not, the agent is not installed, and nothing is polled.
    has_home: bool,
    listed_as: Option<Stamp>,
}

struct Marker {
    claim: Claim,
    written_at: Millis,
    /// A file goes a moment before its process does, so its claim stands until another replaces it.
    is_gone: bool,
}

/// The process that has a PID now, if it is the session of `agent` that wrote the PID down then.
/// A PID can have been used again, or be a container's.
pub fn process_that_wrote(
    agent: &Description,
    pid: u64,
    written_at: Millis,
    host: &dyn Host,
) -> Option<Process> {
    let process = host.describe(pid.try_into().ok()?)?;
    let was_there = process.started_at <= written_at + START_SLACK_MS;
    (was_there && agent.is_session(&process.invocation())).then_some(process)
}

impl Markers {
    pub fn new(format: &'static MarkerFormat, host: &'static dyn Host) -> Self {
        Self {
            format,
            host,
            folders: BTreeMap::new(),
            markers: BTreeMap::new(),
        }
    }

    fn read(&self, path: &Path) -> Option<Marker> {
        let home = &self.folders.get(path.parent()?)?.home;
        if path.extension()? != "json" {
            return None;
        }
        let written_at = modified_at(path)?;
        let text = read_small(path, MAX_MARKER_BYTES)?;
        let record = Object::parse(&text).ok()?;
        let pid = record.get(self.format.pid_key).count()?;
        let process = process_that_wrote(self.format.agent, pid, written_at, self.host)?;
        let claim = Claim {
            process: process.id,
            home: home.clone(),
            ..(self.format.read)(&record, &process, home)?
        };
        Some(Marker {
            claim,
            written_at,
            is_gone: false,
        })
    }

    fn refresh(&mut self, path: &Path) {
        if let Some(marker) = self.read(path) {
            let process = marker.claim.process;
            self.markers
                .retain(|_, other| !other.is_gone || other.claim.process != process);
            self.markers.insert(path.to_owned(), marker);
        } else if let Some(marker) = self.markers.get_mut(path) {
            marker.is_gone = !path.exists();
        }
    }

    fn exit(&self, has_left_a_marker: bool) -> Option<Exit> {
        if has_left_a_marker {
            self.format.exit_if_left
        } else {
            Some(Exit::Clean)
        }
    }
}

impl Registry for Markers {
    fn configure(&mut self, homes: &[PathBuf], _may_ask_daemon: bool) {
        for home in homes {
            let folder = self
                .folders
                .entry(home.join(self.format.folder))
                .or_default();
            folder.home.clone_from(home);
        }
    }

    fn file_changed(&mut self, path: &Path) -> RegistryChange {
        let folder = path.parent();
        if !folder.is_some_and(|folder| self.folders.contains_key(folder)) {
            return RegistryChange::UnknownFile;
        }
        let before = self.claims();
        self.refresh(path);
        if self.claims() == before {
            RegistryChange::Nothing
        } else {
            RegistryChange::Claims
        }
    }

    fn poll(&mut self, is_thorough: bool) -> bool {
        let mut files = Vec::new();
        for (path, folder) in &mut self.folders {
            if is_thorough {
                folder.has_home = folder.home.is_dir();
            }
            let stamp = folder.has_home.then(|| Stamp::of(path)).flatten();
            if is_thorough || stamp != folder.listed_as {
                folder.listed_as = stamp;
                files.extend(entries(path));
                files.extend(self.markers.keys().cloned());
            }
        }
        let mut has_changed = false;
        for file in files {
            has_changed |= self.file_changed(&file) == RegistryChange::Claims;
        }
        has_changed
    }

    /// Of a process's markers the oldest counts: a later one is a subagent's, or that of a session
    /// which it is about to move to.
    fn claims(&self) -> Vec<Claim> {
        let mut markers: Vec<&Marker> = self.markers.values().collect();
        markers.sort_by_key(|marker| (marker.claim.process, marker.is_gone, marker.written_at));
        markers.dedup_by_key(|marker| marker.claim.process);
        markers.iter().map(|marker| marker.claim.clone()).collect()
    }

    fn remove_exited(&mut self, process: ProcessId) -> Option<Exit> {
        let its_own = self
            .markers
            .extract_if(.., |_, marker| marker.claim.process == process);
        let files: Vec<PathBuf> = its_own.map(|(path, _)| path).collect();
        if files.is_empty() {
            return None;
        }
        self.exit(files.iter().any(|file| file.exists()))
    }

    fn past_exit(&self, process: ProcessId, home: &Path) -> Option<Exit> {
        let names_it = |path: PathBuf| {
            let text = read_small(&path, MAX_MARKER_BYTES).unwrap_or_default();
            let record = Object::parse(&text).unwrap_or_default();
            record.count(self.format.pid_key) == u64::from(process.pid)
        };
        self.exit(entries(&home.join(self.format.folder)).any(names_it))
    }
}
