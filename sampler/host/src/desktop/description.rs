//! Describes terminals and desktops in words, for the user.

use pitlane_core::agent::Variables;
use pitlane_core::process::Process;
use pitlane_core::text::one_line;

use super::ancestry::is_under;
use super::kind::Desktop;
use super::machine::{Machine, Os};

pub const HOW_TO_GET_NOTIFICATIONS: &str = if cfg!(target_os = "linux") {
    "start a notification daemon, such as dunst or mako"
} else {
    "allow them in the system's settings"
};

/// What Pitlane can do with windows on the desktop that `variables` describe.
pub fn abilities(variables: Variables, machine: &dyn Machine) -> &'static str {
    match (machine.os(), Desktop::of(variables, machine.os())) {
        (Os::Mac, _) => {
            "macOS tells which app is in front; Terminal, iTerm2 and Ghostty ask once for leave \
             to select a tab"
        }
        (Os::Windows, _) => "Windows tells which window is in front, and may refuse to raise one",
        (_, Some(Desktop::Native)) => {
            "X11 tells which window is in front, and windows can be raised"
        }
        (_, Some(Desktop::Sway)) => {
            "sway tells which window is in front, and windows can be raised, if swayidle is \
             installed"
        }
        (_, Some(Desktop::Hyprland)) => {
            "Hyprland tells which window is in front, and windows can be raised, if swayidle is \
             installed"
        }
        (_, Some(Desktop::Kde)) => {
            "KDE tells which window is in front, and windows can be raised, if kdotool is installed"
        }
        (_, None) if variables("WAYLAND_DISPLAY").is_some() => {
            "this Wayland desktop does not tell which window is in front, so alerts ring and \
             notify, and raise nothing"
        }
        (_, None) => {
            "there is no desktop, so alerts ring and raise nothing; with `set -g focus-events \
             on`, tmux keeps the pane that you watch silent"
        }
    }
}

/// Names a process's terminal, as in `tmux %3 on pts/4`. It uses only what is already known of
/// the process.
pub fn describe_terminal(process: &Process) -> Option<String> {
    let program = terminal_program(process);
    let tty = process
        .tty
        .as_ref()
        .map(|tty| tty.to_string_lossy().replace("/dev/", ""));
    let description = match (program, tty) {
        (Some(program), Some(tty)) => format!("{program} on {tty}"),
        (None, Some(tty)) => tty,
        // A Windows console has no tty path.
        (Some(program), None) if cfg!(windows) => program,
        (_, None) => return None,
    };
    Some(one_line(&description))
}

fn terminal_program(process: &Process) -> Option<String> {
    multiplexer_pane(process, "tmux", "TMUX_PANE")
        .or_else(|| multiplexer_pane(process, "zellij", "ZELLIJ_PANE_ID"))
        .or_else(|| process.variable("TERM_PROGRAM").map(String::from))
        .or_else(|| program_above_shells(process))
}

/// The multiplexer's name and the pane's id, if the process runs under that multiplexer.
fn multiplexer_pane(process: &Process, multiplexer: &str, pane_variable: &str) -> Option<String> {
    if !is_under(process, multiplexer) {
        return None;
    }
    let pane = process.variable(pane_variable).unwrap_or_default();
    let description = format!("{multiplexer} {pane}");
    Some(description.trim_end().to_owned())
}

fn program_above_shells(process: &Process) -> Option<String> {
    let ancestor = process
        .ancestors
        .iter()
        .find(|ancestor| !ancestor.is_shell() && ancestor.name != "login")?;
    Some(ancestor.name.clone())
}
