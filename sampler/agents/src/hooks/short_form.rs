//! Pitlane's own short form of a post, `{"event": ..., "pid": ...}`, which any script can send. It
//! takes the agents' event names, and expects less of its sender.

use pitlane_core::post::HookEvent;

use super::payload::Payload;

/// The names to suggest to a sender of an unknown one.
const BASIC_EVENTS: &str = "SessionStart, UserPromptSubmit, PreToolUse, PostToolUse, \
    Notification, Stop, Error, SessionEnd";

/// `event` is what a dialect made of the payload. An error is the sender's fault, and says why.
pub fn adapt(event: Option<HookEvent>, payload: &Payload) -> Result<HookEvent, String> {
    let adapted = match event {
        // No word of a failure will follow.
        Some(HookEvent::Stopped { .. }) => HookEvent::Stopped { doubt_ms: 0 },
        Some(HookEvent::CallEnded { call, failed, .. }) => HookEvent::CallEnded {
            call,
            failed,
            opens_turn: true,
        },
        Some(HookEvent::Asked(mut ask)) => {
            let is_identified =
                ask.id.is_some() || ask.call.id.is_some() || ask.call.tool.is_some();
            ask.ends_with_next_call = !is_identified;
            HookEvent::Asked(ask)
        }
        Some(event) => event,
        // It is of a type that asks for nobody.
        None if payload.name == "Notification" => HookEvent::Nothing,
        None => {
            return Err(format!(
                "\"{}\" is not an event; use one of {BASIC_EVENTS}",
                payload.name
            ));
        }
    };
    Ok(adapted)
}
