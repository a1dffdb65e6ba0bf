//! Alerts as the dashboard sees and sets them.

use serde::{Deserialize, Serialize};

use crate::protocol::Millis;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AlertKind {
    // In falling order of urgency.
    NeedsYou,
    Error,
    Crash,
    Stall,
    Done,
    ContextFull,
    Test,
}

/// An alert that was given.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    /// It counts up, and is 0 for a test. A reminder has its own.
    #[serde(default)]
    pub id: u64,
    pub at: Millis,
    pub kind: AlertKind,
    /// What sets it apart from others of its kind. An open set.
    pub topic: Option<String>,
    /// The `id` of the session that a click goes to.
    pub session: Option<String>,
    pub title: String,
    pub body: String,
    /// False where the sampler could show no desktop notification, so that a page may.
    pub reached_desktop: bool,
}

impl Notice {
    /// The topic of a wait's second alert.
    pub const REMINDER: &str = "reminder";
    /// The topic of a `crash` that was an orderly exit in the middle of a turn.
    pub const CLOSED: &str = "closed";
    /// A turn ended on a question.
    pub const QUESTION: &str = "question";
    /// The topic of a `context_full` that is about an account: the present pace will use up a
    /// limit.
    pub const QUOTA: &str = "quota";
    /// The topic of a `done` that is about an account: a limit that was reached has lifted.
    pub const LIMIT_LIFTED: &str = "limit_lifted";
}

/// An alert setting that is on or off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Switch {
    Enabled,
    Beep,
    BringToFront,
    Done,
    NeedsYou,
    Error,
    Crash,
    Stall,
    ContextFull,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AlertSettings {
    /// The switches that are off.
    pub off: Vec<Switch>,
    /// A shorter turn ends without an alert.
    pub threshold_ms: Millis,
    pub snoozed_until: Option<Millis>,
}

impl Default for AlertSettings {
    fn default() -> Self {
        Self {
            off: Vec::new(),
            threshold_ms: 5000,
            snoozed_until: None,
        }
    }
}

impl AlertSettings {
    pub fn is_on(&self, switch: Switch) -> bool {
        !self.off.contains(&switch)
    }

    /// Whether the user has asked for silence, for a while or for good.
    pub fn is_silent(&self) -> bool {
        !self.is_on(Switch::Enabled) || self.snoozed_until.is_some()
    }

    pub fn set(&mut self, switch: Switch, on: bool) {
        self.off.retain(|&other| other != switch);
        if !on {
            self.off.push(switch);
        }
    }
}
