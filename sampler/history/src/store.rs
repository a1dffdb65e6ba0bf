//! The history file: opening it whatever state it is in, and writing to it.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail};
use pitlane_shared::{Agent, Millis, Span};
use rusqlite::{Connection, ErrorCode, OptionalExtension, params};

use super::recorder::{ModelCall, Turn};
use crate::{clock, sqlite};

/// Each brings a store from the format before. The number of those applied is its `user_version`.
const MIGRATIONS: &[&str] = &[include_str!("format-1.sql")];
const LOCK_PATIENCE: Duration = Duration::from_millis(500);

pub struct Store {
    pub connection: Connection,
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

/// What is known of a session. An unknown field leaves the stored one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub agent: Agent,
    pub session_id: String,
    pub cwd: Option<String>,
    pub title: Option<String>,
    pub branch: Option<String>,
    pub model: Option<String>,
    pub context_window: Option<u64>,
    pub started_at: Millis,
    pub ended_at: Millis,
    pub own_cost: Option<(f64, Millis)>,
}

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
    let aside = sqlite::companion(path, &format!(".damaged-{}", clock::now()));
    for suffix in ["-wal", "-shm", ""]
        .into_iter()
        .filter(|suffix| sqlite::companion(path, suffix).exists())
    {
        std::fs::rename(
            sqlite::companion(path, suffix),
            sqlite::companion(&aside, suffix),
        )
        .with_context(|| format!("cannot set {} aside", path.display()))?;
    }
    Ok(format!(
        "The history was damaged. It is kept as {}, and a new one is being read from the logs.",
        aside.display()
    ))
}

/// For queries, which do not wait for the writer.
pub fn open_for_reading(path: &Path) -> anyhow::Result<Connection> {
    let connection = sqlite::open_read_only(path)?;
    let format: usize =
        connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
    if format > MIGRATIONS.len() {
        bail!(
            "it has format {format}, from a newer Pitlane, and is left untouched; this one reads up to format {}",
            MIGRATIONS.len()
        );
    }
    Ok(connection)
}

impl Store {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        if path.exists() {
            open_for_reading(path)?;
        } else {
            // SQLite gives its other files the mode of this one.
            crate::files::write_atomically(path, b"")?;
        }
        let mut connection = Connection::open(path)?;
        connection.busy_timeout(LOCK_PATIENCE)?;
        // In WAL mode this survives any crash of ours, and only a power cut can lose the last commits.
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4194304; PRAGMA secure_delete = FAST")?;
        let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        for (number, migration) in (1_u32..).zip(MIGRATIONS).skip(format as usize) {
            let transaction = connection.transaction()?;
            transaction.execute_batch(migration)?;
            transaction.pragma_update(None, "user_version", number)?;
            transaction.commit()?;
        }
        let store = Self { connection };
        store.set_import_cache(None)?;
        // Those that a killed sampler left.
        store.file_spans()?;
        Ok(store)
    }

    /// An import gets a cache of so many MB. `None` gives it back.
    pub fn set_import_cache(&self, megabytes: Option<u32>) -> anyhow::Result<()> {
        let pragmas = match megabytes {
            Some(megabytes) => {
                format!("PRAGMA cache_size = -{megabytes}000; PRAGMA wal_autocheckpoint = 8000")
            }
            None => {
                "PRAGMA cache_size = -256; PRAGMA wal_autocheckpoint = 1000; PRAGMA shrink_memory"
                    .into()
            }
        };
        Ok(self.connection.execute_batch(&pragmas)?)
    }

    /// All of `write` is kept, or none of it.
    pub fn transact<T>(&self, write: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
        let transaction = rusqlite::Transaction::new_unchecked(
            &self.connection,
            rusqlite::TransactionBehavior::Immediate,
        )?;
        let result = write()?;
        transaction.commit()?;
        Ok(result)
    }

    fn run(&self, sql: &str, values: impl rusqlite::Params) -> anyhow::Result<()> {
        Ok(self
            .connection
            .prepare_cached(sql)?
            .execute(values)
            .map(drop)?)
    }

    /// Returns the session's key.
    pub fn put_session(&self, profile: &Profile) -> anyhow::Result<i64> {
        const SQL: &str = "INSERT INTO sessions VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11) ON CONFLICT DO UPDATE SET
            cwd = coalesce(cwd, ?3), title = coalesce(?4, title), branch = coalesce(?5, branch), model = coalesce(?6, model),
            context_window = coalesce(?7, context_window), started_at = min(started_at, ?8), ended_at = max(ended_at, ?9),
            own_cost = coalesce(?10, own_cost), own_cost_at = coalesce(?11, own_cost_at) RETURNING key";
        let Profile {
            agent,
            session_id,
            cwd,
            title,
            branch,
            model,
            context_window,
            started_at,
            ended_at,
            own_cost,
        } = profile;
        let (window, (cost, cost_at)) = (context_window.map(u64::cast_signed), own_cost.unzip());
        let values = params![
            agent.key(),
            session_id,
            cwd,
            title,
            branch,
            model,
            window,
            started_at,
            ended_at,
            cost,
            cost_at
        ];
        Ok(self
            .connection
            .prepare_cached(SQL)?
            .query_row(values, |row| row.get(0))?)
    }

    /// A turn that is stored as another session's stays so: this one is a fork of that.
    pub fn put_turn(&self, session: i64, turn: &Turn) -> anyhow::Result<()> {
        const SQL: &str = "INSERT INTO turns VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE SET ended_at = ?4, course = ?6 WHERE session = ?2";
        let values = params![
            turn.id,
            session,
            turn.started_at,
            turn.ended_at,
            turn.is_continued,
            serde_json::to_string(&turn.course)?
        ];
        self.run(SQL, values)
    }

    pub fn put_call(&self, session: i64, call: &ModelCall) -> anyhow::Result<()> {
        const SQL: &str = "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) ON CONFLICT DO UPDATE SET
            input = ?6, output = ?7, cache_read = ?8, cache_write = ?9, cost = ?10 WHERE ?7 > output";
        let [input, output, cache_read, cache_write] = call.tokens.parts().map(u64::cast_signed);
        self.run(
            SQL,
            params![
                call.id,
                session,
                call.at,
                call.model,
                call.is_subagent,
                input,
                output,
                cache_read,
                cache_write,
                call.cost
            ],
        )
    }

    /// Reports show it once it has been filed.
    pub fn put_span(
        &self,
        session: i64,
        Span(started_at, ended_at, activity): Span,
    ) -> anyhow::Result<()> {
        self.run(
            "INSERT INTO unfiled_spans VALUES (?, ?, ?, ?)",
            params![
                session,
                started_at,
                ended_at,
                serde_json::to_value(activity)?.as_str()
            ],
        )
    }

    /// It writes nothing if there are none.
    pub fn file_spans(&self) -> anyhow::Result<()> {
        const SQL: &str = "REPLACE INTO spans SELECT session, started_at, max(ended_at), activity FROM unfiled_spans GROUP BY 1, 2;
            UPDATE sessions SET ended_at = max(ended_at, latest) FROM (SELECT session, max(ended_at) AS latest FROM unfiled_spans GROUP BY 1) WHERE key = session;
            DELETE FROM unfiled_spans";
        let has_any = self.connection.query_row(
            "SELECT EXISTS (SELECT 1 FROM unfiled_spans)",
            [],
            |row| row.get(0),
        )?;
        if has_any {
            self.transact(|| Ok(self.connection.execute_batch(SQL)?))
        } else {
            Ok(())
        }
    }

    /// A log's stamp and bookmark.
    pub fn source(&self, name: &str) -> anyhow::Result<(Option<String>, Option<String>)> {
        let mut statement = self
            .connection
            .prepare_cached("SELECT stamp, bookmark FROM sources WHERE name = ?")?;
        Ok(statement
            .query_row([name], |row| Ok((row.get(0)?, row.get(1)?)))
            .optional()?
            .unwrap_or_default())
    }

    pub fn put_source(
        &self,
        name: &str,
        stamp: Option<&str>,
        bookmark: Option<&str>,
    ) -> anyhow::Result<()> {
        self.run(
            "REPLACE INTO sources VALUES (?, ?, ?)",
            params![name, stamp, bookmark],
        )
    }

    /// Zero if it was never set.
    pub fn fact(&self, fact: Fact) -> anyhow::Result<Millis> {
        let mut statement = self
            .connection
            .prepare_cached("SELECT value FROM facts WHERE name = ?")?;
        Ok(statement
            .query_row([fact.name()], |row| row.get(0))
            .optional()?
            .unwrap_or(0))
    }

    pub fn put_fact(&self, fact: Fact, value: Millis) -> anyhow::Result<()> {
        self.run(
            "REPLACE INTO facts VALUES (?, ?)",
            params![fact.name(), value],
        )
    }

    /// Forgets what ended before `horizon`. It writes nothing if nothing did.
    pub fn prune(&self, horizon: Millis) -> anyhow::Result<()> {
        let is_due: bool = self.connection.query_row(
            "SELECT EXISTS (SELECT 1 FROM sessions WHERE started_at < ?)",
            [horizon],
            |row| row.get(0),
        )?;
        let forget = || {
            for (table, time) in [
                ("turns", "ended_at"),
                ("spans", "ended_at"),
                ("usage", "at"),
            ] {
                self.run(&format!("DELETE FROM {table} WHERE session IN (SELECT key FROM sessions WHERE started_at < ?1) AND {time} < ?1"), [horizon])?;
            }
            self.run("DELETE FROM sessions WHERE ended_at < ?", [horizon])?;
            // An agent's own total would now be spread over too little.
            self.run(
                "UPDATE sessions SET started_at = ?1, own_cost = NULL WHERE started_at < ?1",
                [horizon],
            )?;
            self.run("DELETE FROM sources WHERE stamp ->> 0 < ?", [horizon])
        };
        if is_due {
            self.transact(forget)
        } else {
            Ok(())
        }
    }

    pub fn clear(&self, now: Millis) -> anyhow::Result<()> {
        self.transact(|| {
            self.connection.execute_batch(
                "DELETE FROM sessions; DELETE FROM turns; DELETE FROM usage; DELETE FROM spans; DELETE FROM unfiled_spans; DELETE FROM sources",
            )?;
            self.put_fact(Fact::ClearedAt, now)
        })?;
        // Or the erased rows would linger in free pages and the WAL.
        Ok(self
            .connection
            .execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?)
    }
}
