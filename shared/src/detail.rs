//! A session's moving readings. They are fetched on request, so that a quiet board sends nothing.

use serde::{Deserialize, Serialize};

use crate::protocol::Millis;

/// What `GET /api/sessions/ID` returns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Detail {
    /// The start of the last prompt, and the end of the reply to it.
    pub last_prompt: Option<String>,
    pub last_reply: Option<String>,
    pub version: Option<String>,
    pub terminal: Option<String>,
    /// 100 is one core.
    pub cpu_percent: Option<u32>,
    pub memory_bytes: Option<u64>,
    /// Established TCP connections that the process itself owns.
    pub sockets: Option<u32>,
    /// The window comes from a table of models, not from the agent.
    pub is_window_assumed: bool,
    pub context_history: Vec<ContextSample>,
    /// Oldest first.
    pub recent_tools: Vec<ToolRun>,
    pub subagents: Vec<Subagent>,
    pub rate_limits: Vec<RateLimit>,
    /// Ready to paste into a shell.
    pub resume_command: Option<String>,
    /// What Pitlane cannot see of this session, and what would let it.
    pub blind_spot: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContextSample {
    pub at: Millis,
    pub tokens: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ToolRun {
    pub name: String,
    pub started_at: Millis,
    /// Unknown while it runs.
    pub duration_ms: Option<Millis>,
    pub failed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Subagent {
    pub title: String,
    pub started_at: Millis,
    pub current_tool: Option<String>,
}

/// How much of an allowance the agent says is used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RateLimit {
    pub used_percent: f64,
    pub window_minutes: Option<u64>,
    pub resets_at: Option<Millis>,
}
