//! WezTerm, through `wezterm cli`.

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
    id: u64,
}

pub fn tab<'a>(process: &Process, machine: &'a dyn Machine) -> Option<Rc<dyn Pane + 'a>> {
    let id = process.variable("WEZTERM_PANE")?.parse().ok()?;
    if !is_under(process, "wezterm") {
        return None;
    }
    Some(Rc::new(Tab {
        machine,
        process: process.clone(),
        id,
    }))
}

impl Tab<'_> {
    fn run_command(&self, command: &[&str]) -> anyhow::Result<String> {
        let arguments = ["cli", "--no-auto-start"].iter().chain(command);
        let variables = ["WEZTERM_UNIX_SOCKET"];
        let call = call_with_variables_of(&self.process, "wezterm", arguments, &variables);
        self.machine.run(call)
    }
}

impl Pane for Tab<'_> {
    fn is_showing(&self) -> anyhow::Result<Option<bool>> {
        let output = self.run_command(&["list-clients", "--format", "json"])?;
        let clients: Vec<Value> =
            serde_json::from_str(&output).context("WezTerm's listing is not JSON")?;
        let shows_it = |client: &Value| client["focused_pane_id"] == self.id;
        Ok(Some(clients.iter().any(shows_it)))
    }

    fn select(&self) -> anyhow::Result<()> {
        self.run_command(&["activate-pane", "--pane-id", &self.id.to_string()])?;
        Ok(())
    }
}
