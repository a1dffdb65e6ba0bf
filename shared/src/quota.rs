//! How much of an account's allowance is used.

use serde::{Deserialize, Serialize};

use crate::protocol::Millis;
use crate::session::Agent;
use crate::view::caption;

const HOUR_MINUTES: u64 = 60;
const DAY_MINUTES: u64 = 24 * HOUR_MINUTES;
const WEEK_MINUTES: u64 = 7 * DAY_MINUTES;

/// One limit of one account, as its agent last told. It leaves the board when it resets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Quota {
    pub agent_id: String,
    /// The name of the agent's folder, if several of them have limits.
    pub account: Option<String>,
    /// What it covers, if not all use: a model, say.
    pub scope: Option<String>,
    pub window_minutes: Option<u64>,
    pub used_percent: f64,
    pub resets_at: Option<Millis>,
    pub seen_at: Millis,
    /// Set if the present pace uses it up before it resets.
    pub runs_out_at: Option<Millis>,
}

impl Quota {
    pub fn is_used_up(&self) -> bool {
        self.used_percent >= 100.0
    }

    /// `Claude Code`, or `Codex (.codex-work)`.
    pub fn owner(&self) -> String {
        let title =
            Agent::from_key(&self.agent_id).map_or(self.agent_id.as_str(), |agent| agent.title());
        match &self.account {
            Some(account) => format!("{title} ({account})"),
            None => title.to_owned(),
        }
    }

    /// `5-hour`, `weekly`, or `weekly opus`.
    pub fn window(&self) -> String {
        let window = match self.window_minutes {
            None => "usage".to_owned(),
            Some(WEEK_MINUTES) => "weekly".to_owned(),
            Some(DAY_MINUTES) => "daily".to_owned(),
            Some(minutes) if minutes % DAY_MINUTES == 0 => format!("{}-day", minutes / DAY_MINUTES),
            Some(minutes) if minutes % HOUR_MINUTES == 0 => {
                format!("{}-hour", minutes / HOUR_MINUTES)
            }
            Some(minutes) => format!("{minutes}-minute"),
        };
        match &self.scope {
            Some(scope) => format!("{window} {scope}"),
            None => window,
        }
    }

    /// When it runs out and resets, and how old the reading is.
    pub fn facts(&self, now: Millis, name_time: impl Fn(Millis) -> String) -> Vec<String> {
        let age = format!("read {}", caption::ago(now - self.seen_at));
        let runs_out = self
            .runs_out_at
            .map(|at| format!("runs out {}", name_time(at)));
        let resets = self.resets_at.map(|at| format!("resets {}", name_time(at)));
        [runs_out, resets, Some(age)]
            .into_iter()
            .flatten()
            .collect()
    }

    /// `42%`. It is rounded down, so that 100% means used up.
    pub fn percent(&self) -> String {
        format!("{}%", self.used_percent as u32)
    }
}
