//! What goes into the engine, and what comes out.

use std::path::PathBuf;
use std::sync::Arc;

use pitlane_shared::{Agent, AlertKind, Delta, Evidence, Exit, Health, Millis, Notice, Session};

use crate::agents::LogRef;
use crate::log::{OpenCall, Reading};
use crate::process::{Cadence, Process, ProcessId, Vitals};

/// What makes a car the same car.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub enum CarKey {
    /// A process, whichever session it has at the moment.
    Process(ProcessId),
    /// A session whose process is unknown, or has others too.
    Session(Agent, String),
}

/// A machine, a run of its sampler, and the id there.
pub type RemoteKey = (String, u64, String);

#[derive(Clone, Debug)]
pub enum Observation {
    /// A session is new, or the facts about it have changed.
    Sighted(CarKey, Box<Sighting>),
    /// `is_history` marks what was written before it was being followed.
    Log {
        key: CarKey,
        reading: Box<Reading>,
        assumed_window: Option<u64>,
        is_history: bool,
    },
    Subagents(CarKey, Vec<SubagentActivity>),
    Hooks(CarKey, Box<Reading>),
    /// The agent says that its session is over, though the process may live on.
    SignedOff(CarKey, Exit),
    /// Its process has died, or its thread was unloaded. With no `Exit`, its last state decides.
    Exited(CarKey, Option<Exit>),
    /// It turned out to be no session, or nothing more can be known of it. It goes without a word.
    Lost(CarKey),
    /// Whether its open call waits for approval, by other evidence than its log and hooks.
    Asking(CarKey, Option<bool>, Evidence),
    Vitals(ProcessId, Vitals),
    Health(Health),
    /// How far the reading of old logs has got, in percent, and what is wrong with the store.
    HistoryIs {
        progress: Option<u8>,
        problem: Option<String>,
    },
    /// Another host's session. `None` takes it off the board.
    Remote(RemoteKey, Option<Box<Session>>),
    RelayIs {
        problems: Vec<String>,
        skipped: u64,
    },
    Noticed(Notice),
    /// The machine slept, or its clock was set, by so much.
    ClockJumped(Millis),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sighting {
    pub agent: Agent,
    /// The process whose death ends the session.
    pub process: Option<Arc<Process>>,
    /// The log may be that of another process in the same folder, so nothing of this one is shown.
    pub is_join_in_doubt: bool,
    /// The process runs other sessions too, so its CPU and sockets say nothing of this one.
    pub is_process_shared: bool,
    /// For a shared process: the one that shows this session in a terminal, and whether that is certain.
    pub viewer: Option<(Arc<Process>, bool)>,
    pub home: Option<PathBuf>,
    pub session_id: Option<String>,
    pub cwd: Option<String>,
    pub log: Option<LogRef>,
    pub title: Option<String>,
    pub report: Option<Report>,
}

impl Sighting {
    /// The process, where it is known to be this session's.
    pub fn certain_process(&self) -> Option<&Arc<Process>> {
        self.process.as_ref().filter(|_| !self.is_join_in_doubt)
    }

    /// The process whose CPU and sockets are this session's alone.
    pub fn own_process(&self) -> Option<ProcessId> {
        self.certain_process()
            .filter(|_| !self.is_process_shared)
            .map(|process| process.id)
    }

    /// The process that sits in the session's terminal.
    pub fn terminal(&self) -> Option<&Arc<Process>> {
        match &self.viewer {
            Some((viewer, is_certain)) => is_certain.then_some(viewer),
            None => self.certain_process().filter(|_| !self.is_process_shared),
        }
    }
}

/// What an agent says that it is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Report {
    pub status: Status,
    pub at: Millis,
    pub is_headless: bool,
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
    Approval,
    Question,
    /// A menu that the user opened, or a notice that blocks a turn.
    Dialog,
}

/// What a subagent's own log says.
#[derive(Clone, Debug, PartialEq)]
pub struct SubagentActivity {
    pub task_id: String,
    pub call: Option<OpenCall>,
    pub is_finished: bool,
}

/// An open tool call that may be waiting for approval.
#[derive(Clone, Debug, PartialEq)]
pub struct ApprovalProbe {
    pub agent: Agent,
    pub call: String,
    pub terminal: Option<Arc<Process>>,
    /// The process that would run it, once a hook has said that it waits. No hook says when it is approved.
    pub blocked_runner: Option<ProcessId>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// `None` stops the sampling.
    Sample(ProcessId, Option<Cadence>),
    /// `None` ends the search.
    LookForApproval(CarKey, Option<ApprovalProbe>),
    /// A session has entered a state or another log. Privacy hides nothing here.
    Record(Arc<Session>, Option<LogRef>),
    /// For other hosts: a session of this one, by its id. `None` if it has left.
    Publish(String, Option<Arc<Session>>),
    Alert(Box<Incident>),
    /// The cause of an alert about this session has gone.
    Resolved {
        session: String,
        kind: AlertKind,
    },
}

/// Something that the user would want to hear of.
#[derive(Clone, Debug, PartialEq)]
pub struct Incident {
    pub kind: AlertKind,
    pub session: Session,
    /// How long the turn had run.
    pub duration_ms: Option<Millis>,
    pub terminal: Option<Arc<Process>>,
    /// The folder of its agent.
    pub home: Option<PathBuf>,
    pub is_remote: bool,
}

#[derive(Debug, Default)]
pub struct Step {
    pub delta: Option<Delta>,
    pub effects: Vec<Effect>,
    /// When to step again if nothing is observed first.
    pub deadline: Option<Millis>,
}

/// For `/metrics`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub tracked_pids: usize,
    pub waited_ms: Millis,
    pub skipped_messages: u64,
}
