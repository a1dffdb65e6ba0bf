//! The layers inside a window: multiplexers' panes and terminals' tabs.

mod apple;
mod kitty;
mod konsole;
mod pane;
mod tmux;
mod wezterm;
mod zellij;

use std::rc::Rc;

pub use self::pane::{Pane, View};
pub use self::tmux::pane_title;
use super::ancestry::{is_name_of, is_under};
use super::machine::Machine;
use pitlane_core::process::Process;

const MULTIPLEXERS: [&str; 2] = ["tmux", "zellij"];
/// Terminals that a user may start from inside a multiplexer. Their shells descend from the
/// multiplexer, but are not shown in it.
const TERMINALS: [&str; 8] = [
    "xterm",
    "foot",
    "kitty",
    "wezterm",
    "alacritty",
    "ghostty",
    "konsole",
    "code",
];

/// The process's pane as each attached client shows it, or `None` if it is not in a multiplexer.
pub fn multiplexer_views<'a>(
    process: &Process,
    machine: &'a dyn Machine,
) -> anyhow::Result<Option<Vec<View<'a>>>> {
    match nearest_multiplexer_or_terminal(process) {
        Some("tmux") => tmux::views(process, machine).map(Some),
        Some("zellij") => Ok(zellij::view(process, machine).map(|view| vec![view])),
        _ => Ok(None),
    }
}

fn nearest_multiplexer_or_terminal(process: &Process) -> Option<&'static str> {
    process.ancestors.iter().find_map(|ancestor| {
        let mut programs = MULTIPLEXERS.into_iter().chain(TERMINALS);
        programs.find(|program| is_name_of(&ancestor.name, program))
    })
}

/// The process's tab, if its terminal lets other programs select tabs.
pub fn tab<'a>(process: &Process, machine: &'a dyn Machine) -> Option<Rc<dyn Pane + 'a>> {
    kitty::tab(process, machine)
        .or_else(|| wezterm::tab(process, machine))
        .or_else(|| konsole::tab(process, machine))
        .or_else(|| apple::tab(process, machine))
}

/// Why [`tab`] has found none.
pub fn why_tab_is_unknown(process: &Process) -> &'static str {
    if is_under(process, "kitty") {
        "set allow_remote_control and listen_on in kitty.conf"
    } else {
        "this terminal gives no sure way to find it"
    }
}
