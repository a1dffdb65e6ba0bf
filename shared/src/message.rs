//! What travels over the WebSocket, and what a client can ask for.

use serde::{Deserialize, Serialize};

use crate::alerts::Switch;
use crate::answer::Answer;
use crate::board::{Board, Delta};
use crate::protocol::Millis;

/// A connection starts with a snapshot, and gets another whenever it has fallen behind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ServerMessage {
    Snapshot {
        protocol: u32,
        /// Names the dashboard that this sampler serves, so that a page knows when it is out of
        /// date.
        build: String,
        /// The next delta has the next number.
        seq: u64,
        now: Millis,
        #[serde(flatten)]
        board: Board,
    },
    Delta(Delta),
    KeepAlive {
        now: Millis,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ClientMessage {
    /// Whether the user is looking at this page. No terminal is raised over it meanwhile.
    Presence { looking: bool },
}

/// A client's word that nobody can see it. Deltas that give no notice then come in batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "visibility")]
pub struct Visibility {
    pub hidden: bool,
}

/// The body of `POST /api/command`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Command {
    /// Go to a session's terminal. With no id, to the one that has waited longest.
    Focus {
        id: Option<String>,
    },
    /// Clear a session's mark of done, failed or crashed.
    Dismiss {
        id: String,
    },
    Mute {
        id: String,
        muted: bool,
    },
    /// Hold alerts for so long. Zero ends a snooze.
    Snooze {
        minutes: u32,
    },
    SetSwitch {
        switch: Switch,
        on: bool,
    },
    SetThreshold {
        ms: u32,
    },
    TestAlert,
    ClearHistory,
    /// End the sampler. It may be gone before it can answer.
    Stop,
}

/// Further bodies of `POST /api/command`. They are apart so that a `match` on [`Command`] stays
/// whole.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// Go to the most urgent session that waits and has not been gone to in this round.
    FocusNext,
    /// Undo a session's dismissal.
    Restore {
        id: String,
    },
    SetPrivacy {
        on: bool,
    },
    Answer(Answer),
    /// Begin a turn in a session that has stopped.
    Prompt {
        id: String,
        text: String,
    },
    Interrupt {
        id: String,
    },
}

impl Action {
    /// The value of `type` in each.
    pub const TYPES: [&str; 6] = [
        "focus_next",
        "restore",
        "set_privacy",
        "answer",
        "prompt",
        "interrupt",
    ];
}

/// The answer to a command or a refused request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Reply {
    Ok { message: String },
    Error { message: String },
}
