//! What the store keeps of a session, a turn and a model call.

use pitlane_core::event::Provenance;
use pitlane_core::prices::Consumption;
use pitlane_shared::{Exit, Millis, Session, Span};
use serde::{Deserialize, Serialize};

use super::key::RowKey;

/// What is known of a session. A field that is unknown leaves the stored one as it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub agent: String,
    pub session_id: String,
    pub cwd: Option<String>,
    pub title: Option<String>,
    pub branch: Option<String>,
    pub model: Option<String>,
    pub context_window: Option<u64>,
    pub started_at: Millis,
    pub ended_at: Millis,
    pub own_cost: Option<OwnCost>,
}

/// The agent's own total for all that a session used up to some time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OwnCost {
    pub dollars: f64,
    pub until: Millis,
    /// That of the tokens which it is for, if the agent tells.
    pub weight: Option<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct Turn {
    /// It comes from what a fork copies with the turn, which is usually its first model call. It
    /// is `None` until the log has told that.
    pub key: Option<RowKey>,
    pub is_copied: bool,
    pub is_subagent: bool,
    pub started_at: Millis,
    pub ended_at: Millis,
    /// This row goes on with a turn that had too many entries for the row before.
    pub is_continued: bool,
    pub course: Course,
}

/// What happened in a turn.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Course {
    pub spans: Vec<Span>,
    /// Each tool call's start, duration and name.
    pub tools: Vec<(Millis, Millis, String)>,
    /// Each change of the context's size: its time, and the new size in tokens.
    pub context: Vec<(Millis, u64)>,
    pub looks: Vec<(Millis, Look)>,
}

/// What a car showed from some time on, besides its state. It is stored as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Look {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limited_until: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit: Option<Exit>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_closed_mid_turn: bool,
}

impl Look {
    pub fn of(session: &Session) -> Self {
        Self {
            model: session.model.clone(),
            branch: session.branch.clone(),
            window: session.context_window,
            failure: session
                .reason
                .clone()
                .filter(|_| !session.state.is_in_turn()),
            limited_until: session.limited_until,
            exit: session.exit,
            is_closed_mid_turn: session.is_closed_mid_turn,
        }
    }

    /// A model, a branch or a window that it does not know stays as it was.
    pub fn put_on(self, before: &Session) -> Session {
        Session {
            model: self.model.or_else(|| before.model.clone()),
            branch: self.branch.or_else(|| before.branch.clone()),
            context_window: self.window.or(before.context_window),
            reason: self.failure,
            limited_until: self.limited_until,
            exit: self.exit,
            is_closed_mid_turn: self.is_closed_mid_turn,
            ..Session::default()
        }
    }
}

impl Course {
    pub fn add_tool_call(&mut self, started_at: Millis, duration: Millis, name: &str) {
        self.tools.push((started_at, duration, name.to_owned()));
    }

    pub fn entry_count(&self) -> usize {
        self.spans.len() + self.tools.len() + self.context.len()
    }
}

#[derive(Clone, Debug)]
pub struct ModelCall {
    pub key: RowKey,
    pub at: Millis,
    pub model: String,
    pub is_subagent: bool,
    pub provenance: Provenance,
    pub used: Consumption,
    /// In US dollars, if the agent logged it.
    pub cost: Option<f64>,
}
