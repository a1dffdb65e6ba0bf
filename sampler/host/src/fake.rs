//! A machine whose processes, titles and file times a test sets.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pitlane_core::host::{Host, Stream};
use pitlane_core::process::{Process, ProcessEntry, ProcessId};
use pitlane_shared::Millis;

#[derive(Default)]
pub struct FakeHost(Mutex<Machine>);

#[derive(Default)]
pub struct Machine {
    processes: BTreeMap<u32, Process>,
    starts: u64,
    /// By the PID of the process in the terminal.
    pub titles: HashMap<u32, String>,
    pub takes_single_keys: HashMap<u32, bool>,
    pub modified_at: HashMap<PathBuf, Millis>,
    /// The PID that holds each lock, by inode. `None` is an OS that does not tell.
    pub lock_holders: Option<HashMap<u64, u32>>,
    /// The inodes that each PID has open, where the OS tells.
    pub open_files: HashMap<u32, Vec<u64>>,
}

impl FakeHost {
    /// Trackers keep their host for good.
    pub fn leaked() -> &'static Self {
        Box::leak(Box::default())
    }

    pub fn machine(&self) -> MutexGuard<'_, Machine> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Machine {
    /// The process gets the lowest PID that is free, so PIDs are soon used again.
    pub fn spawn(&mut self, mut process: Process, parent: Option<u32>) -> ProcessId {
        let pid = (100..)
            .find(|pid| !self.processes.contains_key(pid))
            .unwrap_or(0);
        self.starts += 1;
        process.id = ProcessId {
            pid,
            start: self.starts,
        };
        self.insert(process, parent)
    }

    /// For a process that has its id. It replaces any with that PID, as `exec` does.
    pub fn insert(&mut self, mut process: Process, parent: Option<u32>) -> ProcessId {
        if let Some(parent) = parent.and_then(|pid| self.processes.get(&pid)) {
            process.ancestors = std::iter::once(entry_of(parent))
                .chain(parent.ancestors.clone())
                .collect();
        }
        let id = process.id;
        self.processes.insert(id.pid, process);
        id
    }

    /// Its descendants live on.
    pub fn remove(&mut self, pid: u32) -> Option<Process> {
        self.processes.remove(&pid)
    }

    /// Its descendants end with it.
    pub fn kill(&mut self, id: ProcessId) {
        self.processes.retain(|_, process| {
            process.id != id && process.ancestors.iter().all(|ancestor| ancestor.id != id)
        });
        self.titles
            .retain(|pid, _| self.processes.contains_key(pid));
    }

    /// As on Linux, where a start is counted from the boot, start times move with the clock.
    pub fn set_clock(&mut self, by: Millis) {
        for process in self.processes.values_mut() {
            process.started_at += by;
        }
    }
}

fn entry_of(process: &Process) -> ProcessEntry {
    ProcessEntry {
        id: process.id,
        name: process.name.clone(),
        parent: process.ancestors.first().map(|parent| parent.id.pid),
        started_at: process.started_at,
    }
}

impl Host for FakeHost {
    fn entry(&self, pid: u32) -> Option<ProcessEntry> {
        self.machine().processes.get(&pid).map(entry_of)
    }

    fn describe(&self, pid: u32) -> Option<Process> {
        self.machine().processes.get(&pid).cloned()
    }

    fn entries(&self, wanted: &dyn Fn(u32) -> bool) -> Vec<ProcessEntry> {
        self.machine()
            .processes
            .values()
            .filter(|process| wanted(process.id.pid))
            .map(entry_of)
            .collect()
    }

    fn counts_starts_in_ticks(&self) -> bool {
        true
    }

    fn lock_holders(&self) -> Option<HashMap<u64, u32>> {
        self.machine().lock_holders.clone()
    }

    fn open_files(&self, pid: u32) -> Option<Vec<u64>> {
        self.machine().open_files.get(&pid).cloned()
    }

    fn listening_ports(&self, _pids: &[u32]) -> Vec<u16> {
        Vec::new()
    }

    fn connect(&self, _socket: &Path, _read_limit: Duration) -> io::Result<Box<dyn Stream>> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn modified_at(&self, file: &Path) -> Option<Millis> {
        self.machine().modified_at.get(file).copied()
    }

    fn real_folder(&self, folder: &Path) -> Option<PathBuf> {
        Some(folder.to_owned())
    }

    fn read_in_project(&self, _folder: &Path, _file: &str) -> Option<Vec<u8>> {
        None
    }

    fn terminal_title(&self, process: &Process) -> Result<Option<String>, String> {
        Ok(self.machine().titles.get(&process.id.pid).cloned())
    }

    fn terminal_name(&self, process: &Process) -> Option<String> {
        process.tmux_pane().map(|pane| format!("tmux {pane}"))
    }

    fn command_in_folder(&self, folder: &str, command: &str) -> Option<String> {
        Some(format!("cd {folder} && {command}"))
    }

    fn command_with_variable(&self, name: &str, value: &str, command: &str) -> Option<String> {
        Some(format!("{name}={value} {command}"))
    }

    fn takes_single_keys(&self, process: &Process) -> Option<bool> {
        self.machine()
            .takes_single_keys
            .get(&process.id.pid)
            .copied()
    }
}
