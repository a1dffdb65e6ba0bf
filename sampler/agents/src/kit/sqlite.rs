//! Opens a database without leaving a trace.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags};

const ESCAPED_IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b':');

/// The file beside a database that has `suffix` after its name.
pub fn companion(database: &Path, suffix: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// This does not hold up the database's owner, because in WAL mode a reader never blocks a writer.
pub fn open_read_only(database: &Path) -> rusqlite::Result<Connection> {
    let path = percent_encode(database.as_os_str().as_encoded_bytes(), ESCAPED_IN_URI);
    // With no writer there, even a read-only connection would create the WAL's files.
    let has_writer = companion(database, "-wal").exists();
    let query = if has_writer { "" } else { "?immutable=1" };
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
        | OpenFlags::SQLITE_OPEN_URI
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    Connection::open_with_flags(format!("file:{path}{query}"), flags)
}
