//! kitty, where its user has allowed remote control over a socket.

use std::rc::Rc;

use anyhow::Context;
use serde_json::Value;

use super::{Pane, is_under};
use crate::desktop::{Machine, call_for};
use crate::process::Process;

struct Tab<'a> {
    machine: &'a dyn Machine,
    process: Process,
    socket: String,
    id: u64,
}

pub fn tab<'a>(process: &Process, machine: &'a dyn Machine) -> Option<Rc<dyn Pane + 'a>> {
    let (socket, id) = (
        process.variable("KITTY_LISTEN_ON")?.to_owned(),
        process.variable("KITTY_WINDOW_ID")?.parse().ok()?,
    );
    is_under(process, "kitty").then(|| {
        Rc::new(Tab {
            machine,
            process: process.clone(),
            socket,
            id,
        }) as _
    })
}

impl Tab<'_> {
    fn control(&self, command: &[&str]) -> anyhow::Result<String> {
        self.machine.run(call_for(
            &self.process,
            "kitty",
            ["@", "--to", &self.socket].iter().chain(command),
            &[],
        ))
    }

    /// Whether it is the active one of its OS window, and whether that window has the focus.
    fn find(&self) -> anyhow::Result<(bool, bool)> {
        let listing: Value =
            serde_json::from_str(&self.control(&["ls"])?).context("kitty's listing is not JSON")?;
        let members = |list: &'_ Value| list.as_array().cloned().unwrap_or_default();
        let is_active = |item: &Value| item["is_active"] == true || item["is_focused"] == true;
        for os_window in members(&listing) {
            for tab in members(&os_window["tabs"]) {
                if let Some(window) = members(&tab["windows"])
                    .iter()
                    .find(|window| window["id"] == self.id)
                {
                    return Ok((
                        is_active(&tab) && is_active(window),
                        os_window["is_focused"] == true,
                    ));
                }
            }
        }
        anyhow::bail!("its kitty window has been closed")
    }
}

impl Pane for Tab<'_> {
    fn is_showing(&self) -> anyhow::Result<bool> {
        Ok(self.find()?.0)
    }

    fn select(&self) -> anyhow::Result<()> {
        self.control(&["focus-window", "--match", &format!("id:{}", self.id)])
            .map(drop)
    }

    fn has_focus(&self) -> Option<bool> {
        Some(self.find().ok()?.1)
    }

    fn raises_its_window(&self) -> bool {
        true
    }
}
