//! How a car ends: cleanly, in a crash, closed in its turn, or dismissed.

use pitlane_shared::{AlertKind, Evidence, Exit, Millis, State};

use super::car::{Car, Dismissal};
use super::judge::Judgement;
use super::marks::Ending;
use super::news::News;
use crate::event::Outcome;
use crate::reading::Reading;
use crate::session::Status;

/// How long an ended car stays, to roll off the track, if it has no news for its user.
const EXIT_LINGER_MS: Millis = 8000;
/// How long a dismissal can be undone.
const UNDO_MS: Millis = 5 * 60_000;
/// An agent that exits so soon after interrupting its turn did that because it was being closed.
const PARTING_MS: Millis = 1000;

impl Car {
    /// The agent has gone, or says that it goes. Even a tidy exit loses the work of an open turn.
    pub fn leave(&mut self, exit: Option<Exit>, is_final: bool, now: Millis) -> Option<News> {
        let agent = self.known.sighting.agent;
        let has_just_been_interrupted = self.known.current().is_some_and(|(timed, _)| {
            timed.reading.outcome() == Some(Outcome::Interrupted)
                && now < timed.moved_at + PARTING_MS
        });
        let is_closed_mid_turn = match exit {
            _ if self.has_ended() => false,
            // Any other program need not post the end of its turn before its own.
            Some(Exit::Clean) => !agent.is_other() && self.is_cut_short(),
            Some(Exit::Crashed) => false,
            None => agent.interrupts_as_it_leaves && has_just_been_interrupted,
        };
        if !is_closed_mid_turn {
            return self.end(exit, is_final, now);
        }
        self.marks.is_closed_mid_turn = true;
        self.end(Some(Exit::Crashed), is_final, now)
    }

    fn is_cut_short(&self) -> bool {
        if self.known.sighting.status() == Some(Status::SettingUp) {
            return false;
        }
        let is_at_work = self.known.turn().is_some_and(Reading::is_turn_open)
            || (self.marks.judgement.state == State::Tool && !self.known.subagents().is_empty());
        !self.requests.open().is_empty() || (self.marks.turn_started_at.is_some() && is_at_work)
    }

    /// With no `exit`, dying in the middle of a turn is a crash.
    pub fn end(&mut self, exit: Option<Exit>, is_final: bool, now: Millis) -> Option<News> {
        if let Some(ending) = &mut self.marks.ending {
            ending.is_final |= is_final;
            self.dismissal.take_if(|dismissal| dismissal.was_waiting());
            return None;
        }
        let turn = self.known.turn();
        let exit = exit.unwrap_or(if self.is_cut_short() {
            Exit::Crashed
        } else {
            Exit::Clean
        });
        let has_worked =
            self.marks.has_worked || turn.is_some_and(|turn| turn.prompted_at.is_some());
        let is_crash = exit == Exit::Crashed && has_worked;
        // A one-shot run exits the moment that its turn ends.
        let kind = match self.outcome() {
            _ if is_crash => Some(AlertKind::Crash),
            Some(Outcome::Finished) => Some(AlertKind::Done),
            Some(Outcome::Failed(_)) if self.marks.judgement.state != State::Error => {
                Some(AlertKind::Error)
            }
            _ => None,
        };
        let failure = match self.outcome() {
            Some(Outcome::Failed(failure)) => Some(failure),
            _ => self.marks.judgement.failure,
        };
        self.dismissal = None;
        let marks = &mut self.marks;
        let turn_ms = marks.turn_started_at.take().map(|at| now - at);
        // What its user has not seen stays for when they are back.
        marks.is_unseen |= kind.is_some();
        let leaves_at = (!marks.is_unseen).then_some(now + EXIT_LINGER_MS);
        marks.ending = Some(Ending {
            exit,
            leaves_at,
            is_final,
        });
        let evidence = if is_final {
            Evidence::Process
        } else {
            Evidence::Hook
        };
        marks.judgement = Judgement {
            state: State::Ended,
            evidence,
            failure: failure.filter(|_| marks.is_unseen && !is_crash),
            ..Judgement::default()
        };
        marks.since = now;
        self.requests.close_all();
        kind.map(|kind| News::of(kind, turn_ms))
    }

    /// Its user has been to its terminal.
    pub fn visit(&mut self, now: Millis) {
        self.marks.is_unseen = false;
        if let Some(ending) = &mut self.marks.ending {
            ending.leaves_at.get_or_insert(now + EXIT_LINGER_MS);
        }
    }

    /// Its user clears its mark, and may undo that.
    pub fn dismiss(&mut self, now: Millis) {
        let marks = self.marks.clone();
        // No exit will ever end the wait of a session with no process, so its user may.
        let is_waiting = self.known.sighting.process.is_none() && !self.requests.open().is_empty();
        let requests = is_waiting.then(|| self.requests.clone());
        if is_waiting {
            self.end(Some(Exit::Clean), false, now);
            self.marks.is_wait_dismissed = true;
        }
        self.clear(now);
        // A second click must not replace what the first can be undone to.
        if self.marks != marks {
            let until = now + UNDO_MS;
            self.dismissal = Some(Box::new(Dismissal {
                marks,
                requests,
                until,
            }));
        }
    }

    /// Clears its mark, and takes it off the board if it has ended.
    pub fn clear(&mut self, now: Millis) {
        let marks = &mut self.marks;
        marks.is_unseen = false;
        marks.is_failure_dismissed |= marks.judgement.state == State::Error;
        marks.ports_left_open.clear();
        if let Some(ending) = &mut marks.ending {
            ending.leaves_at = Some(ending.leaves_at.map_or(now, |at| at.min(now)));
        }
    }

    /// Returns false if there is no dismissal to undo, or the session has moved on since.
    pub fn undo_dismissal(&mut self, now: Millis) -> bool {
        let dismissal = self.dismissal.take();
        let Some(dismissal) = dismissal.filter(|dismissal| now < dismissal.until) else {
            return false;
        };
        let Dismissal {
            mut marks,
            requests,
            ..
        } = *dismissal;
        marks.is_muted = self.marks.is_muted;
        if let Some((before, since)) = marks.ending.as_mut().zip(self.marks.ending) {
            before.is_final = since.is_final;
        }
        self.marks = marks;
        if let Some(requests) = requests {
            self.requests = requests;
        }
        true
    }

    pub fn undoable_until(&self) -> Option<Millis> {
        self.dismissal.as_ref().map(|dismissal| dismissal.until)
    }
}
