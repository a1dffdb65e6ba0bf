//! Turns a log's events into what history keeps: turns and model calls.

use pitlane_shared::{Activity, Agent, Millis, Span, Tokens};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::store::Profile;
use crate::log::{Event, Outcome, Reading, Sink, ToolKind, Usage};

/// A longer call may have spent its time waiting for approval, which no log tells.
const SURELY_A_TOOL_MS: Millis = 3000;
/// No reply takes this long: the machine slept, or the agent was stopped.
const LONGEST_THOUGHT_MS: Millis = 30 * 60_000;
const CLOCK_SLACK_MS: Millis = 86_400_000;
/// A turn with more entries goes on in another row.
const ROW_ENTRIES: usize = 600;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Course {
    pub spans: Vec<Span>,
    pub tools: Vec<(Millis, Millis, String)>,
    pub context: Vec<(Millis, u64)>,
}

#[derive(Clone, Debug, Default)]
pub struct Turn {
    pub id: i64,
    pub started_at: Millis,
    pub ended_at: Millis,
    pub is_continued: bool,
    pub course: Course,
    /// Its id is that of its first model call, not yet only that of its start.
    is_identified: bool,
}

#[derive(Clone, Debug)]
pub struct ModelCall {
    pub id: i64,
    pub at: Millis,
    pub model: String,
    pub is_subagent: bool,
    pub tokens: Tokens,
    pub cost: Option<f64>,
}

/// What has been recorded of one session since it was last taken.
#[derive(Default)]
pub struct Batch {
    pub profile: Profile,
    pub turns: Vec<Turn>,
    pub calls: Vec<ModelCall>,
}

pub struct Recorder {
    agent: Agent,
    /// Nothing from before this is kept.
    horizon: Millis,
    pub reading: Reading,
    /// Counts prompts, so that the caller can tell on which line a turn starts.
    pub prompts: u64,
    turn: Option<Turn>,
    /// What the turn is doing, and since when.
    doing: Option<(Activity, Millis)>,
    batch: Batch,
    /// Of sessions that the log has moved on from.
    finished: Vec<Batch>,
}

/// Stable across versions, since it is stored.
fn hash(agent: Agent, kind: &str, id: &str) -> i64 {
    let digest = Sha256::new()
        .chain_update(agent.key())
        .chain_update(kind)
        .chain_update(id)
        .finalize();
    i64::from_le_bytes(std::array::from_fn(|place| digest[place]))
}

impl Recorder {
    pub fn new(agent: Agent, horizon: Millis) -> Self {
        Self {
            agent,
            horizon,
            reading: Reading::default(),
            prompts: 0,
            turn: None,
            doing: None,
            batch: Batch::default(),
            finished: Vec::new(),
        }
    }

    /// All that is new, with the turn under way as it stands.
    pub fn take(&mut self) -> Vec<Batch> {
        let mut open = self.turn.clone();
        // A call that has not returned counts already.
        open.iter_mut().for_each(|turn| {
            turn.course.tools.extend(
                self.reading
                    .open_calls
                    .iter()
                    .map(|call| (call.started_at, 0, call.name.clone())),
            )
        });
        self.keep(open);
        self.close_batch();
        std::mem::take(&mut self.finished)
    }

    fn close_batch(&mut self) {
        let (reading, mut batch) = (&self.reading, std::mem::take(&mut self.batch));
        let times = batch
            .turns
            .iter()
            .flat_map(|turn| [turn.started_at, turn.ended_at])
            .chain(batch.calls.iter().map(|call| call.at));
        let times = times.chain(batch.profile.own_cost.map(|(_, at)| at));
        let (Some(session_id), Some(started_at), Some(ended_at)) = (
            reading.parent.clone().or(reading.session_id.clone()),
            times.clone().min(),
            times.max(),
        ) else {
            return;
        };
        batch.profile = Profile {
            agent: self.agent,
            session_id,
            cwd: reading.cwd.clone(),
            started_at,
            ended_at,
            ..batch.profile
        };
        if !reading.is_subagent {
            batch.profile = Profile {
                title: reading.title.clone(),
                branch: reading.branch.clone(),
                model: reading.model.clone(),
                context_window: reading.window,
                ..batch.profile
            };
        }
        self.finished.push(batch);
    }

    fn keep(&mut self, turn: Option<Turn>) {
        // Until its first call, nothing tells a turn from a fork's copy of it, and nothing has happened in it.
        self.batch.turns.extend(turn.filter(|turn| {
            turn.is_identified && turn.started_at >= self.horizon && !self.reading.is_subagent
        }));
    }

    fn begin_turn(&mut self, is_continued: bool) {
        let (at, before) = (self.reading.at, self.turn.take());
        let id = before
            .as_ref()
            .filter(|before| is_continued && before.is_identified)
            .map(|before| hash(self.agent, "more", &before.id.to_string()));
        self.keep(before);
        self.turn = Some(Turn {
            id: id.unwrap_or(0),
            is_identified: id.is_some(),
            started_at: at,
            ended_at: at,
            is_continued,
            course: Course::default(),
        });
    }

    fn identify_turn(&mut self, id: &str) {
        if let Some(turn) = self.turn.as_mut().filter(|turn| !turn.is_identified) {
            (turn.id, turn.is_identified) = (hash(self.agent, "turn", id), true);
        }
    }

    fn count(&mut self, usage: &Usage, aside_model: Option<&str>) {
        let tokens = Tokens {
            input: usage.input,
            output: usage.output,
            cache_read: usage.cache_read,
            cache_write: usage.cache_write,
        };
        let nameless = || format!("{:?} {}", self.reading.session_id, self.reading.at);
        let id = if usage.id.is_empty() {
            nameless()
        } else {
            usage.id.to_owned()
        };
        if aside_model.is_none() {
            self.identify_turn(&id);
        }
        if tokens.total() == 0 || self.reading.at < self.horizon.max(1) {
            return;
        }
        let model = crate::text::one_line(
            aside_model
                .or(self.reading.model.as_deref())
                .unwrap_or_default()
                .trim_end_matches("[1m]"),
        );
        let call = ModelCall {
            id: hash(self.agent, "call", &id),
            at: self.reading.at,
            model,
            is_subagent: self.reading.is_subagent || aside_model.is_some(),
            tokens,
            cost: usage.cost,
        };
        match self
            .batch
            .calls
            .last_mut()
            .filter(|last| last.id == call.id)
        {
            Some(last) if last.tokens.output < tokens.output => *last = call,
            Some(_) => {}
            None => self.batch.calls.push(call),
        }
    }

    /// Ends the span under way if the activity has changed.
    fn follow_activity(&mut self) {
        let (reading, at) = (&self.reading, self.reading.at);
        let activity = match reading.open_calls.first() {
            Some(call) if call.kind == ToolKind::Question => Some(Activity::NeedsYou),
            Some(_) => Some(Activity::Tool),
            None => reading.is_turn_open().then_some(Activity::Thinking),
        };
        let Some(turn) = self
            .turn
            .as_mut()
            .filter(|_| activity != self.doing.map(|(activity, _)| activity))
        else {
            return;
        };
        if let Some((was, since)) =
            std::mem::replace(&mut self.doing, activity.map(|activity| (activity, at)))
                .filter(|&(_, since)| since < at)
        {
            let is_in_doubt = (was == Activity::Tool && at - since > SURELY_A_TOOL_MS)
                || (was == Activity::Thinking && at - since > LONGEST_THOUGHT_MS);
            turn.course.spans.push(Span(
                since,
                at,
                if is_in_doubt { Activity::Unknown } else { was },
            ));
        }
        if matches!(reading.outcome(), Some(Outcome::Failed(_))) {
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
        if !is_too_early && at < crate::clock::now() + CLOCK_SLACK_MS {
            self.reading.set_time(at);
        }
    }

    fn push(&mut self, event: Event) {
        let at = self.reading.at;
        let is_over = matches!(event, Event::Prompt | Event::TurnEnded { .. });
        let ending = self.reading.open_calls.iter().filter(|call| {
            is_over || matches!(event, Event::ToolEnded { id, .. } if id == call.id)
        });
        if let Some(turn) = &mut self.turn {
            // A call that a new prompt cuts off ended at some unknown time before it.
            turn.course.tools.extend(ending.map(|call| {
                (
                    call.started_at,
                    if event == Event::Prompt {
                        0
                    } else {
                        (at - call.started_at).max(0)
                    },
                    call.name.clone(),
                )
            }));
        }
        match &event {
            // A resumed log of an old version starts with a copy of the session before it.
            Event::SessionId(id)
                if !id.is_empty()
                    && self
                        .reading
                        .session_id
                        .as_deref()
                        .is_some_and(|known| known != *id) =>
            {
                let turn = self.turn.take();
                self.keep(turn);
                self.close_batch();
            }
            Event::Prompt => {
                self.prompts += 1;
                self.doing = None;
                self.begin_turn(false);
            }
            Event::Output | Event::ToolStarted { .. } if self.turn.is_none() => {
                self.begin_turn(false)
            }
            Event::TurnEnded { .. } => self.identify_turn(
                &self
                    .turn
                    .as_ref()
                    .map_or(0, |turn| turn.started_at)
                    .to_string(),
            ),
            Event::Usage(usage) => self.count(usage, None),
            Event::SubagentUsage(usage, model) => self.count(usage, Some(model)),
            &Event::TotalCost(cost) if self.reading.started_at >= Some(self.horizon) => {
                self.batch.profile.own_cost = Some((cost, at))
            }
            &Event::Context(Some(tokens)) if self.reading.context_tokens != Some(tokens) => {
                if self.turn.is_none() {
                    self.begin_turn(false);
                }
                self.turn
                    .iter_mut()
                    .for_each(|turn| turn.course.context.push((at, tokens)));
            }
            _ => {}
        }
        self.reading.push(event);
        self.follow_activity();
        if self.turn.as_ref().is_some_and(|turn| {
            turn.course.spans.len() + turn.course.tools.len() + turn.course.context.len()
                >= ROW_ENTRIES
        }) {
            self.begin_turn(true);
        }
    }
}
