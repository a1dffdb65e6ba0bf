//! One session over time: its turns, its marks and its end.

use std::sync::Arc;

use pitlane_shared::{AlertKind, Evidence, Exit, Millis, Session, State};

use super::evidence::{Account, Belief, Dossier, Verdict};
use super::observation::{ApprovalProbe, CarKey, Sighting};
use crate::log::{Outcome, Reading};
use crate::process::{Cadence, ProcessId};
use crate::settings::Monitor;

/// How long an ended car stays, to roll off the track.
const EXIT_LINGER_MS: Millis = 8000;
/// A crash stays for a user who was looking away, unless dismissed.
const CRASH_LINGER_MS: Millis = 30 * 60_000;
/// How long a turn's outcome may trail its end. Esc before the first byte never logs one.
const OUTCOME_WAIT_MS: Millis = 3000;
/// A finished subagent usually wakes its parent within this time, and the work is not yet done.
const WAKE_WAIT_MS: Millis = 1000;

pub struct Car {
    pub number: u32,
    pub dossier: Dossier,
    pub belief: Belief,
    pub since: Millis,
    pub is_unseen: bool,
    pub is_muted: bool,
    pub compactions: u32,
    pub turn_ms: Option<Millis>,
    pub ending: Option<Ending>,
    pub deadline: Option<Millis>,
    /// What clients were last told. `None` while it is off the board.
    pub shown: Option<Arc<Session>>,
    /// Alerts whose cause still holds.
    pub raised: Vec<AlertKind>,
    pub sampling: Option<(ProcessId, Cadence)>,
    pub probe: Option<ApprovalProbe>,
    pub key: CarKey,
    /// The program that showed it has gone, so it ends when its turn does.
    is_abandoned: bool,
    born_at: Millis,
    is_judged: bool,
    /// When the turn began whose end is yet to be announced.
    turn_started_at: Option<Millis>,
    has_worked: bool,
    rested_at: Millis,
    is_left_to_subagents: bool,
    wakes_by: Option<Millis>,
    is_failure_dismissed: bool,
    /// The tool call that `since` counts from.
    timed_call: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Ending {
    pub exit: Exit,
    pub leaves_at: Millis,
    /// False while the process lives, so that a new prompt can bring the car back.
    pub is_final: bool,
}

/// Something that happened to a car, with how long its turn had run.
pub type News = (AlertKind, Option<Millis>);

impl Car {
    pub fn new(key: CarKey, sighting: Sighting, now: Millis) -> Self {
        Self {
            number: 0,
            dossier: Dossier {
                sighting,
                reported_at: now,
                ..Dossier::default()
            },
            belief: Belief::default(),
            since: now,
            is_unseen: false,
            is_muted: false,
            compactions: 0,
            turn_ms: None,
            ending: None,
            deadline: None,
            shown: None,
            raised: Vec::new(),
            sampling: None,
            probe: None,
            key,
            is_abandoned: false,
            born_at: now,
            is_judged: false,
            turn_started_at: None,
            has_worked: false,
            rested_at: 0,
            is_left_to_subagents: false,
            wakes_by: None,
            is_failure_dismissed: false,
            timed_call: None,
        }
    }

    pub fn sight(&mut self, sighting: Sighting, now: Millis) {
        let dossier = &mut self.dossier;
        if sighting.log != dossier.sighting.log {
            (dossier.log, dossier.assumed_window) = (None, None);
            dossier.subagent_activity.clear();
            // Clearing a session, or moving to another, is something that its user does.
            self.is_unseen &= dossier.sighting.log.is_none();
        }
        if sighting.report.map(|report| report.status)
            != dossier.sighting.report.map(|report| report.status)
        {
            dossier.reported_at = now;
        }
        let (had_viewer, has_viewer) =
            (dossier.sighting.viewer.is_some(), sighting.viewer.is_some());
        dossier.sighting = sighting;
        self.is_abandoned |= had_viewer && !has_viewer;
        if has_viewer && !had_viewer {
            self.revive();
        }
    }

    pub fn read_log(&mut self, reading: Box<Reading>, is_history: bool, now: Millis) {
        let before = self
            .dossier
            .log
            .as_ref()
            .map(|log| (log.reading.prompted_at, log.reading.compactions));
        if !is_history {
            self.dossier.signals.note_life(now);
            self.compactions += reading
                .compactions
                .saturating_sub(before.map_or(0, |(_, compactions)| compactions));
        }
        let is_prompt_new = reading.prompted_at != before.and_then(|(prompted_at, _)| prompted_at);
        // Hooks and the registry tell of a turn sooner. Without them a quick one can come and go in one read.
        if is_prompt_new && self.dossier.hooks.is_none() && self.dossier.sighting.report.is_none() {
            let prompted_at = if is_history {
                reading.prompted_at.filter(|&at| at > self.born_at)
            } else {
                Some(now)
            };
            self.turn_started_at = self.turn_started_at.or(prompted_at);
        }
        if is_prompt_new && reading.prompted_at > Some(self.since) {
            self.revive();
        }
        Account::update(&mut self.dossier.log, reading, is_history, now);
    }

    pub fn read_hooks(&mut self, reading: Box<Reading>, now: Millis) {
        let before = self.dossier.hooks.as_ref().map(|hooks| &hooks.reading);
        let is_prompt_new = reading.prompted_at != before.and_then(|before| before.prompted_at);
        let is_restart = reading.phase == crate::log::Phase::Ready
            && before.is_none_or(|before| before.phase_at != reading.phase_at);
        if is_prompt_new {
            self.turn_started_at.get_or_insert(now);
        }
        if is_prompt_new || is_restart {
            self.revive();
        }
        self.dossier.signals.note_life(now);
        Account::update(&mut self.dossier.hooks, reading, false, now);
    }

    fn revive(&mut self) {
        self.is_abandoned &= self.ending.is_none() && self.dossier.sighting.viewer.is_none();
        self.ending.take_if(|ending| !ending.is_final);
    }

    /// With no `exit`, dying in the middle of a turn is a crash.
    pub fn end(&mut self, exit: Option<Exit>, is_final: bool, now: Millis) -> Option<News> {
        if let Some(ending) = &mut self.ending {
            ending.is_final |= is_final;
            return None;
        }
        let story = self
            .dossier
            .story()
            .map(|(story, _)| story.reading.as_ref());
        let was_cut_short =
            self.turn_started_at.is_some() && story.is_some_and(Reading::is_turn_open);
        let exit = exit.unwrap_or(if was_cut_short {
            Exit::Crashed
        } else {
            Exit::Clean
        });
        let is_worth_telling = exit == Exit::Crashed
            && (self.has_worked || story.is_some_and(|story| story.prompted_at.is_some()));
        let duration = self.turn_started_at.map(|at| now - at);
        // A one-shot run exits the moment that its turn ends.
        let news = match self.outcome() {
            _ if is_worth_telling => Some((AlertKind::Crash, duration)),
            Some(Outcome::Finished) => Some((AlertKind::Done, duration)),
            Some(Outcome::Failed(_)) if self.belief.state != State::Error => {
                Some((AlertKind::Error, duration))
            }
            _ => None,
        };
        let leaves_at = now
            + if is_worth_telling {
                CRASH_LINGER_MS
            } else {
                EXIT_LINGER_MS
            };
        self.ending = Some(Ending {
            exit,
            leaves_at,
            is_final,
        });
        let evidence = if is_final {
            Evidence::Process
        } else {
            Evidence::Hook
        };
        self.belief = Belief {
            state: State::Ended,
            evidence,
            ..Belief::default()
        };
        (self.since, self.turn_started_at, self.is_unseen) = (now, None, is_worth_telling);
        news
    }

    pub fn dismiss(&mut self, now: Millis) {
        self.is_unseen = false;
        self.is_failure_dismissed = self.belief.state == State::Error;
        if let Some(ending) = &mut self.ending {
            ending.leaves_at = now;
        }
    }

    pub fn shift(&mut self, by: Millis) {
        self.dossier.shift(by);
        let optional = [&mut self.turn_started_at, &mut self.wakes_by]
            .into_iter()
            .flatten();
        let leaves_at = self.ending.as_mut().map(|ending| &mut ending.leaves_at);
        for time in [&mut self.since, &mut self.born_at, &mut self.rested_at]
            .into_iter()
            .chain(optional)
            .chain(leaves_at)
        {
            *time += by;
        }
    }

    /// How the open turn ended, once that is known.
    fn outcome(&self) -> Option<Outcome> {
        let (story, _) = self.dossier.story()?;
        story
            .reading
            .outcome()
            .filter(|_| self.turn_started_at.is_some_and(|at| story.moved_at >= at))
    }

    /// Brings the belief up to date. What happened before `watched_since` is no news.
    pub fn judge(&mut self, now: Millis, watched_since: Millis, rules: &Monitor) -> Option<News> {
        let news = self.weigh(now, watched_since, rules);
        if self.is_abandoned
            && self.ending.is_none()
            && !self.belief.state.is_in_turn()
            && self.turn_started_at.is_none()
        {
            self.end(Some(Exit::Clean), false, now);
            self.weigh(now, watched_since, rules);
        }
        news
    }

    fn weigh(&mut self, now: Millis, watched_since: Millis, rules: &Monitor) -> Option<News> {
        self.deadline = self
            .ending
            .map(|ending| ending.leaves_at)
            .filter(|&at| at > now);
        if self.ending.is_some() {
            return None;
        }
        let is_first = !std::mem::replace(&mut self.is_judged, true);
        let mut belief = match self
            .dossier
            .judge(self.belief.state, self.rested_at, now, rules)
        {
            Verdict::Believe(belief) => belief,
            Verdict::Wait(until) => return self.wait(until),
        };
        if let Some(until) = self.await_wake(belief.state, now) {
            return self.wait(until);
        }
        if belief.state == State::Error && self.is_failure_dismissed {
            belief = Belief {
                state: State::Idle,
                reason: None,
                ..belief
            };
        }
        let began_at = belief
            .dated
            .filter(|&at| is_first && at > 0)
            .map_or(now, |at| at.min(now));
        let entered = self
            .adopt(belief, began_at, is_first, now)
            .filter(|_| began_at >= watched_since);
        let duration = self.turn_started_at.map(|at| now - at);
        match (entered, self.follow_turn(began_at, is_first, now)) {
            (Some(State::NeedsYou), _) => Some((AlertKind::NeedsYou, duration)),
            (Some(State::Error), _) => {
                self.is_unseen = true;
                Some((AlertKind::Error, duration))
            }
            (_, Some(Outcome::Finished)) => {
                self.is_unseen = true;
                Some((AlertKind::Done, duration))
            }
            _ => None,
        }
    }

    fn wait(&mut self, until: Millis) -> Option<News> {
        self.deadline = Some(until);
        None
    }

    /// Holds a finished turn open for a moment after its last subagent, which will wake it.
    fn await_wake(&mut self, state: State, now: Millis) -> Option<Millis> {
        let is_finished = self
            .dossier
            .story()
            .is_some_and(|(story, _)| story.reading.outcome() == Some(Outcome::Finished));
        if state.is_in_turn() || !is_finished {
            self.is_left_to_subagents =
                is_finished && (self.is_left_to_subagents || !self.dossier.subagents().is_empty());
            self.wakes_by = None;
        } else if std::mem::take(&mut self.is_left_to_subagents) {
            self.wakes_by = Some(now + WAKE_WAIT_MS);
        }
        self.wakes_by.filter(|&until| now < until)
    }

    /// Returns the state if it is a new one.
    fn adopt(
        &mut self,
        belief: Belief,
        began_at: Millis,
        is_first: bool,
        now: Millis,
    ) -> Option<State> {
        let is_new = is_first || belief.state != self.belief.state;
        let call = self
            .dossier
            .open_call()
            .filter(|_| belief.state == State::Tool)
            .map(|call| &call.id);
        if is_new || call != self.timed_call.as_ref() {
            (self.since, self.timed_call) = (began_at, call.cloned());
        }
        if is_new && belief.state == State::Thinking && belief.evidence != Evidence::Process {
            self.dossier.signals.note_request(now);
        }
        if is_new && !belief.state.is_in_turn() {
            self.rested_at = now;
        }
        self.belief = belief;
        is_new.then_some(self.belief.state)
    }

    /// Opens and closes the turn. Returns its outcome, once.
    fn follow_turn(&mut self, began_at: Millis, is_first: bool, now: Millis) -> Option<Outcome> {
        if self.belief.state.is_in_turn() {
            // A burst of CPU is a sign of life, but no turn whose end could be announced.
            if self.dossier.story().is_some() || self.belief.evidence != Evidence::Process {
                let story = self
                    .dossier
                    .story()
                    .filter(|(story, _)| is_first && story.reading.is_turn_open());
                let prompted_at = story.and_then(|(story, _)| story.reading.prompted_at);
                self.turn_started_at
                    .get_or_insert(prompted_at.map_or(began_at, |at| at.min(began_at)));
                (self.has_worked, self.is_unseen, self.is_failure_dismissed) = (true, false, false);
            }
            return None;
        }
        let started_at = self.turn_started_at?;
        let (outcome, gives_up_at) = (
            self.outcome(),
            self.rested_at.max(started_at) + OUTCOME_WAIT_MS,
        );
        if outcome.is_some() || now >= gives_up_at {
            self.turn_started_at = None;
        } else {
            self.deadline = Some(gives_up_at);
        }
        outcome
    }
}
