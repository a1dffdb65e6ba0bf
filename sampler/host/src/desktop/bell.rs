//! Rings the bell of a process's own terminal, which marks its tab.

use pitlane_core::process::Process;

#[cfg(unix)]
pub fn ring(process: &Process) -> anyhow::Result<()> {
    super::tty::write(process, "\x07")?;
    Ok(())
}

#[cfg(not(unix))]
pub fn ring(process: &Process) -> anyhow::Result<()> {
    // After the process has crashed, its shell still has the console.
    let parent = process.ancestors.first().map(|parent| parent.id);
    let owner = std::iter::once(process.id)
        .chain(parent)
        .find(|id| crate::process::is_alive(*id));
    if let Some(owner) = owner {
        super::helper::call(&["bell", &owner.pid.to_string()]).run()?;
    }
    Ok(())
}
