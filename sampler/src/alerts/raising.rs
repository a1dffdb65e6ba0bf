//! Raises the terminal of a finished turn, without taking keys that are meant for another window.

use std::sync::Arc;
use std::time::Duration;

use pitlane_core::alerts::AlertId;
use pitlane_core::alerts::rules::Desk;
use pitlane_core::process::Process;
use pitlane_host::desktop::{LocalMachine, Terminal};
use pitlane_shared::Millis;

use super::job::Job;
use crate::hub::queue::Sender;

/// Input this recent means that the user is typing, and their window must not be covered.
const TYPING_MS: Millis = 3000;

/// Brings the window forward without the keyboard if that can be done now. If not, it waits for
/// `idle_span` without input. Either way it ends with [`Job::WaitedForIdleDesk`].
pub fn begin(
    id: AlertId,
    process: Arc<Process>,
    desk: Desk,
    idle_span: Duration,
    jobs: Sender<Job>,
) {
    let is_typing = desk.idle_ms.is_some_and(|idle_ms| idle_ms < TYPING_MS);
    std::thread::spawn(move || {
        let is_still_to_raise = with_terminal(&process, |terminal| {
            let is_forward = !is_typing && terminal.bring_forward()?;
            Ok(!is_forward && terminal.wait_for_idle_desk(idle_span)?)
        });
        jobs.send(Job::WaitedForIdleDesk(is_still_to_raise.then_some(id)));
    });
}

/// For a desk that is idle. The keyboard is taken only where the window comes no other way.
pub fn finish(process: Arc<Process>) {
    std::thread::spawn(move || {
        with_terminal(&process, |terminal| {
            if !terminal.bring_forward()? {
                terminal.raise()?;
            }
            Ok(true)
        })
    });
}

/// A failure is logged, and gives false.
fn with_terminal(process: &Process, act: impl FnOnce(Terminal) -> anyhow::Result<bool>) -> bool {
    let outcome = Terminal::of(process, &LocalMachine).and_then(act);
    outcome.unwrap_or_else(|error| {
        tracing::warn!("cannot raise a terminal: {error:#}");
        false
    })
}
