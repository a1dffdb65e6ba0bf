//! Cursor's hooks, as its manual gives them. It also runs those in Claude Code's settings, so its
//! posts are known by what they hold, whatever agent the hook's command names.

use pitlane_core::event::{Detour, Failure, ToolKind};
use pitlane_core::post::HookEvent;

use crate::hooks::{Payload, common};

const ID: &str = "cursor";

/// Returns Cursor's id if the payload is its, whose session and folder are then filled in.
pub fn recognise(payload: &mut Payload) -> Option<&'static str> {
    let record = &payload.record;
    if !record.has("cursor_version") {
        return None;
    }
    if let Some(id) = record.get("conversation_id").plain_id() {
        payload.session_id = Some(id.into_owned());
    }
    // Its `cwd` is a tool's own, and is often empty.
    let mut roots = record.get("workspace_roots").items();
    if let Some(root) = roots.find_map(|root| root.text()) {
        payload.cwd = Some(root.into_owned());
    }
    Some(ID)
}

pub fn event(payload: &Payload) -> Option<HookEvent> {
    if payload.agent.as_deref() != Some(ID) {
        return None;
    }
    let call = || payload.call(|_| ToolKind::Plain);
    let event = match payload.name.as_str() {
        "sessionStart" => HookEvent::SessionStarted,
        "sessionEnd" => HookEvent::SignedOff,
        "beforeSubmitPrompt" => HookEvent::Prompted,
        "preToolUse" => HookEvent::CallStarted(call()),
        "postToolUse" => common::call_ended(call(), false),
        "postToolUseFailure" => common::call_ended(call(), true),
        "preCompact" => HookEvent::Detour(Some(Detour::Compacting)),
        "stop" => match payload.record.text("status").as_ref() {
            "aborted" => HookEvent::Interrupted,
            "error" => HookEvent::Failed(Failure::Unexplained),
            _ => common::STOPPED,
        },
        _ => return None,
    };
    Some(event)
}
