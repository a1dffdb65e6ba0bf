//! Folds hook posts into a reading of the main thread's turn, and passes on what they say of
//! requests.

use pitlane_shared::Millis;

use crate::event::{Event, Outcome, Sink, TaskKind, ToolKind};
use crate::post::{HookEvent, Post, PostedCall};
use crate::reading::Reading;
use crate::requests::Requests;

/// `are_subagents_logged` is whether a log shows subagents to be at work, which outranks a guess
/// that an interrupt has stopped them.
pub fn apply(
    post: &Post,
    reading: &mut Reading,
    requests: &mut Requests,
    are_subagents_logged: bool,
    now: Millis,
) {
    // Strictly later, so that two posts in one millisecond are still two steps.
    reading.set_time(now.max(reading.at + 1));
    let subagent = post.subagent.as_deref();
    match (&post.event, subagent) {
        (HookEvent::Asked(ask), _) => requests.asked(ask, subagent, now),
        (HookEvent::Answered(id), _) => requests.answered(id.as_deref(), now),
        (HookEvent::SubagentStarted { title }, _) => {
            let id = subagent.unwrap_or_default();
            reading.push(Event::TaskStarted {
                id,
                alias: "",
                kind: TaskKind::Subagent,
                title,
            });
        }
        (HookEvent::CallStarted(call), Some(_)) => {
            requests.call_started(call, subagent, now);
        }
        (HookEvent::CallAllowed(call), Some(_)) => {
            requests.call_allowed(call, subagent, now);
        }
        (HookEvent::CallEnded { call, .. }, Some(_)) => {
            requests.call_ended(call, subagent, now);
        }
        (HookEvent::SubagentStopped | HookEvent::Interrupted | HookEvent::Failed(_), Some(id)) => {
            reading.push(Event::TaskEnded { id });
            requests.turn_ended(subagent, now);
        }
        (_, Some(_)) => {}
        (_, None) => apply_to_main_thread(post, reading, requests, are_subagents_logged, now),
    }
}

fn apply_to_main_thread(
    post: &Post,
    reading: &mut Reading,
    requests: &mut Requests,
    are_subagents_logged: bool,
    now: Millis,
) {
    reading.push(Event::Model {
        name: post.model.as_deref().unwrap_or_default(),
        is_requested: true,
    });
    reading.push(Event::Window(post.context_window.unwrap_or(0)));
    match &post.event {
        HookEvent::SessionStarted => {
            reading.tasks.clear();
            reading.push(Event::Ready);
            requests.turn_replaced(now);
        }
        HookEvent::Prompted => {
            reading.push(Event::Prompt);
            requests.prompted(now);
        }
        HookEvent::CallStarted(call) => {
            if let Some(key) = requests.call_started(call, None, now) {
                reading.push(call_started(&key, call));
            }
        }
        HookEvent::CallAllowed(call) => {
            if let Some(key) = requests.call_allowed(call, None, now) {
                reading.push(call_started(&key, call));
            }
        }
        HookEvent::CallEnded {
            call,
            failed,
            opens_turn,
        } => {
            if *opens_turn && !reading.is_turn_open() {
                reading.push(Event::Retry);
            }
            let key = requests
                .call_ended(call, None, now)
                .or_else(|| call.id.clone());
            reading.push(Event::ToolEnded {
                id: key.as_deref().unwrap_or_default(),
                failed: *failed,
            });
        }
        &HookEvent::Stopped { doubt_ms } => {
            reading.last_reply.clone_from(&post.reply);
            let has_failed = matches!(reading.outcome(), Some(Outcome::Failed(_)));
            reading.push(if has_failed {
                Event::Ready
            } else {
                Event::TurnEnded {
                    outcome: Outcome::Finished,
                    doubt_ms,
                }
            });
            requests.turn_ended(None, now);
        }
        HookEvent::Interrupted => {
            // No hook tells that the subagents were stopped with it.
            reading.tasks.clear();
            reading.push(Event::ended(Outcome::Interrupted));
            requests.turn_ended(None, now);
            if !are_subagents_logged {
                requests.subagents_ended(now);
            }
        }
        &HookEvent::Failed(failure) => {
            // It is a turn of its own if none was open, so that the failure is news.
            reading.push(Event::Retry);
            reading.push(Event::ended(Outcome::Failed(failure)));
            requests.turn_ended(None, now);
        }
        _ => {}
    }
}

fn call_started<'a>(key: &'a str, call: &'a PostedCall) -> Event<'a> {
    Event::ToolStarted {
        id: key,
        name: call.tool.as_deref().unwrap_or("Tool"),
        summary: call.summary.as_deref(),
        // Subagents and questions have hooks of their own, and must not count twice.
        kind: ToolKind::Plain,
    }
}
