//! Turns a log's events into what history keeps: turns and model calls.

use pitlane_agents::all;
use pitlane_core::event::{CopyDates, Event, Outcome, Provenance, Sink, Usage};
use pitlane_core::reading::Reading;
use pitlane_core::text::one_line;
use pitlane_core::{prices, window};
use pitlane_shared::{Activity, Millis, Span};

use super::key::{self, RowKey};
use super::rows::{Course, Look, ModelCall, OwnCost, Profile, Turn};
use crate::clock;

/// A longer tool call may have spent its time waiting for approval, which no log tells.
pub const LONGEST_CERTAIN_TOOL_MS: Millis = 3000;
/// No reply takes longer than this. If one seems to, the machine slept or the agent was stopped.
const LONGEST_THINKING_MS: Millis = 30 * 60_000;
/// Within a turn, a time is ignored if it is this far before the turn, or after both it and now.
const CLOCK_SLACK_MS: Millis = 86_400_000;
/// A turn with more entries goes on in another row.
const MAX_ROW_ENTRIES: usize = 600;

pub struct Recorder {
    agent: &'static str,
    /// Nothing from before this time is kept.
    cutoff: Millis,
    pub reading: Reading,
    /// Counts prompts, so that the caller can tell on which line a turn starts.
    pub prompts: u64,
    turn: Option<Turn>,
    open_span: Option<OpenSpan>,
    /// The model that a window was last looked up for, and that window.
    listed_window: (Option<String>, Option<u64>),
    batch: Batch,
    /// The batches of sessions that the log has moved on from.
    closed_batches: Vec<Batch>,
}

/// What has been recorded of one session since it was last taken.
#[derive(Default)]
pub struct Batch {
    pub profile: Profile,
    /// The id of the subagent whose log this is. Format 1 kept some of those as sessions.
    pub subagent_id: Option<String>,
    pub is_of_main_log: bool,
    pub turns: Vec<Turn>,
    pub calls: Vec<ModelCall>,
}

/// What the turn is doing, and since when.
#[derive(Clone, Copy)]
struct OpenSpan {
    activity: Activity,
    since: Millis,
}

impl Recorder {
    pub fn new(agent: &'static str, cutoff: Millis) -> Self {
        Self {
            agent,
            cutoff,
            reading: Reading::default(),
            prompts: 0,
            turn: None,
            open_span: None,
            listed_window: (None, None),
            batch: Batch::default(),
            closed_batches: Vec::new(),
        }
    }

    /// Returns all that is new, including the turn under way as it stands.
    pub fn take(&mut self) -> Vec<Batch> {
        if let Some(mut turn) = self.turn.clone() {
            // A tool call counts even before it has returned.
            let calls = self.reading.open_calls.iter();
            for call in calls.filter(|call| !call.is_only_a_dialog()) {
                turn.course.add_tool_call(call.started_at, 0, &call.name);
            }
            self.add_to_batch(turn);
        }
        self.close_batch();
        std::mem::take(&mut self.closed_batches)
    }

    /// Completes the batch's profile. A batch that is empty or has no session is dropped.
    fn close_batch(&mut self) {
        let mut batch = std::mem::take(&mut self.batch);
        let context_window = self.window();
        let reading = &self.reading;
        let Some(session_id) = reading.parent.as_ref().or(reading.session_id.as_ref()) else {
            return;
        };
        let Some(started_at) = batch.times().min() else {
            return;
        };
        let ended_at = batch.times().fold(started_at, Millis::max);

        let profile = &mut batch.profile;
        profile.agent = self.agent.to_owned();
        profile.session_id = session_id.clone();
        profile.cwd = reading.cwd.clone();
        profile.started_at = started_at;
        profile.ended_at = ended_at;
        if reading.is_subagent {
            batch.subagent_id = reading.session_id.clone();
        } else {
            batch.is_of_main_log = true;
            profile.title = reading.title.clone();
            profile.branch = reading.branch.clone();
            profile.model = reading.model.clone();
            profile.context_window = context_window;
        }
        self.closed_batches.push(batch);
    }

    /// The one that the log states, or else the one that the model is taken to have.
    fn window(&mut self) -> Option<u64> {
        let model = &self.reading.model;
        if self.listed_window.0 != *model {
            let archive = all::by_id(self.agent).archive;
            let tokens = model.as_deref().and_then(|model| archive.window_of(model));
            self.listed_window = (model.clone(), tokens);
        }
        let assumed = || window::corrected(self.listed_window.1?, self.reading.peak_tokens);
        self.reading.window.or_else(assumed)
    }

    fn add_to_batch(&mut self, mut turn: Turn) {
        // A turn has no key until its first model call. Until then nothing has happened in it, and
        // nothing tells it from a fork's copy of it.
        if turn.key.is_none() || turn.started_at < self.cutoff {
            return;
        }
        if self.reading.is_subagent {
            // It only shows that its session was at work.
            turn.is_subagent = true;
            turn.course = Course {
                spans: turn.course.spans,
                ..Course::default()
            };
        }
        self.batch.turns.push(turn);
    }

    fn close_turn(&mut self) {
        if let Some(turn) = self.turn.take() {
            self.add_to_batch(turn);
        }
    }

    fn begin_turn(&mut self) {
        self.close_turn();
        self.turn = Some(self.empty_turn());
    }

    fn begin_turn_if_none(&mut self) {
        if self.turn.is_none() {
            self.begin_turn();
        }
    }

    /// Goes on with the turn in a new row if its present row is full.
    fn continue_turn_if_full(&mut self) {
        let Some(turn) = &self.turn else {
            return;
        };
        if turn.course.entry_count() < MAX_ROW_ENTRIES {
            return;
        }
        let key = turn.key.map(|key| key.next(self.agent));
        let is_copied = turn.is_copied;
        self.close_turn();
        self.turn = Some(Turn {
            key,
            is_copied,
            is_continued: true,
            ..self.empty_turn()
        });
    }

    fn empty_turn(&self) -> Turn {
        Turn {
            started_at: self.reading.at,
            ended_at: self.reading.at,
            ..Turn::default()
        }
    }

    /// A turn that ends with no model call has only its start to be known by.
    fn identify_turn_by_start(&mut self) {
        if let Some(turn) = self.turn.as_mut().filter(|turn| turn.key.is_none()) {
            let start = turn.started_at;
            turn.key = Some(RowKey::new(
                self.agent,
                "turn",
                &start.to_string(),
                None,
                start,
            ));
        }
    }

    /// `subagent_model` is given for the call of a subagent whose lines are in the main log.
    fn record_model_call(&mut self, usage: &Usage, subagent_model: Option<&str>) {
        let at = self.reading.at;
        let id = match usage.id {
            "" => format!("{:?} {at}", self.reading.session_id),
            id => id.to_owned(),
        };
        let keyed_at = match usage.copies {
            CopyDates::Kept => at,
            CopyDates::Telling(time) => time,
        };
        let key_of = |kind, mark| RowKey::new(self.agent, kind, &id, mark, keyed_at);
        let has_tokens = usage.used.tokens.total() > 0;
        let is_new_call = usage.provenance != Provenance::Repeated && !usage.is_running_total;
        let begins_turn = has_tokens && subagent_model.is_none() && is_new_call;
        if let Some(turn) = self
            .turn
            .as_mut()
            .filter(|turn| turn.key.is_none() && begins_turn)
        {
            turn.key = Some(key_of("turn", usage.mark));
            turn.is_copied = usage.provenance == Provenance::Copied;
        }
        if !has_tokens || at < self.cutoff.max(1) {
            return;
        }
        let model = subagent_model
            .or(self.reading.model.as_deref())
            .unwrap_or_default();
        self.batch.add_call(ModelCall {
            key: key_of("call", usage.mark),
            at,
            model: one_line(model.trim_end_matches("[1m]")),
            is_subagent: self.reading.is_subagent || subagent_model.is_some(),
            provenance: usage.provenance,
            used: usage.used,
            cost: usage.cost,
        });
    }

    /// A turn's first look is dated at its start, so that a report of any day has one.
    fn record_look(&mut self) {
        let window = self.window();
        let reading = &self.reading;
        let Some(turn) = &mut self.turn else {
            return;
        };
        let failure = match reading.outcome() {
            Some(Outcome::Failed(failure)) => Some(failure.words()),
            _ => None,
        };
        let last = turn.course.looks.last().map(|(_, look)| look);
        let is_same = |look: &Look| {
            (
                &look.model,
                &look.branch,
                look.window,
                look.failure.as_deref(),
            ) == (&reading.model, &reading.branch, window, failure)
        };
        if last.is_some_and(is_same) {
            return;
        }
        let at = if last.is_none() && failure.is_none() {
            turn.started_at
        } else {
            reading.at
        };
        let look = Look {
            model: reading.model.clone(),
            branch: reading.branch.clone(),
            window,
            failure: failure.map(String::from),
            limited_until: reading.limited_until,
            ..Look::default()
        };
        turn.course.looks.push((at, look));
    }

    /// Adds to the turn the tool calls that `event` ends.
    fn record_ended_tool_calls(&mut self, event: &Event) {
        let Some(turn) = &mut self.turn else {
            return;
        };
        let calls = self.reading.open_calls.iter();
        for call in calls.filter(|call| !call.is_only_a_dialog()) {
            let elapsed = || (self.reading.at - call.started_at).max(0);
            let duration = match event {
                // A call that a new prompt cuts off ended at some unknown time before it.
                Event::Prompt => 0,
                Event::TurnEnded { .. } => elapsed(),
                Event::ToolEnded { id, .. } if *id == call.id => elapsed(),
                _ => continue,
            };
            turn.course
                .add_tool_call(call.started_at, duration, &call.name);
        }
    }

    fn record_context_size(&mut self, tokens: u64) {
        self.begin_turn_if_none();
        if let Some(turn) = &mut self.turn {
            turn.course.context.push((self.reading.at, tokens));
        }
    }

    fn is_another_session(&self, id: &str) -> bool {
        let known = self.reading.session_id.as_deref();
        !id.is_empty() && known.is_some_and(|known| known != id)
    }

    fn current_activity(&self) -> Option<Activity> {
        let calls = &self.reading.open_calls;
        match calls.first() {
            _ if calls.iter().any(|call| call.is_asked_about) => Some(Activity::NeedsYou),
            Some(call) if call.kind.is_for_the_user() => Some(Activity::NeedsYou),
            Some(_) => Some(Activity::Tool),
            None if self.reading.is_turn_open() => Some(Activity::Thinking),
            None => None,
        }
    }

    /// If the activity has changed, ends the open span and begins the next.
    fn follow_activity(&mut self) {
        let activity = self.current_activity();
        if activity == self.open_span.map(|span| span.activity) {
            return;
        }
        let Some(turn) = &mut self.turn else {
            return;
        };
        let at = self.reading.at;
        if let Some(span) = self.open_span
            && span.since < at
        {
            turn.course.spans.push(span.end(at));
        }
        self.open_span = activity.map(|activity| OpenSpan {
            activity,
            since: at,
        });
        if matches!(self.reading.outcome(), Some(Outcome::Failed(_))) {
            turn.course.spans.push(Span(at, at, Activity::Error));
        }
        turn.ended_at = turn.ended_at.max(at);
    }
}

impl Sink for Recorder {
    fn set_time(&mut self, at: Millis) {
        // One wrong date would make a span of years. The clock alone is no judge, as it can be wrong too.
        let is_out_of_turn = self.reading.is_turn_open()
            && self.turn.as_ref().is_some_and(|turn| {
                let is_far_ahead = |time: Millis| at > time + CLOCK_SLACK_MS;
                at < turn.started_at - CLOCK_SLACK_MS
                    || (is_far_ahead(self.reading.at) && is_far_ahead(clock::now()))
            });
        if !is_out_of_turn && at < key::LAST_TIME {
            self.reading.set_time(at);
        }
    }

    fn push(&mut self, event: Event) {
        self.record_ended_tool_calls(&event);
        match &event {
            // A resumed log of an old version starts with a copy of the session before it.
            Event::SessionId(id) if self.is_another_session(id) => {
                self.close_turn();
                self.close_batch();
            }
            Event::Prompt => {
                self.prompts += 1;
                self.open_span = None;
                self.begin_turn();
            }
            Event::Output | Event::ToolStarted { .. } => self.begin_turn_if_none(),
            Event::TurnEnded { .. } => self.identify_turn_by_start(),
            // The reading would only price these, which reports do for themselves.
            Event::Usage(usage) => return self.record_model_call(usage, None),
            Event::SubagentUsage(usage, model) => {
                return self.record_model_call(usage, Some(model));
            }
            &Event::TotalCost { dollars, covers }
                if self.reading.started_at >= Some(self.cutoff) =>
            {
                let until = self.reading.at;
                self.batch.profile.own_cost = Some(OwnCost {
                    dollars,
                    until,
                    weight: covers.map(prices::weight),
                });
            }
            &Event::Context(Some(tokens)) if self.reading.context_tokens != Some(tokens) => {
                self.record_context_size(tokens);
            }
            _ => {}
        }
        let may_look_different = matches!(event, Event::Context(_) | Event::TurnEnded { .. });
        self.reading.push(event);
        if may_look_different {
            self.record_look();
        }
        self.follow_activity();
        self.continue_turn_if_full();
    }
}

impl Batch {
    /// If a call is logged several times in a row, the entry with the most output is kept.
    fn add_call(&mut self, call: ModelCall) {
        match self.calls.last_mut() {
            Some(last) if last.key.is_of_same_call(call.key) => {
                if last.used.tokens.output < call.used.tokens.output {
                    *last = call;
                }
            }
            _ => self.calls.push(call),
        }
    }

    /// The times of all that it holds, in no order.
    fn times(&self) -> impl Iterator<Item = Millis> {
        let of_turns = self
            .turns
            .iter()
            .flat_map(|turn| [turn.started_at, turn.ended_at]);
        let of_calls = self.calls.iter().map(|call| call.at);
        let of_cost = self.profile.own_cost.map(|cost| cost.until);
        of_turns.chain(of_calls).chain(of_cost)
    }
}

impl OpenSpan {
    /// A span that is too long for its activity to be certain becomes unknown.
    fn end(self, at: Millis) -> Span {
        let duration = at - self.since;
        let activity = match self.activity {
            Activity::Tool if duration > LONGEST_CERTAIN_TOOL_MS => Activity::Unknown,
            Activity::Thinking if duration > LONGEST_THINKING_MS => Activity::Unknown,
            certain => certain,
        };
        Span(self.since, at, activity)
    }
}
