//! zellij. Selecting a pane needs 0.44.1 or later.

use std::rc::Rc;

use anyhow::Context;
use pitlane_core::process::Process;

use super::pane::{Pane, View};
use crate::desktop::environment::call_with_variables_of;
use crate::desktop::machine::Machine;

struct ZellijPane<'a> {
    machine: &'a dyn Machine,
    process: Process,
    session: String,
    id: String,
}

pub fn view<'a>(process: &Process, machine: &'a dyn Machine) -> Option<View<'a>> {
    let session = process.variable("ZELLIJ_SESSION_NAME")?.to_owned();
    let id = format!("terminal_{}", process.variable("ZELLIJ_PANE_ID")?);
    let client = find_client(&session, machine);
    let pane = Rc::new(ZellijPane {
        machine,
        process: process.clone(),
        session,
        id,
    });
    Some(View { pane, client })
}

/// zellij does not report the processes of its clients. This returns the only client that is
/// running, or else the only one whose command line names the session.
fn find_client(session: &str, machine: &dyn Machine) -> Option<Process> {
    let mut clients = machine.find("zellij");
    clients.retain(is_client);
    if clients.len() > 1 {
        clients.retain(|client| has_argument(client, session));
    }
    if clients.len() == 1 {
        clients.pop()
    } else {
        None
    }
}

fn is_client(zellij: &Process) -> bool {
    zellij.tty.is_some() && !has_argument(zellij, "--server") && !has_argument(zellij, "action")
}

fn has_argument(process: &Process, wanted: &str) -> bool {
    process.arguments.iter().any(|argument| argument == wanted)
}

impl ZellijPane<'_> {
    fn run_action(&self, action: &[&str]) -> anyhow::Result<String> {
        let session_option = format!("--session={}", self.session);
        let prefix = [session_option.as_str(), "action"];
        let arguments = prefix.iter().chain(action);
        let variables = ["ZELLIJ_SOCKET_DIR"];
        let call = call_with_variables_of(&self.process, "zellij", arguments, &variables);
        self.machine.run(call)
    }
}

impl Pane for ZellijPane<'_> {
    fn is_showing(&self) -> anyhow::Result<Option<bool>> {
        let clients = self.run_action(&["list-clients"])?;
        // The second column is the pane that each client shows.
        let mut shown_panes = clients
            .lines()
            .filter_map(|row| row.split_whitespace().nth(1));
        Ok(Some(shown_panes.any(|pane| pane == self.id)))
    }

    fn select(&self) -> anyhow::Result<()> {
        // zellij reports an error when asked to focus the pane that already has the focus.
        if self.is_showing()? != Some(true) {
            self.run_action(&["focus-pane-id", &self.id])
                .context("zellij selects a pane only from version 0.44.1 on")?;
        }
        Ok(())
    }
}
