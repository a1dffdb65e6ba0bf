//! A car, and what clients and the other parts have been told of it so far.

use std::sync::Arc;

use pitlane_shared::{Evidence, Millis, Session};

use crate::alerts::Origin;
use crate::engine::car::Car;
use crate::engine::effect::{Effect, Record};
use crate::engine::ledger::Ledger;
use crate::engine::news::News;
use crate::engine::places::{Places, public_id};
use crate::engine::{errands, probing, spent, view};
use crate::observation::{CarId, ProbeId};
use crate::probe::Probe;
use crate::process::{Cadence, ProcessId};
use crate::rules::Rules;

pub struct Slot {
    pub car: Car,
    /// `None` while it is off the board.
    pub number: Option<u32>,
    pub news: Vec<News>,
    pub sampling: Option<(ProcessId, Cadence)>,
    pub probe: Option<Probe>,
    pub probes_made: u64,
    /// What a car shows whose process had gone before a restart.
    pub last_shown: Option<Session>,
    /// As it is on the board, with nothing hidden.
    whole: Option<Arc<Session>>,
}

impl Slot {
    pub fn new(car: Car) -> Self {
        Self {
            car,
            number: None,
            news: Vec::new(),
            sampling: None,
            probe: None,
            probes_made: 0,
            last_shown: None,
            whole: None,
        }
    }

    pub fn origin(&self) -> Origin {
        let sighting = &self.car.known.sighting;
        Origin {
            terminal: sighting.terminal().cloned(),
            home: sighting.home.clone(),
            ..Origin::default()
        }
    }

    /// The session with nothing hidden.
    pub fn full_session(&self, id: CarId, rules: &Rules) -> Session {
        let marks = &self.car.marks;
        let mut session = match &self.last_shown {
            Some(last) => Session {
                id: public_id(id),
                state_since: marks.since,
                is_unseen: marks.is_unseen,
                is_asking: last.is_asking && marks.is_unseen,
                is_muted: marks.is_muted,
                ports_left_open: marks.ports_left_open.clone(),
                ..last.clone()
            },
            None => view::session(&self.car, public_id(id), rules),
        };
        session.number = self.number.unwrap_or(0);
        session
    }

    /// Tells the errands and the history of the session, before privacy hides any of it.
    pub fn report_whole(
        &mut self,
        id: CarId,
        session: &Arc<Session>,
        has_left: bool,
        places: &mut Places,
    ) {
        let whole = (!has_left).then(|| session.clone());
        let errands = errands::of_change(id, &self.car, self.whole.as_deref(), whole.as_deref());
        places.effects.extend(errands);
        self.whole = whole;
        let before = places.session(id);
        let is_new_state = before.is_none_or(|before| has_new_state(before, session));
        let has_worked = before.is_some_and(|before| has_new_work(before, session));
        if (is_new_state || has_worked) && !is_burst_of_cpu(session, &self.car) {
            places.effects.push(Effect::Record(Record {
                session: session.clone(),
                log: self.car.known.sighting.log.clone(),
                is_new_state,
                spending: spent::in_own_log(&self.car),
            }));
        }
    }

    pub fn update_probe(&mut self, id: CarId, places: &mut Places, now: Millis) {
        let probe = probing::probe(&self.car, now);
        if probe != self.probe {
            self.probes_made += 1;
            self.car.findings = None;
            self.probe.clone_from(&probe);
            let probe_id = ProbeId {
                car: id,
                serial: self.probes_made,
            };
            places.effects.push(Effect::Probe(probe_id, probe));
        }
    }

    /// The user is told of one request at a time, and of the next when that one has closed.
    pub fn note_new_request(&mut self, id: CarId, ledger: &Ledger, now: Millis) {
        let has_findings = self.probe.is_none() || self.car.findings.is_some();
        let Some(request) = self.car.requests.ready_to_announce(has_findings, now) else {
            return;
        };
        let request = request.shown(&public_id(id));
        if !ledger.has_wait(id, request.lasting_id()) {
            let turn_started_at = self.car.marks.turn_started_at;
            let turn_ms = turn_started_at.map(|at| (request.since - at).max(0));
            self.news
                .push(News::of_wait(request.lasting_id().into(), turn_ms));
        }
    }
}

fn has_new_state(before: &Session, session: &Session) -> bool {
    before.state != session.state || before.session_id != session.session_id
}

fn has_new_work(before: &Session, session: &Session) -> bool {
    before.output_tokens != session.output_tokens || before.subagents != session.subagents
}

fn is_burst_of_cpu(session: &Session, car: &Car) -> bool {
    session.state.is_in_turn()
        && session.evidence == Evidence::Process
        && car.known.turn().is_none()
}
