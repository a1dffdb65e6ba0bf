//! Turns a log's events into what history keeps: turns and model calls.

use pitlane_shared::{Activity, Agent, Millis, Span, Tokens};
use sha2::{Digest, Sha256};

use super::rows::{Course, ModelCall, OwnCost, Profile, Turn};
use crate::clock;
use pitlane_core::event::{Event, Outcome, Sink, Usage};
use pitlane_core::reading::Reading;
use pitlane_core::text::one_line;

/// A longer tool call may have spent its time waiting for approval, which no log tells.
const LONGEST_CERTAIN_TOOL_MS: Millis = 3000;
/// No reply takes longer than this. If one seems to, the machine slept or the agent was stopped.
const LONGEST_THINKING_MS: Millis = 30 * 60_000;
/// A logged time is ignored if it is this far before its turn began, or this far in the future.
const CLOCK_SLACK_MS: Millis = 86_400_000;
/// A turn with more entries goes on in another row.
const MAX_ROW_ENTRIES: usize = 600;

pub struct Recorder {
    agent: Agent,
    /// Nothing from before this time is kept.
    cutoff: Millis,
    pub reading: Reading,
    /// Counts prompts, so that the caller can tell on which line a turn starts.
    pub prompts: u64,
    turn: Option<Turn>,
    open_span: Option<OpenSpan>,
    batch: Batch,
    /// The batches of sessions that the log has moved on from.
    closed_batches: Vec<Batch>,
}

/// What has been recorded of one session since it was last taken.
#[derive(Default)]
pub struct Batch {
    pub profile: Profile,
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
    pub fn new(agent: Agent, cutoff: Millis) -> Self {
        Self {
            agent,
            cutoff,
            reading: Reading::default(),
            prompts: 0,
            turn: None,
            open_span: None,
            batch: Batch::default(),
            closed_batches: Vec::new(),
        }
    }

    /// Returns all that is new, including the turn under way as it stands.
    pub fn take(&mut self) -> Vec<Batch> {
        if let Some(mut turn) = self.turn.clone() {
            // A tool call counts even before it has returned.
            for call in &self.reading.open_calls {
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
        let reading = &self.reading;
        let Some(session_id) = reading.parent.as_ref().or(reading.session_id.as_ref()) else {
            return;
        };
        let Some(started_at) = batch.times().min() else {
            return;
        };
        let ended_at = batch.times().fold(started_at, Millis::max);

        let profile = &mut batch.profile;
        profile.agent = self.agent;
        profile.session_id = session_id.clone();
        profile.cwd = reading.cwd.clone();
        profile.started_at = started_at;
        profile.ended_at = ended_at;
        if !reading.is_subagent {
            profile.title = reading.title.clone();
            profile.branch = reading.branch.clone();
            profile.model = reading.model.clone();
            profile.context_window = reading.window;
        }
        self.closed_batches.push(batch);
    }

    fn add_to_batch(&mut self, turn: Turn) {
        // A turn has no id until its first model call. Until then nothing has happened in it, and
        // nothing tells it from a fork's copy of it.
        if turn.id.is_some() && turn.started_at >= self.cutoff && !self.reading.is_subagent {
            self.batch.turns.push(turn);
        }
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
        let next_id = turn.id.map(|id| hash(self.agent, "more", &id.to_string()));
        self.close_turn();
        self.turn = Some(Turn {
            id: next_id,
            is_continued: true,
            ..self.empty_turn()
        });
    }

    fn empty_turn(&self) -> Turn {
        Turn {
            id: None,
            started_at: self.reading.at,
            ended_at: self.reading.at,
            is_continued: false,
            course: Course::default(),
        }
    }

    /// Gives the turn an id made from `text`, unless it has one.
    fn identify_turn(&mut self, text: &str) {
        if let Some(turn) = &mut self.turn
            && turn.id.is_none()
        {
            turn.id = Some(hash(self.agent, "turn", text));
        }
    }

    /// A turn that ends with no model call has only its start to be known by.
    fn identify_turn_by_start(&mut self) {
        if let Some(turn) = &self.turn {
            let start = turn.started_at.to_string();
            self.identify_turn(&start);
        }
    }

    /// `subagent_model` is given for the call of a subagent whose lines are in the main log.
    fn record_model_call(&mut self, usage: &Usage, subagent_model: Option<&str>) {
        let id = if usage.id.is_empty() {
            format!("{:?} {}", self.reading.session_id, self.reading.at)
        } else {
            usage.id.to_owned()
        };
        if subagent_model.is_none() {
            self.identify_turn(&id);
        }
        let tokens = Tokens {
            input: usage.input,
            output: usage.output,
            cache_read: usage.cache_read,
            cache_write: usage.cache_write,
        };
        if tokens.total() == 0 || self.reading.at < self.cutoff.max(1) {
            return;
        }
        let model = subagent_model
            .or(self.reading.model.as_deref())
            .unwrap_or_default();
        self.batch.add_call(ModelCall {
            id: hash(self.agent, "call", &id),
            at: self.reading.at,
            model: one_line(model.trim_end_matches("[1m]")),
            is_subagent: self.reading.is_subagent || subagent_model.is_some(),
            tokens,
            cost: usage.cost,
        });
    }

    /// Adds to the turn the tool calls that `event` ends.
    fn record_ended_tool_calls(&mut self, event: &Event) {
        let Some(turn) = &mut self.turn else {
            return;
        };
        for call in &self.reading.open_calls {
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
        match self.reading.open_calls.first() {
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
        // One wrong date would make a span of years.
        let is_too_early = self
            .turn
            .as_ref()
            .is_some_and(|turn| at < turn.started_at - CLOCK_SLACK_MS);
        if !is_too_early && at < clock::now() + CLOCK_SLACK_MS {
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
            Event::Usage(usage) => self.record_model_call(usage, None),
            Event::SubagentUsage(usage, model) => self.record_model_call(usage, Some(model)),
            &Event::TotalCost(dollars) if self.reading.started_at >= Some(self.cutoff) => {
                let until = self.reading.at;
                self.batch.profile.own_cost = Some(OwnCost { dollars, until });
            }
            &Event::Context(Some(tokens)) if self.reading.context_tokens != Some(tokens) => {
                self.record_context_size(tokens);
            }
            _ => {}
        }
        self.reading.push(event);
        self.follow_activity();
        self.continue_turn_if_full();
    }
}

impl Batch {
    /// If a call is logged several times in a row, the entry with the most output is kept.
    fn add_call(&mut self, call: ModelCall) {
        match self.calls.last_mut() {
            Some(last) if last.id == call.id => {
                if last.tokens.output < call.tokens.output {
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

/// The result is stored, so it must stay the same across versions.
fn hash(agent: Agent, kind: &str, id: &str) -> i64 {
    let digest = Sha256::new()
        .chain_update(agent.key())
        .chain_update(kind)
        .chain_update(id)
        .finalize();
    i64::from_le_bytes(std::array::from_fn(|index| digest[index]))
}
