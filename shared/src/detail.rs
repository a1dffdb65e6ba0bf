//! A session's moving readings. They are fetched on request, so that a quiet board sends nothing.

use serde::{Deserialize, Serialize};

use crate::answer::Terms;
use crate::protocol::Millis;
use crate::request::Request;

/// What `GET /api/sessions/ID` returns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Detail {
    /// The start of the last prompt, and the end of the reply to it.
    pub last_prompt: Option<String>,
    pub last_reply: Option<String>,
    /// The open ones, oldest first.
    pub requests: Vec<WholeRequest>,
    /// Its task list.
    pub tasks: Vec<Todo>,
    /// The uncommitted files of its checkout, those with most lines first.
    pub files: Vec<ChangedFile>,
    /// How many more there are than are listed.
    pub more_files: u32,
    /// Why its checkout's changes could not be read.
    pub changes_problem: Option<String>,
    /// What it started and that still runs, oldest first.
    pub jobs: Vec<Job>,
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

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct WholeRequest {
    #[serde(flatten)]
    pub request: Request,
    /// The command, question or plan, with its line breaks.
    pub input: Option<String>,
    /// Set while it can be answered.
    pub terms: Option<Terms>,
    /// Why it can be allowed only in its terminal.
    pub why_unanswerable: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Todo {
    pub text: String,
    pub is_started: bool,
    pub is_done: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChangedFile {
    /// From the top of the checkout.
    pub path: String,
    /// Both are zero for a file that is not text.
    pub added: u64,
    pub removed: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Job {
    pub command: Option<String>,
    pub pid: u32,
    pub started_at: Millis,
    /// The TCP ports that it or its children listen on.
    pub ports: Vec<u16>,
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
    /// One line: its command, file or pattern.
    pub summary: Option<String>,
    pub started_at: Millis,
    /// Unknown while it runs.
    pub duration_ms: Option<Millis>,
    pub failed: bool,
    /// It waits for the user, and does not run.
    pub is_waiting: bool,
    /// Its turn or its agent ended before it did.
    pub is_cut_short: bool,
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
