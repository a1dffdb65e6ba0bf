//! Brings a car's state up to date, and tells when its turn is really over.

use pitlane_shared::{AlertKind, Evidence, Exit, Millis, State};

use super::car::Car;
use super::judge::{self, Judgement, Verdict};
use super::news::News;
use crate::event::{Outcome, ToolKind};
use crate::requests::AgentSays;
use crate::rules::Monitor;
use crate::time::earliest;

/// How long a turn's outcome may trail its end. Esc before the first byte never logs one.
const OUTCOME_WAIT_MS: Millis = 3000;
/// A finished subagent usually wakes its parent within this time, and the work is not yet done.
const WAKE_WAIT_MS: Millis = 1000;

impl Car {
    /// Brings its requests and its state up to date.
    pub fn judge(&mut self, rules: &Monitor, now: Millis) -> Option<News> {
        self.deadline = None;
        self.dismissal.take_if(|dismissal| dismissal.until <= now);
        let mut news = None;
        if !self.has_ended() {
            self.update_requests(now);
            news = self.update_state(rules, now);
            self.is_judged = true;
            let is_resting =
                !self.marks.judgement.state.is_in_turn() && self.marks.turn_started_at.is_none();
            if self.marks.is_abandoned && is_resting {
                self.end(Some(Exit::Clean), false, now);
            }
        }
        self.deadline = match self.marks.ending {
            Some(_) => self
                .leaves_at()
                .max(self.undoable_until())
                .filter(|&at| at > now),
            None => earliest(self.deadline, self.requests.deadline()),
        };
        news
    }

    fn update_requests(&mut self, now: Millis) {
        let known = &self.known;
        let agent_says = known.agent_says(self.marks.rested_at);
        let is_anything_asking = matches!(agent_says, AgentSays::Waiting(_))
            || self.findings.is_some()
            || known.has_call(|call| call.waits_for_the_user() || call.kind == ToolKind::Unstarted);
        // Most steps are of a session that nobody is being asked about.
        if self.requests.is_at_rest() && !is_anything_asking {
            return;
        }
        let reported_at = known
            .sighting
            .report
            .filter(|_| self.has_stated_status())
            .map(|report| report.at);
        let dated = reported_at.or_else(|| Some(known.log.as_ref()?.moved_at));
        let since = self.began_at(dated, now);
        let situation = known.situation(self.findings.as_ref(), self.marks.rested_at, since);
        self.requests.update(&situation, now);
    }

    /// The evidence's own date counts only for what is found at the first judgement.
    fn began_at(&self, dated: Option<Millis>, now: Millis) -> Millis {
        dated
            .filter(|&at| !self.is_judged && at > 0)
            .map_or(now, |at| at.min(now))
    }

    fn update_state(&mut self, rules: &Monitor, now: Millis) -> Option<News> {
        let mut judgement = match self.verdict(rules, now) {
            Verdict::Sure(judgement) => judgement,
            Verdict::Wait(until) => {
                self.deadline = Some(until);
                return None;
            }
        };
        let wakes_by = self.wait_for_wake(judgement.state, now);
        if let Some(until) = wakes_by.max(self.wait_for_next_turn(judgement.state, now)) {
            self.deadline = Some(until);
            return None;
        }
        if judgement.state == State::Error && self.marks.is_failure_dismissed {
            judgement.state = State::Idle;
            judgement.failure = None;
        }
        let began_at = self.began_at(judgement.dated, now);
        let is_new_state = self.adopt(judgement, began_at, now);
        let turn_ms = self.marks.turn_started_at.map(|at| (began_at - at).max(0));
        self.note_first_turn();
        let outcome = self.follow_turn(began_at, now);
        let kind = match (judgement.state, outcome) {
            (State::Error, Some(Outcome::Failed(_))) => AlertKind::Error,
            (State::Error, _) if is_new_state => AlertKind::Error,
            (_, Some(Outcome::Finished)) => AlertKind::Done,
            _ => return None,
        };
        self.marks.is_unseen = true;
        self.dismissal = None;
        Some(News::of(kind, turn_ms))
    }

    fn note_first_turn(&mut self) {
        if self.marks.first_turn_at.is_some() {
            return;
        }
        let current = self.known.current();
        let Some(prompted_at) = current.and_then(|(timed, _)| timed.reading.prompted_at) else {
            return;
        };
        let log = self.known.log.as_ref();
        // One that was found at work may have had earlier turns.
        let may_be_a_later_turn =
            !self.is_judged || log.is_some_and(|log| log.reading.turns_closed > 1);
        self.marks.first_turn_at = Some(if may_be_a_later_turn {
            self.marks.started_at
        } else {
            prompted_at
        });
    }

    fn verdict(&self, rules: &Monitor, now: Millis) -> Verdict {
        let before = self.marks.judgement;
        if let Some(request) = self.requests.open().first() {
            let evidence = match self.known.agent_says(self.marks.rested_at) {
                AgentSays::Waiting(_) => Evidence::Registry,
                _ => request.evidence(),
            };
            return Verdict::Sure(Judgement {
                state: State::NeedsYou,
                evidence,
                failure: None,
                dated: Some(request.since),
            });
        }
        match judge::judge(&self.known, before.state, self.marks.rested_at, rules, now) {
            // Whatever is still in doubt, nobody is being asked any more.
            Verdict::Wait(_) if before.state == State::NeedsYou => Verdict::Sure(Judgement {
                state: judge::working_state(&self.known),
                dated: None,
                ..before
            }),
            verdict => verdict,
        }
    }

    /// Holds a finished turn open for a moment after its last subagent, which will wake it.
    fn wait_for_wake(&mut self, state: State, now: Millis) -> Option<Millis> {
        let is_finished = self
            .known
            .turn()
            .is_some_and(|turn| turn.outcome() == Some(Outcome::Finished));
        if state.is_in_turn() || !is_finished {
            let has_subagents = self.is_left_to_subagents || !self.known.subagents().is_empty();
            self.is_left_to_subagents = is_finished && has_subagents;
            self.wakes_by = None;
        } else if self.is_left_to_subagents {
            self.is_left_to_subagents = false;
            self.wakes_by = Some(now + WAKE_WAIT_MS);
        }
        let until = self.wakes_by.filter(|&until| now < until)?;
        if self.marks.judgement.state == State::NeedsYou {
            self.marks.judgement.state = State::Tool;
        }
        Some(until)
    }

    /// Holds a turn open for as long as its agent may take to begin the next by itself.
    fn wait_for_next_turn(&mut self, state: State, now: Millis) -> Option<Millis> {
        let was_working = self.is_judged && self.marks.judgement.state.is_working();
        if state != State::Idle || !was_working || self.known.turn().is_none() {
            self.next_turn_by = None;
            return None;
        }
        let latest = now + self.known.sighting.agent.next_turn_ms;
        let until = *self.next_turn_by.get_or_insert(latest);
        (now < until).then_some(until)
    }

    /// Returns whether the state is a new one.
    fn adopt(&mut self, judgement: Judgement, began_at: Millis, now: Millis) -> bool {
        let marks = &mut self.marks;
        let has_no_past = !self.is_judged && !self.is_from_before_restart;
        let is_new = has_no_past || judgement.state != marks.judgement.state;
        let call = self
            .known
            .open_call()
            .filter(|_| judgement.state == State::Tool)
            .map(|call| &call.id);
        if is_new || call != marks.timed_call.as_ref() {
            marks.since = began_at;
            marks.timed_call = call.cloned();
        }
        let is_calling_the_model =
            judgement.state == State::Thinking && judgement.evidence != Evidence::Process;
        if is_calling_the_model && (is_new || !self.is_judged) {
            self.known.signals.note_request(now);
        }
        if is_new && !judgement.state.is_in_turn() {
            marks.rested_at = now;
        }
        // After a wait, the doubt that was passed over must still be waited out.
        if marks.judgement.state == State::NeedsYou && judgement.dated.is_none() {
            self.deadline = Some(now + 1);
        }
        marks.judgement = judgement;
        is_new
    }

    /// Opens and closes the turn. Returns its outcome, once.
    fn follow_turn(&mut self, began_at: Millis, now: Millis) -> Option<Outcome> {
        let judgement = self.marks.judgement;
        if judgement.state.is_in_turn() {
            // A burst of CPU is a sign of life, but no turn whose end could be announced.
            if self.known.turn().is_some() || judgement.evidence != Evidence::Process {
                let found_open = self
                    .known
                    .turn()
                    .filter(|turn| !self.is_judged && turn.is_turn_open());
                let prompted_at = found_open
                    .and_then(|turn| turn.prompted_at)
                    .unwrap_or(began_at);
                self.marks
                    .turn_started_at
                    .get_or_insert(prompted_at.min(began_at));
                self.marks.has_worked = true;
                self.dismissal = None;
                self.marks.is_unseen = false;
                self.marks.is_failure_dismissed = false;
            }
            return None;
        }
        let gives_up_at = self.marks.rested_at.max(self.marks.turn_started_at?) + OUTCOME_WAIT_MS;
        let outcome = self.outcome();
        if outcome.is_some() || now >= gives_up_at {
            self.marks.turn_started_at = None;
        } else {
            self.deadline = Some(gives_up_at);
        }
        outcome
    }

    /// How the open turn ended, once that is known.
    pub(super) fn outcome(&self) -> Option<Outcome> {
        let (timed, _) = self.known.leading()?;
        let is_of_this_turn = timed.moved_at >= self.marks.turn_started_at?;
        timed.reading.outcome().filter(|_| is_of_this_turn)
    }
}
