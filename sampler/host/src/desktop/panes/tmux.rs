//! tmux, across its sessions and sockets.

use std::rc::Rc;

use anyhow::Context;

use super::{Pane, Views};
use crate::desktop::{Machine, call_for};
use crate::process::Process;

// Fields are separated by spaces, with any name last: tmux alters tabs outside a UTF-8 locale.
const PANE_FORMAT: &str =
    "pane #{pane_id} #{pane_pid} #{pane_tty} #{session_id} #{window_id} #{session_name}";
const CLIENT_FORMAT: &str = "client #{client_pid} #{client_activity} #{session_id} #{pane_id} #{focus-events} #{client_flags} #{client_name}";

#[derive(Clone)]
struct Client {
    pid: u32,
    /// In epoch seconds.
    active_at: u64,
    session: String,
    pane: String,
    /// Known only if the terminal reports focus to tmux.
    has_focus: Option<bool>,
    name: String,
}

struct View<'a> {
    machine: &'a dyn Machine,
    process: Process,
    pane: String,
    /// `session:window`, both as ids.
    window: String,
    session_name: String,
    client: Option<Client>,
}

fn tmux(process: &Process, machine: &dyn Machine, arguments: &[&str]) -> anyhow::Result<String> {
    // `TMUX` is "socket,server PID,session", and the socket's path may hold commas.
    let socket = process
        .variable("TMUX")
        .and_then(|value| value.rsplitn(3, ',').last())
        .map(|socket| ["-S", socket]);
    // `-u` keeps names whole in any locale.
    let arguments = std::iter::once("-u")
        .chain(socket.into_iter().flatten())
        .chain(arguments.iter().copied());
    machine.run(call_for(process, "tmux", arguments, &["TMUX_TMPDIR"]))
}

/// The title that a process has given its terminal, which only tmux tells.
pub fn title(process: &Process, machine: &dyn Machine) -> Option<String> {
    let pane = process
        .variable("TMUX_PANE")
        .filter(|_| super::is_under(process, "tmux"))?;
    tmux(
        process,
        machine,
        &["display-message", "-p", "-t", pane, "#{pane_title}"],
    )
    .ok()
}

pub fn views<'a>(process: &Process, machine: &'a dyn Machine) -> anyhow::Result<Option<Views<'a>>> {
    let listing = tmux(
        process,
        machine,
        &[
            "list-panes",
            "-a",
            "-F",
            PANE_FORMAT,
            ";",
            "list-clients",
            "-F",
            CLIENT_FORMAT,
        ],
    )?;
    let rows = |kind: &'static str, fields| {
        listing.lines().filter_map(move |line| {
            Some(
                line.strip_prefix(kind)?
                    .splitn(fields, ' ')
                    .collect::<Vec<_>>(),
            )
        })
    };
    let is_its_pane = |row: &Vec<&str>| {
        let is_family = |pid: u32| {
            process.id.pid == pid
                || process
                    .ancestors
                    .iter()
                    .any(|ancestor| ancestor.id.pid == pid)
        };
        row.len() == 6 && row[1].parse().is_ok_and(is_family)
    };
    // A window can be linked into several sessions, and then its panes are listed for each.
    let places: Vec<Vec<&str>> = rows("pane ", 6).filter(is_its_pane).collect();
    let first = places.first().context("its tmux pane has been closed")?;

    let mut clients: Vec<Client> = rows("client ", 7)
        .filter_map(|row| read_client(&row))
        .collect();
    let place_for = |client: &Client| places.iter().find(|place| place[3] == client.session);
    clients.sort_by_key(|client| {
        (
            place_for(client).is_none(),
            std::cmp::Reverse(client.active_at),
        )
    });
    // Clients of other sessions matter only if none is on this one: then the latest used is switched over.
    clients.truncate(
        clients
            .iter()
            .filter(|client| place_for(client).is_some())
            .count()
            .max(1),
    );

    let view = |client: Option<Client>| {
        let place = client.as_ref().and_then(place_for).unwrap_or(first);
        let guest = client
            .as_ref()
            .and_then(|client| machine.describe(client.pid));
        let (pane, window, session_name) = (
            place[0].into(),
            format!("{}:{}", place[3], place[4]),
            place[5].into(),
        );
        (
            Rc::new(View {
                machine,
                process: process.clone(),
                pane,
                window,
                session_name,
                client,
            }) as Rc<dyn Pane>,
            guest,
        )
    };
    Ok(Some(if clients.is_empty() {
        vec![view(None)]
    } else {
        clients.iter().cloned().map(Some).map(view).collect()
    }))
}

fn read_client(row: &[&str]) -> Option<Client> {
    let &[pid, active_at, session, pane, reports_focus, flags, name] = row else {
        return None;
    };
    let has_focus = (reports_focus == "1").then(|| flags.split(',').any(|flag| flag == "focused"));
    Some(Client {
        pid: pid.parse().ok()?,
        active_at: active_at.parse().ok()?,
        session: session.into(),
        pane: pane.into(),
        has_focus,
        name: name.into(),
    })
}

impl Pane for View<'_> {
    fn is_showing(&self) -> anyhow::Result<bool> {
        Ok(self
            .client
            .as_ref()
            .is_some_and(|client| client.pane == self.pane))
    }

    fn select(&self) -> anyhow::Result<()> {
        let target = format!("{}.{}", self.window, self.pane);
        // Without `switch-client` it would not cross sessions.
        let switch = self
            .client
            .iter()
            .flat_map(|client| ["switch-client", "-c", &client.name, "-t", &target, ";"]);
        let arguments: Vec<&str> = switch
            .chain([
                "select-window",
                "-t",
                &self.window,
                ";",
                "select-pane",
                "-t",
                &self.pane,
            ])
            .collect();
        tmux(&self.process, self.machine, &arguments)?;
        let name = crate::shell::quote(&self.session_name).unwrap_or_default();
        self.client.as_ref().map(drop).with_context(|| {
            format!("no terminal is attached to its tmux; `tmux attach -t {name}` will show it")
        })
    }

    fn has_focus(&self) -> Option<bool> {
        self.client.as_ref()?.has_focus
    }

    fn idle_ms(&self) -> Option<u64> {
        Some(
            crate::clock::now()
                .unsigned_abs()
                .saturating_sub(self.client.as_ref()?.active_at.saturating_mul(1000)),
        )
    }
}
