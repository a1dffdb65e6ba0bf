//! Desktop notifications whose click goes to the session.

#[cfg(target_os = "linux")]
mod dbus;
#[cfg(any(test, not(target_os = "linux")))]
mod programs;

#[cfg(target_os = "linux")]
pub use dbus::{Notifier, ShownNotifications};
#[cfg(not(target_os = "linux"))]
pub use programs::{Notifier, ShownNotifications};
