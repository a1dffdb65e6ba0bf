//! What processes cost, from `/proc`.

use std::fs;
use std::time::{Duration, Instant};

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

/// By thread, since the total of a process comes only in ticks of 10 ms.
fn cpu_ns(pids: &[u32]) -> u64 {
    let threads = pids
        .iter()
        .filter_map(|pid| fs::read_dir(format!("/proc/{pid}/task")).ok())
        .flatten()
        .flatten();
    let used = |thread: fs::DirEntry| {
        fs::read_to_string(thread.path().join("schedstat"))
            .ok()?
            .split(' ')
            .next()?
            .parse::<u64>()
            .ok()
    };
    threads.filter_map(used).sum()
}

/// The number after `key` in `/proc/PID/FILE`, or 0 for a process that has ended.
pub fn figure(pid: u32, file: &str, key: &str) -> f64 {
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
