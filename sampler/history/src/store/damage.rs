//! Finds out that a store is damaged, and makes a sound one of all that can be read of it.

use std::path::{Path, PathBuf};

use anyhow::Context;
use pitlane_agents::kit::{files, sqlite};
use rusqlite::types::Value;
use rusqlite::{Connection, ErrorCode, ffi, params_from_iter};

use super::database::{Store, remove_database};
use super::packed;
use crate::{answers, clock};

const COPY_INFIX: &str = ".damaged-";

/// The tables that are kept, each with the order of its own tree. Without `sources`, every log is
/// read again, which brings back what logs can.
const KEPT: [(&str, &[&str]); 12] = [
    ("sessions", &["rowid"]),
    ("calls", &["session", "key"]),
    ("courses", &["rowid"]),
    ("spans", &["session", "started_at"]),
    ("unfiled_spans", &["rowid"]),
    ("looks", &["session", "at"]),
    ("usage", &["rowid"]),
    ("turns", &["rowid"]),
    ("main_logs", &["rowid"]),
    ("folders", &["cwd"]),
    ("facts", &["name"]),
    ("answers", &["rowid"]),
];
/// A session whose own row is lost still has its name in an index.
const SESSIONS_FROM_INDEX: &str = "
    SELECT key, agent, session_id, NULL, NULL, NULL, NULL, NULL, 1 << 62, 0, NULL, NULL
    FROM sessions INDEXED BY sqlite_autoindex_sessions_1 ORDER BY agent, session_id";
const DELETE_BAD_JSON: &str = "
    DELETE FROM turns WHERE NOT json_valid(course);
    DELETE FROM looks WHERE NOT json_valid(look)";

/// Whether `error` means that the store is damaged, so that trying again cannot help.
pub fn is_damage(error: &anyhow::Error) -> bool {
    let code = error
        .downcast_ref::<rusqlite::Error>()
        .and_then(rusqlite::Error::sqlite_error_code);
    // SQLite cannot tell that the end of a long text has been overwritten.
    let json_error = error.downcast_ref::<serde_json::Error>();
    json_error.is_some_and(|error| !error.is_data())
        || error.is::<postcard::Error>()
        || matches!(
            code,
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
        )
}

/// Reads every page. It fails with an error that `is_damage` if any is wrong.
pub fn check(connection: &Connection) -> anyhow::Result<()> {
    let verdict: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if verdict == "ok" {
        return Ok(());
    }
    let code = ffi::Error::new(ffi::SQLITE_CORRUPT);
    Err(rusqlite::Error::SqliteFailure(code, Some("a page of it is damaged".into())).into())
}

/// The damaged stores that have been set aside.
pub fn copies(path: &Path) -> Vec<PathBuf> {
    let start = sqlite::companion(path, COPY_INFIX);
    let is_copy = |file: &PathBuf| {
        let name = file.to_string_lossy();
        let time = name.strip_prefix(start.to_string_lossy().as_ref());
        time.is_some_and(|time| time.bytes().all(|byte| byte.is_ascii_digit()))
    };
    let folder = path.parent().unwrap_or(path);
    files::entries(folder).filter(is_copy).collect()
}

pub(super) fn rebuilt_path(path: &Path) -> PathBuf {
    sqlite::companion(path, ".rebuilt")
}

/// Sets a damaged store aside and puts a sound one in its place. Returns what to tell the user.
/// Until its last step the store stays as it was. The caller holds the lock.
pub fn repair(path: &Path) -> anyhow::Result<String> {
    let rebuilt = rebuilt_path(path);
    let copy = sqlite::companion(path, &format!("{COPY_INFIX}{}", clock::now()));
    let outcome = salvage(path, &rebuilt).and_then(|()| Ok(swap(path, &rebuilt, &copy)?));
    if outcome.is_err() {
        remove_database(&rebuilt)?;
        remove_database(&copy)?;
    }
    outcome.context("it is damaged, and cannot be replaced")?;
    Ok(format!(
        "The history was damaged, and is set aside as {}. All that could be read of it is kept, and \
         the rest is read again from the logs.",
        copy.display()
    ))
}

fn swap(path: &Path, rebuilt: &Path, copy: &Path) -> std::io::Result<()> {
    std::fs::copy(path, copy)?;
    for suffix in ["-wal", "-shm"] {
        let file = sqlite::companion(path, suffix);
        if file.exists() {
            std::fs::rename(file, sqlite::companion(copy, suffix))?;
        }
    }
    std::fs::rename(rebuilt, path)
}

fn salvage(damaged: &Path, rebuilt: &Path) -> anyhow::Result<()> {
    remove_database(rebuilt)?;
    let to = Store::open(rebuilt)?;
    let from = sqlite::open_read_only(damaged)?;
    // With this, SQLite reads a file that is shorter than its header says.
    let _ = from.execute_batch("PRAGMA writable_schema = ON");
    to.transact(|| {
        answers::create(&to.connection)?;
        for (table, order) in KEPT {
            copy_table(&from, &to, table, order)?;
            if table == "sessions" {
                copy_rows(&from, SESSIONS_FROM_INDEX, &to, table)?;
            }
        }
        to.execute_batch(DELETE_BAD_JSON)?;
        for rowid in bad_courses(&to.connection)? {
            to.execute("DELETE FROM courses WHERE rowid = ?", [rowid])?;
        }
        to.execute_batch("DELETE FROM answers WHERE rowid NOT IN (SELECT min(rowid) FROM answers GROUP BY at, device)")?;
        to.tie_rows_to_sessions()
    })?;
    to.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
}

/// The rowid of each course that cannot be read, which SQLite's own check does not tell.
pub fn bad_courses(connection: &Connection) -> rusqlite::Result<Vec<i64>> {
    let mut statement = connection.prepare("SELECT rowid, course FROM courses")?;
    let mut rows = statement.query([])?;
    let mut bad = Vec::new();
    while let Some(row) = rows.next()? {
        if packed::unpack(row.get_ref(1)?).is_err() {
            bad.push(row.get(0)?);
        }
    }
    Ok(bad)
}

/// Comes at the damage from both ends. What lies between two damaged pages is sought by its session.
fn copy_table(from: &Connection, to: &Store, table: &str, order: &[&str]) -> anyhow::Result<()> {
    let forwards = format!("SELECT * FROM {table} ORDER BY {}", order.join(", "));
    if copy_rows(from, &forwards, to, table)? {
        return Ok(());
    }
    let backwards = format!(
        "SELECT * FROM {table} ORDER BY {} DESC",
        order.join(" DESC, ")
    );
    copy_rows(from, &backwards, to, table)?;

    let (column, last_session) = if table == "sessions" {
        (
            "key",
            "SELECT max(key) FROM sessions INDEXED BY sessions_by_end",
        )
    } else {
        ("session", "SELECT max(key) FROM sessions")
    };
    let known_in = if table == "sessions" {
        from
    } else {
        &to.connection
    };
    let last_session: i64 = known_in
        .query_row(last_session, [], |row| row.get(0))
        .unwrap_or(0);
    for session in 1..=last_session {
        copy_rows(
            from,
            &format!("SELECT * FROM {table} WHERE {column} = {session}"),
            to,
            table,
        )?;
    }
    Ok(())
}

/// Returns whether all the rows could be read. Only a failure to write is an error.
fn copy_rows(from: &Connection, query: &str, to: &Store, table: &str) -> anyhow::Result<bool> {
    let Ok(mut statement) = from.prepare(query) else {
        return Ok(true);
    };
    let columns = statement.column_count();
    let insert = format!(
        "INSERT OR IGNORE INTO {table} VALUES ({})",
        vec!["?"; columns].join(", ")
    );
    let Ok(mut rows) = statement.query([]) else {
        return Ok(false);
    };
    loop {
        let row = match rows.next() {
            Ok(Some(row)) => row,
            Ok(None) => return Ok(true),
            Err(_) => return Ok(false),
        };
        let values = (0..columns).map(|column| row.get::<_, Value>(column));
        if let Ok(values) = values.collect::<Result<Vec<_>, _>>() {
            to.execute(&insert, params_from_iter(values))?;
        }
    }
}
