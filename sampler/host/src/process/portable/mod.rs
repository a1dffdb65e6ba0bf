//! macOS and Windows, through libraries. What only one system can do is in a file of its own.

#[cfg(unix)]
mod nettop;
#[cfg(target_os = "linux")]
#[path = "like_mac.rs"]
mod system;
#[cfg(target_os = "macos")]
#[path = "mac.rs"]
mod system;
#[cfg(windows)]
#[path = "windows.rs"]
mod system;

use std::collections::{BTreeSet, HashMap};

use pitlane_core::process::{ProcessEntry, ProcessId};
use sysinfo::{Pid, ProcessStatus, ProcessesToUpdate, System};

#[cfg(unix)]
use self::nettop::byte_counts;
#[cfg(windows)]
use self::system::byte_counts;
pub use self::system::{open_files, tty};
use super::footprint::{Connection, Footprint};
use super::table::{basics, look_up, normalise_program};

pub const COUNTS_STARTS_IN_TICKS: bool = false;
/// macOS hides the environments of some programs. On Linux this code is tried with all of them
/// hidden.
pub const SHOWS_ENVIRONMENTS: bool = !cfg!(target_os = "linux");

/// Every PID, with the entry of those for which `is_wanted` holds.
pub fn list(mut is_wanted: impl FnMut(u32) -> bool) -> Vec<(u32, Option<ProcessEntry>)> {
    let Ok(mut system) = System::new() else {
        return Vec::new();
    };
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, basics());
    let mut listed = Vec::with_capacity(system.processes().len());
    for (pid, process) in system.processes() {
        let pid = pid.as_u32();
        let entry = if is_wanted(pid) {
            entry_of(process)
        } else {
            None
        };
        listed.push((pid, entry));
    }
    listed
}

pub fn last_pid() -> Option<u32> {
    None
}

/// Nobody needs to ask, since [`last_pid`] never tells which are new.
pub fn list_some(
    _pids: impl Iterator<Item = u32>,
    is_wanted: impl FnMut(u32) -> bool,
) -> Vec<(u32, Option<ProcessEntry>)> {
    list(is_wanted)
}

/// Asking for it costs as much as looking at the process.
pub fn cpu_time(_pid: u32) -> Option<std::time::Duration> {
    None
}

pub fn entry(pid: u32) -> Option<ProcessEntry> {
    let system = look_up(&[pid], basics())?;
    match system.process(Pid::from_u32(pid)) {
        Some(process) if process.start_time() != 0 => entry_of(process),
        _ => system::entry_of_another_user(pid),
    }
}

fn entry_of(process: &sysinfo::Process) -> Option<ProcessEntry> {
    if process.status() == ProcessStatus::Zombie {
        return None;
    }
    let start = process.start_time();
    #[cfg(not(target_os = "linux"))]
    let started_at_second = i64::try_from(start).unwrap_or(0);
    #[cfg(target_os = "linux")]
    let started_at_second = system::start_second(process.pid().as_u32())?;
    let parent = process.parent().map(Pid::as_u32);
    Some(ProcessEntry {
        id: ProcessId {
            pid: process.pid().as_u32(),
            start,
        },
        name: normalise_program(&process.name().to_string_lossy()),
        parent: parent.filter(|&parent| parent != 0),
        started_at: started_at_second.saturating_mul(1000),
    })
}

/// These systems need nothing remembered between samples.
#[derive(Default)]
pub struct SampleCache {}

/// The footprint of each PID, in the same order. It is `None` for a process that has gone.
pub fn footprints(processes: &mut [(u32, &mut SampleCache)]) -> Vec<Option<Footprint>> {
    let pids: Vec<u32> = processes.iter().map(|&(pid, _)| pid).collect();
    let system = look_up(&pids, basics().with_cpu().with_memory());
    let sockets = listeners::get_all().ok();
    let byte_counts = byte_counts(&pids);
    let connections_of = |pid: u32| -> Option<Vec<Connection>> {
        let mut connections = Vec::new();
        for socket in sockets.as_ref()?.iter() {
            if socket.process.pid == pid && socket.state == listeners::SocketState::Established {
                let port = socket.socket.port();
                // One that opened between the two readings is counted at the next.
                let bytes_in =
                    |counts: &HashMap<_, _>| counts.get(&(pid, port)).copied().unwrap_or_default();
                connections.push(Connection {
                    id: port.into(),
                    bytes: byte_counts.as_ref().map(bytes_in),
                });
            }
        }
        Some(connections)
    };
    let footprint_of = |&pid: &u32| {
        let process = system.as_ref()?.process(Pid::from_u32(pid))?;
        Some(Footprint {
            cpu_ms: process.accumulated_cpu_time(),
            memory_bytes: process.memory(),
            is_suspended: process.status() == sysinfo::ProcessStatus::Stop,
            connections: connections_of(pid),
            counts_bytes: byte_counts.is_some(),
        })
    };
    pids.iter().map(footprint_of).collect()
}

pub fn listening_ports(pids: &[u32]) -> BTreeSet<u16> {
    let sockets = listeners::get_all().into_iter().flatten();
    sockets
        .filter(|socket| {
            socket.state == listeners::SocketState::Listen && pids.contains(&socket.process.pid)
        })
        .map(|socket| socket.socket.port())
        .collect()
}

/// Neither system reports who holds a lock.
pub fn lock_holders() -> Option<HashMap<u64, u32>> {
    None
}
