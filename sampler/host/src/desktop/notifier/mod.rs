//! Desktop notifications whose click goes to the session.

mod click;
#[cfg(target_os = "linux")]
mod dbus;
#[cfg(any(test, not(target_os = "linux")))]
mod programs;

pub use click::Click;
#[cfg(target_os = "linux")]
pub use dbus::{Notifier, ShownNotifications};
#[cfg(not(target_os = "linux"))]
pub use programs::{Notifier, ShownNotifications};
