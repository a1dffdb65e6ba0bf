//! The environment variables that say which terminal and desktop a process is on.

use pitlane_core::process::Process;

use crate::program::Call;

/// The variables of a process that help to find its terminal.
pub const VARIABLES: [&str; 27] = [
    "TERM",
    "TERM_PROGRAM",
    "LC_TERMINAL",
    "TMUX",
    "TMUX_PANE",
    "TMUX_TMPDIR",
    "ZELLIJ_SESSION_NAME",
    "ZELLIJ_PANE_ID",
    "ZELLIJ_SOCKET_DIR",
    "KITTY_WINDOW_ID",
    "KITTY_LISTEN_ON",
    "WEZTERM_PANE",
    "WEZTERM_UNIX_SOCKET",
    "KONSOLE_DBUS_SERVICE",
    "KONSOLE_DBUS_WINDOW",
    "KONSOLE_DBUS_SESSION",
    "WINDOWID",
    "DISPLAY",
    "XAUTHORITY",
    "WAYLAND_DISPLAY",
    "SWAYSOCK",
    "HYPRLAND_INSTANCE_SIGNATURE",
    "KDE_SESSION_VERSION",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "__CFBundleIdentifier",
    "PATH",
];

/// Whether this process, or else the `agent`, was started on a desktop. Only Linux is often without
/// one.
pub fn is_present_for(agent: Option<&Process>) -> bool {
    let is_set = |name: &str| {
        crate::environment::variable(name).is_some()
            || agent.is_some_and(|agent| agent.variable(name).is_some())
    };
    !cfg!(target_os = "linux") || is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")
}

/// A call to a terminal's or a desktop's own program, with `variables` copied from `process`.
///
/// `PATH` is always copied, because a service's `PATH` may lack the program while its user's has
/// it.
pub fn call_with_variables_of<S: AsRef<str>>(
    process: &Process,
    program: &str,
    arguments: impl IntoIterator<Item = S>,
    variables: &[&str],
) -> Call {
    let mut call = Call::new(program, arguments);
    for name in variables.iter().chain(&["PATH", "XDG_RUNTIME_DIR"]) {
        call = call.with_variable(name, process.variable(name));
    }
    call
}
