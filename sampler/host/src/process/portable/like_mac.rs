//! What `mac.rs` tells, read from Linux's `/proc`, so that the code around it can be run here.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use pitlane_core::process::ProcessEntry;

pub fn tty(pid: u32) -> Option<PathBuf> {
    let streams =
        (0..3).filter_map(|stream| fs::read_link(format!("/proc/{pid}/fd/{stream}")).ok());
    streams
        .into_iter()
        .find(|path| path.starts_with("/dev/pts"))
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
