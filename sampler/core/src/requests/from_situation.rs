//! What the logs, the agent's status, its title and its processes do to the requests.

use pitlane_shared::{Millis, RequestKind};

use super::naming;
use super::request::{OpenRequest, Origin};
use super::set::{Requests, WatchedCall};
use super::situation::{AgentSays, Situation};
use crate::event::ToolKind;
use crate::reading::OpenCall;
use crate::time::earliest;

/// A hook comes a moment before its agent says that it waits. If that never follows, another
/// hook has answered, and nobody was asked.
const CONFIRM_WITHIN_MS: Millis = 2000;
/// After an answer, an agent's status and title can go on saying that it waits for this long.
const STATUS_LAG_MS: Millis = 400;
/// With several threads at work, a call must be the only suspect for so long, since another
/// thread's lines may be on their way.
const SUSPECT_MS: Millis = 500;
/// The line of the call that is asked about can come this long after word of the wait.
const TRAILING_LINE_MS: Millis = 200;
/// A hook can tell of a call this long after the log has.
const TRAILING_POST_MS: Millis = 1500;
/// An alert waits so long for its request's command.
const NAMING_MS: Millis = 1200;
/// An approved command begins sooner than this.
const UNSTARTED_MS: Millis = 800;
/// A hook would have told of the request by now, so one was lost.
const UNSTARTED_DESPITE_HOOKS_MS: Millis = 3000;

impl Requests {
    pub fn update(&mut self, situation: &Situation, now: Millis) {
        self.deadline = None;
        self.does_agent_wait = matches!(situation.agent_says, AgentSays::Waiting(_));
        self.has_several_calls = situation.calls().count() > 1;
        for request in self.open.iter_mut().chain(&mut self.unconfirmed) {
            naming::find_in_log(request, situation, &self.settled);
        }
        self.close_where(now, |request| is_call_past_asking(request, situation));
        self.close_by_title(situation, now);
        self.close_late_asks(situation, now);
        if situation.agent_says == AgentSays::NotWaiting {
            self.hold_back(now);
        } else {
            for request in std::mem::take(&mut self.unconfirmed) {
                self.show(request);
            }
            self.open_logged(situation, now);
            self.open_unexplained(situation, now);
            self.name_unexplained(situation, now);
        }
        if situation.is_title_asking() == Some(true) {
            for request in &mut self.open {
                // A title may speak only for the main thread.
                request.was_in_title = request.subagent.is_none();
            }
        }
    }

    /// The oldest request, once all has been done to name its command.
    pub fn ready_to_announce(&self, has_findings: bool, now: Millis) -> Option<&OpenRequest> {
        let request = self.open.first()?;
        let is_checked = request.tool.is_some() && has_findings;
        let needs_a_name = request.origin == Origin::Status && request.kind != RequestKind::Dialog;
        (!needs_a_name || is_checked || now >= request.since + NAMING_MS).then_some(request)
    }

    /// Whether `at` has come. If not, `update` is due again then.
    fn has_come(&mut self, at: Millis, now: Millis) -> bool {
        if now < at {
            self.deadline = earliest(self.deadline, Some(at));
        }
        now >= at
    }

    /// The agent says that it waits for nobody.
    fn hold_back(&mut self, now: Millis) {
        let unconfirmed = std::mem::take(&mut self.unconfirmed);
        // An offer can be ahead of the status, and is withdrawn if it is not.
        self.close_where(now, |request| request.offer.is_none());
        self.just_closed = None;
        self.held_since = None;
        self.suspect = None;
        self.unstarted.clear();
        for request in unconfirmed {
            if !self.has_come(request.since + CONFIRM_WITHIN_MS, now) {
                self.unconfirmed.push(request);
            }
        }
    }

    /// Titles can be switched off, so one that has never asked says nothing.
    fn close_by_title(&mut self, situation: &Situation, now: Millis) {
        if situation.is_title_asking() != Some(false) || self.does_agent_wait {
            return;
        }
        self.close_where(now, |request| request.was_in_title);
    }

    /// A post with no id can come after its call was let through. If the same command were asked
    /// about again, its call would soon be in the log.
    fn close_late_asks(&mut self, situation: &Situation, now: Millis) {
        let unexplained = naming::unexplained_calls(situation, &self.settled);
        let asked_at = self
            .open
            .iter()
            .find(|request| seems_late(request, situation, &unexplained))
            .map(|request| request.since);
        if let Some(asked_at) = asked_at
            && self.has_come(asked_at + CONFIRM_WITHIN_MS, now)
        {
            self.close_where(now, |request| {
                request.since == asked_at && seems_late(request, situation, &unexplained)
            });
        }
    }

    /// Opens a request for each call that can only be waiting for the user.
    fn open_logged(&mut self, situation: &Situation, now: Millis) {
        let mut calls = naming::unexplained_calls(situation, &self.settled);
        // One call can be asked about twice: for a folder, say, and then for its command.
        calls.retain(|call| !call.is_asked_about);
        calls.extend(situation.calls().filter(|call| call.is_asked_about));
        let is_unstarted = |id: &String| {
            calls
                .iter()
                .any(|call| call.id == *id && call.kind == ToolKind::Unstarted)
        };
        self.unstarted.retain(|call| is_unstarted(&call.id));
        // A question that is queued behind an approval has not been asked yet.
        let is_asking_approval = situation.agent_says == AgentSays::Waiting(RequestKind::Approval)
            && calls.iter().any(|call| !call.kind.is_for_the_user());
        for call in &calls {
            let is_about_it = |request: &OpenRequest| request.logged_calls.contains(&call.id);
            if self.open.iter().any(is_about_it) {
                continue;
            }
            let waits = match call.kind {
                _ if call.is_asked_about => true,
                ToolKind::Question | ToolKind::Plan => !is_asking_approval,
                ToolKind::Unstarted => self.has_failed_to_start(call, situation, now),
                _ => false,
            };
            if waits {
                let mut request =
                    OpenRequest::new(call.kind.request_kind(), Origin::Log, situation.since);
                request.tie_to(call);
                self.show(request);
            }
        }
    }

    fn has_failed_to_start(&mut self, call: &OpenCall, situation: &Situation, now: Millis) -> bool {
        let known = self.unstarted.iter().find(|known| known.id == call.id);
        let since = known.map_or(situation.since, |known| known.since);
        if known.is_none() {
            let id = call.id.clone();
            self.unstarted.push(WatchedCall { id, since });
        }
        let limit = if situation.has_hooks {
            UNSTARTED_DESPITE_HOOKS_MS
        } else {
            UNSTARTED_MS
        };
        self.has_come(since + limit, now)
    }

    /// Opens a request when the agent or its title says that it waits, and nothing says what for.
    fn open_unexplained(&mut self, situation: &Situation, now: Millis) {
        let held_since = self.held_since.take();
        if let Some(closed) = &self.just_closed {
            if !self.has_come(closed.at + STATUS_LAG_MS, now) {
                return;
            }
            self.just_closed = None;
        }
        let could_be_asking = situation.has_silent_thread
            || !naming::unexplained_calls(situation, &self.settled).is_empty();
        let kind = match situation.agent_says {
            AgentSays::Waiting(kind) => kind,
            // Some titles also ask for attention when a running command has been silent for long.
            _ if !could_be_asking => {
                return self.open.retain(|request| request.origin != Origin::Status);
            }
            _ if situation.is_title_asking() == Some(true) => RequestKind::Approval,
            _ => return,
        };
        // One dialog has given way to one of another kind.
        let is_outdated = |request: &OpenRequest| {
            request.origin == Origin::Status
                && request.kind != kind
                && request.kind != RequestKind::Plan
        };
        if self.does_agent_wait {
            self.open.retain(|request| !is_outdated(request));
        }
        if !self.open.is_empty() {
            return;
        }
        let since = held_since.unwrap_or(situation.since);
        // The one open call would be named at once, and it may not be the one that is asked about.
        let would_be_named = kind == RequestKind::Approval
            && !needs_patience(situation)
            && naming::only_suspect(situation, &self.settled).is_some();
        if would_be_named && !self.has_come(since + TRAILING_LINE_MS, now) {
            self.held_since = Some(since);
        } else {
            self.show(OpenRequest::new(kind, Origin::Status, since));
        }
    }

    fn name_unexplained(&mut self, situation: &Situation, now: Millis) {
        let is_unexplained = |request: &OpenRequest| request.origin == Origin::Status;
        let Some(index) = self.open.iter().position(is_unexplained) else {
            self.suspect = None;
            return;
        };
        if naming::is_guess_in_doubt(&self.open[index], situation, &self.settled) {
            self.open[index].untie();
        }
        let request = &self.open[index];
        let needs_a_name = request.kind == RequestKind::Approval && request.tool.is_none();
        // Its alert is due then, named or not.
        self.has_come(request.since + NAMING_MS, now);
        if naming::unexplained_calls(situation, &self.settled).len() > 1 {
            self.open[index].has_had_rival_calls = true;
        }
        let Some(call) = naming::only_suspect(situation, &self.settled).filter(|_| needs_a_name)
        else {
            self.suspect = None;
            return;
        };
        if self.open.iter().any(|other| other.is_only_about(&call.id)) {
            return;
        }
        // The rival that has just ended may have been the one, while the status has yet to say so.
        if needs_patience(situation) || self.open[index].has_had_rival_calls {
            self.suspect.take_if(|suspect| suspect.id != call.id);
            let suspect = self.suspect.get_or_insert_with(|| WatchedCall {
                id: call.id.clone(),
                since: now,
            });
            let suspected_at = suspect.since;
            let awaits_findings = call.kind.is_command()
                && situation.can_see_commands
                && situation.findings.is_none();
            if !self.has_come(suspected_at + SUSPECT_MS, now) || awaits_findings {
                return;
            }
        }
        self.open[index].tie_to(call);
        self.open[index].calls_at_guess = situation.calls().map(|call| call.id.clone()).collect();
    }
}

/// Whether another thread's lines, or a look at the processes, may still change which call is
/// suspected.
fn needs_patience(situation: &Situation) -> bool {
    situation.has_subagents || situation.calls().count() > 1
}

/// Whether a request's own call has ended or started to run.
fn is_call_past_asking(request: &OpenRequest, situation: &Situation) -> bool {
    let is_still_asked = |id: &String| situation.call(id).is_some_and(|call| call.is_asked_about);
    if !request.ends_with_its_calls() || request.logged_calls.iter().any(is_still_asked) {
        return false;
    }
    if request.command().is_some() && situation.is_command_running(request.command()) {
        return true;
    }
    if request.logged_calls.is_empty() {
        // A late post can tell of a call that is already over.
        let has_ended = |id: &String| {
            situation
                .logs
                .iter()
                .any(|log| log.has_ended_call(id, request.summary.as_deref()))
        };
        return request.call_id.as_ref().is_some_and(has_ended);
    }
    let is_past_asking = |id: &String| match situation.call(id) {
        // A dialog can come from a call that runs.
        Some(call) => call.is_running && request.kind != RequestKind::Dialog,
        None => situation.are_logs_whole,
    };
    request.logged_calls.iter().all(is_past_asking)
}

/// Whether a request is known only by a command that the log shows to be running or over.
fn seems_late(request: &OpenRequest, situation: &Situation, unexplained: &[&OpenCall]) -> bool {
    let Some(summary) = request.summary.as_deref() else {
        return false;
    };
    let has_no_id =
        request.call_id.is_none() && request.posted_id.is_none() && request.logged_calls.is_empty();
    let is_only_the_log_left = situation.agent_says == AgentSays::Nothing
        && !situation.has_subagents
        && request.subagent.is_none()
        && situation.is_title_asking() != Some(true);
    // A call that hooks announced well after the log's call of that name had ended is a new one.
    let is_run_again = !request.posted_calls.is_empty()
        && request.call_started_at > situation.log_moved_at + TRAILING_POST_MS
        && situation
            .calls()
            .all(|call| call.summary.as_deref() != Some(summary));
    has_no_id
        && is_only_the_log_left
        && !is_run_again
        && unexplained
            .iter()
            .all(|call| call.summary.as_deref() != Some(summary))
        && situation.logs.iter().any(|log| log.has_had_call(summary))
}
