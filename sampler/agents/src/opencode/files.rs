//! `storage/`, in which versions before the database kept a JSON file for each session, message and part.

use std::io;
use std::path::{Path, PathBuf};

use pitlane_shared::Millis;

use super::conversation::{MessageRow, SessionRow, Store};
use crate::agents::is_plain_id;
use crate::files::{self, Stamp, changed_files, entries};
use crate::log::json::Object;

const MAX_FILE_BYTES: u64 = 64 << 20;

pub struct Files(pub PathBuf);

fn session_row(path: &Path) -> Option<SessionRow> {
    let text = files::read_small(path, MAX_FILE_BYTES)?;
    let session = Object::parse(&text).ok()?;
    let (field, time) = (
        |key| session.text(key).into_owned(),
        |key| session.object("time").get(key).time().unwrap_or(0),
    );
    let row = SessionRow {
        id: field("id"),
        parent: session.get("parentID").text().map(String::from),
        directory: field("directory"),
        title: field("title"),
        version: field("version"),
        created_at: time("created"),
        updated_at: time("updated"),
    };
    is_plain_id(&row.id).then_some(row)
}

impl Files {
    fn message(&self, path: &Path) -> Option<MessageRow> {
        let data = files::read_small(path, MAX_FILE_BYTES)?;
        let message = Object::parse(&data).ok()?;
        let (id, created_at) = (
            message
                .get("id")
                .text()
                .filter(|id| is_plain_id(id))?
                .into_owned(),
            message.object("time").get("created").time()?,
        );
        let mut parts: Vec<PathBuf> = entries(&self.0.join("part").join(&id)).collect();
        parts.sort();
        let is_call =
            |part: &String| Object::parse(part).is_ok_and(|part| part.text("type") == "tool");
        let calls = parts
            .iter()
            .filter_map(|part| files::read_small(part, MAX_FILE_BYTES))
            .filter(is_call)
            .collect();
        Some(MessageRow {
            id,
            created_at,
            data,
            calls,
        })
    }
}

impl Store for Files {
    fn stamps(&self, session: &str) -> [Option<Stamp>; 2] {
        [Stamp::of(&self.0.join("message").join(session)), None]
    }

    fn sessions(&self, since: Millis) -> io::Result<Vec<SessionRow>> {
        let files =
            entries(&self.0.join("session")).flat_map(|project| changed_files(&project, since));
        Ok(files.filter_map(|path| session_row(&path)).collect())
    }

    fn read(
        &self,
        session: &str,
        from: Millis,
    ) -> io::Result<Option<(SessionRow, Vec<MessageRow>)>> {
        /// A file's time is coarser than the one written in it.
        const SLACK_MS: Millis = 2000;
        let row = entries(&self.0.join("session"))
            .find_map(|project| session_row(&project.join(format!("{session}.json"))));
        let files = changed_files(&self.0.join("message").join(session), from - SLACK_MS);
        let mut messages: Vec<MessageRow> = files
            .filter_map(|path| self.message(&path))
            .filter(|message| message.created_at >= from)
            .collect();
        messages
            .sort_by(|one, other| (one.created_at, &one.id).cmp(&(other.created_at, &other.id)));
        Ok(row.map(|row| (row, messages)))
    }
}
