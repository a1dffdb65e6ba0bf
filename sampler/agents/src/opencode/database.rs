//! `opencode.db`. It also holds credentials, so only the three session tables are ever named here.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use pitlane_shared::Millis;
use rusqlite::{Connection, OptionalExtension, Row};

use super::conversation::{MessageRow, SessionRow, Store};
use crate::files::Stamp;
use crate::sqlite;

const SESSIONS: &str =
    "SELECT id, directory, title, version, time_created, time_updated, parent_id FROM session";
/// A tool's output stays in the database.
const CALLS: &str =
    "SELECT json_replace(json_remove(data, '$.state.output', '$.state.attachments'), '$.state.metadata', 1) FROM part
    WHERE message_id = ? AND CASE WHEN json_valid(data) THEN data ->> 'type' = 'tool' END ORDER BY id";

pub struct Database(pub PathBuf);

pub fn is_database(path: &Path) -> bool {
    let mut magic = [0; 16];
    path.is_file()
        && std::fs::File::open(path)
            .and_then(|mut file| file.read_exact(&mut magic))
            .is_ok()
        && magic == *b"SQLite format 3\0"
}

impl Database {
    /// Opened for each read, so that nothing is held between them.
    fn query<T>(&self, read: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> io::Result<T> {
        self.0.metadata()?;
        let read = |connection: Connection| {
            connection
                .busy_timeout(Duration::ZERO)
                .and_then(|()| read(&connection))
        };
        sqlite::open_read_only(&self.0)
            .and_then(read)
            .map_err(io::Error::other)
    }
}

fn session_row(row: &Row) -> rusqlite::Result<SessionRow> {
    let text = |column| row.get(column).unwrap_or_default();
    Ok(SessionRow {
        id: row.get(0)?,
        directory: text(1),
        title: text(2),
        version: text(3),
        created_at: row.get(4)?,
        updated_at: row.get(5)?,
        parent: row.get(6)?,
    })
}

impl Store for Database {
    fn stamps(&self, _session: &str) -> [Option<Stamp>; 2] {
        [
            Stamp::of(&self.0),
            Stamp::of(&sqlite::companion(&self.0, "-wal")),
        ]
    }

    fn sessions(&self, since: Millis) -> io::Result<Vec<SessionRow>> {
        self.query(|connection| {
            connection
                .prepare(&format!(
                    "{SESSIONS} WHERE time_updated >= ? ORDER BY time_created"
                ))?
                .query_map([since], session_row)?
                .collect()
        })
    }

    fn read(
        &self,
        session: &str,
        from: Millis,
    ) -> io::Result<Option<(SessionRow, Vec<MessageRow>)>> {
        self.query(|connection| {
            let Some(row) = connection.query_row(&format!("{SESSIONS} WHERE id = ?"), [session], session_row).optional()? else { return Ok(None) };
            let mut calls = connection.prepare(CALLS)?;
            let mut messages = connection.prepare("SELECT id, time_created, data FROM message WHERE session_id = ? AND time_created >= ? ORDER BY time_created, id")?;
            let message = |row: &Row| {
                let id: String = row.get(0)?;
                let calls = calls.query_map([&id], |row| row.get(0))?.collect::<Result<_, _>>()?;
                Ok(MessageRow { id, created_at: row.get(1)?, data: row.get(2).unwrap_or_default(), calls })
            };
            Ok(Some((row, messages.query_map((session, from), message)?.collect::<Result<_, _>>()?)))
        })
    }
}
