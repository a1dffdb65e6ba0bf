//! A reading, and what can be asked of it.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use pitlane_shared::{ContextSample, Millis, ToolRun};
use serde::{Deserialize, Serialize};

use crate::event::{Detour, Outcome, TaskKind, ToolKind};
use crate::excerpt::{Excerpt, LastReply};
use crate::quotas::LimitsReport;
use crate::spending::Spending;
use crate::todos::Todos;

/// So many unknown records with no reply between them show a change of format. A new kind of
/// bookkeeping comes only a few times a turn.
const SENSELESS_RECORDS: u32 = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// Nothing says whether a turn is open.
    #[default]
    Unknown,
    Ready,
    /// A turn is open, with no output since the prompt or the last tool result.
    Awaiting,
    Replying,
    Closed {
        outcome: Outcome,
        doubt_ms: Millis,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct OpenCall {
    pub id: String,
    pub name: String,
    pub summary: Option<String>,
    /// Its question or plan, or all of a summary that one line does not hold.
    pub input: Option<Arc<str>>,
    pub kind: ToolKind,
    pub started_at: Millis,
    /// The agent has said that it runs. Without that, it may run all the same.
    pub is_running: bool,
    /// The agent has said that it waits for approval.
    pub is_asked_about: bool,
}

/// Hashes that tell a call when it is met again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct SeenCall {
    id: u64,
    summary: u64,
}

/// How much of a message's output has been counted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct SeenMessage {
    pub(super) id: u64,
    pub(super) output_tokens: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    pub id: String,
    pub alias: String,
    pub kind: TaskKind,
    pub title: String,
    pub started_at: Millis,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub session_id: Option<String>,
    pub cwd: Option<String>,
    pub branch: Option<String>,
    pub version: Option<String>,
    pub title: Option<String>,
    pub(super) is_title_chosen: bool,
    pub is_subagent: bool,
    pub parent: Option<String>,
    pub continues_another: bool,
    pub shown_with: Option<String>,
    pub has_automatic_reviewer: bool,
    pub provider: Option<String>,
    pub model: Option<String>,
    pub is_model_requested: bool,

    /// Without this, no word of a prompt or a reply is kept.
    pub keeps_excerpts: bool,
    pub last_prompt: Option<Arc<Excerpt>>,
    pub last_reply: Option<LastReply>,

    pub phase: Phase,
    /// When the phase last moved on.
    pub phase_at: Millis,
    pub detour: Option<Detour>,
    pub prompted_at: Option<Millis>,
    pub turn_has_output: bool,
    /// Goes up with each turn that ends.
    pub turns_closed: u64,
    pub open_calls: Vec<OpenCall>,
    pub tasks: Vec<Task>,
    // Shared, because a reading is copied to the engine far more often than these change.
    pub recent_tools: Arc<VecDeque<Arc<ToolRun>>>,
    pub context_history: Arc<Vec<ContextSample>>,
    pub todos: Arc<Todos>,
    /// When a call last changed a file.
    pub edited_at: Option<Millis>,

    pub context_tokens: Option<u64>,
    /// The most that this model has held, which a window cannot be smaller than.
    pub peak_tokens: u64,
    pub window: Option<u64>,
    pub compactions: u32,
    /// The latest for each scope.
    pub rate_limits: Arc<Vec<LimitsReport>>,
    /// Set while its last turn stands failed on a usage limit.
    pub limited_until: Option<Millis>,

    /// Only the end of the log has been read, so the totals are not yet totals.
    pub is_partial: bool,
    pub tool_calls: u64,
    pub output_tokens: u64,
    pub spending: Spending,
    pub skipped_lines: u64,
    /// Those since the last reply whose tokens were understood.
    pub(super) unknown_records: u32,
    /// The time of the first dated record.
    pub started_at: Option<Millis>,
    /// The time of the latest dated record.
    pub at: Millis,
    /// Those of the latest turn.
    pub(super) recent_calls: Arc<VecDeque<SeenCall>>,
    pub(super) recent_messages: VecDeque<SeenMessage>,
}

impl Reading {
    pub fn new(keeps_excerpts: bool) -> Self {
        Self {
            keeps_excerpts,
            ..Self::default()
        }
    }

    /// A copy to look at. It lacks the ids that tell a repeated message, which only folding needs.
    pub fn snapshot(&self) -> Box<Self> {
        Box::new(Self {
            session_id: self.session_id.clone(),
            cwd: self.cwd.clone(),
            branch: self.branch.clone(),
            version: self.version.clone(),
            title: self.title.clone(),
            parent: self.parent.clone(),
            shown_with: self.shown_with.clone(),
            provider: self.provider.clone(),
            model: self.model.clone(),
            last_prompt: self.last_prompt.clone(),
            last_reply: self.last_reply.clone(),
            open_calls: self.open_calls.clone(),
            tasks: self.tasks.clone(),
            recent_tools: self.recent_tools.clone(),
            context_history: self.context_history.clone(),
            todos: self.todos.clone(),
            rate_limits: self.rate_limits.clone(),
            spending: self.spending.clone(),
            recent_calls: self.recent_calls.clone(),
            recent_messages: VecDeque::new(),
            ..*self
        })
    }

    pub fn is_turn_open(&self) -> bool {
        matches!(self.phase, Phase::Awaiting | Phase::Replying)
    }

    /// Whether the turn has ended, with no line to come that could reopen it.
    pub fn is_surely_closed(&self) -> bool {
        matches!(self.phase, Phase::Closed { doubt_ms: 0, .. })
    }

    /// Whether the turn has failed or was interrupted.
    pub fn has_ended_badly(&self) -> bool {
        self.outcome()
            .is_some_and(|outcome| outcome != Outcome::Finished)
    }

    /// Whether its open calls show the user to be asked something.
    pub fn has_open_question(&self) -> bool {
        self.open_calls.iter().any(OpenCall::waits_for_the_user)
    }

    /// Whether the latest turn had this very call, and the call is over.
    pub fn has_ended_call(&self, id: &str, summary: Option<&str>) -> bool {
        let is_open = self.open_calls.iter().any(|call| call.id == id);
        !is_open && self.recent_calls.contains(&SeenCall::of(id, summary))
    }

    /// Whether the latest turn had a call with this summary.
    pub fn has_had_call(&self, summary: &str) -> bool {
        let wanted = fingerprint(summary);
        self.recent_calls.iter().any(|seen| seen.summary == wanted)
    }

    pub fn names_a_session(&self) -> bool {
        self.session_id.is_some() || self.phase != Phase::Unknown
    }

    /// Whether replies may be going by in a form that the parser does not know.
    pub fn has_stopped_making_sense(&self) -> bool {
        self.unknown_records >= SENSELESS_RECORDS
    }

    pub fn outcome(&self) -> Option<Outcome> {
        if let Phase::Closed { outcome, .. } = self.phase {
            Some(outcome)
        } else {
            None
        }
    }

    /// Subagents at work, whether or not their call has returned.
    pub fn subagents(&self) -> impl Iterator<Item = Task> {
        let waited_for = self
            .open_calls
            .iter()
            .filter(|call| call.kind == ToolKind::Subagent)
            .map(|call| Task {
                id: call.id.clone(),
                alias: String::new(),
                kind: TaskKind::Subagent,
                title: call.summary.clone().unwrap_or_default(),
                started_at: call.started_at,
            });
        waited_for.chain(
            self.tasks
                .iter()
                .filter(|task| task.kind != TaskKind::Shell)
                .cloned(),
        )
    }
}

impl OpenCall {
    pub fn waits_for_the_user(&self) -> bool {
        self.is_asked_about || self.kind.is_for_the_user()
    }

    /// It stands for a dialog that is not known to be about any one call.
    pub fn is_only_a_dialog(&self) -> bool {
        self.is_asked_about && self.name.is_empty()
    }

    pub fn into_run(self, ended_at: Option<Millis>) -> ToolRun {
        ToolRun {
            name: self.name,
            summary: self.summary,
            started_at: self.started_at,
            duration_ms: ended_at.map(|at| (at - self.started_at).max(0)),
            ..ToolRun::default()
        }
    }
}

impl SeenCall {
    pub(super) fn of(id: &str, summary: Option<&str>) -> Self {
        Self {
            id: fingerprint(id),
            summary: fingerprint(summary.unwrap_or_default()),
        }
    }
}

pub(super) fn fingerprint(id: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    id.hash(&mut hasher);
    hasher.finish()
}
