//! How an agent tells of its live sessions, be it through logs, a database or a daemon.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pitlane_shared::{Exit, Millis};

use crate::host::Host;
use crate::models;
use crate::process::{Process, ProcessId};
use crate::reading::{Reading, Task};
use crate::session::{LogRef, Report, Sighting};

/// Any thread may call this to have the tracker poll its registries soon.
pub type Wake = Arc<dyn Fn() + Send + Sync>;

pub trait Source: Sync {
    /// The sessions that have changed since `since`: at least those of the process's folder.
    /// An agent whose registry names every session needs neither this nor `head`.
    fn logs_of(
        &self,
        _process: &Process,
        _home: &Path,
        _since: Millis,
        _host: &dyn Host,
    ) -> Vec<LogHead> {
        Vec::new()
    }

    /// The session that a file is the main log of.
    fn head(&self, _path: &Path) -> Option<LogHead> {
        None
    }

    fn open(&self, log: &LogRef) -> Box<dyn Feed>;

    /// The context window of the reading's model, by the agent's settings or a table.
    fn assumed_window(
        &self,
        reading: &Reading,
        _session: &Sighting,
        _host: &dyn Host,
    ) -> Option<u64> {
        models::window(reading.model.as_deref()?)
    }

    /// The logs that may be a subagent's, the likeliest first.
    fn subagent_logs(&self, _parent: &LogRef, _task: &Task) -> Vec<LogRef> {
        Vec::new()
    }

    /// The store of many sessions, or the log of several files, that a changed file is part of.
    fn store_of(&self, _changed: &Path) -> Option<PathBuf> {
        None
    }

    /// Where the agent itself says which process has which session.
    fn registry(&self, _host: &'static dyn Host, _wake: Wake) -> Option<Box<dyn Registry>> {
        None
    }
}

/// Follows one session.
pub trait Feed: Send {
    /// Takes in what is new.
    fn advance(&mut self) -> io::Result<Progress>;

    /// Does a little of the work that can wait.
    fn backfill(&mut self) -> io::Result<Progress> {
        Ok(Progress::default())
    }

    fn reading(&self) -> &Reading;

    /// Has its reading keep the last prompt and reply. Call it before the first `advance`.
    fn keep_excerpts(&mut self) {}

    /// How long after a file event the change can be read.
    fn settling_ms(&self) -> Millis {
        0
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub has_changed: bool,
    /// What was read is the past, not something that has just happened.
    pub is_history: bool,
    /// The same call should be made again soon.
    pub has_more: bool,
}

/// Enough of a log to tell which process may be writing it.
#[derive(Clone, Debug, PartialEq)]
pub struct LogHead {
    pub log: LogRef,
    pub session_id: Option<String>,
    pub cwd: Option<String>,
    pub started_at: Millis,
    pub modified_at: Millis,
}

pub trait Registry: Send {
    /// Says which folders to look in, and whether the user lets Pitlane ask the agent's daemon.
    fn configure(&mut self, homes: &[PathBuf], may_ask_daemon: bool);

    fn file_changed(&mut self, path: &Path) -> RegistryChange;

    /// Catches what file events have missed. With `is_thorough` it trusts nothing that it
    /// remembers. Returns whether any claim has changed.
    fn poll(&mut self, is_thorough: bool) -> bool;

    fn claims(&self) -> Vec<Claim>;

    /// The processes that have begun to start up and have no session yet, each with since when.
    fn starting(&self) -> Vec<(ProcessId, Millis)> {
        Vec::new()
    }

    /// Forgets a dead process, and says how it ended if the files tell.
    fn remove_exited(&mut self, process: ProcessId) -> Option<Exit>;

    /// How a process ended that died while the sampler was down, if the files in its `home` tell.
    fn past_exit(&self, _process: ProcessId, _home: &Path) -> Option<Exit> {
        None
    }
}

/// What a changed file meant to a registry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegistryChange {
    UnknownFile,
    Nothing,
    /// Only what one process says that it is doing. That is frequent, and needs no new join.
    Status(ProcessId, Option<Report>),
    Claims,
}

/// Exact evidence that a living process has a session.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Claim {
    pub process: ProcessId,
    /// When the session was loaded, if the process runs others too.
    pub shared_since: Option<Millis>,
    /// That shared process is the session's terminal too, and shows one of them at a time.
    pub is_tab: bool,
    pub home: PathBuf,
    pub session_id: Option<String>,
    pub cwd: Option<String>,
    pub log: Option<LogRef>,
    pub title: Option<String>,
    pub report: Option<Report>,
    /// It comes from a version that goes on naming a session after its user has cleared it.
    pub may_be_outdated: bool,
    /// The process is a spare, or has handed its session to another.
    pub is_vacant: bool,
    /// For a background session, the id by which a terminal attaches to it.
    pub job: Option<String>,
    /// For a side chat, the session whose terminal it shares.
    pub shown_with: Option<String>,
}
