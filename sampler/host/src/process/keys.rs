//! Asks how a process's terminal hands over what is typed.

use pitlane_core::process::Process;

/// `None` if it has no terminal, or the terminal does not tell.
#[cfg(unix)]
pub fn takes_single_keys(process: &Process) -> Option<bool> {
    use rustix::termios::{LocalModes, tcgetattr};

    // Nothing is read from it or written to it.
    let terminal = crate::os::open_terminal(process.tty.as_ref()?).ok()?;
    let modes = tcgetattr(terminal).ok()?.local_modes;
    Some(!modes.contains(LocalModes::ICANON))
}

#[cfg(not(unix))]
pub fn takes_single_keys(_process: &Process) -> Option<bool> {
    None
}
