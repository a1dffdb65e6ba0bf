//! tmux, across its sessions and sockets.

use std::cmp::Reverse;
use std::rc::Rc;

use anyhow::{Context, bail};
use pitlane_core::process::Process;

use super::pane::{Pane, View};
use crate::desktop::ancestry::{is_name_of, is_under};
use crate::desktop::environment::call_with_variables_of;
use crate::desktop::machine::Machine;
use crate::{clock, shell};

// Fields are separated by spaces, because tmux alters tabs outside a UTF-8 locale. A name can
// itself hold spaces, so it comes last.
const PANE_FORMAT: &str =
    "pane #{pane_id} #{pane_pid} #{pane_tty} #{session_id} #{window_id} #{session_name}";
const CLIENT_FORMAT: &str = "client #{client_pid} #{client_activity} #{session_id} #{pane_id} \
                             #{focus-events} #{client_flags} #{client_name}";

/// A line in [`PANE_FORMAT`].
#[derive(Clone)]
struct PaneRow {
    id: String,
    /// The process that tmux started in the pane.
    pid: u32,
    session_id: String,
    window_id: String,
    session_name: String,
}

/// A line in [`CLIENT_FORMAT`].
struct Client {
    pid: u32,
    /// The time of its last input, in epoch seconds.
    active_at: u64,
    session_id: String,
    /// The pane that it shows.
    pane_id: String,
    /// This is known only if the terminal reports focus to tmux.
    has_focus: Option<bool>,
    name: String,
}

struct TmuxPane<'a> {
    machine: &'a dyn Machine,
    process: Process,
    row: PaneRow,
    client: Option<Client>,
}

/// The title that a process has given its terminal. Only tmux reports it.
pub fn pane_title(process: &Process, machine: &dyn Machine) -> anyhow::Result<Option<String>> {
    if !is_under(process, "tmux") {
        return Ok(None);
    }
    let command = ["list-panes", "-a", "-F", "#{pane_pid} #{pane_title}"];
    let listing = run_tmux(process, machine, &command)?;
    let title = listing.lines().find_map(|line| {
        let (pid, title) = line.split_once(' ')?;
        is_in_pane_of(pid.parse().ok()?, process).then(|| title.to_owned())
    });
    Ok(title)
}

/// Whether the process that tmux started in a pane is `process` or one of its ancestors.
fn is_in_pane_of(pane_pid: u32, process: &Process) -> bool {
    let mut ancestors = process.ancestors.iter();
    process.id.pid == pane_pid || ancestors.any(|ancestor| ancestor.id.pid == pane_pid)
}

/// The process's pane as each relevant client shows it. If no client is attached, there is one
/// view without a client.
pub fn views<'a>(process: &Process, machine: &'a dyn Machine) -> anyhow::Result<Vec<View<'a>>> {
    let command = [
        "list-panes",
        "-a",
        "-F",
        PANE_FORMAT,
        ";",
        "list-clients",
        "-F",
        CLIENT_FORMAT,
    ];
    let listing = run_tmux(process, machine, &command)?;

    // A window can be linked into several sessions, and then its panes are listed once for each.
    let rows: Vec<PaneRow> = listing
        .lines()
        .filter_map(PaneRow::parse)
        .filter(|row| is_in_pane_of(row.pid, process))
        .collect();
    let first_row = rows.first().context("its tmux pane has been closed")?;

    let clients = relevant_clients(&listing, &rows);
    if clients.is_empty() {
        return Ok(vec![view(process, machine, first_row, None)]);
    }
    let mut views = Vec::new();
    for client in clients {
        let row = row_in_session_of(&client, &rows).unwrap_or(first_row);
        views.push(view(process, machine, row, Some(client)));
    }
    Ok(views)
}

/// The clients of the sessions that hold the pane, the most recently used first. If there is none,
/// it is the most recently used client of another session, which can be switched over.
fn relevant_clients(listing: &str, rows: &[PaneRow]) -> Vec<Client> {
    let mut clients: Vec<Client> = listing.lines().filter_map(Client::parse).collect();
    clients.sort_by_key(|client| Reverse(client.active_at));

    let is_in_its_session = |client: &Client| row_in_session_of(client, rows).is_some();
    if clients.iter().any(is_in_its_session) {
        clients.retain(is_in_its_session);
    } else {
        clients.truncate(1);
    }
    clients
}

fn row_in_session_of<'r>(client: &Client, rows: &'r [PaneRow]) -> Option<&'r PaneRow> {
    rows.iter().find(|row| row.session_id == client.session_id)
}

fn view<'a>(
    process: &Process,
    machine: &'a dyn Machine,
    row: &PaneRow,
    client: Option<Client>,
) -> View<'a> {
    let client_process = client
        .as_ref()
        .and_then(|client| machine.describe(client.pid));
    let pane = Rc::new(TmuxPane {
        machine,
        process: process.clone(),
        row: row.clone(),
        client,
    });
    View {
        pane,
        client: client_process,
    }
}

/// Runs a command on the tmux server that `process` is under.
fn run_tmux(process: &Process, machine: &dyn Machine, command: &[&str]) -> anyhow::Result<String> {
    // `-u` keeps names whole in any locale.
    let mut arguments = vec!["-u"];
    let socket = socket_option(process, machine);
    if let Some((flag, value)) = &socket {
        arguments.extend([flag, value.as_str()]);
    }
    arguments.extend(command);
    let call = call_with_variables_of(process, "tmux", arguments, &["TMUX_TMPDIR"]);
    machine.run(call)
}

/// The flag that names the server's socket, with its value. `None` stands for the default socket.
fn socket_option(process: &Process, machine: &dyn Machine) -> Option<(&'static str, String)> {
    // `TMUX` is "socket,server PID,session", and the socket's path may hold commas.
    if let Some(variable) = process.variable("TMUX") {
        return Some(("-S", variable.rsplitn(3, ',').last()?.to_owned()));
    }
    // Where environments are hidden, the server's command line still tells.
    let mut ancestors = process.ancestors.iter();
    let server = ancestors.find(|ancestor| is_name_of(&ancestor.name, "tmux"))?;
    let server = machine.describe(server.id.pid)?;
    let with_value = |flag| Some((flag, server.option(flag)?.to_owned()));
    with_value("-S").or_else(|| with_value("-L"))
}

impl PaneRow {
    fn parse(line: &str) -> Option<Self> {
        let fields: Vec<&str> = line.strip_prefix("pane ")?.splitn(6, ' ').collect();
        let [id, pid, _tty, session_id, window_id, session_name] = fields[..] else {
            return None;
        };
        Some(Self {
            id: id.into(),
            pid: pid.parse().ok()?,
            session_id: session_id.into(),
            window_id: window_id.into(),
            session_name: session_name.into(),
        })
    }
}

impl Client {
    fn parse(line: &str) -> Option<Self> {
        let fields: Vec<&str> = line.strip_prefix("client ")?.splitn(7, ' ').collect();
        let [
            pid,
            active_at,
            session_id,
            pane_id,
            focus_events,
            flags,
            name,
        ] = fields[..]
        else {
            return None;
        };
        let reports_focus = focus_events == "1";
        let is_focused = flags.split(',').any(|flag| flag == "focused");
        Some(Self {
            pid: pid.parse().ok()?,
            active_at: active_at.parse().ok()?,
            session_id: session_id.into(),
            pane_id: pane_id.into(),
            has_focus: reports_focus.then_some(is_focused),
            name: name.into(),
        })
    }
}

impl Pane for TmuxPane<'_> {
    fn is_showing(&self) -> anyhow::Result<Option<bool>> {
        let client = self.client.as_ref();
        Ok(Some(
            client.is_some_and(|client| client.pane_id == self.row.id),
        ))
    }

    fn select(&self) -> anyhow::Result<()> {
        let window = format!("{}:{}", self.row.session_id, self.row.window_id);
        let target = format!("{window}.{}", self.row.id);
        let mut command = Vec::new();
        if let Some(client) = &self.client {
            // Without `switch-client`, a client in another session would stay there.
            command.extend(["switch-client", "-c", &client.name, "-t", &target, ";"]);
        }
        command.extend(["select-window", "-t", &window, ";"]);
        command.extend(["select-pane", "-t", &self.row.id]);
        run_tmux(&self.process, self.machine, &command)?;

        if self.client.is_none() {
            let name = shell::quote(&self.row.session_name).unwrap_or_default();
            bail!("no terminal is attached to its tmux; `tmux attach -t {name}` will show it");
        }
        Ok(())
    }

    fn has_focus(&self) -> Option<bool> {
        self.client.as_ref()?.has_focus
    }

    fn idle_ms(&self) -> Option<u64> {
        let client = self.client.as_ref()?;
        let active_at_ms = client.active_at.saturating_mul(1000);
        let now_ms = clock::now().unsigned_abs();
        Some(now_ms.saturating_sub(active_at_ms))
    }
}
