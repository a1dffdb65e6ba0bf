//! The rules, on a fake clock. This file is the rig.

mod alerts;
mod recap;
mod states;
mod waits;

use std::sync::Arc;

use pitlane_shared::{
    AlertKind, Board, Exit, Mascot, Millis, Pace, RequestKind, Session, State, words,
};

use super::{Effect, Engine};
use crate::agent::Description;
use crate::alerts::Alert;
use crate::event::{Detour, Event, Failure, Outcome, Sink, TaskKind, ToolKind};
use crate::observation::{LogUpdate, Observation};
use crate::post::{Ask, HookEvent, Post, PostedCall};
use crate::process::{Cadence, Process, ProcessId, Vitals};
use crate::reading::Reading;
use crate::rules::Rules;
use crate::session::{Report, SessionKey, SessionName, Sighting, Status};

static AGENT: Description = Description {
    id: "agent",
    ..Description::OTHER
};
const ASKING: Status = Status::Waiting(RequestKind::Approval);
const STOPPED: HookEvent = HookEvent::Stopped { doubt_ms: 0 };
const QUESTION: Event = Event::ToolStarted {
    id: "q",
    name: "Ask",
    summary: None,
    kind: ToolKind::Question,
};
const START: Millis = 1_000_000_000;
const PROCESS: ProcessId = ProcessId { pid: 7, start: 1 };
const KEY: SessionKey = SessionKey {
    agent: "agent",
    name: SessionName::Process(PROCESS),
};
const IDLE: Status = Status::Idle {
    has_background_work: false,
};
const BUSY: Status = Status::Busy { is_certain: true };
const FINISHED: Event = Event::TurnEnded {
    outcome: Outcome::Finished,
    doubt_ms: 0,
};
const BASH: Event = Event::ToolStarted {
    id: "",
    name: "Bash",
    summary: None,
    kind: ToolKind::Plain,
};
const RESULT: Event = Event::ToolEnded {
    id: "",
    failed: false,
};

/// An engine with one session, and a client's copy of its board.
struct Rig {
    engine: Engine,
    now: Millis,
    deadline: Option<Millis>,
    sighting: Sighting,
    log: Reading,
    copy: Board,
    effects: Vec<Effect>,
    /// Every alert so far, as it was when it was raised.
    raised: Vec<Alert>,
}

impl Rig {
    fn new() -> Self {
        Self::with(Rules::default())
    }

    fn with(rules: Rules) -> Self {
        let mut rig = Self::unsighted(rules);
        rig.observe(Observation::Sighted(KEY, Box::new(rig.sighting.clone())));
        rig
    }

    fn unsighted(rules: Rules) -> Self {
        let engine = Engine::new(rules, "here".into(), false, START);
        let process = Some(Arc::new(Process {
            id: PROCESS,
            started_at: START - 600_000,
            ..Process::default()
        }));
        let sighting = Sighting {
            process,
            ..Sighting::of(&AGENT)
        };
        Self {
            copy: engine.board().0,
            engine,
            now: START,
            deadline: None,
            sighting,
            log: Reading::default(),
            effects: Vec::new(),
            raised: Vec::new(),
        }
    }

    fn step(&mut self) -> &mut Self {
        let step = self.engine.step(self.now);
        step.delta
            .into_iter()
            .for_each(|delta| self.copy.apply(delta));
        assert_eq!(
            self.copy,
            self.engine.board().0,
            "the deltas add up to the board"
        );
        assert!(
            step.deadline.is_none_or(|deadline| deadline > self.now),
            "a deadline is in the future"
        );
        self.deadline = step.deadline;
        if step.effects.contains(&Effect::AlertsChanged) {
            let last_id = self.raised.iter().map(|alert| alert.id).max();
            let is_new = |alert: &Alert| Some(alert.id) > last_id;
            self.raised
                .extend(self.standing().into_iter().filter(is_new));
        }
        self.effects.extend(step.effects);
        self
    }

    fn observe(&mut self, observation: Observation) -> &mut Self {
        self.engine.observe(observation, self.now);
        self.step()
    }

    fn wait(&mut self, ms: Millis) -> &mut Self {
        let until = self.now + ms;
        while let Some(deadline) = self.deadline.filter(|&deadline| deadline <= until) {
            self.now = deadline;
            self.step();
        }
        self.now = until;
        self
    }

    fn report(&mut self, status: Status) -> &mut Self {
        self.wait(1);
        self.sighting.report = Some(Report {
            status,
            at: self.now,
        });
        self.observe(Observation::Sighted(KEY, Box::new(self.sighting.clone())))
    }

    fn log(&mut self, events: &[Event]) -> &mut Self {
        self.wait(1);
        self.log_dated(self.now, events)
    }

    fn log_dated(&mut self, date: Millis, events: &[Event]) -> &mut Self {
        self.log.set_time(date);
        events.iter().for_each(|event| self.log.push(event.clone()));
        self.observe(Observation::Log(
            KEY,
            LogUpdate {
                reading: Box::new(self.log.clone()),
                assumed_window: Some(200_000),
                is_history: false,
            },
        ))
    }

    fn hook(&mut self, event: HookEvent) -> &mut Self {
        self.wait(1)
            .observe(Observation::Posted(KEY, Box::new(Post::of(event))))
    }

    /// A sample each second. `received` is in bytes a second.
    fn run(&mut self, seconds: u32, cpu: f32, sockets: u32, received: Option<u64>) -> &mut Self {
        let vitals = Vitals {
            span_ms: 1000,
            cpu_percent: Some(cpu),
            memory_bytes: None,
            sockets: Some(sockets),
            traffic: received.map(|bytes| (bytes, 0)),
            is_suspended: false,
        };
        (0..seconds).fold(self, |rig, _| {
            rig.wait(1000).observe(Observation::Vitals(PROCESS, vitals))
        })
    }

    fn begin_turn(&mut self) -> &mut Self {
        self.report(BUSY).log(&[Event::Prompt])
    }

    fn session(&self) -> &Session {
        &self.copy.sessions[0]
    }

    fn label(&self) -> &str {
        words::label(self.session())
    }

    fn alerts(&self) -> Vec<(AlertKind, Option<Millis>)> {
        let in_seconds = |alert: &Alert| (alert.kind, alert.turn_ms.map(|ms| ms / 1000));
        self.raised.iter().map(in_seconds).collect()
    }

    fn standing(&self) -> Vec<Alert> {
        self.engine.standing_alerts().alerts
    }
}
