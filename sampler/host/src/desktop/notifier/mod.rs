//! Desktop notifications whose click goes to the session. Each OS has its own [`Notifier`].

mod click;
#[cfg(target_os = "linux")]
mod dbus;
#[cfg(all(unix, any(test, not(target_os = "linux"))))]
mod mac;
mod reach;
#[cfg(unix)]
mod sequence;
#[cfg(windows)]
mod toast;

pub use click::Click;
#[cfg(target_os = "linux")]
pub use dbus::{Notifier, ShownNotifications};
#[cfg(all(unix, not(target_os = "linux")))]
pub use mac::{Notifier, ShownNotifications};
pub use reach::Reach;
#[cfg(windows)]
pub use toast::{Notifier, ShownNotifications};
