//! Linux: `/proc` gives start times to the tick, and lists processes without reading them.

mod sockets;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use super::{Footprint, Glance, ProcessId};
use crate::clock;

/// Every PID, with a glance at those that are `wanted` and belong to this user.
pub fn list(mut wanted: impl FnMut(u32) -> bool) -> Vec<(u32, Option<Glance>)> {
    let me = rustix::process::getuid().as_raw();
    let is_mine =
        |pid: u32| fs::metadata(format!("/proc/{pid}")).is_ok_and(|folder| folder.uid() == me);
    let pids = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    pids.map(|pid| {
        (
            pid,
            (wanted(pid) && is_mine(pid)).then(|| glance(pid)).flatten(),
        )
    })
    .collect()
}

pub fn glance(pid: u32) -> Option<Glance> {
    let stat = Stat::read(pid)?;
    let start: u64 = stat.field(22)?;
    let uptime = clock_gettime(ClockId::Boottime);
    let booted_at = clock::now() - (uptime.tv_sec * 1000 + uptime.tv_nsec / 1_000_000);
    let started_at =
        booted_at + i64::try_from(start * 1000 / rustix::param::clock_ticks_per_second()).ok()?;
    let parent = stat.field(4).filter(|&parent| parent != 0);
    let is_dead = matches!(stat.field(3)?, 'Z' | 'X');
    (!is_dead).then_some(Glance {
        id: ProcessId { pid, start },
        name: stat.name,
        parent,
        started_at,
    })
}

/// Remembers enough of a process to sample it cheaply.
#[derive(Default)]
pub struct Gauge {
    cpu_time: Option<Duration>,
    memory_bytes: u64,
    /// `None` where we may not look.
    socket_inodes: Option<Vec<u64>>,
}

/// `None` for a process that has gone.
pub fn footprints(processes: &mut [(u32, &mut Gauge)]) -> Vec<Option<Footprint>> {
    let table = sockets::Table::default();
    let footprint = |(pid, gauge): &mut (u32, &mut Gauge)| {
        let cpu_time = cpu_time(*pid)?;
        // A process that has not run has opened nothing, and `/proc` costs many times what this clock does.
        if gauge.cpu_time != Some(cpu_time) {
            let memory_bytes =
                Stat::read(*pid)?.field::<u64>(24)? * rustix::param::page_size() as u64;
            **gauge = Gauge {
                cpu_time: Some(cpu_time),
                memory_bytes,
                socket_inodes: sockets::inodes(*pid),
            };
        }
        let connections = gauge
            .socket_inodes
            .as_ref()
            .map(|inodes| table.connections(*pid, inodes));
        Some(Footprint {
            cpu_ms: cpu_time.as_millis() as u64,
            memory_bytes: gauge.memory_bytes,
            connections,
        })
    };
    processes.iter_mut().map(footprint).collect()
}

/// Of all its threads, since its start.
#[expect(unsafe_code, reason = "another process's clock is a C interface")]
fn cpu_time(pid: u32) -> Option<Duration> {
    let (mut clock, mut time) = (0, std::mem::MaybeUninit::uninit());
    // SAFETY: both calls only write to the variables given, and `time` is read only once one has filled it.
    let time: libc::timespec = unsafe {
        let is_read = libc::clock_getcpuclockid(pid.try_into().ok()?, &mut clock) == 0
            && libc::clock_gettime(clock, time.as_mut_ptr()) == 0;
        is_read.then(|| time.assume_init())?
    };
    Some(Duration::new(
        time.tv_sec.try_into().ok()?,
        time.tv_nsec.try_into().ok()?,
    ))
}

/// The controlling terminal.
pub fn tty(pid: u32) -> Option<PathBuf> {
    let device: u64 = Stat::read(pid)?.field(7)?;
    let (major, minor) = (rustix::fs::major(device), rustix::fs::minor(device));
    match major {
        136..=143 => Some(format!("/dev/pts/{}", (major - 136) * 256 + minor).into()),
        4 if minor < 64 => Some(format!("/dev/tty{minor}").into()),
        _ => None,
    }
}

/// The PID that holds each `flock`, by the file's inode.
pub fn lock_holders() -> Option<HashMap<u64, u32>> {
    // `1: FLOCK ADVISORY WRITE 1234 fe:00:5678 0 EOF`. One who only waits has a `->` before that.
    let holder = |line: &str| {
        let [_, "FLOCK", _, "WRITE", pid, file, ..] =
            line.split_ascii_whitespace().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        Some((file.rsplit(':').next()?.parse().ok()?, pid.parse().ok()?))
    };
    Some(
        fs::read_to_string("/proc/locks")
            .ok()?
            .lines()
            .filter_map(holder)
            .collect(),
    )
}

struct Stat {
    name: String,
    rest: String,
}

impl Stat {
    fn read(pid: u32) -> Option<Self> {
        let mut bytes = [0; 1024];
        let count = File::open(format!("/proc/{pid}/stat"))
            .ok()?
            .read(&mut bytes)
            .ok()?;
        let text = String::from_utf8_lossy(&bytes[..count]);
        // The name may itself hold spaces and parentheses.
        let (name, rest) = text.split_once('(')?.1.rsplit_once(')')?;
        Some(Self {
            name: name.to_owned(),
            rest: rest.to_owned(),
        })
    }

    /// Numbered as in proc(5).
    fn field<T: std::str::FromStr>(&self, number: usize) -> Option<T> {
        self.rest
            .split_ascii_whitespace()
            .nth(number - 3)?
            .parse()
            .ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_has_run_is_read_again() {
        let (mut gauge, listener) = (
            Gauge::default(),
            std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
        );
        let mut sample = || {
            footprints(&mut [(std::process::id(), &mut gauge)])
                .remove(0)
                .unwrap()
        };
        let before = sample();
        let client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (inode, after) = (rustix::fs::fstat(&client).unwrap().st_ino, sample());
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
