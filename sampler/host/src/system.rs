//! The machine that Pitlane runs on.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pitlane_core::host::{Host, Stream};
use pitlane_core::process::{Process, ProcessEntry};
use pitlane_core::time;
use pitlane_shared::Millis;

use crate::projects::Projects;
use crate::{desktop, process, shell};

pub struct System {
    /// Those that are kept of a process's environment.
    variables: Vec<&'static str>,
    projects: Projects,
}

impl System {
    /// `variables` are those that are wanted of a process besides its terminal's.
    pub fn new(variables: impl Iterator<Item = &'static str>) -> Self {
        Self {
            variables: variables.chain(desktop::VARIABLES).collect(),
            projects: Projects::default(),
        }
    }

    /// Returns whether a project's folder has answered late, so that asking it again will help.
    pub fn collect_late_answers(&self) -> bool {
        self.projects.collect_late_answers()
    }

    /// Whether any project's folder has yet to answer.
    pub fn has_slow_folder(&self) -> bool {
        self.projects.has_slow_folder()
    }

    /// The projects' folders that have not answered for seconds.
    pub fn stuck_folders(&self) -> Vec<PathBuf> {
        self.projects.stuck_folders()
    }
}

impl Host for System {
    fn entry(&self, pid: u32) -> Option<ProcessEntry> {
        process::entry(pid)
    }

    fn describe(&self, pid: u32) -> Option<Process> {
        process::describe(pid, &self.variables)
    }

    fn entries(&self, wanted: &dyn Fn(u32) -> bool) -> Vec<ProcessEntry> {
        process::list(wanted)
            .into_iter()
            .filter_map(|(_, entry)| entry)
            .collect()
    }

    fn counts_starts_in_ticks(&self) -> bool {
        process::COUNTS_STARTS_IN_TICKS
    }

    fn lock_holders(&self) -> Option<HashMap<u64, u32>> {
        process::lock_holders()
    }

    fn open_files(&self, pid: u32) -> Option<Vec<u64>> {
        process::open_files(pid)
    }

    fn listening_ports(&self, pids: &[u32]) -> Vec<u16> {
        process::listening_ports(pids).into_iter().collect()
    }

    #[cfg(unix)]
    fn connect(&self, socket: &Path, read_limit: Duration) -> io::Result<Box<dyn Stream>> {
        // A link can lead to a path that is short enough for a socket when its own is not.
        let stream = std::os::unix::net::UnixStream::connect(socket.canonicalize()?)?;
        stream.set_read_timeout(Some(read_limit))?;
        Ok(Box::new(stream))
    }

    #[cfg(not(unix))]
    fn connect(&self, _socket: &Path, _read_limit: Duration) -> io::Result<Box<dyn Stream>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn modified_at(&self, file: &Path) -> Option<Millis> {
        let metadata = file.metadata().ok().filter(std::fs::Metadata::is_file)?;
        metadata.modified().ok().map(time::millis)
    }

    fn real_folder(&self, folder: &Path) -> Option<PathBuf> {
        self.projects.real_folder(folder)
    }

    fn read_in_project(&self, folder: &Path, file: &str) -> Option<Vec<u8>> {
        self.projects.read(folder, file)
    }

    fn terminal_title(&self, process: &Process) -> Result<Option<String>, String> {
        match desktop::pane_title(process, &desktop::LocalMachine) {
            Ok(title) => Ok(title),
            Err(error) if crate::program::has_timed_out(&error) => Err(format!(
                "A prompt for approval may be missed, because {error:#}."
            )),
            // Its pane has been closed, and its exit is about to be seen.
            Err(_) => Ok(None),
        }
    }

    fn terminal_name(&self, process: &Process) -> Option<String> {
        desktop::describe_terminal(process)
    }

    fn command_in_folder(&self, folder: &str, command: &str) -> Option<String> {
        shell::in_folder(folder, command)
    }

    fn command_with_variable(&self, name: &str, value: &str, command: &str) -> Option<String> {
        shell::with_variable(name, value, command)
    }

    fn takes_single_keys(&self, process: &Process) -> Option<bool> {
        process::takes_single_keys(process)
    }
}
