//! What `mac.rs` tells, read from Linux's `/proc`, so that the code around it can be run here.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use pitlane_core::process::ProcessEntry;
use rustix::time::{ClockId, clock_gettime};

pub fn tty(pid: u32) -> Option<PathBuf> {
    (0..3)
        .filter_map(|stream| fs::read_link(format!("/proc/{pid}/fd/{stream}")).ok())
        .find(|path| path.starts_with("/dev/pts"))
}

/// Rounded down once, as macOS gives it. On Linux `sysinfo` rounds twice, and can be two seconds
/// early.
pub fn start_second(pid: u32) -> Option<i64> {
    const START_AFTER_NAME: usize = 19;
    const MS_PER_TICK: i64 = 10;
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    let ticks: i64 = fields.nth(START_AFTER_NAME)?.parse().ok()?;
    let [now, uptime] = [ClockId::Realtime, ClockId::Boottime]
        .map(clock_gettime)
        .map(|time| time.tv_sec * 1000 + time.tv_nsec / 1_000_000);
    // A tick is added, since the count of them is rounded down too.
    Some((now - uptime + (ticks + 1) * MS_PER_TICK) / 1000)
}

/// Linux shows every user's processes in full.
pub fn entry_of_another_user(_pid: u32) -> Option<ProcessEntry> {
    None
}

pub fn open_files(pid: u32) -> Option<Vec<u64>> {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).ok()?.flatten();
    let files = descriptors.filter_map(|descriptor| descriptor.path().metadata().ok());
    Some(
        files
            .filter(fs::Metadata::is_file)
            .map(|file| file.ino())
            .collect(),
    )
}
