//! `pitlane recap`: the page's list of what waits, which is what happened since the user last
//! looked.

use pitlane_core::text::{printable, printable_json};
use pitlane_host::clock;
use pitlane_shared::view::waiting::{self, Entry};
use pitlane_shared::{Board, Detail, Session};
use serde_json::{Value, json};

use super::output::say;
use super::width;
use crate::client::Client;
use crate::state::paths::Paths;

struct Item<'a> {
    entry: Entry,
    session: &'a Session,
    /// Set once it has ended.
    resume_command: Option<String>,
}

pub fn run(paths: &Paths, as_json: bool) -> anyhow::Result<()> {
    let client = Client::find(paths)?;
    let board = client.board()?;
    let items = items(&board, &client);
    let text = if as_json {
        printable_json(&Value::from_iter(items.iter().map(Item::as_json)).to_string())
    } else if items.is_empty() {
        "Nothing has happened since you last looked.".into()
    } else {
        Vec::from_iter(items.iter().map(Item::as_text)).join("\n\n")
    };
    Ok(say!("{text}")?)
}

fn items<'a>(board: &'a Board, client: &Client) -> Vec<Item<'a>> {
    let item = |entry: Entry| {
        let session = board.session(&entry.session)?;
        // One that has just left the board has no details, and is told without them.
        let detail = if entry.needs_details() {
            client.detail(&session.id).unwrap_or_default()
        } else {
            Detail::default()
        };
        Some(Item {
            entry: entry.completed(&detail),
            session,
            resume_command: detail.resume_command.filter(|_| entry.has_ended),
        })
    };
    waiting::entries(board)
        .into_iter()
        .filter_map(item)
        .collect()
}

impl Item<'_> {
    fn as_text(&self) -> String {
        let limit = width::of_output();
        let mut facts = self
            .entry
            .place_and_time(clock::now())
            .trim_end()
            .to_owned();
        if let Some(branch) = &self.session.branch {
            facts += &format!(" · {branch}");
        }
        let mut lines = width::wrap(&self.entry.title, limit, ["", ""]);
        for part in [&facts, &self.entry.text(), &self.entry.remark] {
            lines.extend(width::wrap(part, limit, ["  ", "    "]));
        }
        if let Some(command) = &self.resume_command {
            // A break would spoil it for pasting.
            lines.push(format!("  {}", printable(command)));
        }
        lines.join("\n")
    }

    fn as_json(&self) -> Value {
        let Self { entry, session, .. } = self;
        json!({
            "id": session.id,
            "number": session.number,
            "agentId": session.agent_id,
            "host": session.host,
            "project": session.project(),
            "branch": session.branch,
            "title": entry.title,
            "cause": entry.cause.key(),
            "since": entry.since,
            "text": entry.text(),
            "hasEnded": entry.has_ended,
            "resumeCommand": self.resume_command,
        })
    }
}
