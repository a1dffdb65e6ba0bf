//! Desktops that list their windows, each with its process.

use anyhow::{Context, bail, ensure};
use pitlane_core::process::Process;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::frame::Frame;
use crate::desktop::environment::call_with_variables_of;
use crate::desktop::helper;
use crate::desktop::kind::Desktop;
use crate::desktop::listing::{Listing, Window};
use crate::desktop::machine::Machine;
use crate::program;

/// KDE is asked about one process at a time, so only this many ancestors are tried.
const MAX_KDE_ANCESTORS: usize = 3;
/// Terminals with one shell to a window. Any other is taken to have tabs, since that errs towards
/// an alert.
const TERMINALS_WITHOUT_TABS: [&str; 8] = [
    "alacritty",
    "foot",
    "mintty",
    "rxvt",
    "st",
    "urxvt",
    "uxterm",
    "xterm",
];

/// The windows that a process's terminal may be in.
struct TerminalWindows<'a> {
    control: DesktopControl<'a>,
    /// This holds only the windows of the nearest ancestor that has any.
    listing: Listing,
    owner: u32,
}

/// Runs the commands that list and raise windows on the desktop of `process`.
struct DesktopControl<'a> {
    machine: &'a dyn Machine,
    process: Process,
    desktop: Desktop,
}

pub fn frame<'a>(
    process: &Process,
    machine: &'a dyn Machine,
) -> anyhow::Result<Option<Box<dyn Frame + 'a>>> {
    let variables = |name: &str| process.variable(name).map(String::from);
    let Some(desktop) = Desktop::of(&variables, machine.os()) else {
        return Ok(None);
    };
    let control = DesktopControl {
        machine,
        process: process.clone(),
        desktop,
    };
    let mut listing = match control.list() {
        Ok(listing) => listing,
        Err(error) if program::is_missing(&error) => return Ok(None),
        Err(error) => return Err(error),
    };
    let console = listing.console.as_deref();
    let console = console.and_then(|id| window_with_id(id, &listing.windows));
    // An editor's terminal has a console too, whose window is hidden and so not listed.
    listing.is_plain_console &= console.is_some();
    let owner = console.as_ref().map(|window| window.pid);
    let Some(owner) = owner.or_else(|| nearest_window_owner(process, &listing.windows)) else {
        return Ok(None);
    };
    listing.windows.retain(|window| window.pid == owner);
    // Some terminals put the id of their window in this variable.
    let named = || window_with_id(process.variable("WINDOWID")?, &listing.windows);
    if let Some(window) = console.or_else(named) {
        listing.windows = vec![window];
    }
    Ok(Some(Box::new(TerminalWindows {
        control,
        listing,
        owner,
    })))
}

/// The PID of the process itself, or else of its nearest ancestor, that owns a window.
fn nearest_window_owner(process: &Process, windows: &[Window]) -> Option<u32> {
    // On Windows every program descends from the shell that draws the desktop.
    let ancestors = process
        .ancestors
        .iter()
        .take_while(|ancestor| ancestor.name != "explorer")
        .map(|ancestor| ancestor.id.pid);
    let mut candidates = std::iter::once(process.id.pid).chain(ancestors);
    candidates.find(|&pid| windows.iter().any(|window| window.pid == pid))
}

fn window_with_id(id: &str, windows: &[Window]) -> Option<Window> {
    windows.iter().find(|window| window.id == id).cloned()
}

impl TerminalWindows<'_> {
    fn only_id(&self) -> anyhow::Result<&str> {
        let [window] = self.listing.windows.as_slice() else {
            bail!(
                "its terminal has {} windows, and nothing says which it is in",
                self.listing.windows.len()
            );
        };
        // The id becomes part of a command in the desktop's own language.
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "{-}".contains(letter);
        ensure!(
            window.id.chars().all(is_plain),
            "the desktop gave its window an odd id"
        );
        Ok(&window.id)
    }
}

impl Frame for TerminalWindows<'_> {
    fn is_in_front(&self) -> anyhow::Result<Option<bool>> {
        let windows = &self.listing.windows;
        let has_focus = windows.iter().any(|window| window.is_focused);
        if has_focus && windows.len() > 1 {
            return Ok(None);
        }
        Ok(Some(has_focus))
    }

    fn may_have_tabs(&self) -> bool {
        if self.listing.is_plain_console {
            return false;
        }
        let process = &self.control.process;
        let mut ancestors = process.ancestors.iter();
        match ancestors.find(|ancestor| ancestor.id.pid == self.owner) {
            Some(owner) => !has_no_tabs(&owner.name),
            None => self.owner != process.id.pid,
        }
    }

    fn raise(&self) -> anyhow::Result<()> {
        self.control.raise(self.only_id()?)
    }

    fn bring_forward(&self) -> anyhow::Result<bool> {
        self.control.bring_forward(self.only_id()?)
    }

    fn idle_ms(&self) -> Option<u64> {
        self.listing.idle_ms
    }
}

/// `urxvtd` serves the windows of `urxvt`.
fn has_no_tabs(name: &str) -> bool {
    let is_it = |terminal: &&str| name == *terminal || name.strip_suffix('d') == Some(terminal);
    TERMINALS_WITHOUT_TABS.iter().any(is_it)
}

impl DesktopControl<'_> {
    fn list(&self) -> anyhow::Result<Listing> {
        let windows = match self.desktop {
            Desktop::Native => {
                return self.run_for_json(&["windows", &self.process.id.pid.to_string()]);
            }
            Desktop::Sway => self.sway_windows()?,
            Desktop::Hyprland => self.hyprland_windows()?,
            Desktop::Kde => self.kde_windows()?,
        };
        Ok(Listing {
            windows,
            ..Listing::default()
        })
    }

    fn sway_windows(&self) -> anyhow::Result<Vec<Window>> {
        let tree: Value = self.run_for_json(&["-r", "-t", "get_tree"])?;
        let mut windows = Vec::new();
        collect_sway_windows(&tree, &mut windows);
        Ok(windows)
    }

    fn hyprland_windows(&self) -> anyhow::Result<Vec<Window>> {
        let active: Value = self.run_for_json(&["-j", "activewindow"])?;
        let clients: Vec<Value> = self.run_for_json(&["-j", "clients"])?;
        let windows = clients
            .iter()
            .filter_map(|client| hyprland_window(client, &active));
        Ok(windows.collect())
    }

    fn kde_windows(&self) -> anyhow::Result<Vec<Window>> {
        let active_id = self.run(&["getactivewindow"])?;
        let ancestors = self
            .process
            .ancestors
            .iter()
            .filter(|ancestor| !ancestor.is_shell())
            .take(MAX_KDE_ANCESTORS);
        let mut windows = Vec::new();
        for ancestor in ancestors {
            let pid = ancestor.id.pid;
            // With no field named, the pattern would have to match a role too, and most windows
            // have none.
            let search = ["search", "--all", "--class", "--pid", &pid.to_string(), "."];
            let ids = self.run(&search).unwrap_or_default();
            for id in ids.split_whitespace() {
                windows.push(Window {
                    id: id.into(),
                    pid,
                    is_focused: id == active_id.trim(),
                });
            }
        }
        Ok(windows)
    }

    fn bring_forward(&self, id: &str) -> anyhow::Result<bool> {
        match self.desktop {
            Desktop::Native => self.run_for_json(&["forward", id]),
            // Before Plasma 6 this fails.
            Desktop::Kde => Ok(self.run(&["windowraise", id]).is_ok()),
            // A tiled window cannot come forward, but sway can mark it and its workspace.
            Desktop::Sway => {
                self.run(&[&format!("[con_id={id}]"), "urgent", "enable"])?;
                Ok(false)
            }
            Desktop::Hyprland => Ok(false),
        }
    }

    fn raise(&self, id: &str) -> anyhow::Result<()> {
        match self.desktop {
            Desktop::Native => self.run(&["raise", id])?,
            Desktop::Sway => self.run(&[&format!("[con_id={id}]"), "focus"])?,
            Desktop::Kde => self.run(&["windowactivate", id])?,
            Desktop::Hyprland => return self.raise_on_hyprland(id),
        };
        Ok(())
    }

    fn raise_on_hyprland(&self, id: &str) -> anyhow::Result<()> {
        if self.hyprland_accepts(&["dispatch", "focuswindow", &format!("address:{id}")]) {
            return Ok(());
        }
        // With a Lua configuration, Hyprland takes only this form.
        let lua = format!("hl.dsp.focus({{ window = \"address:{id}\" }})");
        if self.hyprland_accepts(&["dispatch", &lua]) {
            return Ok(());
        }
        bail!("Hyprland refused to focus its window")
    }

    /// Runs a command and checks the reply, because `hyprctl` exits with 0 even when it refuses.
    fn hyprland_accepts(&self, arguments: &[&str]) -> bool {
        self.run(arguments).is_ok_and(|reply| reply.trim() == "ok")
    }

    fn run_for_json<T: DeserializeOwned>(&self, arguments: &[&str]) -> anyhow::Result<T> {
        let output = self.run(arguments)?;
        serde_json::from_str(&output).context("the desktop's list of windows cannot be read")
    }

    /// Runs the program that controls this desktop.
    fn run(&self, arguments: &[&str]) -> anyhow::Result<String> {
        let process = &self.process;
        let call_to =
            |program, variables| call_with_variables_of(process, program, arguments, variables);
        let call = match self.desktop {
            Desktop::Native => helper::call(arguments)
                .with_variable("DISPLAY", process.variable("DISPLAY"))
                .with_variable("XAUTHORITY", process.variable("XAUTHORITY")),
            Desktop::Sway => call_to("swaymsg", &["SWAYSOCK"]),
            Desktop::Hyprland => call_to("hyprctl", &["HYPRLAND_INSTANCE_SIGNATURE"]),
            Desktop::Kde => call_to(
                "kdotool",
                &["DBUS_SESSION_BUS_ADDRESS", "KDE_SESSION_VERSION"],
            ),
        };
        self.machine.run(call)
    }
}

fn collect_sway_windows(node: &Value, windows: &mut Vec<Window>) {
    if let Some(id) = node["id"].as_u64()
        && let Some(pid) = pid_of(node)
    {
        windows.push(Window {
            id: id.to_string(),
            pid,
            is_focused: node["focused"] == true,
        });
    }
    for key in ["nodes", "floating_nodes"] {
        let Some(children) = node[key].as_array() else {
            continue;
        };
        for child in children {
            collect_sway_windows(child, windows);
        }
    }
}

fn hyprland_window(client: &Value, active: &Value) -> Option<Window> {
    Some(Window {
        id: client["address"].as_str()?.into(),
        pid: pid_of(client)?,
        is_focused: client["address"] == active["address"],
    })
}

fn pid_of(window: &Value) -> Option<u32> {
    window["pid"].as_u64()?.try_into().ok()
}
