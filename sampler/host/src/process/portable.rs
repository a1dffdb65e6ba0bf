//! macOS and Windows. Neither counts a connection's bytes for an ordinary user.

use std::collections::BTreeSet;
use std::path::PathBuf;

use pitlane_core::process::{ProcessEntry, ProcessId};
use sysinfo::{Pid, ProcessStatus, ProcessesToUpdate, System};

use super::footprint::{Connection, Footprint};
use super::table::{basics, look_up, without_exe};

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

pub fn entry(pid: u32) -> Option<ProcessEntry> {
    let system = look_up(&[pid], basics())?;
    let process = system.process(Pid::from_u32(pid))?;
    entry_of(process)
}

fn entry_of(process: &sysinfo::Process) -> Option<ProcessEntry> {
    if process.status() == ProcessStatus::Zombie {
        return None;
    }
    let start = process.start_time();
    let parent = process.parent().map(Pid::as_u32);
    Some(ProcessEntry {
        id: ProcessId {
            pid: process.pid().as_u32(),
            start,
        },
        name: without_exe(&process.name().to_string_lossy()).to_owned(),
        parent: parent.filter(|&parent| parent != 0),
        started_at: i64::try_from(start).unwrap_or(0).saturating_mul(1000),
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
    let connections_of = |pid: u32| -> Option<Vec<Connection>> {
        let mut connections = Vec::new();
        for socket in sockets.as_ref()?.iter() {
            if socket.process.pid == pid && socket.state == listeners::SocketState::Established {
                connections.push(Connection {
                    id: socket.socket.port().into(),
                    bytes: None,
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
pub fn lock_holders() -> Option<std::collections::HashMap<u64, u32>> {
    None
}

/// The controlling terminal.
#[cfg(target_os = "macos")]
#[expect(unsafe_code, reason = "libproc is a C interface")]
pub fn tty(pid: u32) -> Option<PathBuf> {
    const NO_DEVICE: u32 = u32::MAX;
    const MINOR_BITS: u32 = 0xff_ffff;

    let pid = i32::try_from(pid).ok()?;
    let size = i32::try_from(size_of::<libc::proc_bsdinfo>()).ok()?;
    let mut buffer = std::mem::MaybeUninit::<libc::proc_bsdinfo>::zeroed();
    // SAFETY: the buffer has the size that is passed.
    let written = unsafe {
        libc::proc_pidinfo(
            pid,
            libc::PROC_PIDTBSDINFO,
            0,
            buffer.as_mut_ptr().cast(),
            size,
        )
    };
    // SAFETY: all zeroes are a valid `proc_bsdinfo`, and so is what the call writes.
    let info = unsafe { buffer.assume_init() };
    if written != size || info.e_tdev == NO_DEVICE {
        return None;
    }
    let minor = info.e_tdev & MINOR_BITS;
    Some(PathBuf::from(format!("/dev/ttys{minor:03}")))
}

/// A Windows console has no path: it is reached through the PID.
#[cfg(not(target_os = "macos"))]
pub fn tty(_pid: u32) -> Option<PathBuf> {
    None
}
