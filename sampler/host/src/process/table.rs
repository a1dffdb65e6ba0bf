//! The process table, through `sysinfo`.

use pitlane_core::text::last_part;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// Further ones are not looked at.
const MAX_ARGUMENTS: usize = 32;
/// An agent can put more than a thousand characters of its own before a command.
const MAX_ARGUMENT_CHARS: usize = 8192;

/// Even `nothing()` lists threads as processes on Linux.
pub fn basics() -> ProcessRefreshKind {
    ProcessRefreshKind::nothing().without_tasks()
}

pub fn look_up(pids: &[u32], facts: ProcessRefreshKind) -> Option<System> {
    let pids: Vec<Pid> = pids.iter().copied().map(Pid::from_u32).collect();
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), true, facts);
    Some(system)
}

pub fn arguments_of(process: &sysinfo::Process) -> Vec<String> {
    let clip = |word: &std::ffi::OsString| {
        word.to_string_lossy()
            .chars()
            .take(MAX_ARGUMENT_CHARS)
            .collect()
    };
    let mut arguments: Vec<String> = process.cmd().iter().take(MAX_ARGUMENTS).map(clip).collect();
    if let Some(program) = arguments.first_mut() {
        *program = normalise_program(program);
    }
    arguments
}

/// A program's path or name. Names on Windows have no case, and end in `.exe`.
pub fn normalise_program(program: &str) -> String {
    if !cfg!(windows) {
        return program.to_owned();
    }
    let name = last_part(program);
    let folder = program.strip_suffix(name).unwrap_or_default();
    format!("{folder}{}", name.to_lowercase().trim_end_matches(".exe"))
}

/// Only ever for Pitlane's own sampler, when it has hung.
pub fn kill(pid: u32) {
    if let Some(system) = look_up(&[pid], basics())
        && let Some(process) = system.process(Pid::from_u32(pid))
    {
        process.kill();
    }
}
