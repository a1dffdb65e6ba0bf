//! `pitlane status`: the board in a terminal.

use std::io::IsTerminal;
use std::time::Duration;

use pitlane_shared::{Board, Millis, Session, State, words};

use super::{say, table};
use crate::client::Client;
use crate::paths::Paths;
use crate::text::{printable, printable_json};
use crate::{clock, sampler};

const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";

pub fn run(paths: &Paths, as_json: bool, watch: bool) -> anyhow::Result<()> {
    let client = Client::find(paths)?;
    if !watch {
        let text = if as_json {
            printable_json(&client.get("/api/state")?)
        } else {
            render(&client.board()?, clock::now())
        };
        return Ok(say!("{text}")?);
    }
    let redraws = std::io::stdout().is_terminal() && !as_json;
    sampler::block_on(client.follow(Duration::from_secs(1), |board, has_changed| {
        match (redraws, has_changed) {
            (true, _) => say!("{CLEAR_SCREEN}{}", render(board, clock::now()))?,
            (false, true) if as_json => say!("{}", printable_json(&serde_json::to_string(board)?))?,
            (false, true) => say!("{}\n", render(board, clock::now()))?,
            (false, false) => {}
        }
        Ok(())
    }))
}

fn render(board: &Board, now: Millis) -> String {
    let row = |session: &Session| {
        let name = if session.host == board.host {
            session.name.clone()
        } else {
            format!("{}@{}", session.name, session.host)
        };
        let context = if session.fill().is_some() {
            format!("{:>4} {}", words::percent(session), words::context(session))
        } else {
            words::context(session)
        };
        let about = match session.state {
            State::NeedsYou => Some(words::request(session)),
            _ => session
                .tool_summary
                .clone()
                .or_else(|| session.title.clone()),
        };
        let (label, pid) = (
            words::label(session).to_owned(),
            session.pid.map_or("?".into(), |pid| pid.to_string()),
        );
        [
            session.id.clone(),
            name,
            session.agent.key().into(),
            label,
            words::duration(now - session.state_since),
            context,
            pid,
            about.unwrap_or_default(),
        ]
    };
    let mut lines = vec![match board.sessions.is_empty() {
        true => "No agent is running.".to_owned(),
        false => table::render(
            [
                "ID", "PROJECT", "AGENT", "STATE", "FOR", "CONTEXT", "PID", "ABOUT",
            ],
            board.sessions.iter().map(row),
        ),
    }];
    let skipped = board
        .sessions
        .iter()
        .filter(|session| session.skipped_lines > 0);
    lines.extend(skipped.map(|session| {
        format!(
            "{}: {} of its log could not be read.",
            session.id,
            words::count(session.skipped_lines, "line")
        )
    }));
    lines.extend(
        board
            .health
            .problems
            .iter()
            .map(|problem| printable(problem)),
    );
    lines.join("\n")
}
