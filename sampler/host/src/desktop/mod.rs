//! Finds a process's terminal, tells whether it is in front, and raises it.
//!
//! "In front" has layers, and all must hold: the multiplexer's pane, the terminal's tab, the window.
//! Every question goes out as a [`Call`], so each desktop's decisions are tested on any machine.

mod bell;
pub mod helper;
mod notifier;
mod panes;
mod windows;

use anyhow::{Context, bail};

pub use self::bell::ring;
pub use self::notifier::Notifier;
use self::panes::Pane;
pub use self::panes::title;
use self::windows::{Desktop, Frame};
use crate::outside::Call;
use crate::process::Process;

/// What a process's environment can say of its terminal.
pub const VARIABLES: [&str; 22] = [
    "TERM_PROGRAM",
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
/// Multiplexers inside multiplexers, at most.
const MAX_NESTING: usize = 3;
/// Input this recent means that the user is at the keys.
const TYPING_MS: u64 = 3000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    InFront,
    /// Its window is not in front, so raising it takes nothing from under the user's hands.
    Behind,
    /// Its window is in front, or may be, but shows another tab or pane.
    Covered,
    /// This desktop cannot tell.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Os {
    Linux,
    Mac,
    Windows,
}

/// The machine, as far as finding terminals needs it.
pub trait Machine: Sync {
    fn os(&self) -> Os;
    fn run(&self, call: Call) -> anyhow::Result<String>;
    fn describe(&self, pid: u32) -> Option<Process>;
    /// This user's processes that run `program`.
    fn find(&self, program: &str) -> Vec<Process>;
}

/// Whether this process was started on a desktop. Only Linux is often without one.
pub fn is_present() -> bool {
    !cfg!(target_os = "linux")
        || ["DISPLAY", "WAYLAND_DISPLAY"]
            .iter()
            .any(|name| crate::paths::variable(name).is_some())
}

pub struct System;

impl Machine for System {
    fn os(&self) -> Os {
        match std::env::consts::OS {
            "macos" => Os::Mac,
            "windows" => Os::Windows,
            _ => Os::Linux,
        }
    }

    fn run(&self, call: Call) -> anyhow::Result<String> {
        call.run()
    }

    fn describe(&self, pid: u32) -> Option<Process> {
        Process::describe(pid)
    }

    fn find(&self, program: &str) -> Vec<Process> {
        let pids = crate::process::Census::new().scan(crate::clock::now(), |command| {
            command.runs(program, program)
        });
        pids.into_iter().filter_map(Process::describe).collect()
    }
}

/// One way to a process: a multiplexer can be attached in several windows.
#[derive(Clone, Default)]
struct Route<'a> {
    /// Innermost first.
    panes: Vec<std::rc::Rc<dyn Pane + 'a>>,
    /// The process that sits directly in the terminal program. `None` if nothing is attached.
    guest: Option<Process>,
}

pub struct Terminal<'a> {
    machine: &'a dyn Machine,
    /// The best first.
    routes: Vec<Route<'a>>,
}

impl<'a> Terminal<'a> {
    pub fn of(process: &Process, machine: &'a dyn Machine) -> anyhow::Result<Self> {
        let mut terminal = Self {
            machine,
            routes: Vec::new(),
        };
        terminal.trace(process.clone(), Route::default())?;
        Ok(terminal)
    }

    fn trace(&mut self, process: Process, mut route: Route<'a>) -> anyhow::Result<()> {
        let views = if route.panes.len() < MAX_NESTING {
            panes::multiplexer(&process, self.machine)?
        } else {
            None
        };
        let Some(views) = views else {
            route.panes.extend(panes::tab(&process, self.machine));
            self.routes.push(Route {
                guest: Some(process),
                ..route
            });
            return Ok(());
        };
        // A pane's own terminal variables are stale: the attached client has the true ones.
        for (pane, client) in views {
            let mut route = route.clone();
            route.panes.push(pane);
            match client {
                Some(client) => self.trace(client, route)?,
                None => self.routes.push(route),
            }
        }
        Ok(())
    }

    fn frame(&self, route: &Route) -> anyhow::Result<Option<Box<dyn Frame + 'a>>> {
        route
            .guest
            .as_ref()
            .map_or(Ok(None), |guest| windows::frame(guest, self.machine))
    }

    pub fn look(&self) -> anyhow::Result<Sight> {
        let sights = self
            .routes
            .iter()
            .map(|route| self.look_along(route))
            .collect::<anyhow::Result<Vec<_>>>()?;
        // The most cautious of the ways in which it is shown.
        Ok([
            Sight::InFront,
            Sight::Unknown,
            Sight::Covered,
            Sight::Behind,
        ]
        .into_iter()
        .find(|sight| sights.contains(sight))
        .unwrap_or(Sight::Unknown))
    }

    fn look_along(&self, route: &Route) -> anyhow::Result<Sight> {
        let in_front = self
            .frame(route)?
            .map_or(Ok(None), |frame| frame.is_in_front())?;
        if in_front == Some(false) {
            return Ok(Sight::Behind);
        }
        for pane in &route.panes {
            if !pane.is_showing()? {
                return Ok(Sight::Covered);
            }
        }
        Ok(
            match in_front.or_else(|| route.panes.iter().rev().find_map(|pane| pane.has_focus())) {
                Some(true) => Sight::InFront,
                Some(false) => Sight::Covered,
                None => Sight::Unknown,
            },
        )
    }

    /// False where the OS does not tell.
    pub fn is_user_typing(&self) -> bool {
        self.routes.first().is_some_and(|route| {
            let desktop = self
                .frame(route)
                .ok()
                .flatten()
                .and_then(|frame| frame.idle_ms());
            desktop
                .or_else(|| route.panes.iter().find_map(|pane| pane.idle_ms()))
                .is_some_and(|idle| idle < TYPING_MS)
        })
    }

    /// Selects the pane, the tab and the window. On success, what could not be done exactly.
    pub fn raise(&self) -> anyhow::Result<Option<String>> {
        let route = self.routes.first().context("its terminal is not known")?;
        for pane in &route.panes {
            pane.select()?;
        }
        if route
            .panes
            .last()
            .is_some_and(|pane| pane.raises_its_window())
        {
            // The desktop may have refused the terminal, and may grant it to us.
            let _ = self
                .frame(route)
                .map(|frame| frame.map(|frame| frame.raise()));
            return Ok(None);
        }
        let raised = self.frame(route).and_then(|frame| {
            frame
                .context("no window of this desktop can be found for it")?
                .raise()
        });
        match raised {
            Ok(()) => Ok(route.guest.as_ref().and_then(panes::unreachable_tab)),
            Err(error) if route.panes.is_empty() => bail!(error),
            Err(error) => Ok(Some(format!("only its pane was selected: {error:#}"))),
        }
    }
}

/// What Pitlane can do with windows on the desktop that `variables` describe.
pub fn abilities(variables: crate::agents::Variables, machine: &dyn Machine) -> &'static str {
    match (machine.os(), Desktop::of(variables, machine.os())) {
        (Os::Mac, _) => {
            "macOS tells which app is in front; Terminal and iTerm2 ask once for leave to select a tab"
        }
        (Os::Windows, _) => "Windows tells which window is in front, and may refuse to raise one",
        (_, Some(Desktop::Native)) => {
            "X11 tells which window is in front, and windows can be raised"
        }
        (_, Some(Desktop::Sway)) => {
            "sway tells which window is in front, and windows can be raised"
        }
        (_, Some(Desktop::Hyprland)) => {
            "Hyprland tells which window is in front, and windows can be raised"
        }
        (_, Some(Desktop::Kde)) => {
            "KDE tells which window is in front, and windows can be raised, if kdotool is installed"
        }
        (_, None) if variables("WAYLAND_DISPLAY").is_some() => {
            "this Wayland desktop does not tell which window is in front, so alerts ring and notify, and raise nothing"
        }
        (_, None) => {
            "there is no desktop, so alerts ring and raise nothing; with `set -g focus-events on`, tmux keeps the pane that you watch silent"
        }
    }
}

/// `tmux %3 on pts/4`, from what is already known of the process.
pub fn describe(process: &Process) -> Option<String> {
    let pane = |name: &str, variable| {
        panes::is_under(process, name).then(|| {
            format!("{name} {}", process.variable(variable).unwrap_or_default())
                .trim_end()
                .to_owned()
        })
    };
    let host = || {
        process
            .ancestors
            .iter()
            .find(|ancestor| !ancestor.is_shell() && ancestor.name != "login")
            .map(|ancestor| ancestor.name.clone())
    };
    let program = pane("tmux", "TMUX_PANE")
        .or_else(|| pane("zellij", "ZELLIJ_PANE_ID"))
        .or_else(|| process.variable("TERM_PROGRAM").map(String::from))
        .or_else(host);
    let words = match (
        program,
        process
            .tty
            .as_ref()
            .map(|tty| tty.to_string_lossy().replace("/dev/", "")),
    ) {
        (Some(program), Some(tty)) => format!("{program} on {tty}"),
        (program, tty) => tty.or(program.filter(|_| cfg!(windows)))?,
    };
    Some(crate::text::one_line(&words))
}

/// A call to a terminal's own program, which a service's `PATH` may lack and its user's does not.
fn call_for<S: AsRef<str>>(
    process: &Process,
    program: &str,
    arguments: impl IntoIterator<Item = S>,
    variables: &[&str],
) -> Call {
    variables
        .iter()
        .chain(&["PATH", "XDG_RUNTIME_DIR"])
        .fold(Call::new(program, arguments), |call, name| {
            call.with(name, process.variable(name))
        })
}

#[cfg(test)]
mod tests;
