//! WezTerm, through `wezterm cli`.

use std::rc::Rc;

use anyhow::Context;
use serde_json::Value;

use super::{Pane, is_under};
use crate::desktop::{Machine, call_for};
use crate::process::Process;

struct Tab<'a> {
    machine: &'a dyn Machine,
    process: Process,
    id: u64,
}

pub fn tab<'a>(process: &Process, machine: &'a dyn Machine) -> Option<Rc<dyn Pane + 'a>> {
    let id = process.variable("WEZTERM_PANE")?.parse().ok()?;
    is_under(process, "wezterm").then(|| {
        Rc::new(Tab {
            machine,
            process: process.clone(),
            id,
        }) as _
    })
}

impl Tab<'_> {
    fn cli(&self, command: &[&str]) -> anyhow::Result<String> {
        self.machine.run(call_for(
            &self.process,
            "wezterm",
            ["cli", "--no-auto-start"].iter().chain(command),
            &["WEZTERM_UNIX_SOCKET"],
        ))
    }
}

impl Pane for Tab<'_> {
    fn is_showing(&self) -> anyhow::Result<bool> {
        let clients: Vec<Value> =
            serde_json::from_str(&self.cli(&["list-clients", "--format", "json"])?)
                .context("WezTerm's listing is not JSON")?;
        Ok(clients
            .iter()
            .any(|client| client["focused_pane_id"] == self.id))
    }

    fn select(&self) -> anyhow::Result<()> {
        self.cli(&["activate-pane", "--pane-id", &self.id.to_string()])
            .map(drop)
    }
}
