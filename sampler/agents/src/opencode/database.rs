//! The store in `opencode.db`.
//!
//! The database also holds credentials, so only the three session tables are ever named here.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use pitlane_shared::Millis;
use rusqlite::{Connection, OptionalExtension, Row};

use super::store::{MessageRow, SessionRow, Stamps, Store, StoredSession};
use crate::kit::files::Stamp;
use crate::kit::sqlite;

const SELECT_SESSIONS: &str = "
    SELECT id, directory, title, version, time_created, time_updated, parent_id
    FROM session";

const SELECT_MESSAGES: &str = "
    SELECT id, time_created, data
    FROM message
    WHERE session_id = ? AND time_created >= ?
    ORDER BY time_created, id";

/// A tool's output is cut out by the query, so that it never leaves the database.
const SELECT_PARTS: &str = "
    SELECT json_replace(
        json_remove(data, '$.state.output', '$.state.attachments'),
        '$.state.metadata', 1
    )
    FROM part
    WHERE message_id = ?
        AND CASE WHEN json_valid(data) THEN data ->> 'type' IN ('tool', 'text') END
    ORDER BY id";

pub struct Database(pub PathBuf);

/// Whether a file starts as every SQLite database does.
pub fn is_database(path: &Path) -> bool {
    if !path.is_file() {
        return false;
    }
    let Ok(mut file) = File::open(path) else {
        return false;
    };
    let mut start = [0; 16];
    file.read_exact(&mut start).is_ok() && start == *b"SQLite format 3\0"
}

impl Database {
    /// The database is opened for each query, so that nothing is held between them.
    fn query<T>(&self, read: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> io::Result<T> {
        let Self(path) = self;
        // This gives a missing file its own error, which SQLite would not.
        path.metadata()?;
        let connection = sqlite::open_read_only(path).map_err(io::Error::other)?;
        connection
            .busy_timeout(Duration::ZERO)
            .map_err(io::Error::other)?;
        read(&connection).map_err(io::Error::other)
    }
}

impl Store for Database {
    fn stamps(&self, _session: &str) -> Stamps {
        let Self(path) = self;
        let write_ahead_log = sqlite::companion(path, "-wal");
        [Stamp::of(path), Stamp::of(&write_ahead_log)]
    }

    fn sessions(&self, since: Millis) -> io::Result<Vec<SessionRow>> {
        let sql = format!("{SELECT_SESSIONS} WHERE time_updated >= ? ORDER BY time_created");
        self.query(|connection| {
            let mut select = connection.prepare(&sql)?;
            select.query_map([since], session_row)?.collect()
        })
    }

    fn read(&self, session_id: &str, from: Millis) -> io::Result<Option<StoredSession>> {
        self.query(|connection| {
            let Some(session) = find_session(connection, session_id)? else {
                return Ok(None);
            };
            let messages = messages_since(connection, session_id, from)?;
            Ok(Some(StoredSession { session, messages }))
        })
    }
}

fn find_session(connection: &Connection, id: &str) -> rusqlite::Result<Option<SessionRow>> {
    let sql = format!("{SELECT_SESSIONS} WHERE id = ?");
    connection.query_row(&sql, [id], session_row).optional()
}

fn session_row(row: &Row) -> rusqlite::Result<SessionRow> {
    Ok(SessionRow {
        id: row.get(0)?,
        directory: row.get(1).unwrap_or_default(),
        title: row.get(2).unwrap_or_default(),
        version: row.get(3).unwrap_or_default(),
        created_at: row.get(4)?,
        updated_at: row.get(5)?,
        parent: row.get(6)?,
    })
}

fn messages_since(
    connection: &Connection,
    session_id: &str,
    from: Millis,
) -> rusqlite::Result<Vec<MessageRow>> {
    let mut select_parts = connection.prepare(SELECT_PARTS)?;
    let mut select_messages = connection.prepare(SELECT_MESSAGES)?;
    let mut rows = select_messages.query((session_id, from))?;
    let mut messages = Vec::new();
    while let Some(row) = rows.next()? {
        let id: String = row.get(0)?;
        let parts = select_parts
            .query_map([&id], |part| part.get(0))?
            .collect::<Result<_, _>>()?;
        messages.push(MessageRow {
            id,
            created_at: row.get(1)?,
            data: row.get(2).unwrap_or_default(),
            parts,
        });
    }
    Ok(messages)
}
