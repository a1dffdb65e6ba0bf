//! Deletes from the store: what is too old, or everything.

use std::path::Path;

use pitlane_shared::Millis;

use super::damage;
use super::database::{Fact, Store, remove_database};
use crate::answers;

/// Each table of a session's rows, with the column that dates them.
const DATED_TABLES: [(&str, &str); 6] = [
    ("calls", "at"),
    ("courses", "ended_at"),
    ("spans", "ended_at"),
    ("looks", "at"),
    ("usage", "at"),
    ("turns", "ended_at"),
];
const OTHER_TABLES: [&str; 5] = [
    "sessions",
    "unfiled_spans",
    "main_logs",
    "folders",
    "sources",
];

/// Erases the history for good, with any damaged copy of it. Nothing from before `cleared_at` is
/// read in again. The caller holds the lock.
pub fn clear(path: &Path, cleared_at: Millis) -> anyhow::Result<()> {
    let clear = || Store::open(path)?.clear(cleared_at);
    match clear() {
        Err(error) if damage::is_damage(&error) => {
            remove_database(path)?;
            clear()?;
        }
        outcome => outcome?,
    }
    for copy in damage::copies(path) {
        remove_database(&copy)?;
    }
    Ok(remove_database(&damage::rebuilt_path(path))?)
}

impl Store {
    pub fn has_any_before(&self, cutoff: Millis) -> anyhow::Result<bool> {
        const SQL: &str = "SELECT EXISTS (SELECT 1 FROM sessions WHERE started_at < ?)";
        Ok(self.query_row(SQL, [cutoff], |row| row.get(0))?)
    }

    pub fn delete_before(&self, cutoff: Millis) -> anyhow::Result<()> {
        const THEN: [&str; 4] = [
            "DELETE FROM main_logs WHERE session IN (SELECT key FROM sessions WHERE ended_at < ?)",
            "DELETE FROM sessions WHERE ended_at < ?",
            // An agent's own total is dropped, because it would now be spread over too few calls.
            "UPDATE sessions SET started_at = ?1, own_cost = NULL WHERE started_at < ?1",
            "DELETE FROM sources WHERE stamp ->> 0 < ?",
        ];
        const UNUSED_FOLDERS: &str =
            "DELETE FROM folders WHERE cwd NOT IN (SELECT cwd FROM sessions WHERE cwd IS NOT NULL)";
        self.transact(|| {
            for (table, time) in DATED_TABLES {
                let sql = format!(
                    "DELETE FROM {table}
                     WHERE session IN (SELECT key FROM sessions WHERE started_at < ?1) AND {time} < ?1"
                );
                self.execute(&sql, [cutoff])?;
            }
            for sql in THEN {
                self.execute(sql, [cutoff])?;
            }
            self.execute_batch(UNUSED_FOLDERS)?;
            answers::delete_before(&self.connection, cutoff)?;
            self.put_fact(Fact::DeletedBefore, cutoff)
        })
    }

    /// After a salvage: gives each session the times of its rows, and deletes the rows of none.
    pub(super) fn tie_rows_to_sessions(&self) -> anyhow::Result<()> {
        for (table, time) in DATED_TABLES {
            let start = if time == "at" { time } else { "started_at" };
            self.execute_batch(&format!(
                "DELETE FROM {table} WHERE session NOT IN (SELECT key FROM sessions);
                 UPDATE sessions SET started_at = min(started_at, first), ended_at = max(ended_at, last)
                 FROM (SELECT session, min({start}) AS first, max({time}) AS last FROM {table} GROUP BY session)
                 WHERE key = session"
            ))?;
        }
        self.execute_batch("DELETE FROM main_logs WHERE session NOT IN (SELECT key FROM sessions)")
    }

    fn clear(&self, cleared_at: Millis) -> anyhow::Result<()> {
        self.transact(|| {
            for table in DATED_TABLES
                .map(|(table, _)| table)
                .into_iter()
                .chain(OTHER_TABLES)
            {
                self.execute_batch(&format!("DELETE FROM {table}"))?;
            }
            answers::delete_before(&self.connection, Millis::MAX)?;
            self.put_fact(Fact::ClearedAt, cleared_at.max(self.fact(Fact::ClearedAt)?))
        })?;
        // Without this, the erased rows would stay in free pages and in the WAL.
        self.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    }
}
