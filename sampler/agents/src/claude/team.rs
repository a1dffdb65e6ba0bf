//! A teammate in a pane of its own. It writes a transcript beside its lead's, and has no registry
//! entry.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use pitlane_shared::Millis;

use super::folders::session_of;
use crate::kit::files::{changed_files, entries};
use crate::log::json::Object;

/// The first line of the conversation is looked for in so much of a transcript.
const START_BYTES: u64 = 1 << 20;
/// A teammate can begin its transcript so long before its lead logs that it has been started.
const EARLY_MS: Millis = 10_000;

/// The id, as `NAME@TEAM`, of the teammate that wrote a line of a conversation.
pub fn member(record: &Object) -> Option<String> {
    let team = record.get("teamName").text()?;
    let name = record.get("agentName").text()?;
    (name != "team-lead").then(|| format!("{name}@{team}"))
}

pub fn log_of(member: &str, log_of_lead: &Path, started_at: Millis) -> Option<PathBuf> {
    changed_files(log_of_lead.parent()?, started_at - EARLY_MS)
        .find(|log| writer_of(log).as_deref() == Some(member))
}

/// A team is named after the start of its lead's session id.
pub fn lead_of(log: &Path) -> Option<String> {
    let member = writer_of(log)?;
    let (_, start_of_id) = member.split_once("@session-")?;
    let sessions = entries(log.parent()?);
    let mut ids = sessions.filter_map(|other| session_of(&other).map(String::from));
    ids.find(|id| id.starts_with(start_of_id))
}

fn writer_of(log: &Path) -> Option<String> {
    session_of(log).filter(|_| log.is_file())?;
    let start = BufReader::new(File::open(log).ok()?.take(START_BYTES));
    for line in start.lines().map_while(Result::ok) {
        if let Ok(record) = Object::parse(&line)
            && record.text("type") == "user"
        {
            return member(&record);
        }
    }
    None
}
