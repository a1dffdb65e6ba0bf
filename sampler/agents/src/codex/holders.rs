//! Which process holds a thread's lock, as far as each OS tells.

use std::collections::HashMap;
use std::path::Path;

use pitlane_core::host::Host;
use pitlane_core::process::Process;
use pitlane_shared::Millis;

use crate::kit::files::{self, Stamp};
use crate::log::json::Object;

/// Each names a server's PID.
const PID_FILES: [&str; 2] = [
    "app-server-daemon/daemon.pid",
    "app-server-daemon/app-server.pid",
];
const MAX_PID_FILE_BYTES: u64 = 4096;

/// The PID that holds each lock. `None` if the OS tells neither that nor what a process has open.
pub fn by_inode(host: &dyn Host) -> Option<HashMap<u64, u32>> {
    if let Some(holders) = host.lock_holders() {
        return Some(holders);
    }
    // Codex keeps a lock's file open for just as long as it holds the lock.
    let mut holders: Option<HashMap<u64, u32>> = None;
    for process in host.entries(&|_| true) {
        let pid = process.id.pid;
        if process.name.starts_with("codex")
            && let Some(inodes) = host.open_files(pid)
        {
            let holders = holders.get_or_insert_default();
            holders.extend(inodes.into_iter().map(|inode| (inode, pid)));
        }
    }
    holders
}

pub fn of(lock: &Path, holders: &HashMap<u64, u32>, host: &dyn Host) -> Option<Process> {
    let inode = Stamp::of(lock)?.inode;
    host.describe(*holders.get(&inode)?)
}

/// Where the OS does not tell, the daemon is taken to hold a lock that is younger than itself.
pub fn presumed(home: &Path, locked_at: Millis, host: &dyn Host) -> Option<Process> {
    PID_FILES.into_iter().find_map(|name| {
        let text = files::read_small(&home.join(name), MAX_PID_FILE_BYTES)?;
        let pid = Object::parse(&text).ok()?.get("pid").count()?;
        let daemon = host.describe(pid.try_into().ok()?)?;
        (daemon.started_at <= locked_at).then_some(daemon)
    })
}
