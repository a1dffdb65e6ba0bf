//! A session's files in `sessions/<id>/`: its manifest, `<id>.json`, which counts as its log, and
//! `<id>.messages.json`. Any other messages there are a subagent's.

use std::io;
use std::path::{Path, PathBuf};

use pitlane_core::event::Sink;
use pitlane_core::source::LogHead;

use super::conversation::{self, Conversation};
use crate::kit::files::{entries, modified_at};
use crate::log::json::Object;
use crate::log::{parse_document, read_document, read_part};

pub const SESSIONS: &str = "sessions";
const MESSAGES_ENDING: &str = ".messages.json";

pub fn manifest_in(folder: &Path) -> Option<PathBuf> {
    Some(folder.join(format!("{}.json", folder.file_name()?.to_str()?)))
}

pub fn manifest_beside(messages: &Path) -> Option<PathBuf> {
    let id = messages
        .file_name()?
        .to_str()?
        .strip_suffix(MESSAGES_ENDING)?;
    Some(messages.with_file_name(format!("{id}.json")))
}

pub fn messages_of(manifest: &Path) -> PathBuf {
    manifest.with_extension(&MESSAGES_ENDING[1..])
}

pub fn head(manifest: &Path) -> Option<LogHead> {
    let modified_at = modified_at(manifest)?;
    let text = read_document(manifest).ok()?;
    let session = Object::parse(&text).ok()?;
    Some(LogHead {
        log: manifest.to_owned().into(),
        session_id: Some(session.get("session_id").text()?.into_owned()),
        cwd: session.get("cwd").text().map(String::from),
        started_at: session.get("started_at").time().unwrap_or(modified_at),
        modified_at,
    })
}

/// Both files, in the form that `Conversation` parses.
pub fn as_one_record(manifest: &Path) -> io::Result<String> {
    let session = read_part(manifest)?;
    let changed_at = modified_at(manifest).unwrap_or(0);
    let conversation = match read_part(&messages_of(manifest)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => "{}".to_owned(),
        other => other?,
    };
    Ok(format!(
        r#"{{"manifest":{session},"changedAt":{changed_at},"conversation":{conversation}}}"#
    ))
}

pub fn read(manifest: &Path, out: &mut dyn Sink) -> io::Result<()> {
    parse_document(&as_one_record(manifest)?, Box::new(Conversation), out)
}

pub fn read_usage_of_subagents(manifest: &Path, out: &mut dyn Sink) {
    let is_of_a_subagent =
        |file: &PathBuf| manifest_beside(file).is_some_and(|own| own != manifest);
    for file in entries(manifest.parent().unwrap_or(manifest)).filter(is_of_a_subagent) {
        let text = read_document(&file).unwrap_or_default();
        conversation::read_subagent_usage(&Object::parse(&text).unwrap_or_default(), out);
    }
}
