//! Notifications from the OS that files have changed.

mod changes;
#[cfg(all(target_os = "linux", not(feature = "portable")))]
#[path = "inotify.rs"]
mod os;
#[cfg(any(not(target_os = "linux"), feature = "portable"))]
#[path = "portable/mod.rs"]
mod os;

pub use self::changes::{Changes, Heed};
pub use self::os::{Events, IS_PER_FOLDER, Waker};
