//! Asks how a process's terminal hands over what is typed.

use pitlane_core::process::Process;

/// `None` if it has no terminal, or the terminal does not tell.
#[cfg(unix)]
pub fn takes_single_keys(process: &Process) -> Option<bool> {
    use rustix::fs::{Mode, OFlags};
    use rustix::termios::{LocalModes, tcgetattr};

    // The terminal must not become our own. Nothing is read from it or written to it.
    let flags = OFlags::WRONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let terminal = rustix::fs::open(process.tty.as_ref()?, flags, Mode::empty()).ok()?;
    let modes = tcgetattr(terminal).ok()?.local_modes;
    Some(!modes.contains(LocalModes::ICANON))
}

#[cfg(not(unix))]
pub fn takes_single_keys(_process: &Process) -> Option<bool> {
    None
}
