//! What the search for a terminal needs from the machine, as a trait that tests can script.

use pitlane_core::process::Process;

use super::environment::VARIABLES;
use crate::clock;
use crate::process::{self, ProcessScanner};
use crate::program::Call;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Os {
    Linux,
    Mac,
    Windows,
}

pub trait Machine: Sync {
    fn os(&self) -> Os;

    /// Runs a program and returns its standard output.
    fn run(&self, call: Call) -> anyhow::Result<String>;

    fn describe(&self, pid: u32) -> Option<Process>;

    /// This user's processes that run `program`.
    fn find(&self, program: &str) -> Vec<Process>;

    /// The time since the process's terminal was last read from, which is when it last had input.
    fn terminal_idle_ms(&self, process: &Process) -> Option<u64>;
}

/// The real machine.
pub struct LocalMachine;

impl Machine for LocalMachine {
    fn os(&self) -> Os {
        match std::env::consts::OS {
            "macos" => Os::Mac,
            "windows" => Os::Windows,
            _ => Os::Linux,
        }
    }

    fn run(&self, call: Call) -> anyhow::Result<String> {
        call.run()
    }

    fn describe(&self, pid: u32) -> Option<Process> {
        process::describe(pid, &VARIABLES)
    }

    fn find(&self, program: &str) -> Vec<Process> {
        let mut scanner = ProcessScanner::default();
        let pids = scanner.scan(clock::now(), |command| command.runs(program, program));
        pids.into_iter()
            .filter_map(|pid| self.describe(pid))
            .collect()
    }

    fn terminal_idle_ms(&self, process: &Process) -> Option<u64> {
        let read_at = process.tty.as_ref()?.metadata().ok()?.accessed().ok()?;
        read_at.elapsed().ok()?.as_millis().try_into().ok()
    }
}
