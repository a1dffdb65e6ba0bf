//! One session over time: its turns, its marks and its end.

use pitlane_shared::{AlertKind, Evidence, Exit, Millis, State};
use serde::{Deserialize, Serialize};

use super::judge::{self, Judgement, Verdict};
use super::knowledge::{Knowledge, TimedReading};
use super::news::News;
use super::posted;
use crate::event::{Outcome, ToolKind};
use crate::observation::{LogUpdate, SubagentLog};
use crate::post::{HookEvent, Post};
use crate::probe::{Findings, Probe, ThreadCheck, TitleCheck};
use crate::reading::Reading;
use crate::requests::{AgentSays, Requests};
use crate::rules::Monitor;
use crate::session::{Sighting, Status};
use crate::time::earliest;

/// How long an ended car stays, to roll off the track.
const EXIT_LINGER_MS: Millis = 8000;
/// A crash stays for a user who was looking away, unless dismissed.
const CRASH_LINGER_MS: Millis = 30 * 60_000;
/// How long a turn's outcome may trail its end. Esc before the first byte never logs one.
const OUTCOME_WAIT_MS: Millis = 3000;
/// A finished subagent usually wakes its parent within this time, and the work is not yet done.
const WAKE_WAIT_MS: Millis = 1000;
/// A post that comes later than this after its turn's end is about another turn.
const LATE_POST_MS: Millis = 5000;

pub struct Car {
    pub known: Knowledge,
    pub requests: Requests,
    pub marks: Marks,
    /// What the present probe has found.
    pub findings: Option<Findings>,
    pub deadline: Option<Millis>,
    /// Until its first judgement, what is found is dated by the evidence and not by the clock.
    pub is_judged: bool,
    pub is_from_before_restart: bool,
    /// Where its log stood when the car was saved, until the log has been read again.
    pub saved_position: Option<LogPosition>,
    born_at: Millis,
    is_left_to_subagents: bool,
    wakes_by: Option<Millis>,
}

/// What a car remembers that no file of its agent's could tell again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Marks {
    pub judgement: Judgement,
    pub since: Millis,
    pub is_unseen: bool,
    pub is_muted: bool,
    pub is_failure_dismissed: bool,
    pub compactions: u32,
    /// How long its last turn ran.
    pub turn_ms: Option<Millis>,
    /// When the turn began whose end is yet to be announced.
    pub turn_started_at: Option<Millis>,
    pub ending: Option<Ending>,
    /// The program that showed it has gone, so it ends when its turn does.
    is_abandoned: bool,
    /// Its user dismissed its wait, so it is off the board only until its turn moves on.
    is_wait_dismissed: bool,
    has_worked: bool,
    rested_at: Millis,
    /// The tool call that `since` counts from.
    timed_call: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub exit: Exit,
    pub leaves_at: Millis,
    /// False while the process lives, so that a new prompt can bring the car back.
    pub is_final: bool,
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

/// Taking in observations.
impl Car {
    pub fn new(sighting: Sighting, now: Millis) -> Self {
        Self {
            known: Knowledge::new(sighting, now),
            requests: Requests::default(),
            marks: Marks {
                since: now,
                ..Marks::default()
            },
            findings: None,
            deadline: None,
            is_judged: false,
            is_from_before_restart: false,
            saved_position: None,
            born_at: now,
            is_left_to_subagents: false,
            wakes_by: None,
        }
    }

    pub fn set_sighting(&mut self, sighting: Sighting, now: Millis) {
        let before = &self.known.sighting;
        if before.log.is_some() && sighting.log != before.log {
            // Clearing a session, or moving to another, is something that its user does.
            self.marks.is_unseen = false;
            self.saved_position = None;
        }
        if before.session_id.is_some() && sighting.session_id != before.session_id {
            self.requests.session_changed(now);
        }
        let had_viewer = before.viewer.is_some();
        let has_viewer = sighting.viewer.is_some();
        self.known.set_sighting(sighting, now);
        self.marks.is_abandoned |= had_viewer && !has_viewer;
        if has_viewer && !had_viewer {
            self.revive();
        }
    }

    pub fn read_log(&mut self, update: LogUpdate, now: Millis) {
        if let Some(position) = self.saved_position.take() {
            self.known.set_log(update, now);
            return self.catch_up_from(position, now);
        }
        let before = self.known.log.as_ref().map(|log| log.reading.as_ref());
        let reading = &update.reading;
        let is_prompt_new = reading.prompted_at != before.and_then(|before| before.prompted_at);
        if !update.is_history {
            self.known.signals.note_life(now);
            self.marks.compactions += reading
                .compactions
                .saturating_sub(before.map_or(0, |before| before.compactions));
        }
        if has_ended_turn(before, &update, self.known.hooks.is_some()) {
            self.requests.turn_ended(None, now);
        }
        let prompted_at = if update.is_history {
            reading.prompted_at.filter(|&at| at > self.born_at)
        } else {
            Some(now)
        };
        // Hooks and a status tell of a turn sooner. Without them a quick one can come and go in one read.
        if is_prompt_new && self.known.hooks.is_none() && !self.has_stated_status() {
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
        for log in logs
            .iter()
            .filter(|log| log.is_finished && !was_finished(&log.task_id))
        {
            self.requests.turn_ended(Some(&log.task_id), now);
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
            self.end(Some(Exit::Clean), false, now)
        } else {
            None
        }
    }

    fn revive(&mut self) {
        let marks = &mut self.marks;
        marks.is_abandoned &= marks.ending.is_none() && self.known.sighting.viewer.is_none();
        marks.ending.take_if(|ending| !ending.is_final);
        marks.is_wait_dismissed = false;
    }

    /// With no `exit`, dying in the middle of a turn is a crash.
    pub fn end(&mut self, exit: Option<Exit>, is_final: bool, now: Millis) -> Option<News> {
        if let Some(ending) = &mut self.marks.ending {
            ending.is_final |= is_final;
            return None;
        }
        let turn = self.known.turn();
        let is_waiting = !self.requests.open().is_empty();
        let was_cut_short = is_waiting
            || (self.marks.turn_started_at.is_some() && turn.is_some_and(Reading::is_turn_open));
        let exit = exit.unwrap_or(if was_cut_short {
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
        let marks = &mut self.marks;
        let turn_ms = marks.turn_started_at.take().map(|at| now - at);
        let leaves_at = now
            + if is_crash {
                CRASH_LINGER_MS
            } else {
                EXIT_LINGER_MS
            };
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
            ..Judgement::default()
        };
        marks.since = now;
        marks.is_unseen = is_crash;
        self.requests.close_all();
        kind.map(|kind| News::of(kind, turn_ms))
    }

    pub fn dismiss(&mut self, now: Millis) {
        // No exit will ever end the wait of a session with no process, so its user may.
        if self.known.sighting.process.is_none() && !self.requests.open().is_empty() {
            self.end(Some(Exit::Clean), false, now);
            self.marks.is_wait_dismissed = true;
        }
        self.marks.is_unseen = false;
        self.marks.is_failure_dismissed |= self.marks.judgement.state == State::Error;
        if let Some(ending) = &mut self.marks.ending {
            ending.leaves_at = now;
        }
    }

    pub fn shift(&mut self, by: Millis) {
        self.known.shift(by);
        self.requests.shift(by);
        let marks = &mut self.marks;
        let times = [
            Some(&mut marks.since),
            Some(&mut marks.rested_at),
            marks.turn_started_at.as_mut(),
            marks.ending.as_mut().map(|ending| &mut ending.leaves_at),
            Some(&mut self.born_at),
            self.wakes_by.as_mut(),
            self.saved_position
                .as_mut()
                .map(|position| &mut position.moved_at),
        ];
        for time in times.into_iter().flatten() {
            *time += by;
        }
    }

    pub fn has_left(&self, now: Millis) -> bool {
        self.marks
            .ending
            .is_some_and(|ending| ending.leaves_at <= now)
    }

    fn has_stated_status(&self) -> bool {
        !matches!(
            self.known.sighting.status(),
            None | Some(Status::NotWaiting | Status::Unstated)
        )
    }
}

/// Judging.
impl Car {
    /// Brings its requests and its state up to date.
    pub fn judge(&mut self, rules: &Monitor, now: Millis) -> Option<News> {
        self.deadline = None;
        let mut news = None;
        if self.marks.ending.is_none() {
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
            Some(ending) => Some(ending.leaves_at).filter(|&at| at > now),
            None => earliest(self.deadline, self.requests.deadline()),
        };
        news
    }

    fn update_requests(&mut self, now: Millis) {
        let known = &self.known;
        let is_anything_asking = matches!(
            known.agent_says(self.marks.rested_at),
            AgentSays::Waiting(_)
        ) || self.findings.is_some()
            || known
                .has_call(|call| call.kind.is_for_the_user() || call.kind == ToolKind::Unstarted);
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
        if let Some(until) = self.wait_for_wake(judgement.state, now) {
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
        let outcome = self.follow_turn(began_at, now);
        let kind = match (judgement.state, outcome) {
            (State::Error, Some(Outcome::Failed(_))) => AlertKind::Error,
            (State::Error, _) if is_new_state => AlertKind::Error,
            (_, Some(Outcome::Finished)) => AlertKind::Done,
            _ => return None,
        };
        self.marks.is_unseen = true;
        Some(News::of(kind, turn_ms))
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
    fn outcome(&self) -> Option<Outcome> {
        let (timed, _) = self.known.leading()?;
        let is_of_this_turn = timed.moved_at >= self.marks.turn_started_at?;
        timed.reading.outcome().filter(|_| is_of_this_turn)
    }

    /// What could be learnt of its requests by looking at its terminal and its processes.
    pub fn probe(&self, now: Millis) -> Option<Probe> {
        let known = &self.known;
        let sighting = &known.sighting;
        let has_request = self.requests.depends_on_commands();
        let terminal = sighting
            .terminal_with_title()
            .filter(|_| known.agent_says(self.marks.rested_at) == AgentSays::Nothing);
        let may_ask = || {
            !self.requests.open().is_empty()
                || known.has_call(|_| true)
                || known.open_call().is_some()
                || !known.subagents().is_empty()
        };
        let terminal = terminal.filter(|_| may_ask());
        if self.marks.ending.is_some() || (terminal.is_none() && !has_request) {
            return None;
        }
        let title = terminal
            .zip(sighting.agent.asking_title)
            .map(|(terminal, asking_words)| TitleCheck {
                terminal: terminal.clone(),
                asking_words,
            });
        let runner = sighting.certain_process().map(|process| process.id);
        let mut commands = Vec::new();
        let mut open_commands = Vec::new();
        if runner.is_some() {
            let situation = known.situation(None, self.marks.rested_at, now);
            commands = self.requests.commands_to_seek(&situation);
            open_commands = self.requests.open_commands(&situation);
        }
        let variable = sighting
            .agent
            .thread_variable
            .filter(|_| sighting.is_process_shared);
        let threads = variable.map(|variable| ThreadCheck {
            variable,
            ids: self.thread_ids(),
        });
        (title.is_some() || !commands.is_empty()).then_some(Probe {
            title,
            runner,
            threads,
            commands,
            open_commands,
            has_request,
        })
    }

    /// The session's own id and its subagents'.
    fn thread_ids(&self) -> Vec<String> {
        let logged = self
            .known
            .subagents()
            .into_iter()
            .map(|subagent| subagent.task.id);
        let asking = self
            .requests
            .open()
            .iter()
            .filter_map(|request| request.subagent.clone());
        self.known
            .sighting
            .session_id
            .clone()
            .into_iter()
            .chain(logged)
            .chain(asking)
            .collect()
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
