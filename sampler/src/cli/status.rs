//! `pitlane status`: the board in a terminal.

use crate::run::runtime::block_on;
use std::io::IsTerminal;
use std::time::Duration;

use jiff::tz::TimeZone;
use pitlane_core::time;
use pitlane_shared::{Board, Millis, Quota, Session, State, words};

use super::output::say;
use super::table;
use crate::client::Client;
use crate::state::paths::Paths;
use pitlane_core::text::{printable, printable_json};
use pitlane_host::clock;

const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";
/// A terminal is redrawn this often even without a change, so that the durations keep counting.
const REDRAW_INTERVAL: Duration = Duration::from_secs(1);
const HEADING: [&str; 9] = [
    "ID", "PROJECT", "AGENT", "STATE", "FOR", "CONTEXT", "PID", "COST", "ABOUT",
];

pub fn run(paths: &Paths, as_json: bool, watch: bool) -> anyhow::Result<()> {
    let client = Client::find(paths)?;
    if watch {
        print_changes(&client, as_json)
    } else {
        print_once(&client, as_json)
    }
}

fn print_once(client: &Client, as_json: bool) -> anyhow::Result<()> {
    let text = if as_json {
        printable_json(&client.get("/api/state")?)
    } else {
        render(&client.board()?, clock::now())
    };
    say!("{text}")?;
    Ok(())
}

/// Redraws the table in a terminal. Otherwise it prints the board again at each change.
fn print_changes(client: &Client, as_json: bool) -> anyhow::Result<()> {
    let redraws = std::io::stdout().is_terminal() && !as_json;
    let print = |board: &Board, has_changed: bool| {
        if redraws {
            say!("{CLEAR_SCREEN}{}", render(board, clock::now()))?;
        } else if has_changed && as_json {
            let json = serde_json::to_string(board)?;
            say!("{}", printable_json(&json))?;
        } else if has_changed {
            say!("{}\n", render(board, clock::now()))?;
        }
        Ok(())
    };
    block_on(client.follow(REDRAW_INTERVAL, print))
}

fn render(board: &Board, now: Millis) -> String {
    let mut lines = Vec::new();
    if board.sessions.is_empty() {
        lines.push("No agent is running.".to_owned());
    } else {
        let rows = board
            .sessions
            .iter()
            .map(|session| row(session, &board.host, now));
        lines.push(table::render(HEADING, rows));
    }
    lines.extend(
        board
            .quotas
            .iter()
            .map(|quota| printable(&quota_line(quota, now))),
    );
    for session in &board.sessions {
        if session.skipped_lines > 0 {
            let skipped = words::count(session.skipped_lines, "line");
            lines.push(format!(
                "{}: {skipped} of its log could not be read.",
                session.id
            ));
        }
    }
    for problem in &board.health.problems {
        lines.push(printable(problem));
    }
    lines.join("\n")
}

fn quota_line(quota: &Quota, now: Millis) -> String {
    let zone = TimeZone::system();
    let facts = quota.facts(now, |at| time::name(at, now, &zone));
    format!(
        "{}, {} limit: {} used, {}",
        quota.owner(),
        quota.window(),
        quota.percent(),
        facts.join(", ")
    )
}

fn row(session: &Session, own_host: &str, now: Millis) -> [String; HEADING.len()] {
    let project = if session.host == own_host {
        session.name.clone()
    } else {
        format!("{}@{}", session.name, session.host)
    };
    let context = if session.fill().is_some() {
        format!("{:>4} {}", words::percent(session), words::context(session))
    } else {
        words::context(session)
    };
    let pid = session.pid.map_or("?".into(), |pid| pid.to_string());
    let about = if session.state == State::NeedsYou {
        words::request(session)
    } else {
        let summary = session.tool_summary.as_ref().or(session.title.as_ref());
        summary.cloned().unwrap_or_default()
    };
    [
        session.id.clone(),
        project,
        session.agent.key().into(),
        words::label(session).to_owned(),
        words::duration(now - session.state_since),
        context,
        pid,
        session.cost_usd.map_or("?".into(), words::dollars),
        about,
    ]
}
