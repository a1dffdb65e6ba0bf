//! What a restart keeps of the board. It holds no command, and of a conversation only its title.

use std::path::PathBuf;

use pitlane_shared::{Millis, Session};
use serde::{Deserialize, Serialize};

use super::accounts::SavedAccounts;
use super::car::{Car, LogPosition};
use super::knowledge::{Lead, TimedReading};
use super::ledger::SavedLedger;
use super::marks::Marks;
use super::remote::RemoteMarks;
use crate::event::TaskKind;
use crate::observation::{CarId, RemoteKey};
use crate::process::ProcessId;
use crate::reading::{OpenCall, Phase, Reading, Task};
use crate::requests::Requests;
use crate::session::{KnownSession, LogRef, Sighting, Status};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedBoard {
    pub(super) last_id: CarId,
    pub(super) cars: Vec<SavedCar>,
    pub(super) remotes: Vec<(RemoteKey, RemoteMarks)>,
    pub(super) alerts: SavedLedger,
    pub(super) accounts: SavedAccounts,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedCar {
    pub id: CarId,
    pub number: u32,
    /// For a car whose process has gone, all that is left to show.
    pub last_shown: Option<Session>,
    pub agent: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    guest: Option<String>,
    pub process: Option<ProcessId>,
    process_starts: Vec<(ProcessId, Millis)>,
    pub is_process_shared: bool,
    pub session_id: Option<String>,
    is_join_in_doubt: bool,
    cwd: Option<String>,
    home: Option<PathBuf>,
    log: Option<LogRef>,
    marks: Marks,
    requests: Requests,
    /// When the agent said that it began to wait.
    waiting_since: Option<Millis>,
    log_position: Option<LogPosition>,
    hooks: Option<SavedHooks>,
    lead: Lead,
}

/// Nothing else would tell this again of a session that has no log.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct SavedHooks {
    phase: Phase,
    moved_at: Millis,
    prompted_at: Option<Millis>,
    calls: Vec<SavedCall>,
    subagents: Vec<String>,
    tool_calls: u64,
    model: Option<String>,
    window: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct SavedCall {
    id: String,
    tool: String,
    started_at: Millis,
}

impl SavedBoard {
    /// The sessions that were alive, for the tracker to look for.
    pub fn known_sessions(&self) -> Vec<KnownSession> {
        let known = |car: &SavedCar| KnownSession {
            agent: car.agent.clone(),
            guest: car.guest.clone(),
            process: car.process,
            process_starts: car.process_starts.clone(),
            is_process_shared: car.is_process_shared,
            is_join_in_doubt: car.is_join_in_doubt,
            has_ended: car.last_shown.is_some(),
            is_waiting: !car.requests.open().is_empty(),
            session_id: car.session_id.clone(),
            cwd: car.cwd.clone(),
            home: car.home.clone(),
            log: car.log.clone(),
        };
        self.cars.iter().map(known).collect()
    }

    /// After a reboot every process has gone, and another can have the same PID and start.
    pub fn forget_processes(&mut self) {
        self.cars
            .retain(|car| car.process.is_none() || car.last_shown.is_some());
    }
}

impl SavedCar {
    /// `id`, `number` and `last_shown` are left for the caller.
    pub fn of(car: &Car) -> Self {
        let known = &car.known;
        let sighting = &known.sighting;
        let viewer = sighting.viewer.as_ref().map(|viewer| &viewer.process);
        let processes = sighting.process.iter().chain(viewer);
        Self {
            agent: sighting.agent.id.to_owned(),
            guest: sighting.guest.clone(),
            process: sighting.process_id(),
            process_starts: processes
                .map(|process| (process.id, process.started_at))
                .collect(),
            is_process_shared: sighting.is_process_shared,
            is_join_in_doubt: sighting.is_join_in_doubt,
            session_id: sighting.session_id.clone(),
            cwd: sighting.cwd.clone(),
            home: sighting.home.clone(),
            log: sighting.log.clone(),
            marks: car.marks.clone(),
            requests: car.requests.clone(),
            waiting_since: waiting_since(sighting),
            log_position: known
                .log
                .as_ref()
                .map(LogPosition::of)
                .or(car.saved_position),
            hooks: known.hooks.as_ref().map(SavedHooks::of),
            lead: known.lead,
            ..Self::default()
        }
    }

    /// Whether a session that has just been sighted is this one, or its process's next.
    pub fn is_of(&self, sighting: &Sighting) -> bool {
        let has_same_process = self.process == sighting.process_id();
        let has_same_id = self.session_id.is_some() && self.session_id == sighting.session_id;
        let has_same_log = self.log.is_some() && self.log == sighting.log;
        let is_same = match self.process {
            Some(_) if !self.is_process_shared && !sighting.is_process_shared => has_same_process,
            Some(_) => has_same_process && has_same_id,
            None => has_same_id || has_same_log,
        };
        is_same && self.agent == sighting.agent.id && self.last_shown.is_none()
    }

    /// The car as it was, now that it has been sighted again. The clock has been set by
    /// `clock_step` meanwhile.
    pub fn into_car(self, sighting: Sighting, clock_step: Millis, now: Millis) -> Car {
        let before = Sighting {
            session_id: self.session_id,
            log: self.log,
            report: sighting.report,
            ..Sighting::of(sighting.agent)
        };
        let mut car = Car::new(before, now - clock_step);
        car.is_from_before_restart = true;
        car.marks = self.marks;
        // With its process forgotten, nothing could tell when those ports close.
        car.marks.ports_left_open.clear();
        car.requests = self.requests;
        car.saved_position = self.log_position;
        car.known.hooks = self.hooks.map(SavedHooks::into_reading);
        car.known.lead = self.lead;
        car.shift(clock_step);
        // The wait that it tells of now is another one.
        if self.waiting_since.is_some() && waiting_since(&sighting) != self.waiting_since {
            car.requests.answered(None, now);
            car.requests.forget_closed();
        }
        car.set_sighting(sighting, now);
        car
    }

    /// The sighting of a car whose process has gone, and which nothing will sight again.
    pub fn last_sighting(&self, sighting: Sighting) -> Sighting {
        Sighting {
            guest: self.guest.clone(),
            session_id: self.session_id.clone(),
            cwd: self.cwd.clone(),
            log: self.log.clone(),
            ..sighting
        }
    }
}

fn waiting_since(sighting: &Sighting) -> Option<Millis> {
    let report = sighting
        .report
        .filter(|report| matches!(report.status, Status::Waiting(_) | Status::Menu))?;
    Some(report.at).filter(|&at| at > 0)
}

impl SavedHooks {
    fn of(hooks: &TimedReading) -> Self {
        let reading = &hooks.reading;
        let call = |call: &OpenCall| SavedCall {
            id: call.id.clone(),
            tool: call.name.clone(),
            started_at: call.started_at,
        };
        Self {
            phase: reading.phase,
            moved_at: hooks.moved_at,
            prompted_at: reading.prompted_at,
            calls: reading.open_calls.iter().map(call).collect(),
            subagents: reading.tasks.iter().map(|task| task.id.clone()).collect(),
            tool_calls: reading.tool_calls,
            model: reading.model.clone(),
            window: reading.window,
        }
    }

    fn into_reading(self) -> TimedReading {
        let call = |saved: SavedCall| OpenCall {
            id: saved.id,
            name: saved.tool,
            started_at: saved.started_at,
            ..OpenCall::default()
        };
        let subagent = |id: String| Task {
            id,
            alias: String::new(),
            kind: TaskKind::Subagent,
            title: String::new(),
            started_at: self.moved_at,
        };
        let mut reading = Box::<Reading>::default();
        reading.phase = self.phase;
        reading.prompted_at = self.prompted_at;
        reading.open_calls = self.calls.into_iter().map(call).collect();
        reading.tasks = self.subagents.into_iter().map(subagent).collect();
        reading.tool_calls = self.tool_calls;
        reading.model = self.model;
        reading.window = self.window;
        TimedReading {
            reading,
            moved_at: self.moved_at,
            is_left_over: false,
        }
    }
}
