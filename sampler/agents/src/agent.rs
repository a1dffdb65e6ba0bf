//! The parts that make up the support for one agent.

use std::io;
use std::path::{Path, PathBuf};

use pitlane_core::agent::Description;
use pitlane_core::event::Sink;
use pitlane_core::models;
use pitlane_core::reading::Reading;
use pitlane_core::session::LogRef;
use pitlane_core::source::{LogHead, Source};
use pitlane_core::tracker::AgentSource;
use pitlane_shared::Millis;

use crate::answering::Answering;
use crate::hooks::Hooks;
use crate::log::{self, Parser};

pub struct KnownAgent {
    pub description: &'static Description,
    /// How its live sessions are found and followed.
    pub source: &'static dyn Source,
    pub archive: &'static dyn Archive,
    pub hooks: &'static dyn Hooks,
    pub answering: Option<&'static dyn Answering>,
}

/// Gives the word that stands for a text in a redacted log. The same text always gets the same one.
pub type StandIn<'a> = &'a mut dyn FnMut(&str) -> String;

/// All that an agent has recorded, old sessions and subagents' too. The history is made from it.
pub trait Archive: Sync {
    /// A parser for one log.
    fn parser(&self) -> Box<dyn Parser>;

    /// The folders under which its logs are.
    fn log_folders(&self, _home: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Where the logs of a live session's subagents are.
    fn subagent_folders(&self, log: &Path) -> Vec<PathBuf> {
        vec![log.with_extension("")]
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
        if log::is_packed(&log.path) {
            return log::read_packed(&log.path, self.parser(), out);
        }
        log::read_whole(&log.path, self.parser(), out)
    }

    /// For fuzzing an agent that has a store: reads a session from the store's rows as text.
    fn read_rows(&self, _rows: &str) -> Option<Reading> {
        None
    }

    /// For a file that is one session of a store, or one of a session's several: that session.
    fn session_at(&self, _file: &Path) -> Option<LogRef> {
        None
    }

    /// For a session of a store, or of several files: all that is read of it, as one record that
    /// `parser` reads.
    fn export(&self, _log: &LogRef) -> io::Result<serde_json::Value> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// The names of its built-in tools, and any other texts and keys that a redacted log keeps
    /// whole.
    fn own_words(&self) -> &'static [&'static str] {
        &[]
    }

    /// Its keys for a version, a model or a time, whose values a redacted log keeps if they are one
    /// word.
    fn own_keys(&self) -> &'static [&'static str] {
        &[]
    }

    /// For a text that the parser looks into: what must be left of it in a redacted log.
    fn redact(&self, _text: &str, _stand_in: StandIn) -> Option<String> {
        None
    }

    /// The folder of a session whose log does not name it.
    fn folder_of(&self, _log: &Path) -> Option<String> {
        None
    }

    /// The context window of a session whose log does not state it.
    fn window_of(&self, model: &str) -> Option<u64> {
        models::window(model)
    }

    /// For an agent whose logs lack them: each session's id and title, the latest last.
    fn titles(&self, _home: &Path) -> Vec<(String, String)> {
        Vec::new()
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
