//! What goes into the engine.

use pitlane_shared::{Exit, Health, Millis, Session, Tally};
use serde::{Deserialize, Serialize};

use crate::alerts::{AlertId, Progress};
use crate::answering::{Line, LineId};
use crate::checkout::Checkout;
use crate::post::Post;
use crate::probe::Findings;
use crate::process::{ProcessId, Vitals};
use crate::quotas::{AccountKey, LimitsReport};
use crate::reading::{Reading, Task};
use crate::session::{SessionKey, Sighting};

/// Ids count up and are never used again, even after a restart.
pub type CarId = u64;

#[derive(Clone, Debug)]
pub enum Observation {
    /// A session is new, or the facts about it have changed.
    Sighted(SessionKey, Box<Sighting>),
    /// Processes have moved on to other sessions, as at `/clear`, and keep their cars.
    Renamed(Vec<Rename>),
    Log(SessionKey, LogUpdate),
    Subagents(SessionKey, Vec<SubagentLog>),
    Posted(SessionKey, Box<Post>),
    Measured(Box<Measure>),
    /// What all of a session's subagents have cost so far.
    SubagentsCost {
        agent_id: String,
        session_id: String,
        dollars: f64,
    },
    /// From a log that no car may have.
    OldLimits(AccountKey, LimitsReport),
    HistoryCleared,
    /// Its process has died, or its thread was unloaded. With no `Exit`, its last state decides.
    Exited(SessionKey, Option<Exit>),
    /// It turned out to be no session, or nothing more can be known of it. It goes without a word.
    Lost(SessionKey),
    /// Every session that was there at the start has now been sighted.
    FirstLookDone,
    /// All that a line now says. `None` if it is lost.
    Line(LineId, Option<Line>),
    Probed(ProbeId, Findings),
    Vitals(ProcessId, Vitals),
    /// `None` if its folder is in no repository.
    Checkout(CarId, Option<Checkout>),
    /// The ports on which an ended session's servers still listen.
    PortsLeftOpen(CarId, Vec<u16>),
    /// The user has been at the terminal of a car that was done at this time.
    Visited(CarId, Millis),
    Health(Health),
    /// All that is wrong with one part of the sampler.
    Problems(Part, Vec<String>),
    /// How far the reading of old logs has got, in percent.
    Importing(Option<u8>),
    /// The history's total for the day.
    Today(Option<Tally>),
    /// Another host's session. `None` takes it off the board.
    Remote(RemoteKey, Option<Box<Session>>),
    /// How many messages from other hosts could not be used.
    SkippedMessages(u64),
    Delivered(AlertId, Progress),
    /// The machine slept, or its clock was set, by so much.
    ClockJumped(Millis),
}

/// What an agent's plugin has posted of a session's cost and its account's limits.
#[derive(Clone, Debug)]
pub struct Measure {
    pub agent_id: String,
    pub session_id: String,
    pub total_cost: Option<f64>,
    pub reports: Vec<LimitsReport>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rename {
    pub from: SessionKey,
    pub to: SessionKey,
}

#[derive(Clone, Debug)]
pub struct LogUpdate {
    pub reading: Box<Reading>,
    pub assumed_window: Option<u64>,
    /// It was written before it was being followed.
    pub is_history: bool,
}

/// What a subagent's own log says.
#[derive(Clone, Debug, PartialEq)]
pub struct SubagentLog {
    pub task_id: String,
    /// For a subagent that a workflow or another subagent has started.
    pub nested: Option<NestedTask>,
    pub reading: Box<Reading>,
    pub is_finished: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NestedTask {
    pub task: Task,
    /// The id of the task that started it.
    pub parent: String,
}

/// Findings count only for the probe that asked for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProbeId {
    pub car: CarId,
    pub serial: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Watcher,
    StateFolder,
    SavedBoard,
    History,
    Relay,
    Answering,
    /// The desktop's notifications and push. Its problems name no path, so privacy leaves them.
    Outlets,
    /// The checks of which terminal is in front.
    Desk,
    /// The terminal of one car.
    Terminal(CarId),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RemoteKey {
    pub machine: String,
    /// It changes when that machine's ids start again.
    pub run: u64,
    /// The session's id there.
    pub id: String,
}
