//! What hook posts, and the ends of turns and sessions, do to the requests.

use pitlane_shared::Millis;

use super::posted_calls::is_same_or_unknown;
use super::request::{OpenRequest, Origin};
use super::set::{MAX_OPEN, Requests};
use super::{from_offers, naming};
use crate::post::{Ask, PostedCall};

impl Requests {
    /// Returns the call's key, or `None` if the post repeats an earlier one.
    pub fn call_started(
        &mut self,
        call: &PostedCall,
        subagent: Option<&str>,
        now: Millis,
    ) -> Option<String> {
        let key = self.posted_calls.start(call, subagent, now)?;
        self.settled.retain(|id| *id != key);
        if call.id.is_none() {
            self.close_where(now, |request| request.ends_with_next_call);
        }
        if call.kind.is_for_the_user() {
            let ask = Ask {
                kind: call.kind.request_kind(),
                call: call.clone(),
                ..Ask::default()
            };
            self.asked(&ask, subagent, now);
        }
        Some(key)
    }

    /// The same for a call that is past its approval, if it needed one.
    pub fn call_allowed(
        &mut self,
        call: &PostedCall,
        subagent: Option<&str>,
        now: Millis,
    ) -> Option<String> {
        let its_request = self.all().find(|request| {
            request.subagent.as_deref() == subagent && is_described_by(request, call)
        });
        // Of two that look alike, one is still being asked about.
        if let Some((serial, since)) = its_request.map(|request| (request.serial, request.since)) {
            self.close_where(now, |request| {
                (request.serial, request.since) == (serial, since)
            });
        }
        let key = self.posted_calls.start(call, subagent, now)?;
        self.settle(&key);
        Some(key)
    }

    /// Returns the key that the call started under, if it is known.
    pub fn call_ended(
        &mut self,
        call: &PostedCall,
        subagent: Option<&str>,
        now: Millis,
    ) -> Option<String> {
        let key = self
            .posted_calls
            .end(call, subagent, &self.posted_calls_asked_about());
        let is_its_call = |request: &OpenRequest| {
            let is_on_its_thread = request.subagent.as_deref() == subagent;
            match (&request.call_id, &call.id) {
                (Some(own), Some(ended)) => own == ended,
                _ if key.is_some() && request.posted_calls == key.as_slice() => {
                    !is_about_something_else(request, call)
                }
                _ if request.ends_with_next_call => {
                    call.id.is_none() || request.posted_calls.is_empty()
                }
                // Its call's own start was missed, so it is known only by what it is.
                _ if request.posted_calls.is_empty() => {
                    is_on_its_thread && is_described_by(request, call)
                }
                _ => false,
            }
        };
        self.close_where(now, |request| {
            request.ends_with_its_calls() && is_its_call(request)
        });
        for request in self.open.iter_mut().chain(&mut self.unconfirmed) {
            request
                .posted_calls
                .retain(|other| Some(other) != key.as_ref());
        }
        if let Some(id) = &call.id {
            self.settle(id);
        }
        key
    }

    pub fn asked(&mut self, ask: &Ask, subagent: Option<&str>, now: Millis) {
        if ask.is_reminder && !(self.open.is_empty() && self.unconfirmed.is_empty()) {
            return;
        }
        let taken = self.posted_calls_asked_about();
        let request = naming::from_ask(ask, subagent, &self.posted_calls, &taken, now);
        if self.open.iter().any(|known| is_repeat(known, &request)) {
            return;
        }
        self.unconfirmed.retain(|known| !is_repeat(known, &request));
        if self.unconfirmed.len() < MAX_OPEN {
            self.unconfirmed.push(request);
        }
    }

    /// With no id, all are answered.
    pub fn answered(&mut self, posted_id: Option<&str>, now: Millis) {
        self.close_where(now, |request| {
            posted_id.is_none() || request.posted_id.as_deref() == posted_id
        });
    }

    /// The turn of the main thread, or of a subagent, is over.
    pub fn turn_ended(&mut self, subagent: Option<&str>, now: Millis) {
        self.posted_calls.end_thread(subagent);
        // The others go when their calls leave the log, or the agent stops saying that it waits.
        self.close_where(now, |request| is_posted_by(request, subagent));
    }

    /// A session or a turn begins. Word of that can come after its first offer, so offers stay.
    pub fn turn_replaced(&mut self, now: Millis) {
        self.posted_calls.end_thread(None);
        self.close_where(now, |request| {
            is_posted_by(request, None) && request.offer.is_none()
        });
    }

    /// A prompt replaces the turn, unless the agent still waits: it has then only been queued.
    pub fn prompted(&mut self, now: Millis) {
        if !self.does_agent_wait {
            self.turn_replaced(now);
        }
    }

    pub fn subagents_ended(&mut self, now: Millis) {
        self.close_where(now, |request| {
            request.subagent.is_some() && !request.is_of_other_session
        });
    }

    /// The process has moved to another session. A request that the agent will answer by id may
    /// be of the one that it has left, and still waits.
    pub fn session_changed(&mut self, now: Millis) {
        self.posted_calls.clear();
        // Word of the move can come after the new session's first offer.
        self.close_where(now, |request| {
            request.posted_id.is_none() && request.offer.is_none()
        });
        for request in &mut self.open {
            if request.posted_id.is_some() {
                request.logged_calls.clear();
                request.is_of_other_session = true;
            }
        }
        self.just_closed = None;
    }

    /// For when the agent's status is known to be newer than the last request to close.
    pub fn forget_closed(&mut self) {
        self.just_closed = None;
    }

    fn all(&self) -> impl Iterator<Item = &OpenRequest> {
        self.open.iter().chain(&self.unconfirmed)
    }

    fn posted_calls_asked_about(&self) -> Vec<String> {
        self.all()
            .flat_map(|request| request.posted_calls.clone())
            .collect()
    }
}

fn is_posted_by(request: &OpenRequest, subagent: Option<&str>) -> bool {
    request.origin == Origin::Hook
        && request.subagent.as_deref() == subagent
        && !request.is_of_other_session
}

/// Whether all that is known of a request's call fits a posted call.
fn is_described_by(request: &OpenRequest, call: &PostedCall) -> bool {
    // Only the agent's status or title can end a wait that nothing else is known of.
    if request.origin == Origin::Status && request.tool.is_none() {
        return false;
    }
    // One that has lost its summary in a restart must not pass for any other command.
    let has_lost_its_summary =
        request.is_command && request.summary.is_none() && call.summary.is_some();
    let has_other_logged_call = call.id.as_ref().is_some_and(|id| {
        !request.logged_calls.is_empty() && request.summary.is_none() && !request.is_only_about(id)
    });
    is_same_or_unknown(&request.tool, &call.tool)
        && is_same_or_unknown(&request.summary, &call.summary)
        && !has_lost_its_summary
        && !has_other_logged_call
}

/// Posted calls look alike after a restart, but the log may have given the request its summary
/// back.
fn is_about_something_else(request: &OpenRequest, call: &PostedCall) -> bool {
    let (Some(asked), Some(ended)) = (&request.summary, &call.summary) else {
        return false;
    };
    // One of them may give a file's whole path.
    !asked.ends_with(ended.as_str()) && !ended.ends_with(asked.as_str())
}

/// Whether two posts tell of one request.
fn is_repeat(known: &OpenRequest, new: &OpenRequest) -> bool {
    if known.origin != Origin::Hook || known.subagent != new.subagent {
        return false;
    }
    // A hook can come after the offer, and call the same thing by another name.
    if known.is_held_by_offer() && from_offers::may_be_offered_as(new, known) {
        return true;
    }
    if known.posted_id.is_some() || new.posted_id.is_some() {
        return known.posted_id == new.posted_id;
    }
    if !known.posted_calls.is_empty() && !new.posted_calls.is_empty() {
        return known.posted_calls == new.posted_calls;
    }
    let has_same_tool = new.tool.is_none() || known.tool == new.tool;
    has_same_tool && (new.summary.is_none() || known.summary == new.summary)
}
