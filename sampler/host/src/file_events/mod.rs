//! Notifications from the OS that files have changed.

mod changes;
#[cfg(target_os = "linux")]
#[path = "inotify.rs"]
mod os;
#[cfg(not(target_os = "linux"))]
#[path = "portable.rs"]
mod os;

pub use self::changes::Changes;
pub use self::os::{Events, IS_PER_FOLDER, Waker};
