//! What the store keeps of a session, a turn and a model call.

use pitlane_shared::{Agent, Millis, Span, Tokens};
use serde::{Deserialize, Serialize};

/// What is known of a session. A field that is unknown leaves the stored one as it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub agent: Agent,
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
}

#[derive(Clone, Debug, Default)]
pub struct Turn {
    /// A hash of what a fork copies with the turn, which is usually the id of its first model
    /// call. It is `None` until the log has told that.
    pub id: Option<i64>,
    pub started_at: Millis,
    pub ended_at: Millis,
    /// This row goes on with a turn that had too many entries for the row before.
    pub is_continued: bool,
    pub course: Course,
}

/// What happened in a turn. It is stored as JSON, in which each entry is an array, and a report
/// gives the entries in the same form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Course {
    pub spans: Vec<Span>,
    /// Each tool call's start, duration and name.
    pub tools: Vec<(Millis, Millis, String)>,
    /// Each change of the context's size: its time, and the new size in tokens.
    pub context: Vec<(Millis, u64)>,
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
    pub id: i64,
    pub at: Millis,
    pub model: String,
    pub is_subagent: bool,
    pub tokens: Tokens,
    /// In US dollars, if the agent logged it.
    pub cost: Option<f64>,
}
