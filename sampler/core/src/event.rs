//! The words that every agent's log and hooks are translated into.

use std::borrow::Cow;

use pitlane_shared::{Millis, RateLimit, RequestKind, Tokens};
use serde::{Deserialize, Serialize};

use crate::prices::Consumption;
use crate::text::words;
use crate::todos::TodoChange;

/// Takes the events of a log. Tool output never reaches it.
pub trait Sink {
    /// Dates the events that follow. Those of an undated record keep the last time.
    fn set_time(&mut self, at: Millis);
    fn push(&mut self, event: Event);

    /// What the user wrote, after its `Prompt`. It is decoded only for a sink that keeps it.
    fn push_prompt<'a>(&mut self, _text: &dyn Fn() -> Cow<'a, str>) {}
    /// The reply that ends a turn, before its `TurnEnded`.
    fn push_reply<'a>(&mut self, _text: &dyn Fn() -> Cow<'a, str>) {}
    /// The question or the plan that a call puts to the user, after its `ToolStarted`.
    fn push_question(&mut self, _call_id: &str, _text: &dyn Fn() -> Option<String>) {}
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event<'a> {
    SessionId(&'a str),
    /// Where the session started. The first one stands.
    Folder(&'a str),
    /// The whole log is a subagent's: of this session, if that is known.
    SubagentOf(&'a str),
    /// The session began as a copy of another, whose turns are not in this log.
    Continues,
    /// It is a side chat, in the terminal of this other session.
    ShownWith(&'a str),
    /// Whether a model decides on approvals in the user's place.
    AutomaticReviewer(bool),
    /// A well-formed record of a kind that the parser does not know.
    UnknownRecord,
    Provider(&'a str),
    Branch(&'a str),
    Version(&'a str),
    /// One that the user chose outranks one that a model made.
    Title {
        text: &'a str,
        is_chosen: bool,
    },
    /// `is_requested`: the very name that was asked for, with any suffix that selects a window.
    Model {
        name: &'a str,
        is_requested: bool,
    },
    /// A context window that the agent itself states.
    Window(u64),
    /// The size of the context now.
    Context(Option<u64>),
    Compacted,
    Usage(Usage<'a>),
    /// That of a subagent whose lines are in the main log, with its model.
    SubagentUsage(Usage<'a>, &'a str),
    /// The agent's own figure for the session so far. A fork's includes its parent's.
    TotalCost {
        dollars: f64,
        /// The tokens that it is for, if the agent tells.
        covers: Option<Tokens>,
    },
    /// `scope` is empty for the limits on all of an account's use.
    RateLimits {
        scope: &'a str,
        limits: &'a [RateLimit],
    },
    /// The turn is about to fail on a usage limit, which lifts then.
    LimitedUntil(Millis),

    /// The agent is at its prompt with nothing asked yet.
    Ready,
    Prompt,
    /// The model is being called again in a turn that looked over.
    Retry,
    /// It lasts until the turn next moves on.
    Detour(Detour),
    Output,
    ToolStarted {
        id: &'a str,
        name: &'a str,
        summary: Option<&'a str>,
        kind: ToolKind,
    },
    /// The call has begun to run, so it is not waiting for approval.
    ToolRunning {
        id: &'a str,
    },
    /// The user is being asked whether this call may run. An id that no open call has stands
    /// for a dialog about something else, or about one of several calls.
    Asked {
        id: &'a str,
    },
    Answered {
        id: &'a str,
    },
    ToolEnded {
        id: &'a str,
        failed: bool,
    },
    /// `doubt_ms` is how long a line that reopens the turn may still take to come.
    TurnEnded {
        outcome: Outcome,
        doubt_ms: Millis,
    },

    /// Work that goes on after its tool call has returned. `alias` is a second id that may end it.
    TaskStarted {
        id: &'a str,
        alias: &'a str,
        kind: TaskKind,
        title: &'a str,
    },
    TaskEnded {
        id: &'a str,
    },
    AllTasksEnded,
    Todo(TodoChange<'a>),
}

impl Event<'_> {
    pub fn ended(outcome: Outcome) -> Self {
        Self::TurnEnded {
            outcome,
            doubt_ms: 0,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ToolKind {
    #[default]
    Plain,
    /// Its summary is a shell command, so a process shows when it runs.
    Command,
    /// A command that is known not to have begun. If that lasts, it waits for approval.
    Unstarted,
    /// While it is open, the user is being asked a question.
    Question,
    /// While it is open, the user is being shown a plan.
    Plan,
    Subagent,
}

impl ToolKind {
    pub fn is_command(self) -> bool {
        matches!(self, Self::Command | Self::Unstarted)
    }

    /// Whether the call does nothing but wait for the user.
    pub fn is_for_the_user(self) -> bool {
        matches!(self, Self::Question | Self::Plan)
    }

    /// What a request about such a call is.
    pub fn request_kind(self) -> RequestKind {
        match self {
            Self::Question => RequestKind::Question,
            Self::Plan => RequestKind::Plan,
            _ => RequestKind::Approval,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TaskKind {
    Subagent,
    /// A subagent with a process of its own, which stays on when it is idle.
    Teammate,
    /// It runs subagents, which are the tasks in its own log.
    Workflow,
    Shell,
}

/// Work for the model that is not the reply itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detour {
    Retrying,
    Compacting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Finished,
    /// By the user, who therefore knows.
    Interrupted,
    Failed(Failure),
}

/// Why a turn failed. An error's own text can quote a prompt, so only its kind is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Failure {
    RateLimit,
    Overloaded,
    SignIn,
    Billing,
    ContextFull,
    Network,
    Api,
    Unexplained,
}

/// An error is sorted by so much of its start.
const SORTED_CHARS: usize = 500;
const CONTEXT_FULL_PHRASES: &[&str] = &[
    "is too long",
    "prompt too long",
    "input too long",
    "context window",
    "context length",
];
const RATE_LIMIT_PHRASES: &[&str] = &[
    "rate limit",
    "usage limit",
    "limit reached",
    "quota",
    "too many requests",
];

impl Failure {
    /// Sorts an API error by its HTTP status, where known, and its wording.
    pub fn of(status: Option<u64>, wording: &str) -> Self {
        let wording = wording
            .chars()
            .take(SORTED_CHARS)
            .collect::<String>()
            .to_lowercase()
            .replace(['_', '-'], " ");
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| wording.contains(phrase));
        // A whole word, so not the digits of a request's id.
        let says_429 = || words(&wording).any(|word| word == "429");
        match status {
            _ if says(CONTEXT_FULL_PHRASES) => Self::ContextFull,
            _ if says(&["billing", "credit balance"]) => Self::Billing,
            Some(429) => Self::RateLimit,
            Some(401 | 403) => Self::SignIn,
            Some(503 | 529) => Self::Overloaded,
            _ if says(RATE_LIMIT_PHRASES) => Self::RateLimit,
            None if says_429() => Self::RateLimit,
            _ if says(&["overloaded"]) => Self::Overloaded,
            _ if says(&["authentication", "unauthorized", "api key"]) => Self::SignIn,
            None if says(&["connection", "network", "timed out", "fetch failed"]) => Self::Network,
            _ => Self::Api,
        }
    }

    /// Words that `of` sorts as this failure, where they alone have decided it.
    pub fn sample(self) -> Option<&'static str> {
        match self {
            Self::RateLimit => Some("rate limit"),
            Self::Overloaded => Some("overloaded"),
            Self::SignIn => Some("authentication"),
            Self::Billing => Some("billing"),
            Self::ContextFull => Some("context window"),
            Self::Network => Some("connection"),
            Self::Api | Self::Unexplained => None,
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::RateLimit => "Rate limited",
            Self::Overloaded => "API overloaded",
            Self::SignIn => "Sign-in failed",
            Self::Billing => "Billing problem",
            Self::ContextFull => "Context full",
            Self::Network => "No connection",
            Self::Api => "API error",
            Self::Unexplained => "Error",
        }
    }
}

/// One model call. A later one with the same `id` replaces it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage<'a> {
    /// Format 1 of the history is keyed by it, so an agent's way of making it must not change.
    pub id: &'a str,
    /// Where `id` does not do so: what all copies of this call have, and no other call in any log.
    pub mark: Option<&'a str>,
    pub provenance: Provenance,
    pub copies: CopyDates,
    pub used: Consumption,
    /// It is no one call, but all that the session has used so far.
    pub is_running_total: bool,
    /// The agent's own figure, in US dollars.
    pub cost: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Provenance {
    /// As far as its log tells.
    #[default]
    Own,
    /// Another session made it, of which this one is a fork.
    Copied,
    /// It only repeats the figures of an earlier call, under a new `id`.
    Repeated,
}

/// The history looks for a call's copies by their time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CopyDates {
    #[default]
    Kept,
    /// A copy may be dated anew, but still tells this time. Zero if it tells none.
    Telling(Millis),
}

impl Usage<'_> {
    /// An agent logs a cost of zero if it knows no price.
    pub fn logged_cost(&self) -> Option<f64> {
        self.cost.filter(|&dollars| dollars > 0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loose_words_do_not_outrank_what_an_error_says() {
        let cases = [
            (
                Some(400),
                "invalid_request Prompt is too long",
                Failure::ContextFull,
            ),
            (Some(529), "The request took too long", Failure::Overloaded),
            (None, "unexpected status 429: slow down", Failure::RateLimit),
            (None, "server error, request id req_a4291f", Failure::Api),
        ];
        for (status, wording, failure) in cases {
            assert_eq!(Failure::of(status, wording), failure, "{wording}");
        }
    }
}
