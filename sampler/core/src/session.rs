//! What a session is, and the things that it may have.

use std::path::PathBuf;
use std::sync::Arc;

use pitlane_shared::{Millis, RequestKind};
use serde::{Deserialize, Serialize};

use crate::agent::{Badge, Description};
use crate::process::{Process, ProcessId};

/// A session is an agent and its own id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionKey {
    pub agent: &'static str,
    pub name: SessionName,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SessionName {
    Id(Arc<str>),
    /// Its id is not known, or is that of a session in another process too.
    Process(ProcessId),
}

/// Where a session is recorded.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LogRef {
    pub path: PathBuf,
    /// Which session, where one file holds many.
    pub session: Option<String>,
}

/// A session as it was last found: its process, its terminal, its log and its own word.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    pub agent: &'static Description,
    /// The id that its posts give an agent which has no description of its own.
    pub guest: Option<String>,
    /// The process whose death ends the session.
    pub process: Option<Arc<Process>>,
    /// The log may be that of another process in the same folder, so nothing of this one is shown.
    pub is_join_in_doubt: bool,
    /// The process runs other sessions too, so its CPU and sockets say nothing of this one.
    pub is_process_shared: bool,
    /// For a shared or a background process, the one that shows this session in a terminal.
    pub viewer: Option<Viewer>,
    /// For a background session, the id by which a terminal attaches to it.
    pub job: Option<String>,
    pub home: Option<PathBuf>,
    pub session_id: Option<String>,
    pub cwd: Option<String>,
    pub log: Option<LogRef>,
    pub title: Option<String>,
    pub report: Option<Report>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Viewer {
    pub process: Arc<Process>,
    pub is_certain: bool,
}

/// What an agent says that it is doing, and since when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Report {
    pub status: Status,
    pub at: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Idle {
        has_background_work: bool,
    },
    /// Without `is_certain` it may be the flicker of a local command.
    Busy {
        is_certain: bool,
    },
    Compacting,
    Waiting(RequestKind),
    /// A dialog holds up its start, such as whether to trust the folder.
    SettingUp,
    /// A menu that the user opened, or a notice that blocks a turn.
    Menu,
    /// It says only that nobody is being asked. Its log and hooks tell the rest.
    NotWaiting,
    /// It has announced itself and given no status. Its log and hooks tell everything.
    Unstated,
}

/// A session that was on the board when the sampler last stopped.
#[derive(Clone, Debug, Default)]
pub struct KnownSession {
    pub agent: String,
    pub guest: Option<String>,
    pub process: Option<ProcessId>,
    /// When its process and its viewer started, by the clock as it was then.
    pub process_starts: Vec<(ProcessId, Millis)>,
    pub is_process_shared: bool,
    pub is_join_in_doubt: bool,
    pub has_ended: bool,
    pub is_waiting: bool,
    pub session_id: Option<String>,
    pub cwd: Option<String>,
    pub home: Option<PathBuf>,
    pub log: Option<LogRef>,
}

impl SessionKey {
    pub fn with_id(agent: &'static str, id: &str) -> Self {
        Self {
            agent,
            name: SessionName::Id(id.into()),
        }
    }

    pub fn of_process(agent: &'static str, process: ProcessId) -> Self {
        Self {
            agent,
            name: SessionName::Process(process),
        }
    }
}

impl From<PathBuf> for LogRef {
    fn from(path: PathBuf) -> Self {
        Self {
            path,
            session: None,
        }
    }
}

impl Viewer {
    pub fn certain(process: &Arc<Process>) -> Self {
        Self {
            process: process.clone(),
            is_certain: true,
        }
    }
}

impl Sighting {
    /// Nothing is known of it but its agent.
    pub fn of(agent: &'static Description) -> Self {
        Self {
            agent,
            guest: None,
            process: None,
            is_join_in_doubt: false,
            is_process_shared: false,
            viewer: None,
            job: None,
            home: None,
            session_id: None,
            cwd: None,
            log: None,
            title: None,
            report: None,
        }
    }

    pub fn badge(&self) -> Badge {
        match &self.guest {
            Some(id) => Badge::of_guest(id),
            None => self.agent.badge(),
        }
    }

    pub fn status(&self) -> Option<Status> {
        self.report.map(|report| report.status)
    }

    pub fn process_id(&self) -> Option<ProcessId> {
        self.process.as_ref().map(|process| process.id)
    }

    pub fn viewer_id(&self) -> Option<ProcessId> {
        self.viewer.as_ref().map(|viewer| viewer.process.id)
    }

    /// The process that holds one session at a time. Its car stays its own when it moves to
    /// another.
    pub fn unshared_process(&self) -> Option<ProcessId> {
        self.process_id().filter(|_| !self.is_process_shared)
    }

    /// The process, where it is known to be this session's.
    pub fn certain_process(&self) -> Option<&Arc<Process>> {
        self.process.as_ref().filter(|_| !self.is_join_in_doubt)
    }

    /// The process whose CPU and sockets are this session's alone.
    pub fn own_process(&self) -> Option<ProcessId> {
        self.unshared_process().filter(|_| !self.is_join_in_doubt)
    }

    /// The process that sits in the session's terminal.
    pub fn terminal(&self) -> Option<&Arc<Process>> {
        match &self.viewer {
            Some(viewer) => viewer.is_certain.then_some(&viewer.process),
            None if self.is_process_shared || self.job.is_some() => None,
            None => self.certain_process(),
        }
    }

    /// The command that shows a background session in a terminal.
    pub fn attach_command(&self) -> Option<String> {
        Some(format!("{} {}", self.agent.attach?, self.job.as_ref()?))
    }

    /// The terminal, if its title can be read and tells when the agent waits.
    pub fn terminal_with_title(&self) -> Option<&Arc<Process>> {
        self.agent.asking_title?;
        self.terminal().filter(|terminal| terminal.is_in_tmux())
    }
}
