//! What Windows does not tell an ordinary user.

use std::collections::HashMap;
use std::path::PathBuf;

use pitlane_core::process::ProcessEntry;

use crate::process::footprint::ByteCounts;

/// A console has no path: it is reached through the PID.
pub fn tty(_pid: u32) -> Option<PathBuf> {
    None
}

pub fn entry_of_another_user(_pid: u32) -> Option<ProcessEntry> {
    None
}

pub fn open_files(_pid: u32) -> Option<Vec<u64>> {
    None
}

/// Only an administrator may count a connection's bytes.
pub fn byte_counts(_pids: &[u32]) -> Option<HashMap<(u32, u16), ByteCounts>> {
    None
}
