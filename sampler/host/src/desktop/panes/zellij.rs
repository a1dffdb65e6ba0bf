//! zellij. Selecting a pane needs 0.44.1 or later.

use std::rc::Rc;

use anyhow::Context;

use super::{Pane, Views};
use crate::desktop::{Machine, call_for};
use crate::process::Process;

struct View<'a> {
    machine: &'a dyn Machine,
    process: Process,
    session: String,
    pane: String,
}

pub fn views<'a>(process: &Process, machine: &'a dyn Machine) -> Option<Views<'a>> {
    let session = process.variable("ZELLIJ_SESSION_NAME")?.to_owned();
    let pane = format!("terminal_{}", process.variable("ZELLIJ_PANE_ID")?);
    // zellij does not say which process a client is: it is the one that names the session, or the only one.
    let mut clients = machine.find("zellij");
    clients.retain(|client| {
        client.tty.is_some()
            && !client
                .arguments
                .iter()
                .any(|word| word == "--server" || word == "action")
    });
    if clients.len() > 1 {
        clients.retain(|client| client.arguments.contains(&session));
    }
    let client = clients.pop().filter(|_| clients.is_empty());
    Some(vec![(
        Rc::new(View {
            machine,
            process: process.clone(),
            session,
            pane,
        }),
        client,
    )])
}

impl View<'_> {
    fn act(&self, action: &[&str]) -> anyhow::Result<String> {
        let session = format!("--session={}", self.session);
        self.machine.run(call_for(
            &self.process,
            "zellij",
            [session.as_str(), "action"].iter().chain(action),
            &["ZELLIJ_SOCKET_DIR"],
        ))
    }
}

impl Pane for View<'_> {
    fn is_showing(&self) -> anyhow::Result<bool> {
        Ok(self
            .act(&["list-clients"])?
            .lines()
            .any(|row| row.split_whitespace().nth(1) == Some(&self.pane)))
    }

    fn select(&self) -> anyhow::Result<()> {
        // It is an error to focus the pane that has the focus.
        if !self.is_showing()? {
            self.act(&["focus-pane-id", &self.pane])
                .context("zellij selects a pane only from version 0.44.1 on")?;
        }
        Ok(())
    }
}
