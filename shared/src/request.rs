//! One thing that an agent is blocked on.

use serde::{Deserialize, Serialize};

use crate::protocol::Millis;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Request {
    /// The same for as long as the request is open, and never used for another.
    pub id: String,
    pub kind: RequestKind,
    /// Unknown unless it is known which call is asked about.
    pub tool: Option<String>,
    /// One line on that call: its command, file or pattern.
    pub summary: Option<String>,
    pub since: Millis,
    /// The decisions on offer. With none, it can be answered only in the agent's terminal.
    pub answers: Vec<String>,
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
