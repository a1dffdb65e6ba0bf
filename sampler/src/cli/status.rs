//! `pitlane status`: the board in a terminal.

use std::io::IsTerminal;
use std::time::Duration;

use jiff::tz::TimeZone;
use pitlane_core::text::printable_json;
use pitlane_core::time;
use pitlane_host::{clock, environment};
use pitlane_shared::view::caption;
use pitlane_shared::view::waiting::{self, Entry};
use pitlane_shared::{Board, Millis, Quota, Session, words};

use super::output::say;
use super::table::{self, Column};
use super::{watch, width};
use crate::client::Client;
use crate::run::runtime::block_on;
use crate::state::paths::Paths;

/// How often a silent sampler is checked on.
const TICK: Duration = Duration::from_secs(1);
const COLUMNS: [Column; 11] = [
    Column::whole("#"),
    Column::name("PROJECT", 10).priority(7),
    Column::whole("AGENT").priority(3),
    Column::text("STATE", 20),
    Column::whole("FOR").priority(6),
    Column::whole("CONTEXT").priority(2),
    Column::whole("PID").priority(1),
    Column::whole("COST").priority(4),
    Column::text("TITLE", 20),
    Column::name("BRANCH", 12).priority(8),
    Column::text("ABOUT", 20).priority(5),
];
const WAIT_INDENT: &str = "    ";

pub fn follow(paths: &Paths, as_json: bool, is_popup: bool) -> anyhow::Result<()> {
    let is_dumb = environment::variable("TERM").is_some_and(|name| name == "dumb");
    if std::io::stdout().is_terminal() && !as_json && !is_dumb {
        return watch::run(paths, is_popup);
    }
    print_changes(&Client::find(paths)?, as_json)
}

pub fn print_once(client: &Client, as_json: bool) -> anyhow::Result<()> {
    let text = if as_json {
        printable_json(&client.get("/api/state")?)
    } else {
        render(&client.board()?, client)
    };
    say!("{text}")?;
    Ok(())
}

fn print_changes(client: &Client, as_json: bool) -> anyhow::Result<()> {
    let print = |board: &Board, has_changed: bool| {
        if has_changed && as_json {
            let json = serde_json::to_string(board)?;
            say!("{}", printable_json(&json))?;
        } else if has_changed {
            say!("{}\n", render(board, client))?;
        }
        Ok(())
    };
    block_on(client.follow(TICK, print))
}

fn render(board: &Board, client: &Client) -> String {
    let now = clock::now();
    let limit = width::of_output();
    let mut lines = if board.sessions.is_empty() {
        vec!["No agent is running.".to_owned()]
    } else {
        session_lines(board, &client.waits(board), now, limit)
    };
    for remark in remarks(board, now) {
        lines.extend(width::wrap(&remark, limit, ["", "  "]));
    }
    lines.join("\n")
}

/// Where the width is limited, what a session waits for has lines of its own.
fn session_lines(board: &Board, entries: &[Entry], now: Millis, limit: usize) -> Vec<String> {
    let waits_of = |session: &Session| -> Vec<&Entry> {
        let is_own = |entry: &&Entry| entry.session == session.id;
        entries.iter().filter(is_own).collect()
    };
    let is_limited = limit != width::UNLIMITED;
    let about = |session: &Session| match waits_of(session).first() {
        Some(_) if is_limited => None,
        Some(wait) => Some(wait.text_on_one_line()),
        None => caption::doing(session),
    };
    let sessions = waiting::most_urgent_first(board);
    let rows = sessions
        .iter()
        .map(|session| row(session, about(session), &board.host, now));
    let table = table::lines(COLUMNS, rows, limit);
    if !is_limited {
        return table;
    }
    let mut table = table.into_iter();
    let mut lines = Vec::from_iter(table.next());
    for (line, session) in table.zip(sessions) {
        lines.push(line);
        for wait in waits_of(session) {
            lines.extend(width::wrap(
                &wait.text_on_one_line(),
                limit,
                [WAIT_INDENT; 2],
            ));
        }
    }
    lines
}

fn remarks(board: &Board, now: Millis) -> Vec<String> {
    let quotas = board.quotas.iter();
    let mut remarks: Vec<String> = quotas.map(|quota| quota_line(quota, now)).collect();
    for session in &board.sessions {
        if session.skipped_lines > 0 {
            let skipped = words::count(session.skipped_lines, "line");
            remarks.push(format!(
                "#{}: {skipped} of its log could not be read.",
                session.number
            ));
        }
        if session.is_muted {
            remarks.push(format!("#{} is muted.", session.number));
        }
    }
    if let Some(until) = board.alerts.snoozed_until {
        let time = time::name(until, now, &TimeZone::system());
        remarks.push(format!("Alerts are snoozed until {time}."));
    }
    if let Some(percent) = board.import_percent {
        remarks.push(format!("Reading old logs: {percent}%"));
    }
    remarks.extend(board.health.problems.clone());
    remarks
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

fn row(
    session: &Session,
    about: Option<String>,
    own_host: &str,
    now: Millis,
) -> [String; COLUMNS.len()] {
    let project = if session.host == own_host {
        session.project().to_owned()
    } else {
        format!("{}@{}", session.project(), session.host)
    };
    let context = if session.fill().is_some() {
        format!("{:>4} {}", words::percent(session), words::context(session))
    } else {
        words::context(session)
    };
    let title = Some(caption::title(session)).filter(|title| *title != session.project());
    // A sampler of the first release sends no id.
    let agent_id = if session.agent_id.is_empty() {
        session.agent.key()
    } else {
        &session.agent_id
    };
    let pid = session.pid.map_or("?".into(), |pid| pid.to_string());
    [
        session.number.to_string(),
        project,
        agent_id.to_owned(),
        words::state(session).to_owned(),
        caption::time(session, now),
        context,
        pid,
        session.cost_usd.map_or("?".into(), words::dollars),
        title.unwrap_or_default().to_owned(),
        session.branch.clone().unwrap_or_default(),
        about.unwrap_or_default(),
    ]
}
