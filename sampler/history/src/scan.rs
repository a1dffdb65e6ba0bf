//! Finds the logs that have changed since they were last read into the store.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use pitlane_shared::Millis;

use super::agent_log::AgentLog;
use super::store::Store;
use crate::clock;
use pitlane_agents::all;
use pitlane_agents::kit::files::{self, Stamp};
use pitlane_agents::kit::sqlite;
use pitlane_core::source::LogHead;
use pitlane_core::time;

/// A log that has not changed for this long is not expected to grow.
const GROWING_MS: Millis = 10 * 60_000;
/// How many levels of an agent's log folder are searched.
const LOG_FOLDER_DEPTH: usize = 5;
/// How many levels of the folder beside a log are searched for its subagents' logs.
const SUBAGENT_FOLDER_DEPTH: usize = 3;

/// A log as it was when it was found.
pub struct FoundLog {
    pub agent_log: AgentLog,
    /// Differs whenever the log has changed. It is a JSON array whose first item is the time of
    /// the last change, which the store relies on when it prunes.
    pub stamp: String,
    pub modified_at: Millis,
    pub bytes: u64,
    /// The store has read none of it.
    pub is_new: bool,
}

/// The changed logs in all the agents' homes.
pub fn in_folders(
    store: &Store,
    folders: &[(&'static str, PathBuf)],
    cutoff: Millis,
) -> anyhow::Result<Vec<FoundLog>> {
    let mut search = Search::new(store, cutoff);
    for (agent, home) in folders {
        let archive = all::by_id(agent).archive;
        for database in archive.stores(home) {
            search.check_file(agent, database)?;
        }
        for folder in archive.log_folders(home) {
            search.check_folder(agent, &folder, LOG_FOLDER_DEPTH)?;
        }
    }
    Ok(search.changed)
}

/// The changed ones among live sessions' logs and their subagents' logs.
pub fn among_live_logs<'a>(
    store: &Store,
    live_logs: impl Iterator<Item = &'a AgentLog>,
    cutoff: Millis,
) -> anyhow::Result<Vec<FoundLog>> {
    let mut search = Search::new(store, cutoff);
    let mut searched = HashSet::new();
    for AgentLog { agent, log } in live_logs {
        for folder in all::by_id(agent).archive.subagent_folders(&log.path) {
            if searched.insert(folder.clone()) {
                search.check_folder(agent, &folder, SUBAGENT_FOLDER_DEPTH)?;
            }
        }
        search.check_file(agent, log.path.clone())?;
    }
    Ok(search.changed)
}

/// When any log in the agents' homes last changed.
pub fn latest_change(folders: &[(&'static str, PathBuf)]) -> Option<Millis> {
    let mut logs = Vec::new();
    for (agent, home) in folders {
        let archive = all::by_id(agent).archive;
        for store in archive.stores(home) {
            logs.push(sqlite::companion(&store, "-wal"));
            logs.extend(files::walk(&store, LOG_FOLDER_DEPTH));
            logs.push(store);
        }
        for folder in archive.log_folders(home) {
            logs.extend(files::walk(&folder, LOG_FOLDER_DEPTH));
        }
    }
    logs.iter().filter_map(|log| files::modified_at(log)).max()
}

/// Whether a log has changed so recently that it is expected to change again.
pub fn may_grow(modified_at: Millis) -> bool {
    clock::now() - modified_at < GROWING_MS
}

struct Search<'a> {
    store: &'a Store,
    /// A log that last changed before this is left out.
    cutoff: Millis,
    changed: Vec<FoundLog>,
}

impl<'a> Search<'a> {
    fn new(store: &'a Store, cutoff: Millis) -> Self {
        Self {
            store,
            cutoff,
            changed: Vec::new(),
        }
    }

    fn check_folder(
        &mut self,
        agent: &'static str,
        folder: &Path,
        depth: usize,
    ) -> anyhow::Result<()> {
        let archive = all::by_id(agent).archive;
        for path in files::walk(folder, depth) {
            if archive.is_log(&path) {
                self.check_file(agent, path)?;
            }
        }
        Ok(())
    }

    /// The file is either the log of one session, or a database that holds many.
    fn check_file(&mut self, agent: &'static str, path: PathBuf) -> anyhow::Result<()> {
        if let Some(sessions) = all::by_id(agent).archive.sessions_in(&path, self.cutoff) {
            for head in sessions.unwrap_or_default() {
                self.keep_if_changed(FoundLog::in_database(agent, &path, head))?;
            }
        } else if let Some(found) = FoundLog::of_file(agent, path) {
            self.keep_if_changed(found)?;
        }
        Ok(())
    }

    fn keep_if_changed(&mut self, mut found: FoundLog) -> anyhow::Result<()> {
        if found.modified_at < self.cutoff {
            return Ok(());
        }
        let position = self.store.read_position(&found.agent_log.name())?;
        if position.stamp.as_ref() != Some(&found.stamp) {
            found.is_new = position.stamp.is_none() && position.bookmark.is_none();
            self.changed.push(found);
        }
        Ok(())
    }
}

impl FoundLog {
    fn of_file(agent: &'static str, path: PathBuf) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        if !metadata.is_file() {
            return None;
        }
        let bytes = metadata.len();
        let modified_at = time::millis(metadata.modified().ok()?);
        let log = path.into();
        Some(Self {
            agent_log: AgentLog { agent, log },
            stamp: format!("[{modified_at},{bytes}]"),
            modified_at,
            bytes,
            is_new: false,
        })
    }

    fn in_database(agent: &'static str, database: &Path, head: LogHead) -> Self {
        let modified_at = head.modified_at;
        // A session's own time does not move with each of its messages, so a recent session is
        // read again after any write to its database.
        let written_at = if may_grow(modified_at) {
            time::millis(latest_write(database))
        } else {
            0
        };
        let log = head.log;
        Self {
            agent_log: AgentLog { agent, log },
            stamp: format!("[{modified_at},{written_at}]"),
            modified_at,
            bytes: 1,
            is_new: false,
        }
    }
}

fn latest_write(database: &Path) -> SystemTime {
    let modified = |path: &Path| Stamp::of(path)?.modified;
    let wal = sqlite::companion(database, "-wal");
    let latest = modified(database).max(modified(&wal));
    latest.unwrap_or(UNIX_EPOCH)
}
