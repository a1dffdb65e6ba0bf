//! The store in `storage/`, where versions before the database kept a JSON file for each session,
//! message and part.

use std::io;
use std::path::{Path, PathBuf};

use pitlane_core::session::LogRef;
use pitlane_shared::Millis;

use super::store::{
    MessageRow, SessionRow, Stamps, Store, StoredSession, is_tool_or_text, session_row,
};
use crate::kit::files::{self, Stamp, changed_files, entries};
use crate::log::json::Object;

const MAX_FILE_BYTES: u64 = 64 << 20;
/// A file's own time is coarser than the one written in it, so slightly older files are read too.
const FILE_TIME_SLACK_MS: Millis = 2000;

pub struct Files(pub PathBuf);

impl Store for Files {
    fn stamps(&self, session_id: &str) -> Stamps {
        [Stamp::of(&self.message_folder(session_id)), None]
    }

    fn sessions(&self, since: Millis) -> io::Result<Vec<SessionRow>> {
        let sessions = self
            .project_folders()
            .flat_map(|project| changed_files(&project, since))
            .filter_map(|path| read_session(&path))
            .collect();
        Ok(sessions)
    }

    fn read(&self, session_id: &str, from: Millis) -> io::Result<Option<StoredSession>> {
        let Some(session) = self.find_session(session_id) else {
            return Ok(None);
        };
        let messages = self.messages_since(session_id, from);
        Ok(Some(StoredSession { session, messages }))
    }
}

impl Files {
    /// Each of these holds the session files of one project.
    fn project_folders(&self) -> impl Iterator<Item = PathBuf> {
        entries(&self.0.join("session"))
    }

    fn message_folder(&self, session_id: &str) -> PathBuf {
        self.0.join("message").join(session_id)
    }

    fn part_folder(&self, message_id: &str) -> PathBuf {
        self.0.join("part").join(message_id)
    }

    fn find_session(&self, id: &str) -> Option<SessionRow> {
        let file_name = format!("{id}.json");
        self.project_folders()
            .find_map(|project| read_session(&project.join(&file_name)))
    }

    fn messages_since(&self, session_id: &str, from: Millis) -> Vec<MessageRow> {
        let folder = self.message_folder(session_id);
        let mut messages: Vec<MessageRow> = changed_files(&folder, from - FILE_TIME_SLACK_MS)
            .filter_map(|path| self.read_message(&path))
            .filter(|message| message.created_at >= from)
            .collect();
        messages.sort_by(|one, other| {
            let by_time = one.created_at.cmp(&other.created_at);
            by_time.then_with(|| one.id.cmp(&other.id))
        });
        messages
    }

    fn read_message(&self, path: &Path) -> Option<MessageRow> {
        let data = files::read_small(path, MAX_FILE_BYTES)?;
        let message = Object::parse(&data).ok()?;
        let id = message.get("id").plain_id()?.into_owned();
        let created_at = message.object("time").get("created").time()?;
        let parts = self.read_parts(&id);
        Some(MessageRow {
            id,
            created_at,
            data,
            parts,
        })
    }

    fn read_parts(&self, message_id: &str) -> Vec<String> {
        let mut paths: Vec<PathBuf> = entries(&self.part_folder(message_id)).collect();
        paths.sort();
        paths
            .iter()
            .filter_map(|path| files::read_small(path, MAX_FILE_BYTES))
            .filter(|part| is_tool_or_text(part))
            .collect()
    }
}

/// The session whose file, `storage/session/<project>/<session>.json`, this is.
pub fn session_at(file: &Path) -> Option<LogRef> {
    let file = file.canonicalize().ok()?;
    let sessions = file
        .ancestors()
        .nth(2)
        .filter(|folder| folder.ends_with("session"))?;
    Some(LogRef {
        path: sessions.parent()?.to_owned(),
        session: Some(read_session(&file)?.id),
    })
}

fn read_session(path: &Path) -> Option<SessionRow> {
    let text = files::read_small(path, MAX_FILE_BYTES)?;
    session_row(&Object::parse(&text).ok()?)
}
