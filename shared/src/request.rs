//! One thing that an agent is blocked on.

use serde::{Deserialize, Serialize};

use crate::answer::Decision;
use crate::protocol::Millis;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Request {
    /// Never used for another request. While it can be answered, a dash and a hash of its input
    /// follow, so that an answer fits only what was shown.
    pub id: String,
    pub kind: RequestKind,
    /// Unknown unless it is known which call is asked about.
    pub tool: Option<String>,
    /// One line on that call: its command, file or pattern.
    pub summary: Option<String>,
    pub since: Millis,
    /// The decisions on offer. With none, it can be answered only in the agent's terminal.
    pub answers: Vec<String>,
    /// It can be answered, and `summary` is the whole of a short command for the session's folder.
    pub is_brief: bool,
}

impl Request {
    /// The part of `id` that stays the same for as long as it is open.
    pub fn lasting_id(&self) -> &str {
        self.id.split('-').next().unwrap_or_default()
    }

    pub fn offers(&self, decision: Decision) -> bool {
        self.answers.iter().any(|key| key == decision.key())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestKind {
    Approval,
    Question,
    Plan,
    /// Anything else that holds up a turn.
    #[default]
    #[serde(other)]
    Dialog,
}

impl RequestKind {
    /// Its name on the wire.
    pub fn key(self) -> &'static str {
        match self {
            Self::Approval => "approval",
            Self::Question => "question",
            Self::Plan => "plan",
            Self::Dialog => "dialog",
        }
    }
}
