//! Writes to a process's terminal, beside the process itself.

use std::time::{Duration, Instant};

use pitlane_core::process::Process;
use rustix::io::Errno;

use crate::os;
use crate::process::is_alive;

/// A sequence that is left half written would swallow what the agent prints next, so its rest is
/// tried for so long.
const FINISH_LIMIT: Duration = Duration::from_secs(1);
const FINISH_PAUSE: Duration = Duration::from_millis(5);

/// Returns false if the process has no terminal any more.
pub fn write(process: &Process, text: &str) -> anyhow::Result<bool> {
    let Some(tty) = process.tty.as_ref().filter(|_| is_still_held(process)) else {
        return Ok(false);
    };
    let terminal = os::open_terminal(tty)?;
    let mut written = rustix::io::write(&terminal, text.as_bytes())?;
    let deadline = Instant::now() + FINISH_LIMIT;
    while written < text.len() {
        match rustix::io::write(&terminal, &text.as_bytes()[written..]) {
            Err(Errno::AGAIN) if Instant::now() < deadline => std::thread::sleep(FINISH_PAUSE),
            outcome => written += outcome?,
        }
    }
    Ok(true)
}

/// Once the process and its shell have both gone, the terminal's name may be someone else's.
fn is_still_held(process: &Process) -> bool {
    if is_alive(process.id) {
        return true;
    }
    let parent = process.ancestors.first();
    parent.is_some_and(|parent| parent.is_shell() && is_alive(parent.id))
}
