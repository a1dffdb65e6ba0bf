//! Stores what logs tell of calls and turns, so that each counts once however often it is met.

use pitlane_core::event::Provenance;
use pitlane_shared::Millis;
use rusqlite::{OptionalExtension, params, params_from_iter};

use super::database::Store;
use super::packed;
use crate::key::RowKey;
use crate::rows::{ModelCall, Turn};

/// The session that a log's rows belong to.
#[derive(Clone, Copy)]
pub struct Owner {
    pub key: i64,
    /// The one that format 1 kept them under. It differs for some subagents.
    pub old_key: i64,
}

/// A row that is stored for the same call or turn.
struct Stored {
    session: i64,
    key: i64,
    is_copied: bool,
}

impl Store {
    pub fn put_call(&self, owner: Owner, call: &ModelCall) -> anyhow::Result<()> {
        const FIND: &str = "
            SELECT session, key, is_copied FROM calls WHERE key = ?1 AND (session = ?2 OR is_counted)";
        const STOP_COUNTING: &str = "UPDATE calls SET is_counted = 0 WHERE session = ? AND key = ?";
        let is_counted_in_old_row = self.replace_old_call(owner, call)?;
        if call.provenance == Provenance::Repeated {
            return Ok(());
        }
        let (key, is_counted) = match self.find(FIND, call.key, owner)? {
            None => (call.key.key, !is_counted_in_old_row),
            Some(own) if own.session == owner.key => (own.key, false),
            // A fork was read before the session that made the call.
            Some(other) if other.is_copied && call.provenance == Provenance::Own => {
                self.execute(STOP_COUNTING, [other.session, other.key])?;
                (call.key.key, true)
            }
            Some(_) => (call.key.key, false),
        };
        self.write_call(owner.key, key, is_counted, call)
    }

    /// One that is there already takes the figures with the most output, and stays counted or not.
    fn write_call(
        &self,
        session: i64,
        key: i64,
        is_counted: bool,
        call: &ModelCall,
    ) -> anyhow::Result<()> {
        const SQL: &str = "
            INSERT INTO calls VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17)
            ON CONFLICT DO UPDATE SET
                is_subagent = min(is_subagent, ?5),
                (input, output, cache_read, cache_write) = (?8, ?9, ?10, ?11),
                (hour_cache_write, prompt_tokens, web_searches) = (?12, ?13, ?14),
                (tier, is_kept_in_us, cost) = (?15, ?16, ?17)
            WHERE ?9 > output OR (?9 = output AND ?5 < is_subagent)";
        let used = &call.used;
        let values = params![
            session,
            key,
            call.at,
            call.model,
            call.is_subagent,
            call.provenance == Provenance::Copied,
            is_counted,
            used.tokens.input.cast_signed(),
            used.tokens.output.cast_signed(),
            used.tokens.cache_read.cast_signed(),
            used.tokens.cache_write.cast_signed(),
            used.hour_cache_write.cast_signed(),
            used.prompt_tokens.cast_signed(),
            used.web_searches.cast_signed(),
            used.tier as u8,
            used.is_kept_in_us,
            call.cost,
        ];
        self.execute(SQL, values)
    }

    /// A turn stays with the log that had it first, unless that was a fork's or a subagent's.
    pub fn put_turn(&self, owner: Owner, turn: &Turn) -> anyhow::Result<()> {
        const FIND: &str = "SELECT session, key, is_copied FROM courses WHERE key = ?";
        const SQL: &str = "
            INSERT INTO courses VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
            ON CONFLICT DO UPDATE SET
                (session, started_at, ended_at) = (?2, ?3, ?4),
                (is_subagent, is_copied, course) = (?6, ?7, ?8)
            WHERE (?6, ?7) < (is_subagent, is_copied) OR (?2, ?6, ?7) = (session, is_subagent, is_copied)";
        let Some(key) = turn.key else {
            return Ok(());
        };
        if self.replace_old_turns(owner, key, turn)? {
            return Ok(());
        }
        let stored = self.find(FIND, key, owner)?;
        let values = params![
            stored.map_or(key.key, |stored| stored.key),
            owner.key,
            turn.started_at,
            turn.ended_at,
            turn.is_continued,
            turn.is_subagent,
            turn.is_copied,
            packed::pack(&turn.course)?,
        ];
        self.execute(SQL, values)
    }

    /// The owner's own row, or else another's. `sql` takes a key, and may take the owner's too.
    ///
    /// `IN` and `ORDER BY` would each make SQLite set up a temporary table, for every call of every log.
    fn find(&self, sql: &str, key: RowKey, owner: Owner) -> rusqlite::Result<Option<Stored>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let parameter_count = statement.parameter_count();
        let mut found = None;
        for candidate in key.of_copies() {
            let parameters = [candidate, owner.key].into_iter().take(parameter_count);
            let mut rows = statement.query(params_from_iter(parameters))?;
            while let Some(row) = rows.next()? {
                let stored = Stored {
                    session: row.get(0)?,
                    key: row.get(1)?,
                    is_copied: row.get(2)?,
                };
                if stored.session == owner.key {
                    return Ok(Some(stored));
                }
                found.get_or_insert(stored);
            }
        }
        Ok(found)
    }
}

/// The rows of format 1. Each method deletes the owner's, and returns whether another session has one.
impl Store {
    fn replace_old_call(&self, owner: Owner, call: &ModelCall) -> anyhow::Result<bool> {
        const DELETE: &str = "DELETE FROM usage WHERE id = ? AND session IN (?, ?)";
        if !self.has_old_rows {
            return Ok(false);
        }
        self.execute(DELETE, [call.key.old_id, owner.key, owner.old_key])?;
        self.has_old_row("SELECT at FROM usage WHERE id = ?", call.key, call.at)
    }

    /// They are found by their time, since a release may divide a log into turns in another way.
    fn replace_old_turns(&self, owner: Owner, key: RowKey, turn: &Turn) -> anyhow::Result<bool> {
        const DELETE: &str =
            "DELETE FROM turns WHERE session = ? AND ended_at >= ? AND started_at <= ?";
        if !self.has_old_rows {
            return Ok(false);
        }
        let is_beside_its_session = turn.is_subagent && owner.old_key == owner.key;
        if !is_beside_its_session {
            self.execute(DELETE, [owner.old_key, turn.started_at, turn.ended_at])?;
        }
        self.has_old_row(
            "SELECT started_at FROM turns WHERE id = ?",
            key,
            turn.started_at,
        )
    }

    fn has_old_row(&self, sql: &str, key: RowKey, at: Millis) -> anyhow::Result<bool> {
        let stored_at: Option<Millis> = self
            .query_row(sql, [key.old_id], |row| row.get(0))
            .optional()?;
        Ok(stored_at.is_some_and(|stored_at| key.is_old_id_unique || stored_at == at))
    }
}
