//! The outermost layer: the desktop's windows.

mod listed;
mod mac;

pub use self::listed::Desktop;
#[cfg(any(windows, target_os = "linux"))]
pub use self::listed::{Listing, Window};
pub use self::mac::bundle_id;
use super::{Machine, Os};
use crate::process::Process;

/// The window, or on macOS the app, that a terminal is in.
pub trait Frame {
    /// `None` if it is one of several windows, and one of those is in front.
    fn is_in_front(&self) -> anyhow::Result<Option<bool>>;
    fn raise(&self) -> anyhow::Result<()>;
    /// The time since the user last touched the keyboard or the mouse.
    fn idle_ms(&self) -> Option<u64>;
}

/// `None` where the desktop cannot tell, or the process has no window on it.
pub fn frame<'a>(
    guest: &Process,
    machine: &'a dyn Machine,
) -> anyhow::Result<Option<Box<dyn Frame + 'a>>> {
    // The window is on another machine, even if its display is forwarded.
    if super::panes::is_under(guest, "sshd") {
        return Ok(None);
    }
    if machine.os() == Os::Mac {
        Ok(mac::frame(guest, machine))
    } else {
        listed::frame(guest, machine)
    }
}
