//! Opens the history file, and writes to it.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use anyhow::bail;
use pitlane_agents::kit::{files, sqlite};
use pitlane_shared::{Millis, PastAnswer, Span};
use rusqlite::{
    Connection, OptionalExtension, Params, Row, Transaction, TransactionBehavior, params,
};

use crate::answers;
use crate::rows::{Look, Profile};

const FORMAT_2: &str = include_str!("format-2.sql");
/// Each brings a store up from the format before. A store's `user_version` counts those applied.
const MIGRATIONS: &[&str] = &[include_str!("format-1.sql"), FORMAT_2];
const LOCK_TIMEOUT: Duration = Duration::from_millis(500);

pub struct Store {
    pub(crate) connection: Connection,
    /// If not, no row has to be looked for in the tables of format 1.
    pub(super) has_old_rows: bool,
}

/// Something about the store as a whole.
#[derive(Clone, Copy)]
pub enum Fact {
    /// Nothing from before this time is read in again.
    ClearedAt,
    /// How long the last sampler kept things.
    SamplerRetention,
    /// The last that any settings have stated.
    StatedRetention,
    /// Reports leave out what is older than this.
    RetentionInForce,
    /// What is from before this time is deleted, if a later run finds the same.
    ProposedCutoff,
    ProposedAt,
    DeletedBefore,
}

impl Fact {
    fn name(self) -> &'static str {
        match self {
            Self::ClearedAt => "cleared_at",
            Self::SamplerRetention => "retention_ms",
            Self::StatedRetention => "stated_retention_ms",
            Self::RetentionInForce => "retention_in_force_ms",
            Self::ProposedCutoff => "proposed_cutoff",
            Self::ProposedAt => "proposed_at",
            Self::DeletedBefore => "deleted_before",
        }
    }

    /// Zero if it was never set.
    pub fn read(self, connection: &Connection) -> rusqlite::Result<Millis> {
        let mut statement = connection.prepare_cached("SELECT value FROM facts WHERE name = ?")?;
        let value = statement.query_row([self.name()], |row| row.get(0));
        Ok(value.optional()?.unwrap_or(0))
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

/// Waits until no other process is making, replacing or importing into the store, and keeps them
/// out until the result is dropped.
pub fn lock(path: &Path) -> std::io::Result<File> {
    let file = File::create(sqlite::companion(path, ".lock"))?;
    file.lock()?;
    Ok(file)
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
    // An older sampler may still be running, or the disk may be too full for the migration.
    if format == 1 {
        let as_empty_stand_ins = FORMAT_2.replace("CREATE TABLE", "CREATE TEMP TABLE");
        connection.execute_batch("PRAGMA temp_store = MEMORY")?;
        connection.execute_batch(&as_empty_stand_ins)?;
    }
    Ok(connection)
}

pub(super) fn remove_database(path: &Path) -> std::io::Result<()> {
    let files = ["-wal", "-shm", ""].map(|suffix| sqlite::companion(path, suffix));
    let mut present = files.into_iter().filter(|file| file.exists());
    present.try_for_each(std::fs::remove_file)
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
        // Every log is read again, for the figures of the new format.
        transaction.execute_batch("DELETE FROM sources")?;
        transaction.pragma_update(None, "user_version", format)?;
        transaction.commit()?;
    }
    Ok(())
}

impl Store {
    /// Opens the store for writing, and creates it or brings its format up to date if need be.
    /// The caller holds the `lock`.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        // In WAL mode, `synchronous = NORMAL` survives any crash of ours. Only a power cut can
        // lose the last commits.
        const PRAGMAS: &str = "
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL;
            PRAGMA journal_size_limit = 4194304;
            PRAGMA secure_delete = FAST";
        const HAS_OLD_ROWS: &str =
            "SELECT EXISTS (SELECT 1 FROM usage) OR EXISTS (SELECT 1 FROM turns)";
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
        let has_old_rows = connection.query_row(HAS_OLD_ROWS, [], |row| row.get(0))?;
        let store = Self {
            connection,
            has_old_rows,
        };
        store.use_small_cache()?;
        // A sampler that was killed may have left spans unfiled.
        store.file_spans()?;
        Ok(store)
    }

    pub fn use_import_cache(&self) -> anyhow::Result<()> {
        self.execute_batch(
            "PRAGMA cache_size = -10000;
             PRAGMA wal_autocheckpoint = 8000",
        )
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
            profile.agent,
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

    pub fn session_key(&self, agent: &str, session_id: &str) -> anyhow::Result<Option<i64>> {
        const SQL: &str = "SELECT key FROM sessions WHERE agent = ? AND session_id = ?";
        let key = self.query_row(SQL, [agent, session_id], |row| row.get(0));
        Ok(key.optional()?)
    }

    pub fn put_main_log(
        &self,
        session_key: i64,
        path: &Path,
        profile: &Profile,
    ) -> anyhow::Result<()> {
        const SQL: &str = "
            INSERT INTO main_logs VALUES (?1, ?2, ?3)
            ON CONFLICT DO UPDATE SET path = ?2, own_cost_weight = iif(?4, ?3, own_cost_weight)";
        let weight = profile.own_cost.and_then(|cost| cost.weight);
        self.execute(
            SQL,
            params![
                session_key,
                path.to_string_lossy(),
                weight,
                profile.own_cost.is_some()
            ],
        )
    }

    pub fn put_title(&self, agent: &str, session_id: &str, title: &str) -> anyhow::Result<()> {
        const SQL: &str = "
            UPDATE sessions SET title = ?3 WHERE agent = ?1 AND session_id = ?2 AND title IS NOT ?3";
        self.execute(SQL, [agent, session_id, title])
    }

    /// Of the sessions that have been active since some time, the folders that `put_folder` has not had.
    pub fn new_folders(&self, since: Millis) -> anyhow::Result<Vec<String>> {
        const SQL: &str = "
            SELECT DISTINCT cwd FROM sessions
            WHERE ended_at >= ? AND cwd IS NOT NULL AND cwd NOT IN (SELECT cwd FROM folders)";
        let mut statement = self.connection.prepare_cached(SQL)?;
        let folders = statement.query_map([since], |row| row.get(0))?;
        Ok(folders.collect::<Result<_, _>>()?)
    }

    pub fn put_folder(&self, cwd: &str, repository: Option<&str>) -> anyhow::Result<()> {
        self.execute(
            "REPLACE INTO folders VALUES (?, ?)",
            params![cwd, repository],
        )
    }

    pub fn put_look(&self, session_key: i64, at: Millis, look: &Look) -> anyhow::Result<()> {
        let json = serde_json::to_string(look)?;
        self.execute(
            "REPLACE INTO looks VALUES (?, ?, ?)",
            params![session_key, at, json],
        )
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
            INSERT INTO spans
            SELECT session, started_at, max(ended_at), activity
            FROM unfiled_spans
            GROUP BY session, started_at
            ON CONFLICT DO UPDATE SET ended_at = excluded.ended_at, activity = excluded.activity
            WHERE excluded.ended_at >= ended_at;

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
        Ok(fact.read(&self.connection)?)
    }

    /// It writes nothing if the fact is so already.
    pub fn put_fact(&self, fact: Fact, value: Millis) -> anyhow::Result<()> {
        if self.fact(fact)? == value {
            return Ok(());
        }
        self.execute(
            "REPLACE INTO facts VALUES (?, ?)",
            params![fact.name(), value],
        )
    }

    pub(super) fn execute(&self, sql: &str, values: impl Params) -> anyhow::Result<()> {
        self.connection.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }

    pub(super) fn execute_batch(&self, sql: &str) -> anyhow::Result<()> {
        Ok(self.connection.execute_batch(sql)?)
    }

    pub(super) fn query_row<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T> {
        self.connection.prepare_cached(sql)?.query_row(values, read)
    }
}
