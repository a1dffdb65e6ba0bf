//! The outermost layer: the desktop's windows.

mod frame;
mod listed;
mod mac;

pub use self::frame::Frame;
use super::ancestry::is_under;
use super::machine::{Machine, Os};
use pitlane_core::process::Process;

/// The window of a process that runs directly in a terminal program. It is `None` if the desktop
/// does not report its windows, or if the process has no window on it.
pub fn frame<'a>(
    process: &Process,
    machine: &'a dyn Machine,
) -> anyhow::Result<Option<Box<dyn Frame + 'a>>> {
    // Under SSH the window is on another machine, even if its display is forwarded.
    if is_under(process, "sshd") {
        return Ok(None);
    }
    if machine.os() == Os::Mac {
        Ok(mac::frame(process, machine))
    } else {
        listed::frame(process, machine)
    }
}
