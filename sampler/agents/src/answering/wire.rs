//! What passes along a line. `line.js` speaks it as JSON.

use pitlane_shared::{Millis, device};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// So many hexadecimal digits of a hash end a request's id.
const STAMP_DIGITS: usize = 32;

/// All that an agent's side has to say. Each replaces the one before.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Report {
    /// Those that can be prompted. `None` stands for the one session of the process.
    pub sessions: Option<Vec<String>>,
    pub requests: Vec<Asked>,
    pub outcomes: Vec<Outcome>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Asked {
    /// The agent's side never uses it for another request.
    pub key: String,
    /// `None` stands for the session that the process shows.
    pub session: Option<String>,
    /// In the agent's own dialect.
    pub request: Value,
}

impl Asked {
    pub fn stamp(&self) -> String {
        let whole = serde_json::json!(self).to_string();
        let mut stamp = device::fingerprint(&whole);
        stamp.truncate(STAMP_DIGITS);
        stamp
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Outcome {
    /// That of its instruction.
    pub number: u64,
    /// `None` if the agent has taken it.
    pub error: Option<String>,
    /// It was handed over, but the terminal may have answered first.
    pub is_unconfirmed: bool,
}

impl Outcome {
    pub const CLOSED: &str = "it has been answered already";

    pub fn new(number: u64, error: Option<String>) -> Self {
        Self {
            number,
            error,
            is_unconfirmed: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Instruction {
    pub number: u64,
    /// By then the user has been told that it failed, so an agent that was suspended must drop it.
    pub expires_at: Millis,
    pub session: Option<String>,
    #[serde(flatten)]
    pub task: Task,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Task {
    Answer { key: String, reply: Value },
    Prompt { text: String },
    Interrupt,
}
