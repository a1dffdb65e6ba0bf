//! The parts that make up the support for one agent.

use std::io;
use std::path::{Path, PathBuf};

use pitlane_core::agent::Description;
use pitlane_core::event::Sink;
use pitlane_core::reading::Reading;
use pitlane_core::session::LogRef;
use pitlane_core::source::{LogHead, Source};
use pitlane_core::tracker::AgentSource;
use pitlane_shared::Millis;

use crate::hooks::Hooks;
use crate::log::{self, Parser};

pub struct KnownAgent {
    pub description: &'static Description,
    /// How its live sessions are found and followed.
    pub source: &'static dyn Source,
    pub archive: &'static dyn Archive,
    pub hooks: &'static dyn Hooks,
}

/// All that an agent has recorded, old sessions and subagents' too. The history is made from it.
pub trait Archive: Sync {
    /// A parser for one log.
    fn parser(&self) -> Box<dyn Parser>;

    /// The folders under which its logs are.
    fn log_folders(&self, _home: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether a file under one of those is a log.
    fn is_log(&self, path: &Path) -> bool {
        path.extension()
            .is_some_and(|extension| extension == "jsonl")
    }

    /// For an agent that keeps many sessions in one place: those places.
    fn stores(&self, _home: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The sessions of a store that have changed since `since`, or `None` if it is no store.
    fn sessions_in(&self, _store: &Path, _since: Millis) -> Option<io::Result<Vec<LogHead>>> {
        None
    }

    /// Tells the whole of a session that is not kept as lines.
    fn replay(&self, log: &LogRef, out: &mut dyn Sink) -> io::Result<()> {
        log::read_whole(&log.path, self.parser(), out)
    }

    /// For fuzzing an agent that has a store: reads a session from the store's rows as text.
    fn read_rows(&self, _rows: &str) -> Option<Reading> {
        None
    }

    /// The folder of a session whose log does not name it.
    fn folder_of(&self, _log: &Path) -> Option<String> {
        None
    }

    /// The parent session of a subagent whose log does not name it.
    fn parent_of(&self, _log: &Path) -> Option<String> {
        None
    }
}

impl KnownAgent {
    pub fn for_tracking(&self) -> AgentSource {
        AgentSource {
            agent: self.description,
            source: self.source,
        }
    }
}
