//! The layers inside a window: multiplexers' panes and terminals' tabs.

mod apple;
mod kitty;
mod tmux;
mod wezterm;
mod zellij;

use std::rc::Rc;

pub use self::tmux::title;
use super::Machine;
use crate::process::Process;

pub trait Pane {
    /// Whether it is the one that its window or client shows.
    fn is_showing(&self) -> anyhow::Result<bool>;

    fn select(&self) -> anyhow::Result<()>;

    /// Whether it has the keyboard, where it knows that itself.
    fn has_focus(&self) -> Option<bool> {
        None
    }

    /// The time since the user last typed into it.
    fn idle_ms(&self) -> Option<u64> {
        None
    }

    fn raises_its_window(&self) -> bool {
        false
    }
}

/// A pane as each attached client shows it, with that client's process where it is known.
pub type Views<'a> = Vec<(Rc<dyn Pane + 'a>, Option<Process>)>;

/// Variables outlive their terminal in whatever it starts, so ancestry decides.
pub fn is_under(process: &Process, program: &str) -> bool {
    process
        .ancestors
        .iter()
        .any(|ancestor| is_called(&ancestor.name, program))
}

/// Names go on, as in `tmux: server` and `footclient`. But `codex` is not VS Code.
fn is_called(name: &str, program: &str) -> bool {
    let name = name.to_lowercase();
    let Some(rest) = name.strip_prefix(program) else {
        return false;
    };
    program != "code"
        || ["", ".exe", "-insiders", "-oss", "-server"].contains(&rest)
        || rest.starts_with(' ')
}

/// Terminals that a user may start from inside a multiplexer, which then is not where their shells are.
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

pub fn multiplexer<'a>(
    process: &Process,
    machine: &'a dyn Machine,
) -> anyhow::Result<Option<Views<'a>>> {
    let hosts = || ["tmux", "zellij"].into_iter().chain(TERMINALS);
    match process
        .ancestors
        .iter()
        .find_map(|ancestor| hosts().find(|host| is_called(&ancestor.name, host)))
    {
        Some("tmux") => tmux::views(process, machine),
        Some("zellij") => Ok(zellij::views(process, machine)),
        _ => Ok(None),
    }
}

pub fn tab<'a>(process: &Process, machine: &'a dyn Machine) -> Option<Rc<dyn Pane + 'a>> {
    kitty::tab(process, machine)
        .or_else(|| wezterm::tab(process, machine))
        .or_else(|| apple::tab(process, machine))
}

/// Says so where a terminal has tabs that cannot be chosen from outside.
pub fn unreachable_tab(process: &Process) -> Option<String> {
    if is_under(process, "kitty") && process.variable("KITTY_LISTEN_ON").is_none() {
        return Some(
            "no tab was selected: set allow_remote_control and listen_on in kitty.conf".into(),
        );
    }
    let has_tabs = [
        "ghostty",
        "gnome-terminal",
        "konsole",
        "windowsterminal",
        "code",
        "cursor",
    ]
    .iter()
    .any(|name| is_under(process, name))
        || matches!(
            process.variable("TERM_PROGRAM"),
            Some("ghostty" | "vscode" | "WarpTerminal" | "zed")
        );
    has_tabs.then(|| "no tab was selected, since this terminal gives no sure way to find it".into())
}
