//! Linux: `/proc` gives start times to the tick, and lists processes without reading them.

mod locks;
mod sockets;
mod stat;

use std::fs::{self, DirEntry};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use pitlane_core::process::{ProcessEntry, ProcessId};
use pitlane_shared::Millis;
use rustix::time::{ClockId, clock_gettime};

pub use self::locks::{lock_holders, open_files};
pub use self::sockets::listening_ports;
use self::stat::{Field, Stat};
use super::footprint::Footprint;
use crate::clock;

pub const COUNTS_STARTS_IN_TICKS: bool = true;
pub const SHOWS_ENVIRONMENTS: bool = true;

/// Every PID, with the entry of those that belong to this user and for which `is_wanted` holds.
pub fn list(is_wanted: impl FnMut(u32) -> bool) -> Vec<(u32, Option<ProcessEntry>)> {
    let Ok(entries) = fs::read_dir("/proc") else {
        return Vec::new();
    };
    let pids = entries.flatten().filter_map(|folder| pid_of(&folder));
    look_at(pids, is_wanted)
}

/// The last PID that was given out, to a process or a thread.
pub fn last_pid() -> Option<u32> {
    let load = fs::read_to_string("/proc/loadavg").ok()?;
    load.split_ascii_whitespace().next_back()?.parse().ok()
}

/// The same as `list`, of only these PIDs. A thread has no CPU clock of a process's, and is left
/// out.
pub fn list_some(
    pids: impl Iterator<Item = u32>,
    is_wanted: impl FnMut(u32) -> bool,
) -> Vec<(u32, Option<ProcessEntry>)> {
    look_at(pids.filter(|&pid| cpu_time(pid).is_some()), is_wanted)
}

fn look_at(
    pids: impl Iterator<Item = u32>,
    mut is_wanted: impl FnMut(u32) -> bool,
) -> Vec<(u32, Option<ProcessEntry>)> {
    let our_uid = rustix::process::getuid().as_raw();
    let look = |pid| {
        let is_read = is_wanted(pid) && is_owned_by(pid, our_uid);
        (pid, is_read.then(|| entry(pid)).flatten())
    };
    pids.map(look).collect()
}

fn pid_of(entry: &DirEntry) -> Option<u32> {
    entry.file_name().to_str()?.parse().ok()
}

fn is_owned_by(pid: u32, uid: u32) -> bool {
    fs::metadata(format!("/proc/{pid}")).is_ok_and(|folder| folder.uid() == uid)
}

pub fn entry(pid: u32) -> Option<ProcessEntry> {
    let stat = Stat::read(pid)?;
    let is_zombie_or_dead = matches!(stat.field(Field::State)?, 'Z' | 'X');
    if is_zombie_or_dead {
        return None;
    }
    let start = stat.field(Field::StartTicks)?;
    let parent = stat.field(Field::ParentPid).filter(|&parent| parent != 0);
    Some(ProcessEntry {
        id: ProcessId { pid, start },
        name: stat.name,
        parent,
        started_at: wall_time_of(start)?,
    })
}

fn wall_time_of(ticks_since_boot: u64) -> Option<Millis> {
    let uptime = clock_gettime(ClockId::Boottime);
    let uptime_ms = uptime.tv_sec * 1000 + uptime.tv_nsec / 1_000_000;
    let booted_at = clock::now() - uptime_ms;
    let ms_since_boot = ticks_since_boot * 1000 / rustix::param::clock_ticks_per_second();
    Some(booted_at + i64::try_from(ms_since_boot).ok()?)
}

/// Remembers enough of a process to sample it cheaply.
#[derive(Default)]
pub struct SampleCache {
    cpu_time: Option<Duration>,
    memory_bytes: u64,
    is_suspended: bool,
    /// This is `None` if we lack the permission to list the process's descriptors.
    socket_inodes: Option<Vec<u64>>,
}

/// The footprint of each PID, in the same order. It is `None` for a process that has gone.
pub fn footprints(processes: &mut [(u32, &mut SampleCache)]) -> Vec<Option<Footprint>> {
    let table = sockets::Table::default();
    processes
        .iter_mut()
        .map(|(pid, cache)| footprint(*pid, cache, &table))
        .collect()
}

fn footprint(pid: u32, cache: &mut SampleCache, table: &sockets::Table) -> Option<Footprint> {
    let cpu_time = cpu_time(pid)?;
    // A process that has not run has opened nothing, and reading `/proc` costs many times as much
    // as reading its CPU clock.
    let has_run = cache.cpu_time != Some(cpu_time);
    if has_run {
        let stat = Stat::read(pid)?;
        *cache = SampleCache {
            cpu_time: Some(cpu_time),
            memory_bytes: resident_bytes(&stat)?,
            is_suspended: stat.field(Field::State) == Some('T'),
            socket_inodes: sockets::inodes(pid),
        };
    }
    let inodes = cache.socket_inodes.as_ref();
    Some(Footprint {
        cpu_ms: cpu_time.as_millis() as u64,
        memory_bytes: cache.memory_bytes,
        is_suspended: cache.is_suspended,
        connections: inodes.map(|inodes| table.connections(pid, inodes)),
        counts_bytes: true,
    })
}

fn resident_bytes(stat: &Stat) -> Option<u64> {
    let pages: u64 = stat.field(Field::ResidentPages)?;
    Some(pages * rustix::param::page_size() as u64)
}

/// The CPU time of all the process's threads since its start.
#[expect(unsafe_code, reason = "another process's clock is a C interface")]
pub fn cpu_time(pid: u32) -> Option<Duration> {
    let pid = pid.try_into().ok()?;
    let mut clock = 0;
    let mut time = std::mem::MaybeUninit::uninit();
    // SAFETY: both calls only write to the variables given, and `time` is read only after
    // `clock_gettime` has filled it.
    let time: libc::timespec = unsafe {
        if libc::clock_getcpuclockid(pid, &mut clock) != 0 {
            return None;
        }
        if libc::clock_gettime(clock, time.as_mut_ptr()) != 0 {
            return None;
        }
        time.assume_init()
    };
    let seconds = time.tv_sec.try_into().ok()?;
    let nanoseconds = time.tv_nsec.try_into().ok()?;
    Some(Duration::new(seconds, nanoseconds))
}

/// The controlling terminal.
pub fn tty(pid: u32) -> Option<PathBuf> {
    let device: u64 = Stat::read(pid)?.field(Field::TtyDevice)?;
    let major = rustix::fs::major(device);
    let minor = rustix::fs::minor(device);
    match major {
        // These are pseudo-terminals, of which each major number holds 256.
        136..=143 => Some(format!("/dev/pts/{}", (major - 136) * 256 + minor).into()),
        // These are virtual consoles. Higher minor numbers are serial ports.
        4 if minor < 64 => Some(format!("/dev/tty{minor}").into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_has_run_is_read_again() {
        let mut cache = SampleCache::default();
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let mut sample = || {
            footprints(&mut [(std::process::id(), &mut cache)])
                .remove(0)
                .unwrap()
        };
        let before = sample();
        let client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let inode = rustix::fs::fstat(&client).unwrap().st_ino;
        let after = sample();
        let has_it = |footprint: &Footprint| {
            footprint
                .connections
                .iter()
                .flatten()
                .any(|connection| connection.id == inode)
        };
        assert_eq!([has_it(&before), has_it(&after)], [false, true]);
        assert!(after.memory_bytes > 0 && after.cpu_ms >= before.cpu_ms);
    }
}
