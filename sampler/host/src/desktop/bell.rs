//! Rings the bell of a process's own terminal, which marks its tab.

use pitlane_core::process::Process;

use crate::process::is_alive;

#[cfg(unix)]
pub fn ring(process: &Process) -> anyhow::Result<()> {
    use rustix::fs::{Mode, OFlags};

    let Some(tty) = &process.tty else {
        return Ok(());
    };
    if !is_terminal_still_held(process) {
        return Ok(());
    }
    // The terminal must not become our own, and must not block us if its output is stopped.
    let flags = OFlags::WRONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let terminal = rustix::fs::open(tty, flags, Mode::empty())?;
    rustix::io::write(terminal, b"\x07")?;
    Ok(())
}

/// Once the process and its shell have both gone, the terminal's name may be someone else's.
#[cfg(unix)]
fn is_terminal_still_held(process: &Process) -> bool {
    if is_alive(process.id) {
        return true;
    }
    let parent = process.ancestors.first();
    parent.is_some_and(|parent| parent.is_shell() && is_alive(parent.id))
}

#[cfg(not(unix))]
pub fn ring(process: &Process) -> anyhow::Result<()> {
    // After the process has crashed, its shell still has the console.
    let parent = process.ancestors.first().map(|parent| parent.id);
    let owner = std::iter::once(process.id)
        .chain(parent)
        .find(|id| is_alive(*id));
    if let Some(owner) = owner {
        super::helper::call(&["bell", &owner.pid.to_string()]).run()?;
    }
    Ok(())
}
