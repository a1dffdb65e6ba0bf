//! The open requests of one session. The `from_` modules open and close them.

use pitlane_shared::{Millis, RequestKind};
use serde::{Deserialize, Serialize};

use super::posted_calls::PostedCalls;
use super::request::{OpenRequest, Origin};

/// Further requests are not listed. The session needs its user either way.
pub const MAX_OPEN: usize = 64;
/// So many calls are remembered as answered or ended while a log still shows them open.
const MAX_SETTLED: usize = 128;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Requests {
    /// Oldest first.
    pub(super) open: Vec<OpenRequest>,
    /// Hooks have told of these, and they are shown as soon as the agent does not deny it.
    #[serde(skip)]
    pub(super) unconfirmed: Vec<OpenRequest>,
    /// The last one to close. It stays on show while the agent's status catches up.
    #[serde(skip)]
    pub(super) just_closed: Option<Closed>,
    pub(super) posted_calls: PostedCalls,
    /// Calls in the log that are known not to be waiting.
    pub(super) settled: Vec<String>,
    /// The stamps of offers that linger after their requests have closed.
    #[serde(skip)]
    pub(super) spent_offers: Vec<String>,
    last_serial: u64,
    /// The call that an unnamed request seems to be about.
    #[serde(skip)]
    pub(super) suspect: Option<WatchedCall>,
    /// When the agent began to wait, while the request is held back for its call's line.
    #[serde(skip)]
    pub(super) held_since: Option<Millis>,
    /// The calls that have not begun.
    #[serde(skip)]
    pub(super) unstarted: Vec<WatchedCall>,
    #[serde(skip)]
    pub(super) deadline: Option<Millis>,
    #[serde(skip)]
    pub(super) does_agent_wait: bool,
    #[serde(skip)]
    pub(super) has_several_calls: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Closed {
    pub request: OpenRequest,
    pub at: Millis,
}

/// A call that is taken to wait for the user if nothing changes for a while.
#[derive(Clone, Debug)]
pub(super) struct WatchedCall {
    pub id: String,
    pub since: Millis,
}

impl Requests {
    /// Oldest first.
    pub fn open(&self) -> &[OpenRequest] {
        match &self.just_closed {
            Some(closed) if self.open.is_empty() && self.does_agent_wait => {
                std::slice::from_ref(&closed.request)
            }
            _ => &self.open,
        }
    }

    /// Those of `open` that have not just been answered.
    pub fn unanswered(&self) -> &[OpenRequest] {
        &self.open
    }

    /// When `update` must be called again, even if nothing is observed.
    pub fn deadline(&self) -> Option<Millis> {
        self.deadline
    }

    /// Whether `update` has nothing to do unless a call, a status or a title asks for the user.
    pub fn is_at_rest(&self) -> bool {
        let has_timer =
            self.just_closed.is_some() || !self.unstarted.is_empty() || self.deadline.is_some();
        self.open.is_empty() && self.unconfirmed.is_empty() && !has_timer && !self.does_agent_wait
    }

    /// Forgets the calls that have left the log, whose ids may be used again.
    pub fn forget_ended_calls(&mut self, is_open: impl Fn(&str) -> bool) {
        self.settled.retain(|id| is_open(id));
    }

    /// A post can come after its turn has ended. Its call is then in the turn that the log closed.
    pub fn drop_late_posts(&mut self, was_in_closed_turn: impl Fn(&str) -> bool) {
        let is_late = |request: &OpenRequest| {
            request.subagent.is_none()
                && request.summary.as_deref().is_some_and(&was_in_closed_turn)
        };
        self.unconfirmed.retain(|request| !is_late(request));
    }

    /// Nothing of it is left, but serials are never used again.
    pub fn close_all(&mut self) {
        *self = Self {
            last_serial: self.last_serial,
            ..Self::default()
        };
    }

    pub fn shift(&mut self, by: Millis) {
        for request in self.open.iter_mut().chain(&mut self.unconfirmed) {
            request.since += by;
            request.call_started_at += by;
        }
        if let Some(closed) = &mut self.just_closed {
            closed.request.since += by;
            closed.at += by;
        }
        for call in self.suspect.iter_mut().chain(&mut self.unstarted) {
            call.since += by;
        }
        if let Some(since) = &mut self.held_since {
            *since += by;
        }
        self.posted_calls.shift(by);
    }

    pub(super) fn settle(&mut self, call: &str) {
        if self.settled.iter().any(|other| other == call) {
            return;
        }
        if self.settled.len() == MAX_SETTLED {
            self.settled.remove(0);
        }
        self.settled.push(call.to_owned());
    }

    pub(super) fn close_where(&mut self, now: Millis, is_over: impl Fn(&OpenRequest) -> bool) {
        self.close_even_if_offered(now, |request| {
            !request.is_held_by_offer() && is_over(request)
        });
    }

    pub(super) fn close_even_if_offered(
        &mut self,
        now: Millis,
        is_over: impl Fn(&OpenRequest) -> bool,
    ) {
        self.unconfirmed.retain(|request| !is_over(request));
        let closed: Vec<OpenRequest> = self
            .open
            .extract_if(.., |request| is_over(request))
            .collect();
        for request in closed {
            if let [call] = &request.logged_calls[..]
                && request.kind != RequestKind::Dialog
            {
                self.settle(call);
            }
            self.spent_offers
                .extend(request.offer.as_ref().map(|offer| offer.stamp.clone()));
            self.just_closed = Some(Closed { request, at: now });
        }
    }

    /// Puts a request on the board. It takes the place and the id of one that was only known to
    /// exist.
    pub(super) fn show(&mut self, mut request: OpenRequest) {
        let is_the_same = |known: &&mut OpenRequest| {
            let has_its_call =
                !known.logged_calls.is_empty() && known.logged_calls == request.logged_calls;
            let has_its_summary = known.summary.is_some() && known.summary == request.summary;
            match known.origin {
                Origin::Hook => false,
                Origin::Log => has_its_call,
                Origin::Status => known.tool.is_none() || has_its_call || has_its_summary,
            }
        };
        if let Some(known) = self.open.iter_mut().find(is_the_same) {
            request.serial = known.serial;
            request.since = known.since;
            request.was_in_title = known.was_in_title && request.subagent.is_none();
            *known = request;
        } else if self.open.len() < MAX_OPEN {
            self.last_serial += 1;
            request.serial = self.last_serial;
            self.open.push(request);
        }
    }
}
