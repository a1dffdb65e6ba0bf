//! Compares the board with the truth.

use std::collections::BTreeSet;

use pitlane_shared::{Board, Millis, Session, State};

use crate::agent::{Agent, OpenCall, Stage};

/// What the checks have seen, to show that the days are not empty.
#[derive(Debug, Default)]
pub struct Tally {
    pub named_requests: u64,
    pub unnamed_requests: u64,
    pub restarts: u64,
    pub answers: u64,
    pub stale_answers: u64,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.named_requests += other.named_requests;
        self.unnamed_requests += other.unnamed_requests;
        self.restarts += other.restarts;
        self.answers += other.answers;
        self.stale_answers += other.stale_answers;
    }
}

fn commands(car: &Session) -> impl Iterator<Item = &str> {
    car.requests
        .iter()
        .filter_map(|request| request.summary.as_deref())
}

fn is_car_of(car: &Session, agent: &Agent) -> bool {
    car.state != State::Ended && car.session_id.as_ref() == Some(&agent.session)
}

/// This holds at every instant, even while news is on its way. `asked` has each session and
/// command that has been asked about since the board last settled.
pub fn names_nothing_unasked(board: &Board, asked: &[(String, String)]) -> Result<(), String> {
    for car in &board.sessions {
        let headline = car
            .tool_summary
            .as_deref()
            .filter(|_| car.state == State::NeedsYou);
        for command in commands(car).chain(headline) {
            if !asked
                .iter()
                .any(|(session, text)| car.session_id.as_ref() == Some(session) && text == command)
            {
                return Err(format!(
                    "{:?} names `{command}`, which it was not asked about",
                    car.session_id
                ));
            }
        }
    }
    Ok(())
}

/// This holds once all news has arrived.
pub fn agrees(board: &Board, agents: &[Agent], tally: &mut Tally) -> Result<(), String> {
    for car in &board.sessions {
        let asked: Vec<&OpenCall> = agents
            .iter()
            .filter(|agent| is_car_of(car, agent))
            .flat_map(Agent::asked)
            .collect();
        let has_closed_one =
            commands(car).any(|command| asked.iter().all(|open| open.call.text != command));
        if has_closed_one
            || car.requests.len() > asked.len()
            || (car.state == State::NeedsYou && asked.is_empty())
        {
            return Err(format!(
                "{:?} shows a request that is not open",
                car.session_id
            ));
        }
    }
    for agent in agents {
        let car = board
            .sessions
            .iter()
            .find(|car| is_car_of(car, agent) && car.state == State::NeedsYou);
        for open in agent.asked() {
            let Some(car) = car else {
                return Err(format!("the wait of {} is lost", agent.session));
            };
            if commands(car).any(|command| command == open.call.text) {
                tally.named_requests += 1;
            } else if can_be_named(open, agent) {
                return Err(format!(
                    "{} does not name `{}`",
                    agent.session, open.call.text
                ));
            } else {
                tally.unnamed_requests += 1;
            }
        }
    }
    Ok(())
}

/// Whether the agent has left enough evidence of which call it asks about.
fn can_be_named(open: &OpenCall, agent: &Agent) -> bool {
    let is_suspect =
        |other: &&OpenCall| other.was_clock_set || !matches!(other.stage, Stage::Running(Some(_)));
    let is_only_suspect =
        open.call.is_command && agent.calls.iter().filter(is_suspect).count() == 1;
    open.stage == (Stage::Asked { is_posted: true }) || is_only_suspect
}

/// What a restart must not change, a line for each car. `clock_step` is how far the clock was set.
pub fn marks(board: &Board, clock_step: Millis) -> BTreeSet<String> {
    let describe = |car: &Session| {
        let requests: Vec<_> = car
            .requests
            .iter()
            .map(|request| (request.lasting_id(), request.since - clock_step))
            .collect();
        format!(
            "{} #{} {:?} {:?} unseen: {} {requests:?}",
            car.id, car.number, car.session_id, car.state, car.is_unseen
        )
    };
    board.sessions.iter().map(describe).collect()
}
