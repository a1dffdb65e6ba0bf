//! Everything known of one session, and the state that follows from it.
//!
//! The ranks: a dead process beats everything (see `car`); then what the agent says of itself; then
//! its log; then CPU and sockets.

use pitlane_shared::{Evidence, Millis, State};

use super::observation::{ApprovalProbe, Sighting, Status, SubagentActivity};
use super::signals::Signals;
use crate::agents;
use crate::log::{OpenCall, Outcome, Phase, Reading, Task, TaskKind, ToolKind, reason_to_wait};
use crate::process::START_SLACK_MS;
use crate::settings::Monitor;

/// How long after `idle` the log may still say that the turn failed.
const LATE_LINE_MS: Millis = 200;
/// A local command such as `/rename` is `busy` for less than this.
const FLICKER_MS: Millis = 700;
/// Log lines written just before a hook can be dated just after it.
const HOOK_SKEW_MS: Millis = 1000;
/// A doubt longer than this is about a reply that may still be streaming, so bytes prolong it.
const LONG_DOUBT_MS: Millis = 1000;
/// An approved command begins sooner than this.
const UNSTARTED_MS: Millis = 800;

/// A reading of the log or the hooks, and when it last moved on by the engine's clock.
#[derive(Debug)]
pub struct Account {
    pub reading: Box<Reading>,
    pub moved_at: Millis,
}

#[derive(Debug, Default)]
pub struct Dossier {
    pub sighting: Sighting,
    /// When the status in the sighting arrived.
    pub reported_at: Millis,
    pub log: Option<Account>,
    pub hooks: Option<Account>,
    pub assumed_window: Option<u64>,
    pub subagent_activity: Vec<SubagentActivity>,
    /// Whether the open call waits for approval, and how that is known.
    pub asking: Option<(bool, Evidence)>,
    pub signals: Signals,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Belief {
    pub state: State,
    pub evidence: Evidence,
    pub reason: Option<String>,
    /// When it became true, by the evidence's own dates.
    pub dated: Option<Millis>,
}

pub enum Verdict {
    Believe(Belief),
    /// The evidence is in flux: keep the old belief until this time at the latest.
    Wait(Millis),
}

impl Account {
    pub fn update(slot: &mut Option<Self>, reading: Box<Reading>, is_history: bool, now: Millis) {
        let moved_at = match slot {
            Some(old) if !has_moved(&old.reading, &reading, is_history) => old.moved_at,
            _ if is_history => reading.phase_at.min(now),
            _ => now,
        };
        *slot = Some(Self { reading, moved_at });
    }
}

fn has_moved(before: &Reading, after: &Reading, is_history: bool) -> bool {
    // A pass through the whole log counts more turns than one through its end did.
    let has_closed_a_turn = !is_history && before.turns_closed != after.turns_closed;
    has_closed_a_turn || before.phase != after.phase || before.phase_at != after.phase_at
}

impl Dossier {
    pub fn shift(&mut self, by: Millis) {
        self.reported_at += by;
        self.signals.shift(by);
        for account in self.log.iter_mut().chain(&mut self.hooks) {
            account.moved_at += by;
        }
    }

    fn started_at(&self) -> Millis {
        self.sighting
            .certain_process()
            .map_or(0, |process| process.started_at - START_SLACK_MS)
    }

    /// The account that tells best where the turn stands.
    pub fn story(&self) -> Option<(&Account, Evidence)> {
        let tells = |account: &&Account| account.reading.phase != Phase::Unknown;
        let (log, hooks) = (
            self.log.as_ref().filter(tells),
            self.hooks.as_ref().filter(tells),
        );
        match (log, hooks) {
            (Some(log), Some(hooks)) if is_log_ahead(&log.reading, &hooks.reading) => {
                Some((log, Evidence::Log))
            }
            (_, Some(hooks)) => Some((hooks, Evidence::Hook)),
            (log, None) => log.map(|log| (log, Evidence::Log)),
        }
    }

    /// The story, unless it is what an earlier process left in a resumed log.
    fn current_story(&self) -> Option<(&Account, Evidence)> {
        self.story()
            .filter(|(account, _)| account.moved_at >= self.started_at())
    }

    /// The log knows each task's title and end; hooks stand in where there is none.
    fn task_source(&self) -> Option<&Reading> {
        self.log
            .as_ref()
            .or(self.hooks.as_ref())
            .map(|account| account.reading.as_ref())
    }

    pub fn subagents(&self) -> Vec<(Task, Option<&OpenCall>)> {
        let with_activity = |task: Task| {
            let activity = self
                .subagent_activity
                .iter()
                .find(|activity| activity.task_id == task.id);
            let is_running = task.started_at >= self.started_at()
                && activity.is_none_or(|activity| !activity.is_finished);
            is_running.then(|| (task, activity.and_then(|activity| activity.call.as_ref())))
        };
        self.task_source()
            .into_iter()
            .flat_map(Reading::subagents)
            .filter_map(with_activity)
            .collect()
    }

    pub fn background_tasks(&self) -> usize {
        let tasks = self
            .task_source()
            .into_iter()
            .flat_map(|reading| &reading.tasks);
        let logged = tasks
            .filter(|task| task.kind == TaskKind::Shell && task.started_at >= self.started_at())
            .count();
        match self.sighting.report.map(|report| report.status) {
            Some(Status::Idle {
                has_background_work: true,
            }) => logged.max(1),
            Some(Status::Idle {
                has_background_work: false,
            }) => 0,
            _ => logged,
        }
    }

    /// The oldest open call of the main thread: calls run, and are asked about, in order.
    pub fn open_call(&self) -> Option<&OpenCall> {
        self.open_calls().first()
    }

    fn open_calls(&self) -> &[OpenCall] {
        let Some((story, _)) = self.story() else {
            return &[];
        };
        // A hook can say that it is blocked and not on what.
        let is_nameless =
            matches!(story.reading.phase, Phase::Blocked(_)) && story.reading.open_calls.is_empty();
        self.log
            .as_ref()
            .filter(|_| is_nameless)
            .unwrap_or(story)
            .reading
            .open_calls
            .as_slice()
    }

    /// What could be learnt by looking at the terminal or the processes.
    pub fn probe(&self) -> Option<ApprovalProbe> {
        let (sighting, (story, _)) = (&self.sighting, self.current_story()?);
        let is_blocked = matches!(story.reading.phase, Phase::Blocked(_));
        let is_told = matches!(self.asking, Some((_, Evidence::Registry)))
            || agents::of(sighting.agent).asking_title().is_none();
        // With hooks, a call that is not said to wait does not.
        let call = self
            .open_call()
            .filter(|_| !is_told && self.hooks.is_none())
            .map(|call| format!("{} {}", call.id, call.started_at));
        let call =
            call.or_else(|| (is_blocked && !is_told).then(|| story.reading.phase_at.to_string()))?;
        let terminal = sighting
            .terminal()
            .filter(|terminal| terminal.variable("TMUX_PANE").is_some())
            .cloned();
        let blocked_runner = sighting
            .certain_process()
            .filter(|_| is_blocked)
            .map(|process| process.id);
        (terminal.is_some() || blocked_runner.is_some()).then_some(ApprovalProbe {
            agent: sighting.agent,
            call,
            terminal,
            blocked_runner,
        })
    }

    /// The call that a prompt for approval is about, which may be a subagent's.
    pub fn blocked_call(&self) -> Option<&OpenCall> {
        let own = self
            .open_calls()
            .iter()
            .find(|call| call.kind != ToolKind::Subagent);
        own.or_else(|| {
            self.subagents()
                .into_iter()
                .filter_map(|(_, call)| call)
                .max_by_key(|call| call.started_at)
        })
    }

    /// `before` is the state believed so far, and `rested_at` the last time that no turn was open.
    pub fn judge(&self, before: State, rested_at: Millis, now: Millis, rules: &Monitor) -> Verdict {
        let Some(report) = self.sighting.report else {
            return self.judge_by_story(now, rules);
        };
        let believe = |state, reason| {
            Verdict::Believe(Belief {
                state,
                evidence: Evidence::Registry,
                reason,
                dated: Some(report.at),
            })
        };
        // Esc before the first byte leaves an unanswered prompt at the end of the log.
        let is_logged_open = self
            .current_story()
            .is_some_and(|(story, _)| story.reading.is_turn_open() && story.moved_at > rested_at);
        let (flicker_ends, late_line_ends) = (
            self.reported_at + FLICKER_MS,
            self.reported_at + LATE_LINE_MS,
        );
        match report.status {
            Status::Approval => believe(State::NeedsYou, Some(ask_about(self.blocked_call()))),
            Status::Question => believe(State::NeedsYou, Some("Has a question".into())),
            Status::Dialog if is_logged_open => {
                believe(State::NeedsYou, Some("A dialog is open".into()))
            }
            Status::Busy { is_certain: false }
                if !is_logged_open && !before.is_in_turn() && now < flicker_ends =>
            {
                Verdict::Wait(flicker_ends)
            }
            Status::Busy { .. } => believe(self.working_state(), None),
            Status::Idle { .. }
                if is_logged_open && before.is_working() && now < late_line_ends =>
            {
                Verdict::Wait(late_line_ends)
            }
            Status::Idle { .. } | Status::Dialog => {
                match self
                    .current_story()
                    .and_then(|(story, _)| story.reading.outcome())
                {
                    Some(Outcome::Failed(failure)) => {
                        believe(State::Error, Some(failure.words().into()))
                    }
                    _ => believe(State::Idle, None),
                }
            }
        }
    }

    fn working_state(&self) -> State {
        if self.open_call().is_some() || !self.subagents().is_empty() {
            State::Tool
        } else {
            State::Thinking
        }
    }

    fn judge_by_story(&self, now: Millis, rules: &Monitor) -> Verdict {
        let Some((story, evidence)) = self.current_story() else {
            let is_working = self.story().is_none() && self.signals.suggests_work(rules);
            let state = if is_working {
                State::Thinking
            } else {
                State::Idle
            };
            return Verdict::Believe(Belief {
                state,
                ..Belief::default()
            });
        };
        let believe = |state, reason| {
            Verdict::Believe(Belief {
                state,
                evidence,
                reason,
                dated: Some(story.moved_at),
            })
        };
        let is_unstarted = self.hooks.is_none()
            && story
                .reading
                .open_calls
                .iter()
                .any(|call| call.kind == ToolKind::Unstarted);
        let overrule = |state, reason, evidence| {
            Verdict::Believe(Belief {
                state,
                evidence,
                reason,
                dated: None,
            })
        };
        match &story.reading.phase {
            Phase::Blocked(_) if let Some((false, evidence)) = self.asking => {
                overrule(self.working_state(), None, evidence)
            }
            Phase::Blocked(reason) => believe(State::NeedsYou, Some(reason.clone())),
            _ if let Some(call) = story
                .reading
                .open_calls
                .iter()
                .find(|call| call.kind == ToolKind::Question) =>
            {
                believe(State::NeedsYou, Some(ask_about(Some(call))))
            }
            Phase::Awaiting | Phase::Replying if let Some((true, evidence)) = self.asking => {
                overrule(
                    State::NeedsYou,
                    Some(ask_about(self.blocked_call())),
                    evidence,
                )
            }
            _ if is_unstarted && now < story.moved_at + UNSTARTED_MS => {
                Verdict::Wait(story.moved_at + UNSTARTED_MS)
            }
            _ if is_unstarted => believe(State::NeedsYou, Some(ask_about(self.blocked_call()))),
            Phase::Awaiting | Phase::Replying => believe(self.working_state(), None),
            &Phase::Closed { outcome, doubt_ms } => {
                let heard_at = self
                    .signals
                    .traffic_at
                    .filter(|_| doubt_ms > LONG_DOUBT_MS)
                    .unwrap_or(0)
                    .max(story.moved_at);
                match outcome {
                    _ if doubt_ms > 0 && now < heard_at + doubt_ms => {
                        Verdict::Wait(heard_at + doubt_ms)
                    }
                    Outcome::Failed(failure) => believe(State::Error, Some(failure.words().into())),
                    Outcome::Finished if !self.subagents().is_empty() => believe(State::Tool, None),
                    _ => believe(State::Idle, None),
                }
            }
            Phase::Ready | Phase::Unknown => believe(State::Idle, None),
        }
    }
}

/// Hooks outrank the log, but some things fire none (Esc, an API error), so later news in the log counts.
fn is_log_ahead(log: &Reading, hooks: &Reading) -> bool {
    let is_newer = log.phase_at > hooks.phase_at;
    let is_same_turn = log.phase_at >= hooks.prompted_at.unwrap_or(0);
    match (&log.phase, &hooks.phase) {
        (Phase::Closed { outcome, .. }, Phase::Closed { .. }) => {
            *outcome != Outcome::Finished && is_same_turn
        }
        // A call looks the same in a log whether it runs or waits for approval.
        (Phase::Replying, Phase::Blocked(_)) => false,
        (
            Phase::Closed {
                doubt_ms: 1..,
                outcome: Outcome::Finished,
            },
            Phase::Blocked(_),
        ) => false,
        (_, Phase::Closed { .. }) if log.prompted_at <= Some(hooks.phase_at) => {
            log.phase_at > hooks.phase_at + HOOK_SKEW_MS
        }
        _ => is_newer,
    }
}

fn ask_about(call: Option<&OpenCall>) -> String {
    reason_to_wait(call.map(|call| (call.name.as_str(), call.kind)))
}
