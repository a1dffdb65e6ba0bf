//! The events that several agents send under the same names, as do Pitlane's own scripts.

use pitlane_core::event::{Detour, Failure};
use pitlane_core::post::{Ask, HookEvent, PostedCall};
use pitlane_shared::{Millis, RequestKind};

use super::dialect::Hooks;
use super::payload::Payload;

/// A stop may be followed at once by word that the turn failed, or that a hook resumed it.
pub const STOPPED: HookEvent = HookEvent::Stopped {
    doubt_ms: STOP_DOUBT_MS,
};
const STOP_DOUBT_MS: Millis = 100;

/// `dialect` supplies the kinds of its tools.
pub fn event(payload: &Payload, dialect: &dyn Hooks) -> Option<HookEvent> {
    let record = &payload.record;
    let call = || payload.call(|tool| dialect.tool_kind(tool));
    let event = match payload.name.as_str() {
        // Compaction restarts the session in the middle of a turn.
        "SessionStart" if record.text("source") == "compact" => HookEvent::Detour(None),
        "PreCompact" => HookEvent::Detour(Some(Detour::Compacting)),
        "PostCompact" => HookEvent::Detour(None),
        "Retry" => HookEvent::Detour(Some(Detour::Retrying)),
        "SessionStart" => HookEvent::SessionStarted,
        // The agent stays, and is about to start another session.
        "SessionEnd" if matches!(record.text("reason").as_ref(), "clear" | "resume") => {
            HookEvent::Nothing
        }
        "SessionEnd" => HookEvent::SignedOff,
        "UserPromptSubmit" => HookEvent::Prompted,
        "PreToolUse" => HookEvent::CallStarted(call()),
        "PostToolUse" => call_ended(call(), false),
        "PostToolUseFailure" => call_ended(call(), true),
        "PermissionRequest" => HookEvent::Asked(Ask {
            id: payload.line("request_id"),
            ..ask_about(call())
        }),
        "Notification" if payload.line("notification_type").is_none() => {
            untyped_notification(payload)
        }
        "Answered" => HookEvent::Answered(payload.line("request_id")),
        "Stop" => STOPPED,
        "Interrupt" => HookEvent::Interrupted,
        "StopFailure" | "Error" => HookEvent::Failed(failure(payload)),
        "SubagentStart" => HookEvent::SubagentStarted {
            title: payload.line("agent_type").unwrap_or_default(),
        },
        "SubagentStop" => HookEvent::SubagentStopped,
        _ => return None,
    };
    Some(event)
}

pub fn call_ended(call: PostedCall, failed: bool) -> HookEvent {
    HookEvent::CallEnded {
        call,
        failed,
        opens_turn: false,
    }
}

pub fn ask_about(call: PostedCall) -> Ask {
    Ask {
        kind: call.kind.request_kind(),
        call,
        ..Ask::default()
    }
}

/// Word of an approval that another post may have told of already.
pub fn reminder() -> Ask {
    Ask {
        is_reminder: true,
        ..Ask::default()
    }
}

/// Word that the user is needed, with nothing to say what for or when that is over.
pub fn vague_wait() -> Ask {
    Ask {
        kind: RequestKind::Dialog,
        is_reminder: true,
        ends_with_next_call: true,
        ..Ask::default()
    }
}

fn untyped_notification(payload: &Payload) -> HookEvent {
    // Versions that give no type also send one after a minute at an empty prompt.
    let is_idle_reminder = payload.is_native
        && payload
            .record
            .text("message")
            .contains("waiting for your input");
    if is_idle_reminder {
        HookEvent::Nothing
    } else {
        HookEvent::Asked(vague_wait())
    }
}

fn failure(payload: &Payload) -> Failure {
    match payload.record.get("error").text() {
        Some(wording) => Failure::of(None, &wording),
        None => Failure::Unexplained,
    }
}
