//! Opens a database without leaving a trace.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags};

/// The file beside a database that has `suffix` after its name.
pub fn companion(database: &Path, suffix: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// In WAL mode a reader never blocks the writer.
pub fn open_read_only(database: &Path) -> rusqlite::Result<Connection> {
    let path = crate::text::percent_encode(database.as_os_str().as_encoded_bytes(), b"/:");
    // With no writer there, even a read-only connection would create the WAL's files.
    let uri = format!(
        "file:{path}{}",
        if companion(database, "-wal").exists() {
            ""
        } else {
            "?immutable=1"
        }
    );
    Connection::open_with_flags(
        uri,
        OpenFlags::SQLITE_OPEN_READ_ONLY
            | OpenFlags::SQLITE_OPEN_URI
            | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )
}
