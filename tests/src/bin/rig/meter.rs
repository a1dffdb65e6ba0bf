//! What processes cost, from `/proc`.

use std::fs;
use std::time::{Duration, Instant};

use pitlane_tests::process::stat_field;

pub struct Meter {
    pids: Vec<u32>,
    since: Instant,
    cpu_before: u64,
}

impl Meter {
    pub fn start(pids: Vec<u32>) -> Self {
        Self {
            cpu_before: cpu_ns(&pids),
            since: Instant::now(),
            pids,
        }
    }

    /// As a share of one core.
    pub fn cpu_percent(&self) -> f64 {
        cpu_ns(&self.pids).saturating_sub(self.cpu_before) as f64 * 100.0
            / self.since.elapsed().as_nanos() as f64
    }
}

/// With that of the threads that have ended, and of the programs that it has run.
fn cpu_ns(pids: &[u32]) -> u64 {
    pids.iter()
        .map(|&pid| own_ns(pid) + children_s_ns(pid))
        .sum()
}

#[expect(unsafe_code, reason = "a process's CPU clock is a C interface")]
fn own_ns(pid: u32) -> u64 {
    // Linux names that clock so. The figures in `/proc` come only in ticks of 10 ms.
    let clock = (!pid.cast_signed() << 3) | 2;
    let mut time = libc::timespec::default();
    // SAFETY: it writes only to `time`.
    unsafe { libc::clock_gettime(clock as libc::clockid_t, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

fn children_s_ns(pid: u32) -> u64 {
    let ticks = [16, 17]
        .into_iter()
        .filter_map(|field| stat_field(pid, field)?.parse::<u64>().ok());
    ticks.sum::<u64>() * 10_000_000
}

/// What one process has cost over some time.
pub struct Cost {
    pub cpu_percent: f64,
    private_mib: f64,
    resident_mib: f64,
    written_kb_a_second: f64,
}

/// A process's running totals.
#[derive(Clone, Copy)]
pub struct Totals {
    pub pid: u32,
    cpu_ns: u64,
    pub written_bytes: f64,
}

impl Totals {
    pub fn of(pid: u32) -> Self {
        Self {
            pid,
            cpu_ns: cpu_ns(&[pid]),
            written_bytes: figure(pid, "io", "write_bytes:"),
        }
    }
}

impl Cost {
    /// The memory is that of now.
    pub fn since(before: Totals, time: Duration) -> Self {
        let mut cost = Self {
            cpu_percent: 0.0,
            private_mib: private_mib(before.pid),
            resident_mib: resident_mib(before.pid),
            written_kb_a_second: 0.0,
        };
        cost.count(before, Totals::of(before.pid), time);
        cost
    }

    /// Takes all that lies between two totals for the cost of `time`.
    pub fn count(&mut self, before: Totals, after: Totals, time: Duration) {
        let written_kb = (after.written_bytes - before.written_bytes) / 1000.0;
        self.cpu_percent = (after.cpu_ns - before.cpu_ns) as f64 * 100.0 / time.as_nanos() as f64;
        self.written_kb_a_second = written_kb / time.as_secs_f64();
    }
}

impl std::fmt::Display for Cost {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self {
            cpu_percent,
            private_mib,
            resident_mib,
            written_kb_a_second,
        } = self;
        write!(
            out,
            "{cpu_percent:.3}% CPU, {private_mib:.1} MiB private, {resident_mib:.1} resident, {written_kb_a_second:.1} KB/s to disk"
        )
    }
}

/// The number after `key` in `/proc/PID/FILE`, or 0 for a process that has ended.
pub fn figure(pid: impl std::fmt::Display, file: &str, key: &str) -> f64 {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    text.lines()
        .find_map(|line| {
            line.strip_prefix(key)?
                .split_whitespace()
                .next()?
                .parse()
                .ok()
        })
        .unwrap_or_default()
}

pub fn private_mib(pid: u32) -> f64 {
    figure(pid, "status", "RssAnon:") / 1024.0
}

pub fn resident_mib(pid: u32) -> f64 {
    figure(pid, "status", "VmRSS:") / 1024.0
}

pub fn peak_mib(pid: u32) -> f64 {
    figure(pid, "status", "VmHWM:") / 1024.0
}

pub fn spread(mut times: Vec<Duration>) -> String {
    times.sort();
    let at = |percent: usize| times[(times.len() - 1) * percent / 100].as_secs_f64() * 1000.0;
    format!(
        "median {:.1} ms, p99 {:.1} ms, of {}",
        at(50),
        at(99),
        times.len()
    )
}
