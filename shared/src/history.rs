//! The past, as `GET /api/history` and `pitlane history --json` give it.

use serde::{Deserialize, Serialize};

use crate::livery::Livery;
use crate::protocol::Millis;
use crate::session::{Agent, SessionPatch};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct History {
    pub from: Millis,
    pub to: Millis,
    /// The earliest first. Their figures are those of the stretch asked for.
    pub sessions: Vec<PastSession>,
    pub total: Tally,
    pub days: Vec<Tally>,
    /// One for each folder. Where two have the same name, each has more of its path.
    pub projects: Vec<Tally>,
    /// All of a repository's worktrees together. A folder that is in none stands for itself.
    pub repositories: Vec<Tally>,
    /// Each is named `REPOSITORY · BRANCH`.
    pub branches: Vec<Tally>,
    pub agents: Vec<Tally>,
    /// Tokens and cost only: time is not told apart by model.
    pub models: Vec<Tally>,
    /// The longest first.
    pub waits: Vec<Wait>,
    /// The earliest first.
    pub answers: Vec<PastAnswer>,
}

/// Something that a device had an agent do. Its words are not kept.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PastAnswer {
    pub at: Millis,
    pub device: String,
    pub agent_id: String,
    /// The project's.
    pub name: String,
    /// That of its request, or else `prompt` or `interrupt`.
    pub kind: String,
    pub decision: Option<String>,
}

/// A field that a live session has too means the same here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PastSession {
    pub id: String,
    pub session_id: String,
    pub agent: Agent,
    pub agent_id: String,
    pub agent_title: String,
    pub livery: Livery,
    pub host: String,
    pub title: Option<String>,
    pub cwd: Option<String>,
    pub repository: Option<String>,
    pub branch: Option<String>,
    pub model: Option<String>,
    pub started_at: Millis,
    pub ended_at: Millis,
    pub context_tokens: Option<u64>,
    pub context_window: Option<u64>,
    pub tool_calls: u64,
    pub output_tokens: u64,
    /// Unknown once its log has gone.
    pub resume_command: Option<String>,
    /// The names of the report's tallies of projects, repositories, branches, agents, models and
    /// days that it counts towards, each after its list's name: `days:2026-12-25`.
    pub counts_towards: Vec<String>,
    /// Its `name` is the project's.
    #[serde(flatten)]
    pub tally: Tally,
    /// These four are given only for a timeline. Between spans it was idle.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spans: Vec<Span>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<(Millis, u64)>,
    /// Each call's start, duration and name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<(Millis, Millis, String)>,
    /// Its model, branch, window, failure and exit from each of these times on, the earliest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<(Millis, SessionPatch)>,
}

impl PastSession {
    /// `agent_title`, which a sampler of the first release does not send.
    pub fn agent_name(&self) -> &str {
        self.agent.title_unless(&self.agent_title)
    }

    /// Whether each word of `search` is somewhere in what names it, in any case.
    pub fn matches(&self, search: &str) -> bool {
        let always = [&self.tally.name, &self.session_id, self.agent_name()];
        let optional = [
            &self.title,
            &self.cwd,
            &self.repository,
            &self.branch,
            &self.model,
        ];
        let names = optional
            .into_iter()
            .filter_map(Option::as_deref)
            .chain(always);
        let names: Vec<String> = names.map(str::to_lowercase).collect();
        let search = search.to_lowercase();
        let mut words = search.split_whitespace();
        words.all(|word| names.iter().any(|name| name.contains(word)))
    }
}

/// A start, an end, and what went on between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span(pub Millis, pub Millis, pub Activity);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Thinking,
    Tool,
    NeedsYou,
    Error,
    /// In a turn, but its log cannot tell whether it worked or waited.
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Tally {
    pub name: String,
    pub turns: u64,
    pub working_ms: Millis,
    /// Known to have been blocked on the user. There may be more in `unknown_ms`.
    pub waiting_ms: Millis,
    pub unknown_ms: Millis,
    /// Subagents' included.
    pub tokens: Tokens,
    /// Of the tokens that have a price. Unknown if none has.
    pub cost_usd: Option<f64>,
    /// Some of the cost comes from a price table, not from the agent.
    pub is_cost_estimated: bool,
    /// Tokens of models with no known price.
    pub unpriced_tokens: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Wait {
    pub name: String,
    /// The `id` of its session in the same report.
    pub session: String,
    /// A wait is given whole, even if it began before the stretch asked for.
    pub started_at: Millis,
    pub duration_ms: Millis,
}

impl Tokens {
    pub fn parts(self) -> [u64; 4] {
        [self.input, self.output, self.cache_read, self.cache_write]
    }

    pub fn add(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
    }

    pub fn total(self) -> u64 {
        self.parts().into_iter().fold(0, u64::saturating_add)
    }
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.tokens.add(other.tokens);
        self.turns += other.turns;
        self.working_ms += other.working_ms;
        self.waiting_ms += other.waiting_ms;
        self.unknown_ms += other.unknown_ms;
        self.cost_usd = self
            .cost_usd
            .into_iter()
            .chain(other.cost_usd)
            .reduce(|sum, cost| sum + cost);
        self.is_cost_estimated |= other.is_cost_estimated;
        self.unpriced_tokens = self.unpriced_tokens.saturating_add(other.unpriced_tokens);
    }

    /// `$14.20`, with `about` for an estimate, `over` where a part has no price, and `est. over`
    /// for both. `unknown` if no part has a price, and `-` if nothing was used.
    pub fn cost(&self) -> String {
        let Some(cents) = self
            .cost_usd
            .map(|dollars| (dollars * 100.0).round() as u64)
        else {
            return if self.unpriced_tokens > 0 {
                "unknown"
            } else {
                "-"
            }
            .into();
        };
        let hedge = match (self.unpriced_tokens > 0, self.is_cost_estimated) {
            (true, true) => "est. over ",
            (true, false) => "over ",
            (false, true) => "about ",
            (false, false) => "",
        };
        format!("{hedge}${}.{:02}", cents / 100, cents % 100)
    }
}
