//! All that has been observed of one session, and which of its log and its hooks is ahead.
//!
//! That is settled by the order in which things arrive. A log's dates are only ever compared with
//! its process's start, once, to tell what an earlier process left in it.

use pitlane_shared::{Evidence, Millis, RequestKind};
use serde::{Deserialize, Serialize};

use super::signals::Signals;
use crate::event::{Detour, Outcome, TaskKind};
use crate::observation::{LogUpdate, SubagentLog};
use crate::probe::Findings;
use crate::process::START_SLACK_MS;
use crate::reading::{OpenCall, Phase, Reading, Task};
use crate::requests::{AgentSays, Situation};
use crate::session::{Sighting, Status};

/// What one of the log and the hooks says of a turn can trail the other's word of its end by this
/// much.
const TRAILING_MS: Millis = 1000;

/// A reading of the log or of the hooks.
#[derive(Debug, Default)]
pub struct TimedReading {
    pub reading: Box<Reading>,
    /// When its turn last moved on, by the engine's clock.
    pub moved_at: Millis,
    /// It is what an earlier process left in a log that has been resumed.
    pub is_left_over: bool,
}

/// Where the log and the hooks stand against each other.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Lead {
    is_log_ahead: bool,
    /// The hooks have ended a turn that the log has yet to, so the log's next end is not news.
    is_log_a_turn_behind: bool,
    hooks_ended_at: Option<Millis>,
    /// The log has ended the turn that the hooks are in, so a turn that it has open is the next.
    are_hooks_a_turn_behind: bool,
    /// The log too has ended the turn that the hooks last ended, so a turn that it opens is the
    /// next.
    has_log_caught_up: bool,
}

#[derive(Debug)]
pub struct Knowledge {
    pub sighting: Sighting,
    /// When the status in the sighting arrived.
    pub reported_at: Millis,
    pub log: Option<TimedReading>,
    pub hooks: Option<TimedReading>,
    pub lead: Lead,
    pub assumed_window: Option<u64>,
    pub subagent_logs: Vec<SubagentLog>,
    pub signals: Signals,
    /// What a hook has said that it is busy with, until the next post or the log ends that.
    pub posted_detour: Option<Detour>,
    /// Tasks that died with an earlier process.
    left_over_tasks: Vec<Task>,
}

/// A subagent at work, with its own log if that has been found.
pub struct Subagent<'a> {
    pub task: Task,
    pub log: Option<&'a Reading>,
}

impl Knowledge {
    pub fn new(sighting: Sighting, now: Millis) -> Self {
        Self {
            sighting,
            reported_at: now,
            log: None,
            hooks: None,
            lead: Lead::default(),
            assumed_window: None,
            subagent_logs: Vec::new(),
            signals: Signals::default(),
            posted_detour: None,
            left_over_tasks: Vec::new(),
        }
    }

    pub fn set_sighting(&mut self, sighting: Sighting, now: Millis) {
        if sighting.log != self.sighting.log {
            self.log = None;
            self.lead = Lead::default();
            self.assumed_window = None;
            self.subagent_logs.clear();
        }
        if sighting.process_id() != self.sighting.process_id() {
            self.signals.latest = None;
        }
        if sighting.status() != self.sighting.status() {
            self.reported_at = now;
        }
        self.sighting = sighting;
    }

    pub fn set_log(&mut self, update: LogUpdate, now: Millis) {
        let LogUpdate {
            reading,
            assumed_window,
            is_history,
        } = update;
        self.assumed_window = assumed_window;
        let process_started_at = self
            .sighting
            .certain_process()
            .map_or(0, |process| process.started_at - START_SLACK_MS);
        if is_history {
            let tasks = reading.subagents().chain(reading.tasks.iter().cloned());
            self.left_over_tasks = tasks
                .filter(|task| task.started_at < process_started_at)
                .collect();
        }
        let before = self.log.take();
        if let Some(before) = &before {
            self.follow_detour(&before.reading, &reading, now);
        }
        if let Some(before) = &before
            && !has_moved(&before.reading, &reading, is_history)
        {
            self.log = Some(TimedReading { reading, ..*before });
            return;
        }
        let is_left_over = is_history && reading.phase_at < process_started_at;
        if is_history {
            // Of a turn that hooks have told of, only a bad end is news: that fires no hook.
            self.lead.is_log_ahead |= reading.has_ended_badly() && !is_left_over;
        } else {
            let before = before.as_ref().map(|before| before.reading.as_ref());
            self.log_moved(before, &reading, now);
        }
        let moved_at = if is_history {
            reading.phase_at.min(now)
        } else {
            now
        };
        self.log = Some(TimedReading {
            reading,
            moved_at,
            is_left_over,
        });
    }

    fn follow_detour(&mut self, before: &Reading, log: &Reading, now: Millis) {
        // The lines that lead up to a detour can trail its hook.
        let still_awaits_the_reply = log.phase == Phase::Awaiting
            && (log.compactions, log.tool_calls) == (before.compactions, before.tool_calls);
        // A queued prompt can follow the reply at once.
        let has_retry_succeeded = self.posted_detour == Some(Detour::Retrying)
            && log.output_tokens > before.output_tokens;
        if has_retry_succeeded || (log.at != before.at && !still_awaits_the_reply) {
            self.posted_detour = None;
        }
        if log.detour.is_some() && before.detour.is_none() {
            self.signals.note_request(now);
        }
    }

    pub fn detour(&self) -> Option<Detour> {
        if self.sighting.status() == Some(Status::Compacting) {
            return Some(Detour::Compacting);
        }
        self.posted_detour.or_else(|| self.main_log()?.detour)
    }

    /// For a log that is known to be this process's, whatever its dates say.
    pub fn trust_log(&mut self, moved_at: Millis, has_moved: bool) {
        if let Some(log) = &mut self.log {
            log.moved_at = moved_at;
            log.is_left_over = false;
            if has_moved {
                self.lead = Lead {
                    is_log_ahead: true,
                    ..Lead::default()
                };
            }
        }
    }

    /// Hooks outrank the log, but some things fire none (Esc, an API error), so later news in the
    /// log counts.
    fn log_moved(&mut self, before: Option<&Reading>, log: &Reading, now: Millis) {
        let is_prompt_new = before.is_none_or(|before| before.prompted_at != log.prompted_at);
        let is_trailing = self
            .lead
            .hooks_ended_at
            .is_some_and(|at| now <= at + TRAILING_MS);
        // A call that opens so late is of a later turn, whose hooks were out of order or lost.
        let is_next_turn = is_prompt_new || (!is_trailing && !log.open_calls.is_empty());
        let is_catching_up = self.lead.is_log_a_turn_behind && !is_next_turn;
        let has_closed_a_turn =
            before.is_some_and(|before| before.turns_closed != log.turns_closed);
        self.lead.has_log_caught_up |= has_closed_a_turn && self.lead.is_log_a_turn_behind;
        if is_next_turn || log.is_surely_closed() {
            self.lead.is_log_a_turn_behind = false;
        }
        let Some(hooks) = &self.hooks else {
            self.lead.is_log_ahead = true;
            return;
        };
        if has_closed_a_turn && !is_catching_up && hooks.reading.is_turn_open() {
            self.lead.are_hooks_a_turn_behind = true;
        }
        let is_in_next_turn =
            self.lead.has_log_caught_up && (is_prompt_new || self.lead.is_log_ahead);
        self.lead.is_log_ahead = match (log.outcome(), hooks.reading.outcome()) {
            (Some(outcome), Some(_)) => outcome != Outcome::Finished || self.lead.is_log_ahead,
            (None, Some(_)) if is_in_next_turn => true,
            (None, Some(_)) => now > hooks.moved_at + TRAILING_MS,
            _ => !is_catching_up,
        };
    }

    /// `is_prompt` is whether the post that moved the hooks' turn began a new one.
    pub fn hooks_moved(&mut self, is_prompt: bool, now: Millis) {
        let Some(hooks) = &mut self.hooks else { return };
        hooks.moved_at = now;
        self.lead.has_log_caught_up = false;
        let Some(log) = self.log.as_ref().filter(|log| !log.is_left_over) else {
            self.lead.is_log_ahead = false;
            return;
        };
        let has_just_ended = log.reading.is_surely_closed() && now <= log.moved_at + TRAILING_MS;
        let is_trailing = match hooks.reading.outcome() {
            // Some agents send the same hook after a failure as after a success.
            Some(_) => log.reading.has_ended_badly(),
            None => has_just_ended && !is_prompt && hooks.reading.is_turn_open(),
        };
        self.lead.is_log_ahead &= is_trailing;
        if hooks.reading.outcome().is_some() {
            self.lead.hooks_ended_at = Some(now);
            self.lead.is_log_a_turn_behind =
                log.reading.is_turn_open() && !self.lead.are_hooks_a_turn_behind;
        }
        if is_prompt || hooks.reading.outcome().is_some() {
            self.lead.are_hooks_a_turn_behind = false;
        }
    }

    pub fn shift(&mut self, by: Millis) {
        self.reported_at += by;
        self.signals.shift(by);
        if let Some(at) = &mut self.lead.hooks_ended_at {
            *at += by;
        }
        for timed in self.log.iter_mut().chain(&mut self.hooks) {
            timed.moved_at += by;
        }
    }

    /// Whichever of the log and the hooks tells best where the turn stands.
    pub fn leading(&self) -> Option<(&TimedReading, Evidence)> {
        let tells_of_turns = |timed: &&TimedReading| timed.reading.phase != Phase::Unknown;
        let log = self.log.as_ref().filter(tells_of_turns);
        match self.hooks.as_ref().filter(tells_of_turns) {
            Some(hooks) if log.is_none() || !self.lead.is_log_ahead => {
                Some((hooks, Evidence::Hook))
            }
            _ => Some((log?, Evidence::Log)),
        }
    }

    /// Some agents' hooks tell only of requests.
    pub fn are_prompts_posted(&self) -> bool {
        let hooks = self.hooks.as_ref();
        hooks.is_some_and(|hooks| hooks.reading.prompted_at.is_some())
    }

    /// That of the log, and then that of the hooks.
    pub fn readings(&self) -> impl Iterator<Item = &Reading> {
        let both = self.log.iter().chain(&self.hooks);
        both.map(|timed| timed.reading.as_ref())
    }

    pub fn turn(&self) -> Option<&Reading> {
        self.leading().map(|(timed, _)| timed.reading.as_ref())
    }

    /// The leading reading, unless it is left over.
    pub fn current(&self) -> Option<(&TimedReading, Evidence)> {
        self.leading().filter(|(timed, _)| !timed.is_left_over)
    }

    /// The oldest open call of the main thread.
    pub fn open_call(&self) -> Option<&OpenCall> {
        self.turn()?.open_calls.first()
    }

    /// The log knows each task's title and end. Hooks stand in where there is none.
    fn task_source(&self) -> Option<&Reading> {
        self.readings().next()
    }

    /// Those of a kind that did not die with an earlier process.
    fn tasks(&self, kind: TaskKind) -> impl Iterator<Item = &Task> {
        let all = self
            .task_source()
            .into_iter()
            .flat_map(|reading| &reading.tasks);
        all.filter(move |task| task.kind == kind && !self.left_over_tasks.contains(task))
    }

    /// All that are at work, at any depth. A workflow counts only while none of its agents does.
    pub fn subagents(&self) -> Vec<Subagent<'_>> {
        let mut at_work = Vec::new();
        for task in self.task_source().into_iter().flat_map(Reading::subagents) {
            if !self.left_over_tasks.contains(&task) {
                let log = self.subagent_logs.iter().find(|log| log.task_id == task.id);
                self.add_at_work(task, log, &mut at_work);
            }
        }
        at_work
    }

    fn add_at_work<'a>(
        &'a self,
        task: Task,
        log: Option<&'a SubagentLog>,
        at_work: &mut Vec<Subagent<'a>>,
    ) {
        let place = at_work.len();
        for child in &self.subagent_logs {
            if let Some(nested) = &child.nested
                && nested.parent == task.id
            {
                self.add_at_work(nested.task.clone(), Some(child), at_work);
            }
        }
        let is_stood_for = task.kind == TaskKind::Workflow && at_work.len() > place;
        if !is_stood_for && log.is_none_or(|log| !log.is_finished) {
            let log = log.map(|log| log.reading.as_ref());
            at_work.insert(place, Subagent { task, log });
        }
    }

    pub fn has_teammate(&self) -> bool {
        self.tasks(TaskKind::Teammate).next().is_some()
    }

    pub fn background_tasks(&self) -> usize {
        let logged = self.tasks(TaskKind::Shell).count();
        match self.sighting.status() {
            Some(Status::Idle {
                has_background_work: true,
            }) => logged.max(1),
            Some(Status::Idle {
                has_background_work: false,
            }) => 0,
            _ => logged,
        }
    }

    /// Whether a turn is open that has moved since the session last rested. Esc before the first
    /// byte leaves an unanswered prompt at the end of the log, which is not one.
    pub fn has_live_turn(&self, rested_at: Millis) -> bool {
        self.current()
            .is_some_and(|(timed, _)| timed.reading.is_turn_open() && timed.moved_at > rested_at)
    }

    pub fn agent_says(&self, rested_at: Millis) -> AgentSays {
        match self.sighting.status() {
            Some(Status::Waiting(kind)) => AgentSays::Waiting(kind),
            Some(Status::SettingUp) => AgentSays::Waiting(RequestKind::Dialog),
            Some(Status::Menu) if self.has_live_turn(rested_at) => {
                AgentSays::Waiting(RequestKind::Dialog)
            }
            None | Some(Status::Unstated) => AgentSays::Nothing,
            Some(_) => AgentSays::NotWaiting,
        }
    }

    /// The main thread's log, unless its calls are known to be over.
    fn main_log(&self) -> Option<&Reading> {
        let log = self.log.as_ref().filter(|log| !log.is_left_over)?;
        let have_hooks_ended_it = self.lead.is_log_a_turn_behind && !self.lead.is_log_ahead;
        (!have_hooks_ended_it).then_some(&log.reading)
    }

    /// Whether any thread has an open call of which `is_wanted` holds.
    pub fn has_call(&self, is_wanted: impl Fn(&OpenCall) -> bool) -> bool {
        let subagents = self.subagent_logs.iter().map(|log| log.reading.as_ref());
        self.main_log()
            .into_iter()
            .chain(subagents)
            .flat_map(|log| &log.open_calls)
            .any(is_wanted)
    }

    pub fn situation<'a>(
        &'a self,
        findings: Option<&'a Findings>,
        rested_at: Millis,
        since: Millis,
    ) -> Situation<'a> {
        let subagents = self.subagents();
        let main_log = self.main_log();
        let is_main_silent = self.turn().is_some_and(Reading::is_turn_open)
            && main_log.is_none_or(|log| log.open_calls.is_empty());
        let is_silent =
            |subagent: &Subagent| subagent.log.is_none_or(|log| log.open_calls.is_empty());
        Situation {
            agent_says: self.agent_says(rested_at),
            logs: main_log
                .into_iter()
                .chain(subagents.iter().filter_map(|subagent| subagent.log))
                .collect(),
            // The end of a log alone may not show the subagent whose call it is.
            are_logs_whole: self.log.as_ref().is_some_and(|log| !log.reading.is_partial),
            log_moved_at: self.log.as_ref().map_or(0, |log| log.moved_at),
            has_subagents: !subagents.is_empty(),
            has_silent_thread: is_main_silent || subagents.iter().any(is_silent),
            has_hooks: self.hooks.is_some(),
            can_see_commands: self.sighting.certain_process().is_some(),
            findings,
            since,
        }
    }
}

fn has_moved(before: &Reading, after: &Reading, is_history: bool) -> bool {
    // A pass through the whole log counts more turns than one through its end did.
    let has_closed_a_turn = !is_history && before.turns_closed != after.turns_closed;
    has_closed_a_turn || before.phase != after.phase || before.phase_at != after.phase_at
}
