//! One session over time: what it takes in, and the marks that it keeps.

use pitlane_shared::{Exit, Millis, RequestKind};
use serde::{Deserialize, Serialize};

use super::knowledge::{Knowledge, TimedReading};
use super::marks::{CarriedOver, Marks};
use super::news::News;
use super::posted;
use crate::answering::LineId;
use crate::checkout::Checkout;
use crate::event::Outcome;
use crate::observation::{LogUpdate, SubagentLog};
use crate::post::{HookEvent, Post};
use crate::probe::Findings;
use crate::process::ProcessId;
use crate::reading::Reading;
use crate::requests::Requests;
use crate::session::{Sighting, Status};

/// A post that comes later than this after its turn's end is about another turn.
const LATE_POST_MS: Millis = 5000;

pub struct Car {
    pub known: Knowledge,
    pub requests: Requests,
    pub marks: Marks,
    /// What the present probe has found.
    pub findings: Option<Findings>,
    pub checkout: Option<Checkout>,
    /// The one that can prompt and interrupt it.
    pub line: Option<LineId>,
    /// Set for as long as its dismissal can be undone.
    pub dismissal: Option<Box<Dismissal>>,
    /// The program that showed it last, once that no longer does.
    pub left_by: Option<ProcessId>,
    pub deadline: Option<Millis>,
    /// The usage limit that it has failed on has yet to lift.
    pub is_limited: bool,
    /// Until its first judgement, what is found is dated by the evidence and not by the clock.
    pub is_judged: bool,
    pub is_from_before_restart: bool,
    /// Where its log stood when the car was saved, until the log has been read again.
    pub saved_position: Option<LogPosition>,
    /// A prompt that is found in a log counts as a new turn only if it is later than this.
    news_from: Millis,
    /// Its own turn is finished, and its subagents are still at work.
    pub(super) is_left_to_subagents: bool,
    /// Until when the turn is held open for its last subagent to wake it.
    pub(super) wakes_by: Option<Millis>,
    /// Until when it is held open for the agent to begin the next by itself.
    pub(super) next_turn_by: Option<Millis>,
}

/// A car as it was before its user dismissed it.
pub struct Dismissal {
    pub marks: Marks,
    /// Those that the dismissal closed.
    pub requests: Option<Requests>,
    pub until: Millis,
}

impl Dismissal {
    pub fn was_waiting(&self) -> bool {
        self.requests.is_some()
    }

    fn shift(&mut self, by: Millis) {
        self.marks.shift(by);
        if let Some(requests) = &mut self.requests {
            requests.shift(by);
        }
        self.until += by;
    }
}

/// Enough of a log's reading to tell whether it has moved on since.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LogPosition {
    phase_at: Millis,
    prompted_at: Option<Millis>,
    moved_at: Millis,
    is_left_over: bool,
}

impl LogPosition {
    pub fn of(log: &TimedReading) -> Self {
        Self {
            phase_at: log.reading.phase_at,
            prompted_at: log.reading.prompted_at,
            moved_at: log.moved_at,
            is_left_over: log.is_left_over,
        }
    }
}

impl Car {
    pub fn new(sighting: Sighting, now: Millis) -> Self {
        let mut marks = Marks {
            since: now,
            started_at: sighting
                .terminal()
                .map_or(now, |process| process.started_at),
            ..Marks::default()
        };
        marks.resume.note(&sighting);
        Self {
            known: Knowledge::new(sighting, now),
            requests: Requests::default(),
            marks,
            findings: None,
            checkout: None,
            line: None,
            dismissal: None,
            left_by: None,
            deadline: None,
            is_limited: false,
            is_judged: false,
            is_from_before_restart: false,
            saved_position: None,
            news_from: now,
            is_left_to_subagents: false,
            wakes_by: None,
            next_turn_by: None,
        }
    }

    pub fn set_sighting(&mut self, sighting: Sighting, now: Millis) {
        let before = &self.known.sighting;
        if before.log.is_some() && sighting.log != before.log {
            // Clearing a session, or moving to another, is something that its user does.
            self.marks.is_unseen = false;
            self.saved_position = None;
            // A fork repeats the turns of the log that it leaves.
            let left_at = self.known.log.as_ref().map_or(0, |log| log.reading.at);
            self.news_from = self.news_from.max(left_at.min(now));
        }
        if before.session_id.is_some() && sighting.session_id != before.session_id {
            self.requests.session_changed(now);
            self.marks.resume.has_log = false;
            if let Some(log) = &self.known.log
                && log.reading.model.is_some()
            {
                self.marks.carried_over = Some(CarriedOver {
                    model: log.reading.model.clone(),
                    window: log.reading.window,
                    assumed_window: self.known.assumed_window,
                });
            }
        }
        self.marks.resume.note(&sighting);
        // A background session is meant to go on with no terminal.
        let had_viewer = before.viewer.is_some() && before.job.is_none();
        let has_viewer = sighting.viewer.is_some();
        let viewer_before = before.viewer_id().or(self.left_by);
        self.left_by = viewer_before.filter(|_| !has_viewer);
        self.known.set_sighting(sighting, now);
        self.marks.is_abandoned |= had_viewer && !has_viewer;
        if has_viewer && !had_viewer {
            self.revive();
        }
    }

    pub fn read_log(&mut self, update: LogUpdate, now: Millis) {
        self.marks.resume.has_log = true;
        if let Some(position) = self.saved_position.take() {
            self.known.set_log(update, now);
            return self.catch_up_from(position, now);
        }
        let before = self.known.log.as_ref().map(|log| log.reading.as_ref());
        let reading = &update.reading;
        let is_prompt_new = reading.prompted_at != before.and_then(|before| before.prompted_at);
        if !update.is_history {
            self.known.signals.note_life(now);
            let counted = before.map_or(0, |before| before.compactions);
            self.marks.compactions += reading.compactions.saturating_sub(counted);
        }
        if has_ended_turn(before, &update, self.known.hooks.is_some()) {
            self.requests.turn_ended(None, now);
        }
        let prompted_at = if update.is_history {
            reading.prompted_at.filter(|&at| at > self.news_from)
        } else {
            Some(now)
        };
        // A prompt's hook and a status tell of a turn sooner. Without them a quick one can come and
        // go in one read.
        if is_prompt_new && !self.known.are_prompts_posted() && !self.has_stated_status() {
            self.marks.turn_started_at = self.marks.turn_started_at.or(prompted_at);
        }
        let has_moved = before.is_some_and(|before| before.at != reading.at);
        if (is_prompt_new && reading.prompted_at > Some(self.marks.since))
            || (self.marks.is_wait_dismissed && has_moved)
        {
            self.revive();
        }
        let had_subagents = !self.known.subagents().is_empty();
        self.known.set_log(update, now);
        self.after_logs_changed(had_subagents, now);
    }

    /// Treats what the log has gained while the sampler was down as news.
    fn catch_up_from(&mut self, saved: LogPosition, now: Millis) {
        let Some(log) = &self.known.log else { return };
        let reading = &log.reading;
        if reading.phase_at == saved.phase_at {
            if !saved.is_left_over {
                self.known.trust_log(saved.moved_at, false);
            }
            return;
        }
        let last_heard_at = saved.moved_at.max(self.marks.since).min(now);
        let moved_at = reading.phase_at.clamp(last_heard_at, now);
        let new_prompt = reading
            .prompted_at
            .filter(|&at| Some(at) != saved.prompted_at);
        if new_prompt.is_some() || reading.is_surely_closed() {
            self.requests.turn_ended(None, now);
        }
        if !reading.is_partial && reading.subagents().next().is_none() {
            self.requests.subagents_ended(now);
        }
        if let Some(prompted_at) = new_prompt {
            self.marks.turn_started_at = Some(prompted_at.clamp(last_heard_at, moved_at));
            self.marks.is_unseen = false;
            self.marks.is_failure_dismissed = false;
            self.revive();
        }
        if self.marks.is_wait_dismissed {
            self.revive();
        }
        self.known.trust_log(moved_at, true);
        // Even in the same state, it has been there only since the log last moved.
        self.marks.since = moved_at;
    }

    pub fn read_subagent_logs(&mut self, logs: Vec<SubagentLog>, now: Millis) {
        let was_finished = |id: &str| {
            self.known
                .subagent_logs
                .iter()
                .any(|log| log.task_id == id && log.is_finished)
        };
        for log in &logs {
            if log.is_finished && !was_finished(&log.task_id) {
                self.requests.turn_ended(Some(&log.task_id), now);
            }
        }
        let had_subagents = !self.known.subagents().is_empty();
        self.known.subagent_logs = logs;
        self.after_logs_changed(had_subagents, now);
    }

    fn after_logs_changed(&mut self, had_subagents: bool, now: Millis) {
        if had_subagents && self.known.subagents().is_empty() {
            self.requests.subagents_ended(now);
        }
        self.requests
            .forget_ended_calls(|id| self.known.has_call(|call| call.id == id));
    }

    pub fn take_post(&mut self, post: &Post, now: Millis) -> Option<News> {
        if self.is_for_a_reviewer(post) {
            return None;
        }
        if post.event == HookEvent::BackAtPrompt
            && self.known.turn().is_some_and(Reading::is_turn_open)
        {
            let interrupt = Post {
                event: HookEvent::Interrupted,
                ..post.clone()
            };
            return self.take_post(&interrupt, now);
        }
        self.dismissal.take_if(|dismissal| dismissal.was_waiting());
        self.follow_detour(post, now);
        let are_subagents_logged = self.known.log.is_some() && !self.known.subagents().is_empty();
        let hooks = &mut self.known.hooks.get_or_insert_default().reading;
        let phase_before = (hooks.phase, hooks.phase_at);
        posted::apply(post, hooks, &mut self.requests, are_subagents_logged, now);
        let is_prompt = post.event == HookEvent::Prompted && post.subagent.is_none();
        if phase_before != (hooks.phase, hooks.phase_at) {
            self.known.hooks_moved(is_prompt, now);
        }
        self.known.signals.note_life(now);
        if is_prompt {
            self.marks.turn_started_at.get_or_insert(now);
        }
        let goes_on = self.marks.is_wait_dismissed && post.event != HookEvent::Nothing;
        if is_prompt || goes_on || post.event == HookEvent::SessionStarted {
            self.revive();
        }
        if let Some(log) = &self.known.log
            && log.reading.is_surely_closed()
            && now < log.moved_at + LATE_POST_MS
        {
            self.requests
                .drop_late_posts(|summary| log.reading.has_had_call(summary));
        }
        if post.event == HookEvent::SignedOff {
            self.leave(Some(Exit::Clean), false, now)
        } else {
            None
        }
    }

    /// The hook for an approval fires even where a model gives it, and nobody is asked.
    fn is_for_a_reviewer(&self, post: &Post) -> bool {
        let log = self.known.log.as_ref();
        matches!(&post.event, HookEvent::Asked(ask) if ask.kind == RequestKind::Approval)
            && log.is_some_and(|log| log.reading.has_automatic_reviewer)
    }

    fn follow_detour(&mut self, post: &Post, now: Millis) {
        match post.event {
            _ if post.subagent.is_some() => {}
            HookEvent::Nothing | HookEvent::SessionSwitched => {}
            HookEvent::Detour(detour) => {
                self.known.posted_detour = detour;
                self.known.signals.note_request(now);
            }
            _ => self.known.posted_detour = None,
        }
    }

    /// The session goes on, which takes back any ending that is not final.
    fn revive(&mut self) {
        let marks = &mut self.marks;
        if marks.ending.is_some() || self.known.sighting.viewer.is_some() {
            marks.is_abandoned = false;
        }
        if marks.ending.is_some_and(|ending| !ending.is_final) {
            marks.ending = None;
            // Whoever takes it up again knows how it ended.
            marks.is_unseen = false;
        }
        if marks.ending.is_none() {
            marks.is_closed_mid_turn = false;
            marks.ports_left_open.clear();
        }
        marks.is_wait_dismissed = false;
    }

    pub fn shift(&mut self, by: Millis) {
        self.known.shift(by);
        self.requests.shift(by);
        self.marks.shift(by);
        if let Some(dismissal) = &mut self.dismissal {
            dismissal.shift(by);
        }
        let times = [
            Some(&mut self.news_from),
            self.wakes_by.as_mut(),
            self.next_turn_by.as_mut(),
            self.saved_position
                .as_mut()
                .map(|position| &mut position.moved_at),
        ];
        for time in times.into_iter().flatten() {
            *time += by;
        }
    }

    pub fn has_ended(&self) -> bool {
        self.marks.ending.is_some()
    }

    /// Whether it has ended, and no new prompt can bring it back.
    pub fn has_ended_for_good(&self) -> bool {
        self.marks.ending.is_some_and(|ending| ending.is_final)
    }

    /// A server that it has left running keeps it on the board too.
    pub fn leaves_at(&self) -> Option<Millis> {
        let leaves_at = self.marks.ending?.leaves_at;
        leaves_at.filter(|_| self.marks.ports_left_open.is_empty())
    }

    pub fn has_left(&self, now: Millis) -> bool {
        self.leaves_at().is_some_and(|at| at <= now)
    }

    pub(super) fn has_stated_status(&self) -> bool {
        !matches!(
            self.known.sighting.status(),
            None | Some(Status::NotWaiting | Status::Unstated)
        )
    }
}

/// Whether a log has just ended or replaced the main thread's turn.
fn has_ended_turn(before: Option<&Reading>, update: &LogUpdate, has_hooks: bool) -> bool {
    let after = &update.reading;
    let Some(before) = before else {
        // A log that appears after hooks have told of its turn may already hold that turn's end.
        return has_hooks && after.outcome() == Some(Outcome::Interrupted);
    };
    let has_closed = after.is_surely_closed()
        && (!before.is_surely_closed() || after.phase_at != before.phase_at);
    // A prompt's line can trail its own turn's hooks, so only one that follows an open turn counts.
    let is_replaced = before.is_turn_open()
        && before.prompted_at.is_some()
        && after.prompted_at != before.prompted_at;
    has_closed || (is_replaced && !update.is_history && before.turn_has_output)
}
