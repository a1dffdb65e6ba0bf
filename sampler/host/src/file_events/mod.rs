//! Word from the OS that files have changed.

#[cfg(target_os = "linux")]
#[path = "inotify.rs"]
mod os;
#[cfg(not(target_os = "linux"))]
#[path = "portable.rs"]
mod os;

use std::path::PathBuf;

pub use self::os::{Events, IS_PER_FOLDER, Waker};

#[derive(Default)]
pub struct Changes {
    pub paths: Vec<PathBuf>,
    /// Anything may have changed.
    pub are_incomplete: bool,
}
