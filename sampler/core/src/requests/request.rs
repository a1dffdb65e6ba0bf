//! One open request.

use std::sync::Arc;

use pitlane_shared::{Evidence, Millis, Request, RequestKind};
use serde::{Deserialize, Serialize};

use crate::answering::Offer;
use crate::reading::OpenCall;
use crate::text::one_line;

/// How a request became known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    Hook,
    /// A call in a log that can only be waiting for the user.
    Log,
    /// The agent, or its terminal's title, says that it waits, and not what for.
    #[default]
    Status,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OpenRequest {
    /// It counts up in each car. Zero until the request is shown.
    pub serial: u64,
    pub kind: RequestKind,
    pub since: Millis,
    pub origin: Origin,
    pub tool: Option<String>,
    /// Never saved. After a restart it comes back from the log, if the call is there.
    #[serde(skip)]
    pub summary: Option<String>,
    /// Its question or plan, or all of a summary that one line does not hold.
    #[serde(skip)]
    pub input: Option<Arc<str>>,
    /// While it has one, all that is shown of it comes from that.
    #[serde(skip)]
    pub offer: Option<Arc<Offer>>,
    pub is_command: bool,
    /// It may have nothing to do with the calls that are open, so it takes no name from them.
    pub is_nameless: bool,
    /// The subagent that asks, where a hook has said so.
    pub subagent: Option<String>,
    /// Its process has moved on to another session, whose turns and subagents say nothing of it.
    pub is_of_other_session: bool,
    /// The agent's own id for it.
    pub posted_id: Option<String>,
    /// The id that a hook gave its call.
    pub call_id: Option<String>,
    /// The calls that it may be about, in the log and among the posted ones. It is over when all
    /// of either list are.
    pub logged_calls: Vec<String>,
    pub posted_calls: Vec<String>,
    pub ends_with_next_call: bool,
    /// The terminal's title has asked while this was open, so a title that stops asking counts.
    pub was_in_title: bool,
    /// While it had no name, it could have been about any of several calls.
    pub has_had_rival_calls: bool,
    /// The calls that were open when its name was guessed. Any other that is as old casts doubt on
    /// it.
    pub calls_at_guess: Vec<String>,
    /// When its call began, or at the latest when it was asked.
    pub call_started_at: Millis,
}

impl OpenRequest {
    pub fn new(kind: RequestKind, origin: Origin, since: Millis) -> Self {
        Self {
            kind,
            origin,
            since,
            call_started_at: since,
            ..Self::default()
        }
    }

    /// Makes it the request about a call in the log.
    pub fn tie_to(&mut self, call: &OpenCall) {
        // Only once, since the log's date does not follow when the clock is set.
        if !self.is_only_about(&call.id) {
            self.logged_calls = vec![call.id.clone()];
            self.call_started_at = self.call_started_at.min(call.started_at);
        }
        if self.is_nameless || call.is_only_a_dialog() {
            return;
        }
        self.is_command |= call.kind.is_command();
        if call.kind.is_for_the_user() {
            self.kind = call.kind.request_kind();
        }
        if self.tool.is_none() {
            self.tool = Some(call.name.clone());
        }
        self.describe(&call.summary, &call.input);
    }

    /// Takes its call's words, unless it has its own. Two commands can share their first line, so
    /// an input only ever comes with its summary.
    pub fn describe(&mut self, summary: &Option<String>, input: &Option<Arc<str>>) {
        if self.summary.is_none() && self.input.is_none() {
            self.summary.clone_from(summary);
            self.input.clone_from(input);
        }
    }

    /// Whether its input is words of the conversation, and no command.
    pub fn is_conversation(&self) -> bool {
        matches!(self.kind, RequestKind::Question | RequestKind::Plan)
    }

    /// Takes back a name that was guessed.
    pub fn untie(&mut self) {
        self.tool = None;
        self.summary = None;
        self.input = None;
        self.is_command = false;
        self.logged_calls.clear();
        self.calls_at_guess.clear();
    }

    /// `call` is an id in the log, or the key of a posted call.
    pub fn may_be_about(&self, call: &str) -> bool {
        let mut calls = self
            .logged_calls
            .iter()
            .chain(&self.posted_calls)
            .chain(&self.call_id);
        calls.any(|own| own == call)
    }

    pub fn is_only_about(&self, logged_call: &str) -> bool {
        self.logged_calls == [logged_call]
    }

    /// An agent that will say when it is answered is not second-guessed by the calls around it.
    pub fn ends_with_its_calls(&self) -> bool {
        self.posted_id.is_none() || self.call_id.is_some()
    }

    /// The shell command that would show it to be approved by starting.
    pub fn command(&self) -> Option<&str> {
        self.summary
            .as_deref()
            .filter(|_| self.is_command && self.kind == RequestKind::Approval)
    }

    /// How it is known, where the agent does not itself say that it waits.
    pub fn evidence(&self) -> Evidence {
        match self.origin {
            Origin::Hook => Evidence::Hook,
            Origin::Log => Evidence::Log,
            Origin::Status => Evidence::Title,
        }
    }

    pub fn has_offer(&self, offer: &Offer) -> bool {
        self.offer
            .as_ref()
            .is_some_and(|own| own.stamp == offer.stamp)
    }

    /// Its agent will say when it is over, so nothing else may.
    pub fn is_held_by_offer(&self) -> bool {
        self.offer
            .as_ref()
            .is_some_and(|offer| !offer.proposal.may_linger)
    }

    pub fn id(&self, car: &str) -> String {
        match &self.offer {
            Some(offer) => format!("{car}r{}-{}", self.serial, offer.stamp),
            None => format!("{car}r{}", self.serial),
        }
    }

    /// The `car` that went into an [`id`](Self::id).
    pub fn car_in_id(id: &str) -> &str {
        id.split('r').next().unwrap_or_default()
    }

    /// All of its command, question or plan that is known.
    pub fn whole_input(&self) -> Option<&str> {
        match &self.offer {
            Some(offer) => Some(&offer.proposal.input),
            None => self.input.as_deref(),
        }
    }

    /// It offers no answers: those are for the caller to add.
    pub fn shown(&self, car: &str) -> Request {
        let (kind, tool, summary) = match self.offer.as_ref().map(|offer| &offer.proposal) {
            Some(offered) if offered.is_command => {
                (offered.kind, &offered.tool, Some(one_line(&offered.input)))
            }
            Some(offered) => (offered.kind, &offered.tool, offered.summary.clone()),
            None => (self.kind, &self.tool, self.summary.clone()),
        };
        Request {
            id: self.id(car),
            kind,
            tool: tool.clone(),
            summary,
            since: self.since,
            ..Request::default()
        }
    }
}
