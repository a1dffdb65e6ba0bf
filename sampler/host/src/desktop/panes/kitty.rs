//! kitty, where its user has allowed remote control over a socket.

use std::rc::Rc;

use anyhow::Context;
use pitlane_core::process::Process;
use serde_json::Value;

use super::pane::Pane;
use crate::desktop::ancestry::is_under;
use crate::desktop::environment::call_with_variables_of;
use crate::desktop::machine::Machine;

struct Tab<'a> {
    machine: &'a dyn Machine,
    process: Process,
    socket: String,
    id: u64,
}

/// The state of a kitty window, which is kitty's name for a pane inside a tab.
struct WindowState {
    /// It is the active window of the active tab of its OS window.
    is_showing: bool,
    os_window_has_focus: bool,
}

pub fn tab<'a>(process: &Process, machine: &'a dyn Machine) -> Option<Rc<dyn Pane + 'a>> {
    let socket = process.variable("KITTY_LISTEN_ON")?.to_owned();
    let id = process.variable("KITTY_WINDOW_ID")?.parse().ok()?;
    if !is_under(process, "kitty") {
        return None;
    }
    Some(Rc::new(Tab {
        machine,
        process: process.clone(),
        socket,
        id,
    }))
}

impl Tab<'_> {
    fn run_command(&self, command: &[&str]) -> anyhow::Result<String> {
        let options = ["@", "--to", &self.socket];
        let arguments = options.iter().chain(command);
        let call = call_with_variables_of(&self.process, "kitty", arguments, &[]);
        self.machine.run(call)
    }

    fn window_state(&self) -> anyhow::Result<WindowState> {
        let output = self.run_command(&["ls"])?;
        let listing: Value =
            serde_json::from_str(&output).context("kitty's listing is not JSON")?;
        for os_window in elements(&listing) {
            for tab in elements(&os_window["tabs"]) {
                for window in elements(&tab["windows"]) {
                    if window["id"] == self.id {
                        return Ok(WindowState {
                            is_showing: is_active(tab) && is_active(window),
                            os_window_has_focus: os_window["is_focused"] == true,
                        });
                    }
                }
            }
        }
        anyhow::bail!("its kitty window has been closed")
    }
}

/// The elements of a JSON array. Any other value has none.
fn elements(value: &Value) -> &[Value] {
    match value {
        Value::Array(elements) => elements,
        _ => &[],
    }
}

fn is_active(tab_or_window: &Value) -> bool {
    tab_or_window["is_active"] == true || tab_or_window["is_focused"] == true
}

impl Pane for Tab<'_> {
    fn is_showing(&self) -> anyhow::Result<Option<bool>> {
        Ok(Some(self.window_state()?.is_showing))
    }

    fn select(&self) -> anyhow::Result<()> {
        self.run_command(&["focus-window", "--match", &format!("id:{}", self.id)])?;
        Ok(())
    }

    fn has_focus(&self) -> Option<bool> {
        let state = self.window_state().ok()?;
        Some(state.os_window_has_focus)
    }

    fn raises_its_window(&self) -> bool {
        true
    }
}
