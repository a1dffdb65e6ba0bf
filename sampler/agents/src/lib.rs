//! What is particular to each agent. `docs/adding-an-agent.md` says what a new one takes.

mod claude;
pub mod codex;
mod gemini;
pub mod opencode;
mod other;
mod pi;
mod recognise;
#[cfg(test)]
mod testing;

use std::io;
use std::path::{Path, PathBuf};

use pitlane_shared::{Agent, AlertSettings, Exit, Millis};

pub use self::recognise::read_any;
use crate::engine::Report;
use crate::files::modified_at;
use crate::hooks::Setup;
use crate::log::json::Object;
use crate::log::{Feed, LogFeed, Parser, Reading, Sink, Task};
use crate::paths::Paths;
use crate::process::{Invocation, Process, ProcessId};

pub static ALL: &[&dyn Adapter] = &[
    &claude::Claude,
    &codex::Codex,
    &gemini::Gemini,
    &pi::Pi,
    &opencode::Opencode,
    &other::Other,
];

/// Looks up a variable in the environment of the sampler, or of an agent's process.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

pub trait Adapter: Sync {
    fn agent(&self) -> Agent;

    /// The variables that the other methods read from a process.
    fn variables(&self) -> &'static [&'static str];

    /// The agent's folder, for a user whose home is `user_home`.
    fn home(&self, user_home: &Path, variables: Variables) -> Option<PathBuf>;

    /// Whether a command line starts a session, and not a helper or a one-off subcommand.
    fn is_session(&self, command: &Invocation) -> bool;

    /// The folders to watch, each with how many levels of subfolders.
    fn trees(&self, home: &Path) -> Vec<(PathBuf, usize)>;

    /// The sessions that have changed since `since`: at least those of the process's folder.
    fn logs_in(&self, home: &Path, process: &Process, since: Millis) -> Vec<LogHead>;

    /// The session that a file is the main log of.
    fn head(&self, path: &Path) -> Option<LogHead>;

    fn parser(&self) -> fn() -> Box<dyn Parser>;

    fn open(&self, log: &LogRef) -> Box<dyn Feed> {
        Box::new(LogFeed::new(log.path.clone(), self.parser()))
    }

    /// Where all its logs are, old ones and subagents' too.
    fn log_folders(&self, _home: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether a file in one of those is a log.
    fn is_log(&self, path: &Path) -> bool {
        path.extension()
            .is_some_and(|extension| extension == "jsonl")
    }

    /// For an agent that keeps many sessions in one place: those places.
    fn stores(&self, _home: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The store that a changed file is a part of.
    fn store_of(&self, _changed: &Path) -> Option<PathBuf> {
        None
    }

    /// The sessions of a store, subagents' too, that have changed since `since`, or `None` if it is no store.
    fn sessions_in(&self, _store: &Path, _since: Millis) -> Option<io::Result<Vec<LogHead>>> {
        None
    }

    /// Tells the whole of a session that is not kept as lines.
    fn replay(&self, log: &LogRef, out: &mut dyn Sink) -> io::Result<()> {
        crate::log::read_whole(&log.path, self.parser()(), out)
    }

    /// The folder of a session whose log does not name it.
    fn folder_of(&self, _log: &Path) -> Option<String> {
        None
    }

    /// The parent session of a subagent whose log does not name it.
    fn parent_of(&self, _log: &Path) -> Option<String> {
        None
    }

    /// What the terminal's title holds while the agent waits for approval.
    fn asking_title(&self) -> Option<&'static str> {
        None
    }

    /// For an agent whose process runs several sessions: the variable that names a command's own.
    fn thread_variable(&self) -> Option<&'static str> {
        None
    }

    /// Pitlane's alert settings, with whatever the agent's own settings say over them.
    fn alert_settings(&self, _home: &Path, settings: AlertSettings) -> AlertSettings {
        settings
    }

    /// Files in which the agent itself says which process has which session.
    fn registry(&self) -> Option<Box<dyn Registry>> {
        None
    }

    fn subagent_log(&self, _parent: &LogRef, _task: &Task) -> Option<LogRef> {
        None
    }

    /// The context window of the reading's model, by the agent's settings or a table.
    fn assumed_window(
        &self,
        reading: &Reading,
        _home: Option<&Path>,
        _process: Option<&Process>,
    ) -> Option<u64> {
        crate::models::window(reading.model.as_deref()?)
    }

    /// The command that takes up a session again, word by word.
    fn resume_command<'a>(&self, session_id: &'a str) -> Option<Vec<&'a str>>;

    /// How `pitlane hooks install` sets this agent up.
    fn hook_setup(&self, _home: &Path, _paths: &Paths) -> Option<Setup> {
        None
    }
}

pub trait Registry: Send {
    /// Takes in a changed file.
    fn notice(&mut self, path: &Path) -> FileChange;

    /// The safety net behind `notice`; `is_thorough` trusts nothing that it remembers. Returns whether anything changed.
    fn poll(&mut self, homes: &[PathBuf], is_thorough: bool) -> bool;

    fn claims(&self) -> Vec<Claim>;

    /// Forgets a dead process, and says how it ended if the files tell.
    fn bury(&mut self, process: ProcessId) -> Option<Exit>;
}

/// What a changed file meant.
#[derive(Clone, Copy)]
pub enum FileChange {
    UnknownFile,
    NoChange,
    /// Only what one process says that it is doing. That is frequent, and calls for no new survey.
    Status(ProcessId, Option<Report>),
    Claims,
}

/// Exact evidence that a living process has a session.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Claim {
    pub process: ProcessId,
    /// When the session was loaded, if the process runs others too.
    pub shared_since: Option<Millis>,
    pub home: PathBuf,
    pub session_id: Option<String>,
    pub cwd: Option<String>,
    pub log: Option<LogRef>,
    pub title: Option<String>,
    pub report: Option<Report>,
}

/// Where a session is recorded.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct LogRef {
    pub path: PathBuf,
    /// Which session, where one file holds many.
    pub session: Option<String>,
}

impl From<PathBuf> for LogRef {
    fn from(path: PathBuf) -> Self {
        Self {
            path,
            session: None,
        }
    }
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

impl LogHead {
    /// Reads as little of a log's start as names its session.
    fn read(path: &Path, parser: Box<dyn Parser>) -> Option<Self> {
        let modified_at = modified_at(path)?;
        Self::of(
            path.to_owned().into(),
            &crate::log::read_start(path, parser)?,
            modified_at,
        )
    }

    fn of(log: LogRef, reading: &Reading, modified_at: Millis) -> Option<Self> {
        let (session_id, cwd, started_at) = (
            reading.session_id.clone(),
            reading.cwd.clone(),
            reading.started_at.unwrap_or(modified_at),
        );
        (!reading.is_subagent).then_some(Self {
            log,
            session_id,
            cwd,
            started_at,
            modified_at,
        })
    }
}

pub fn of(agent: Agent) -> &'static dyn Adapter {
    ALL.iter()
        .copied()
        .find(|adapter| adapter.agent() == agent)
        .unwrap_or(&other::Other)
}

pub fn variables() -> impl Iterator<Item = &'static str> {
    ALL.iter()
        .flat_map(|adapter| adapter.variables())
        .copied()
        .chain([crate::paths::HOME_VARIABLE])
}

/// Ids from files and posts go into paths, so they must be plain.
pub fn is_plain_id(id: &str) -> bool {
    (1..=128).contains(&id.len())
        && id
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

/// The argument that says most about a tool call, under the names that the agents give it.
pub fn summarise_call<'a>(arguments: &Object<'a>) -> Option<std::borrow::Cow<'a, str>> {
    [
        "command",
        "cmd",
        "file_path",
        "filePath",
        "pattern",
        "path",
        "url",
        "query",
        "description",
        "agent_name",
        "skill",
    ]
    .into_iter()
    .find_map(|key| {
        arguments
            .get(key)
            .text()
            .or_else(|| arguments.get(key).items().last()?.text())
    })
}
