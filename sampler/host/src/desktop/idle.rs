//! How long the user has given no input, where the list of windows does not say.

use std::time::Duration;

use pitlane_core::process::Process;

use super::environment::call_with_variables_of;
use super::machine::Machine;

/// How long `swayidle` may take to start.
const START_LIMIT: Duration = Duration::from_secs(1);

/// Wayland tells only when a span without input has passed, counted from when it is asked. This
/// blocks for that span, and is false if there was input or `swayidle` is not installed.
pub fn stays_idle_on_wayland(process: &Process, span: Duration, machine: &dyn Machine) -> bool {
    if process.variable("WAYLAND_DISPLAY").is_none() {
        return false;
    }
    let seconds = span.as_secs().max(1);
    // `-C` keeps it from the user's own configuration, which would lock the screen.
    let arguments = [
        "-w",
        "-C",
        "/dev/null",
        "timeout",
        &seconds.to_string(),
        "kill $PPID",
    ];
    let call = call_with_variables_of(process, "swayidle", arguments, &["WAYLAND_DISPLAY"])
        .with_time_limit(Duration::from_secs(seconds) + START_LIMIT);
    machine.run(call).is_ok()
}
