//! Which device answered what kind of request, and when.
//!
//! The table is made at the first answer and is no part of a store's format, so a release that
//! knows nothing of it still opens the store.

use pitlane_shared::{Millis, PastAnswer};
use rusqlite::{Connection, params};

const CREATE: &str = "
    CREATE TABLE IF NOT EXISTS answers (
        at INTEGER NOT NULL,
        device TEXT NOT NULL,
        agent TEXT NOT NULL,
        project TEXT NOT NULL,
        kind TEXT NOT NULL,
        decision TEXT
    )";

pub fn create(connection: &Connection) -> rusqlite::Result<()> {
    connection.execute_batch(CREATE)
}

pub fn put(connection: &Connection, answer: &PastAnswer) -> rusqlite::Result<()> {
    let PastAnswer {
        at,
        device,
        agent_id,
        name,
        kind,
        decision,
    } = answer;
    create(connection)?;
    let values = params![at, device, agent_id, name, kind, decision];
    connection.execute("INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?)", values)?;
    Ok(())
}

pub fn read(
    connection: &Connection,
    from: Millis,
    to: Millis,
) -> rusqlite::Result<Vec<PastAnswer>> {
    if !connection.table_exists(None, "answers")? {
        return Ok(Vec::new());
    }
    let mut statement =
        connection.prepare("SELECT * FROM answers WHERE at >= ? AND at < ? ORDER BY at")?;
    let answers = statement.query_map([from, to], |row| {
        Ok(PastAnswer {
            at: row.get("at")?,
            device: row.get("device")?,
            agent_id: row.get("agent")?,
            name: row.get("project")?,
            kind: row.get("kind")?,
            decision: row.get("decision")?,
        })
    })?;
    answers.collect()
}

pub fn delete_before(connection: &Connection, cutoff: Millis) -> rusqlite::Result<()> {
    if connection.table_exists(None, "answers")? {
        connection.execute("DELETE FROM answers WHERE at < ?", [cutoff])?;
    }
    Ok(())
}
