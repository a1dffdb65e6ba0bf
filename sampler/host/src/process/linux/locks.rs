//! Which process holds the lock on a file.

use std::collections::HashMap;
use std::fs;

/// The PID that holds each `flock`, by the file's inode.
pub fn lock_holders() -> Option<HashMap<u64, u32>> {
    let locks = fs::read_to_string("/proc/locks").ok()?;
    let mut holders = HashMap::new();
    for lock in locks.lines().filter_map(HeldLock::parse) {
        holders.insert(lock.inode, lock.pid);
    }
    Some(holders)
}

/// Nobody needs to ask, since [`lock_holders`] tells.
pub fn open_files(_pid: u32) -> Option<Vec<u64>> {
    None
}

struct HeldLock {
    inode: u64,
    pid: u32,
}

impl HeldLock {
    /// Reads a line such as `1: FLOCK ADVISORY WRITE 1234 fe:00:5678 0 EOF`. A process that only
    /// waits for the lock has `->` before `FLOCK`, so its line does not match.
    fn parse(line: &str) -> Option<Self> {
        let fields: Vec<&str> = line.split_ascii_whitespace().collect();
        let [_, "FLOCK", _, "WRITE", pid, device_and_inode, ..] = fields[..] else {
            return None;
        };
        let inode = device_and_inode.rsplit(':').next()?;
        Some(Self {
            inode: inode.parse().ok()?,
            pid: pid.parse().ok()?,
        })
    }
}
