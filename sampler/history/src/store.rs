//! The history file: opening it whatever state it is in, and writing to it.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail};
use pitlane_shared::{Millis, PastAnswer, Span};
use rusqlite::{
    Connection, ErrorCode, OptionalExtension, Params, Row, Transaction, TransactionBehavior, params,
};

use super::answers;
use super::rows::{ModelCall, Profile, Turn};
use crate::clock;
use pitlane_agents::kit::{files, sqlite};

/// Each brings a store up from the format before. A store's `user_version` counts those applied.
const MIGRATIONS: &[&str] = &[include_str!("format-1.sql")];
const LOCK_TIMEOUT: Duration = Duration::from_millis(500);

pub struct Store {
    connection: Connection,
}

/// Something about the store as a whole.
#[derive(Clone, Copy)]
pub enum Fact {
    /// Nothing from before this time is read in again.
    ClearedAt,
    /// How long the last sampler was set to keep things.
    Retention,
}

impl Fact {
    fn name(self) -> &'static str {
        match self {
            Self::ClearedAt => "cleared_at",
            Self::Retention => "retention_ms",
        }
    }
}

/// How far a log has been read.
#[derive(Default)]
pub struct ReadPosition {
    /// The log's stamp when it was read to its end. It is `None` while the log is only partly read.
    pub stamp: Option<String>,
    /// Where to resume, as JSON.
    pub bookmark: Option<String>,
}

/// Whether `error` means that the store is damaged, so that trying again cannot help.
pub fn is_damage(error: &anyhow::Error) -> bool {
    let code = error
        .downcast_ref::<rusqlite::Error>()
        .and_then(rusqlite::Error::sqlite_error_code);
    matches!(
        code,
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
    )
}

/// Renames a damaged store, and returns what to tell the user.
pub fn set_aside(path: &Path) -> anyhow::Result<String> {
    let new_path = sqlite::companion(path, &format!(".damaged-{}", clock::now()));
    for suffix in ["-wal", "-shm", ""] {
        let file = sqlite::companion(path, suffix);
        if file.exists() {
            std::fs::rename(file, sqlite::companion(&new_path, suffix))
                .with_context(|| format!("cannot set {} aside", path.display()))?;
        }
    }
    Ok(format!(
        "The history was damaged. It is kept as {}, and a new one is being read from the logs.",
        new_path.display()
    ))
}

/// Erases the history for good.
pub fn clear(path: &Path) -> anyhow::Result<()> {
    Store::open(path)
        .and_then(|store| store.clear(clock::now()))
        .with_context(|| format!("cannot clear the history in {}", path.display()))
}

/// Opens a connection for queries, which does not wait for the writer.
pub fn open_for_reading(path: &Path) -> anyhow::Result<Connection> {
    let connection = sqlite::open_read_only(path)?;
    let format = format_of(&connection)?;
    let newest_known = MIGRATIONS.len();
    if format > newest_known {
        bail!(
            "it has format {format}, from a newer Pitlane, and is left untouched; \
             this one reads up to format {newest_known}"
        );
    }
    Ok(connection)
}

fn format_of(connection: &Connection) -> rusqlite::Result<usize> {
    let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    Ok(format as usize)
}

fn migrate(connection: &mut Connection) -> rusqlite::Result<()> {
    let applied = format_of(connection)?;
    for (format, migration) in (1_u32..).zip(MIGRATIONS).skip(applied) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", format)?;
        transaction.commit()?;
    }
    Ok(())
}

impl Store {
    /// Opens the store for writing, and creates it or brings its format up to date if need be.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        // In WAL mode, `synchronous = NORMAL` survives any crash of ours. Only a power cut can
        // lose the last commits.
        const PRAGMAS: &str = "
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL;
            PRAGMA journal_size_limit = 4194304;
            PRAGMA secure_delete = FAST";
        if path.exists() {
            // This refuses a store of a newer format before anything is written to it.
            open_for_reading(path)?;
        } else {
            // We create the file ourselves, because SQLite gives its other files the same mode.
            files::write_atomically(path, b"")?;
        }
        let mut connection = Connection::open(path)?;
        connection.busy_timeout(LOCK_TIMEOUT)?;
        connection.execute_batch(PRAGMAS)?;
        migrate(&mut connection)?;
        let store = Self { connection };
        store.use_small_cache()?;
        // A sampler that was killed may have left spans unfiled.
        store.file_spans()?;
        Ok(store)
    }

    pub fn use_import_cache(&self, megabytes: u32) -> anyhow::Result<()> {
        self.execute_batch(&format!(
            "PRAGMA cache_size = -{megabytes}000;
             PRAGMA wal_autocheckpoint = 8000"
        ))
    }

    /// Gives back the memory of an import's cache.
    pub fn use_small_cache(&self) -> anyhow::Result<()> {
        self.execute_batch(
            "PRAGMA cache_size = -256;
             PRAGMA wal_autocheckpoint = 1000;
             PRAGMA shrink_memory",
        )
    }

    /// Keeps all that `write` does, or none of it.
    pub fn transact<T>(&self, write: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
        let transaction =
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        let result = write()?;
        transaction.commit()?;
        Ok(result)
    }

    /// Returns the session's key.
    pub fn put_session(&self, profile: &Profile) -> anyhow::Result<i64> {
        const SQL: &str = "
            INSERT INTO sessions VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
            ON CONFLICT DO UPDATE SET
                cwd = coalesce(cwd, ?3),
                title = coalesce(?4, title),
                branch = coalesce(?5, branch),
                model = coalesce(?6, model),
                context_window = coalesce(?7, context_window),
                started_at = min(started_at, ?8),
                ended_at = max(ended_at, ?9),
                own_cost = coalesce(?10, own_cost),
                own_cost_at = coalesce(?11, own_cost_at)
            RETURNING key";
        let values = params![
            profile.agent.key(),
            profile.session_id,
            profile.cwd,
            profile.title,
            profile.branch,
            profile.model,
            profile.context_window.map(u64::cast_signed),
            profile.started_at,
            profile.ended_at,
            profile.own_cost.map(|cost| cost.dollars),
            profile.own_cost.map(|cost| cost.until),
        ];
        Ok(self.query_row(SQL, values, |row| row.get(0))?)
    }

    /// A turn that is already stored under another session stays there, because this session is
    /// then a fork of that one.
    pub fn put_turn(&self, session_key: i64, turn: &Turn) -> anyhow::Result<()> {
        const SQL: &str = "
            INSERT INTO turns VALUES (?1, ?2, ?3, ?4, ?5, ?6)
            ON CONFLICT DO UPDATE SET ended_at = ?4, course = ?6
            WHERE session = ?2";
        let course = serde_json::to_string(&turn.course)?;
        let values = params![
            turn.id,
            session_key,
            turn.started_at,
            turn.ended_at,
            turn.is_continued,
            course,
        ];
        self.execute(SQL, values)
    }

    /// A call that is already stored is replaced only by a version of it with more output.
    pub fn put_call(&self, session_key: i64, call: &ModelCall) -> anyhow::Result<()> {
        const SQL: &str = "
            INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
            ON CONFLICT DO UPDATE SET
                input = ?6, output = ?7, cache_read = ?8, cache_write = ?9, cost = ?10
            WHERE ?7 > output";
        let values = params![
            call.id,
            session_key,
            call.at,
            call.model,
            call.is_subagent,
            call.tokens.input.cast_signed(),
            call.tokens.output.cast_signed(),
            call.tokens.cache_read.cast_signed(),
            call.tokens.cache_write.cast_signed(),
            call.cost,
        ];
        self.execute(SQL, values)
    }

    /// Reports show the span once it has been filed.
    pub fn put_span(&self, session_key: i64, span: Span) -> anyhow::Result<()> {
        const SQL: &str = "INSERT INTO unfiled_spans VALUES (?, ?, ?, ?)";
        let Span(started_at, ended_at, activity) = span;
        let activity = serde_json::to_value(activity)?;
        let values = params![session_key, started_at, ended_at, activity.as_str()];
        self.execute(SQL, values)
    }

    pub fn put_answer(&self, answer: &PastAnswer) -> anyhow::Result<()> {
        Ok(answers::put(&self.connection, answer)?)
    }

    /// Moves the unfiled spans to where reports read them. It writes nothing if there are none.
    pub fn file_spans(&self) -> anyhow::Result<()> {
        const HAS_ANY: &str = "SELECT EXISTS (SELECT 1 FROM unfiled_spans)";
        const FILE: &str = "
            REPLACE INTO spans
            SELECT session, started_at, max(ended_at), activity
            FROM unfiled_spans
            GROUP BY session, started_at;

            UPDATE sessions SET ended_at = max(ended_at, latest)
            FROM (SELECT session, max(ended_at) AS latest FROM unfiled_spans GROUP BY session)
            WHERE key = session;

            DELETE FROM unfiled_spans";
        let has_any: bool = self.connection.query_row(HAS_ANY, [], |row| row.get(0))?;
        if has_any {
            self.transact(|| self.execute_batch(FILE))?;
        }
        Ok(())
    }

    pub fn read_position(&self, log_name: &str) -> anyhow::Result<ReadPosition> {
        const SQL: &str = "SELECT stamp, bookmark FROM sources WHERE name = ?";
        let position = self.query_row(SQL, [log_name], |row| {
            Ok(ReadPosition {
                stamp: row.get(0)?,
                bookmark: row.get(1)?,
            })
        });
        Ok(position.optional()?.unwrap_or_default())
    }

    pub fn put_read_position(
        &self,
        log_name: &str,
        stamp: Option<&str>,
        bookmark: Option<&str>,
    ) -> anyhow::Result<()> {
        const SQL: &str = "REPLACE INTO sources VALUES (?, ?, ?)";
        self.execute(SQL, params![log_name, stamp, bookmark])
    }

    /// Returns zero if the fact was never set.
    pub fn fact(&self, fact: Fact) -> anyhow::Result<Millis> {
        const SQL: &str = "SELECT value FROM facts WHERE name = ?";
        let value = self.query_row(SQL, [fact.name()], |row| row.get(0));
        Ok(value.optional()?.unwrap_or(0))
    }

    pub fn put_fact(&self, fact: Fact, value: Millis) -> anyhow::Result<()> {
        const SQL: &str = "REPLACE INTO facts VALUES (?, ?)";
        self.execute(SQL, params![fact.name(), value])
    }

    /// Deletes what ended before `cutoff`. It writes nothing if no session reaches back so far.
    pub fn prune(&self, cutoff: Millis) -> anyhow::Result<()> {
        const HAS_ANY: &str = "SELECT EXISTS (SELECT 1 FROM sessions WHERE started_at < ?)";
        const STATEMENTS: [&str; 6] = [
            "DELETE FROM turns
             WHERE session IN (SELECT key FROM sessions WHERE started_at < ?1) AND ended_at < ?1",
            "DELETE FROM spans
             WHERE session IN (SELECT key FROM sessions WHERE started_at < ?1) AND ended_at < ?1",
            "DELETE FROM usage
             WHERE session IN (SELECT key FROM sessions WHERE started_at < ?1) AND at < ?1",
            "DELETE FROM sessions WHERE ended_at < ?",
            // An agent's own total is dropped, because it would now be spread over too few calls.
            "UPDATE sessions SET started_at = ?1, own_cost = NULL WHERE started_at < ?1",
            "DELETE FROM sources WHERE stamp ->> 0 < ?",
        ];
        answers::delete_before(&self.connection, cutoff)?;
        let has_any: bool = self
            .connection
            .query_row(HAS_ANY, [cutoff], |row| row.get(0))?;
        if !has_any {
            return Ok(());
        }
        self.transact(|| {
            for sql in STATEMENTS {
                self.execute(sql, [cutoff])?;
            }
            Ok(())
        })
    }

    fn clear(&self, now: Millis) -> anyhow::Result<()> {
        const DELETE_ALL: &str = "
            DELETE FROM sessions;
            DELETE FROM turns;
            DELETE FROM usage;
            DELETE FROM spans;
            DELETE FROM unfiled_spans;
            DELETE FROM sources";
        self.transact(|| {
            self.execute_batch(DELETE_ALL)?;
            answers::delete_before(&self.connection, Millis::MAX)?;
            self.put_fact(Fact::ClearedAt, now)
        })?;
        // Without this, the erased rows would stay in free pages and in the WAL.
        self.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    }

    fn execute(&self, sql: &str, values: impl Params) -> anyhow::Result<()> {
        self.connection.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }

    fn execute_batch(&self, sql: &str) -> anyhow::Result<()> {
        Ok(self.connection.execute_batch(sql)?)
    }

    fn query_row<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T> {
        self.connection.prepare_cached(sql)?.query_row(values, read)
    }
}
