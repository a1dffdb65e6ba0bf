//! Rings the bell of a process's own terminal, which marks its tab.

use crate::process::Process;

#[cfg(unix)]
pub fn ring(process: &Process) -> anyhow::Result<()> {
    use rustix::fs::{Mode, OFlags};

    // Once the process and its shell have both gone, the terminal's name may be someone else's.
    let is_still_its = || {
        process.id.is_alive()
            || process
                .ancestors
                .first()
                .is_some_and(|parent| parent.is_shell() && parent.id.is_alive())
    };
    if let Some(tty) = process.tty.as_ref().filter(|_| is_still_its()) {
        // It must not become our own terminal, nor hold us up if its output is stopped.
        let terminal = rustix::fs::open(
            tty,
            OFlags::WRONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        rustix::io::write(terminal, b"\x07")?;
    }
    Ok(())
}

#[cfg(not(unix))]
pub fn ring(process: &Process) -> anyhow::Result<()> {
    // After a crash its shell still has the console.
    let owner = std::iter::once(process.id)
        .chain(process.ancestors.first().map(|parent| parent.id))
        .find(|id| id.is_alive());
    owner.map_or(Ok(()), |owner| {
        super::helper::call(&["bell", &owner.pid.to_string()])
            .run()
            .map(drop)
    })
}
