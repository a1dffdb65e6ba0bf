//! The machine, as far as the rules and the agents need it.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use pitlane_shared::Millis;

use crate::process::{Process, ProcessEntry, ProcessId};

/// How far up the family tree a terminal or an agent is looked for.
const MAX_ANCESTORS: usize = 32;

pub trait Host: Sync {
    /// `None` if no living process has the PID.
    fn entry(&self, pid: u32) -> Option<ProcessEntry>;

    fn describe(&self, pid: u32) -> Option<Process>;

    /// This user's processes, of those PIDs that are `wanted`.
    fn entries(&self, wanted: &dyn Fn(u32) -> bool) -> Vec<ProcessEntry>;

    /// Whether a [`ProcessId`]'s `start` is in clock ticks since boot, as in Linux's `/proc`.
    fn counts_starts_in_ticks(&self) -> bool;

    /// The PID that holds each file lock, by the file's inode. `None` where the OS does not tell.
    fn lock_holders(&self) -> Option<HashMap<u64, u32>>;

    /// The inodes of the files that a process has open, on an OS that tells that and not who holds
    /// a lock.
    fn open_files(&self, pid: u32) -> Option<Vec<u64>>;

    /// The TCP ports that any of these processes listens on, in order.
    fn listening_ports(&self, pids: &[u32]) -> Vec<u16>;

    /// Connects to a Unix socket. A read gives up after `read_limit`.
    fn connect(&self, socket: &Path, read_limit: Duration) -> io::Result<Box<dyn Stream>>;

    /// When a regular file last changed.
    fn modified_at(&self, file: &Path) -> Option<Millis>;

    /// A project's folder with its links resolved, or as it is if it does not exist.
    ///
    /// A project can be on a mount that never answers, so this waits only a moment, and then
    /// gives `None`.
    fn real_folder(&self, folder: &Path) -> Option<PathBuf>;

    /// The bytes of a small file in a project's folder. It too waits only a moment.
    fn read_in_project(&self, folder: &Path, file: &str) -> Option<Vec<u8>>;

    /// The title that a process has given its terminal, where the terminal tells. This can block.
    fn terminal_title(&self, process: &Process) -> Result<Option<String>, String>;

    /// A process's terminal in a few words, such as `tmux %3 on pts/4`.
    fn terminal_name(&self, process: &Process) -> Option<String>;

    /// Whether a process's terminal hands over each key as it is pressed, and not whole lines.
    fn takes_single_keys(&self, process: &Process) -> Option<bool>;

    /// A line for the user's shell that runs `command` in `folder`.
    fn command_in_folder(&self, folder: &str, command: &str) -> Option<String>;

    /// A line for the user's shell that runs `command` with a variable set.
    fn command_with_variable(&self, name: &str, value: &str, command: &str) -> Option<String>;

    fn is_alive(&self, process: ProcessId) -> bool {
        self.entry(process.pid)
            .is_some_and(|entry| entry.id == process)
    }

    /// Nearest first.
    fn ancestors(&self, process: &ProcessEntry) -> Vec<ProcessEntry> {
        ancestors(process, |pid| self.entry(pid))
    }
}

/// A process's ancestors in the table that `entry_of` reads, nearest first.
pub fn ancestors(
    process: &ProcessEntry,
    entry_of: impl Fn(u32) -> Option<ProcessEntry>,
) -> Vec<ProcessEntry> {
    // A parent that is younger than its child is a reused PID: Windows does not re-parent orphans.
    let parent_of = |child: &ProcessEntry| {
        let parent = entry_of(child.parent?)?;
        // macOS does not tell when another user's process started.
        let is_start_unknown = child.id.start == 0;
        (is_start_unknown || parent.id.start <= child.id.start).then_some(parent)
    };
    std::iter::successors(parent_of(process), parent_of)
        .take(MAX_ANCESTORS)
        .collect()
}

pub trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}
