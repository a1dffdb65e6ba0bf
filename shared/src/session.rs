//! One agent session: one car.

use serde::{Deserialize, Serialize};

use crate::livery::Livery;
use crate::patch::record_with_patch;
use crate::protocol::Millis;
use crate::request::Request;

/// From this share of its window on, a context counts as nearly full.
const NEARLY_FULL: f64 = 0.85;

record_with_patch! {
    /// What the board shows of a session. Readings that move all the time are in [`crate::Detail`].
    Session, SessionPatch {
        /// The agent's own id, which can change under one car (`/clear`).
        session_id: Option<String>,
        agent: Agent,
        /// An open set. `agent` is `other` for an agent that it has no value for.
        agent_id: String,
        /// The agent's name for people.
        agent_title: String,
        livery: Livery,
        host: String,
        /// The number on the car's door: the lowest that was free when it appeared.
        number: u32,
        /// The project: the last part of `cwd`.
        name: String,
        title: Option<String>,
        cwd: Option<String>,
        branch: Option<String>,
        /// The name that all worktrees of one repository share.
        repository: Option<String>,
        changes: Option<Changes>,
        /// The ids of the other sessions that have edited its checkout, if it has too.
        shares_checkout_with: Vec<String>,
        model: Option<String>,
        /// The process whose death ends the session.
        pid: Option<u32>,
        /// Its pane, if it runs in tmux.
        tmux_pane: Option<String>,
        state: State,
        state_since: Millis,
        /// When the turn that is under way began.
        turn_since: Option<Millis>,
        /// How long its last turn ran.
        turn_ms: Option<Millis>,
        evidence: Evidence,
        /// Why it needs the user or has failed, in a few words.
        reason: Option<String>,
        /// The open ones, oldest first. `state` is `needs_you` exactly while there is one.
        requests: Vec<Request>,
        /// Whether the commands `prompt` and `interrupt` would be taken now.
        can_prompt: bool,
        can_interrupt: bool,
        /// What `state` leaves out. An open set, which begins with the constants of [`activity`].
        activity: Option<String>,
        is_churning: bool,
        is_stalled: bool,
        /// Set while `state` is `thinking`.
        pace: Option<Pace>,
        /// Bytes a second of the reply, rounded down to a power of two so that it changes seldom.
        byte_rate: Option<u32>,
        current_tool: Option<String>,
        /// One line on the current tool call: its command, file or pattern.
        tool_summary: Option<String>,
        /// A turn finished or failed, and the user has not since gone there, prompted it or
        /// dismissed it.
        is_unseen: bool,
        /// The turn that `is_unseen` marks ended on a question to the user. `state` is `idle`, or
        /// `ended` once it has exited.
        is_asking: bool,
        /// One line each. While it asks a question, in a request or at a turn's end, that is
        /// `last_reply`.
        last_prompt: Option<String>,
        last_reply: Option<String>,
        progress: Option<Progress>,
        /// Its host has gone silent, and `state` is the last one known.
        is_unreachable: bool,
        is_muted: bool,
        /// Another agent runs it as a tool, so it is that agent's business and gives no alert.
        is_delegate: bool,
        context_tokens: Option<u64>,
        context_window: Option<u64>,
        /// Compactions seen while it was on the board.
        compactions: u32,
        subagents: u32,
        background_tasks: u32,
        tool_calls: Option<u64>,
        output_tokens: Option<u64>,
        /// In US dollars, with its subagents'. Unknown if none of its models has a price.
        cost_usd: Option<f64>,
        /// It has failed on a usage limit, which lifts then.
        limited_until: Option<Millis>,
        /// Lines of its log that are damaged or too long.
        skipped_lines: u64,
        /// Set once `state` is `ended`.
        exit: Option<Exit>,
        /// It tidied up and left in the middle of a turn, as when its terminal is closed. `exit` is
        /// `crashed`.
        is_closed_mid_turn: bool,
        /// Once it has ended: the ports of the servers that it started and that still run.
        ports_left_open: Vec<u16>,
    }
}

/// How far a session has got through its task list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub done: u32,
    pub total: u32,
    /// The task in hand, or else the next.
    pub current: Option<String>,
}

/// All uncommitted lines in a session's checkout, and the commits made there since it started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Changes {
    pub added: u64,
    pub removed: u64,
    pub commits: u32,
}

/// The values of a session's `activity`.
pub mod activity {
    /// A call to the model has failed, and is being tried again.
    pub const RETRYING: &str = "retrying";
    pub const COMPACTING: &str = "compacting";
    /// Its process is stopped, as by Ctrl-Z.
    pub const SUSPENDED: &str = "suspended";
    /// It waits at a dialog that comes before its session, such as whether to trust the folder.
    pub const SETTING_UP: &str = "setting_up";
}

impl Session {
    /// `agent_title`, which a sampler of the first release does not send.
    pub fn agent_name(&self) -> &str {
        self.agent.title_unless(&self.agent_title)
    }

    pub fn has_activity(&self, activity: &str) -> bool {
        self.activity.as_deref() == Some(activity)
    }

    /// The share of the context window in use, from 0 to 1.
    pub fn fill(&self) -> Option<f64> {
        let window = self.context_window.filter(|&window| window > 0)?;
        Some((self.context_tokens? as f64 / window as f64).min(1.0))
    }

    pub fn is_nearly_full(&self) -> bool {
        self.fill().is_some_and(|fill| fill >= NEARLY_FULL)
    }

    pub fn is_live(&self) -> bool {
        self.state != State::Ended && !self.is_unreachable
    }

    /// Finished with nothing to ask, and not yet seen to.
    pub fn is_done(&self) -> bool {
        self.state == State::Idle && self.is_unseen && !self.is_asking
    }

    pub fn has_crashed(&self) -> bool {
        self.exit == Some(Exit::Crashed)
    }

    /// What it is grouped under: its repository, or else its folder's name.
    pub fn project(&self) -> &str {
        self.repository.as_deref().unwrap_or(&self.name)
    }

    /// Smaller is more urgent, and `None` means that it wants nothing of the user. The longest wait
    /// comes first.
    pub fn urgency(&self) -> Option<(u8, Millis)> {
        let rank = match self.state {
            _ if self.is_unreachable => return None,
            State::NeedsYou => 0,
            State::Idle if self.is_asking => 1,
            State::Error => 2,
            State::Ended if self.exit == Some(Exit::Crashed) => 3,
            State::Thinking if self.is_stalled => 4,
            State::Idle if self.is_unseen => 5,
            _ => return None,
        };
        Some((rank, self.state_since))
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    Pi,
    Opencode,
    /// Any further agent. `agent_id` tells which.
    #[default]
    #[serde(other)]
    Other,
}

impl Agent {
    pub const ALL: [Self; 6] = [
        Self::Claude,
        Self::Codex,
        Self::Gemini,
        Self::Pi,
        Self::Opencode,
        Self::Other,
    ];

    /// Its name on the wire, in the settings and on the command line.
    pub fn key(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Pi => "pi",
            Self::Opencode => "opencode",
            Self::Other => "other",
        }
    }

    pub fn from_key(key: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|agent| agent.key() == key)
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Pi | Self::Opencode => self.key(),
            Self::Other => "Other",
        }
    }

    pub(crate) fn title_unless(self, stated: &str) -> &str {
        if stated.is_empty() {
            self.title()
        } else {
            stated
        }
    }

    /// Whether a model's name is enough to tell the agent by.
    pub fn runs_only_its_maker_s_models(self) -> bool {
        matches!(self, Self::Claude | Self::Gemini)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Idle,
    Thinking,
    Tool,
    NeedsYou,
    Error,
    Ended,
}

impl State {
    pub const ALL: [Self; 6] = [
        Self::Idle,
        Self::Thinking,
        Self::Tool,
        Self::NeedsYou,
        Self::Error,
        Self::Ended,
    ];

    /// Its name on the wire.
    pub fn key(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Thinking => "thinking",
            Self::Tool => "tool",
            Self::NeedsYou => "needs_you",
            Self::Error => "error",
            Self::Ended => "ended",
        }
    }

    pub fn is_working(self) -> bool {
        matches!(self, Self::Thinking | Self::Tool)
    }

    /// Whether a turn is under way, blocked or not.
    pub fn is_in_turn(self) -> bool {
        self.is_working() || self == Self::NeedsYou
    }
}

/// How a thinking session is getting on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pace {
    /// Active, with no byte of the reply yet.
    Revving,
    /// The reply is arriving at `byteRate`.
    Streaming,
    /// Under way, where the OS does not count bytes.
    Steady,
    /// Nothing is moving: a retry wait, or a pause in the reply.
    Coasting,
}

/// Where the belief in a session's state comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    Registry,
    Hook,
    Log,
    /// The title that the agent gave its terminal.
    Title,
    #[default]
    Process,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Clean,
    /// It died without tidying up, or in the middle of a turn.
    Crashed,
}
