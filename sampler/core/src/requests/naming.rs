//! Works out which call a request is about.

use pitlane_shared::{Millis, RequestKind};

use super::posted_calls::PostedCalls;
use super::request::{OpenRequest, Origin};
use super::situation::Situation;
use crate::event::ToolKind;
use crate::post::Ask;
use crate::reading::OpenCall;

/// The request that a hook tells of, tied to the posted calls that it may be about.
pub fn from_ask(
    ask: &Ask,
    subagent: Option<&str>,
    posted: &PostedCalls,
    taken: &[String],
    now: Millis,
) -> OpenRequest {
    let mut request = OpenRequest {
        tool: ask.call.tool.clone(),
        summary: ask.call.summary.clone(),
        input: ask.call.input.clone(),
        is_command: ask.call.kind.is_command(),
        subagent: subagent.map(String::from),
        posted_id: ask.id.clone(),
        call_id: ask.call.id.clone(),
        ends_with_next_call: ask.ends_with_next_call,
        ..OpenRequest::new(ask.kind, Origin::Hook, now)
    };
    let says_nothing_of_its_call =
        ask.call.id.is_none() && ask.call.tool.is_none() && ask.call.summary.is_none();
    let mut suspects = if says_nothing_of_its_call {
        // Such a post does not name its thread either.
        posted
            .iter()
            .filter(|call| call.kind != ToolKind::Subagent)
            .collect()
    } else {
        posted.matching(&ask.call, subagent)
    };
    if suspects.iter().any(|call| !taken.contains(&call.key)) {
        suspects.retain(|call| !taken.contains(&call.key));
    }
    // Of several calls with the very same command, the latest is the one that was not yet let
    // through.
    if ask.call.summary.is_some() {
        suspects = suspects.pop().into_iter().collect();
    }
    request.posted_calls = suspects.iter().map(|call| call.key.clone()).collect();
    if let Some(max_age) = ask.max_call_age_ms {
        request.is_nameless = !matches!(suspects[..], [call] if now - call.started_at < max_age);
    }
    if let [call] = suspects[..]
        && !request.is_nameless
    {
        request.call_started_at = call.started_at;
        request.is_command |= call.kind.is_command();
        if request.tool.is_none() {
            request.tool = call.tool.clone();
        }
        request.describe(&call.summary, &call.input);
        // A call that lost its summary in a restart only looks like the one that is asked about.
        let is_in_doubt = ask.call.summary.is_some() && call.summary.is_none();
        if call.has_id && request.posted_id.is_none() && !is_in_doubt {
            request.call_id = Some(call.key.clone());
        }
    }
    request
}

/// Ties a request that a hook told of to the log's calls, once they are there. `settled` are the
/// calls that are known not to be waiting.
pub fn find_in_log(request: &mut OpenRequest, situation: &Situation, settled: &[String]) {
    if let [id] = &request.logged_calls[..] {
        // A request that was saved gets its summary back.
        if let Some(call) = situation.call(id) {
            request.tie_to(call);
        }
        return;
    }
    if !request.logged_calls.is_empty() || request.origin != Origin::Hook {
        return;
    }
    if let Some(id) = &request.call_id {
        let has_its_summary = |call: &&OpenCall| {
            request.summary.is_none() || !request.is_command || call.summary == request.summary
        };
        if let Some(call) = situation.call(id).filter(has_its_summary) {
            request.tie_to(call);
        }
        return;
    }
    // Without a summary to go by, the call could be one that is not in any log yet.
    if request.summary.is_none() && (situation.has_silent_thread || request.is_command) {
        return;
    }
    let fits = |call: &&OpenCall| match (&request.summary, &request.tool) {
        _ if call.is_running || settled.contains(&call.id) => false,
        (Some(summary), _) => call.summary.as_ref() == Some(summary),
        (None, Some(tool)) if request.kind == RequestKind::Approval => {
            call.name.eq_ignore_ascii_case(tool)
        }
        (None, _) if matches!(request.kind, RequestKind::Question | RequestKind::Plan) => {
            call.kind.request_kind() == request.kind
        }
        (None, _) => true,
    };
    let suspects: Vec<&OpenCall> = situation.calls().filter(fits).collect();
    match suspects[..] {
        [call] => request.tie_to(call),
        _ => request.logged_calls = suspects.iter().map(|call| call.id.clone()).collect(),
    }
}

/// The open calls that nothing shows to be running or answered.
pub fn unexplained_calls<'a>(situation: &Situation<'a>, settled: &[String]) -> Vec<&'a OpenCall> {
    situation
        .calls()
        .filter(|call| !situation.is_running(call) && !settled.contains(&call.id))
        .collect()
}

/// The call that an agent which only says "I wait for approval" must be asking about.
pub fn only_suspect<'a>(situation: &Situation<'a>, settled: &[String]) -> Option<&'a OpenCall> {
    let [call] = unexplained_calls(situation, settled)[..] else {
        return None;
    };
    // A command with no process is not running. Any other call may be, while another thread asks.
    let is_known_not_to_run = call.kind.is_command() && situation.can_see_commands;
    (is_known_not_to_run || !situation.has_silent_thread).then_some(call)
}

/// Whether a call that was made before the wait began has reached a log since the request was
/// named.
pub fn is_guess_in_doubt(request: &OpenRequest, situation: &Situation, settled: &[String]) -> bool {
    let is_late_rival = |call: &&OpenCall| {
        call.started_at <= request.since && !request.calls_at_guess.contains(&call.id)
    };
    request.kind == RequestKind::Approval
        && !request.calls_at_guess.is_empty()
        && unexplained_calls(situation, settled)
            .iter()
            .any(is_late_rival)
}
