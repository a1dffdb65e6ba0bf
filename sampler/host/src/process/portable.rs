//! macOS and Windows. Neither counts a connection's bytes for an ordinary user.

use std::path::PathBuf;

use sysinfo::{Pid, ProcessStatus, ProcessesToUpdate, System};

use super::{Connection, Footprint, Glance, ProcessId, basics, look_up};

/// Every PID, with a glance at those that are `wanted`.
pub fn list(mut wanted: impl FnMut(u32) -> bool) -> Vec<(u32, Option<Glance>)> {
    let Ok(mut system) = System::new() else {
        return Vec::new();
    };
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, basics());
    let entry = |(pid, process): (&Pid, _)| {
        (
            pid.as_u32(),
            wanted(pid.as_u32()).then(|| glance_at(process)).flatten(),
        )
    };
    system.processes().iter().map(entry).collect()
}

pub fn glance(pid: u32) -> Option<Glance> {
    glance_at(look_up(&[pid], basics())?.process(Pid::from_u32(pid))?)
}

fn glance_at(process: &sysinfo::Process) -> Option<Glance> {
    (process.status() != ProcessStatus::Zombie).then(|| Glance {
        id: ProcessId {
            pid: process.pid().as_u32(),
            start: process.start_time(),
        },
        name: process.name().to_string_lossy().into_owned(),
        parent: process
            .parent()
            .map(Pid::as_u32)
            .filter(|&parent| parent != 0),
        started_at: i64::try_from(process.start_time())
            .unwrap_or(0)
            .saturating_mul(1000),
    })
}

/// Nothing is remembered between samples here.
#[derive(Default)]
pub struct Gauge {}

/// `None` for a process that has gone.
pub fn footprints(processes: &mut [(u32, &mut Gauge)]) -> Vec<Option<Footprint>> {
    let pids: Vec<u32> = processes.iter().map(|&(pid, _)| pid).collect();
    let (system, sockets) = (
        look_up(&pids, basics().with_cpu().with_memory()),
        listeners::get_all().ok(),
    );
    let connections = |pid: u32| {
        let owned = sockets
            .as_ref()?
            .iter()
            .filter(|socket| socket.process.pid == pid);
        let established =
            owned.filter(|socket| socket.state == listeners::SocketState::Established);
        Some(
            established
                .map(|socket| Connection {
                    id: socket.socket.port().into(),
                    bytes: None,
                })
                .collect(),
        )
    };
    let footprint = |&pid: &u32| {
        let process = system.as_ref()?.process(Pid::from_u32(pid))?;
        let (cpu_ms, memory_bytes) = (process.accumulated_cpu_time(), process.memory());
        Some(Footprint {
            cpu_ms,
            memory_bytes,
            connections: connections(pid),
        })
    };
    pids.iter().map(footprint).collect()
}

/// Neither tells who holds a lock.
pub fn lock_holders() -> Option<std::collections::HashMap<u64, u32>> {
    None
}

/// The controlling terminal.
#[cfg(target_os = "macos")]
#[expect(unsafe_code, reason = "libproc is a C interface")]
pub fn tty(pid: u32) -> Option<PathBuf> {
    let size = i32::try_from(size_of::<libc::proc_bsdinfo>()).ok()?;
    let mut info = std::mem::MaybeUninit::<libc::proc_bsdinfo>::zeroed();
    // SAFETY: the buffer has the size that is passed, and all zeroes are a valid `proc_bsdinfo`.
    let (written, info) = unsafe {
        let written = libc::proc_pidinfo(
            pid.try_into().ok()?,
            libc::PROC_PIDTBSDINFO,
            0,
            info.as_mut_ptr().cast(),
            size,
        );
        (written, info.assume_init())
    };
    const NO_DEVICE: u32 = u32::MAX;
    const MINOR_BITS: u32 = 0xff_ffff;
    (written == size && info.e_tdev != NO_DEVICE)
        .then(|| format!("/dev/ttys{:03}", info.e_tdev & MINOR_BITS).into())
}

/// A Windows console has no path: it is reached through the PID.
#[cfg(not(target_os = "macos"))]
pub fn tty(_pid: u32) -> Option<PathBuf> {
    None
}
