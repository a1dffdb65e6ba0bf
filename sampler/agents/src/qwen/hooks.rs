//! Qwen Code's hooks. They have Claude Code's names, and come at other moments.

use std::path::Path;

use pitlane_core::event::ToolKind;
use pitlane_core::post::{HookEvent, PostedCall};
use pitlane_core::text::one_line;

use super::tools;
use crate::hooks::{Hooks, Payload, Setup, common};

/// `StopFailure` is left out, because it is run by a process of its own, which is not the agent.
const EVENTS: &[&str] = &[
    "SessionStart",
    "UserPromptSubmit",
    "PermissionRequest",
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "Notification",
    "PreCompact",
    "SubagentStop",
    "Stop",
];

pub struct QwenHooks;

impl Hooks for QwenHooks {
    fn event(&self, payload: &Payload) -> Option<HookEvent> {
        // Other agents' posts are tried on every dialect, and these names are common.
        if !payload.is_native || payload.agent.as_deref() != Some("qwen") {
            return None;
        }
        let record = &payload.record;
        let event = match payload.name.as_str() {
            // It also comes after each tool's result, with no prompt.
            "UserPromptSubmit"
                if record.text("prompt").is_empty() && !record.has("submitted_prompt") =>
            {
                HookEvent::Nothing
            }
            // A subagent in the background posts it, and is then refused with no dialog.
            "PermissionRequest" if record.has("agent_id") => HookEvent::Nothing,
            "PreToolUse" => HookEvent::CallAllowed(call(payload)),
            "PostToolUse" => common::call_ended(call(payload), false),
            "PostToolUseFailure" => common::call_ended(call(payload), true),
            "Notification" => notification(payload)?,
            _ => return common::event(payload, self),
        };
        Some(event)
    }

    fn tool_kind(&self, tool: &str) -> ToolKind {
        tools::kind(tool)
    }

    fn setup(&self, home: &Path, _user_home: &Path) -> Option<Setup> {
        let next = "Qwen Code runs the hooks from its next start.";
        Some(Setup::in_settings(home.join("settings.json"), EVENTS, next))
    }
}

/// Of its two ids, this is the one in the log.
fn call(payload: &Payload) -> PostedCall {
    PostedCall {
        id: payload.line("tool_call_id"),
        ..payload.call(tools::kind)
    }
}

fn notification(payload: &Payload) -> Option<HookEvent> {
    let record = &payload.record;
    let event = match record.text("notification_type").as_ref() {
        "permission_prompt" if record.has("agent_id") => {
            let message = record.text("message");
            let tool = message
                .split_once("permission to use ")
                .map(|(_, tool)| one_line(tool));
            let call = PostedCall {
                tool,
                ..PostedCall::default()
            };
            HookEvent::Asked(common::ask_about(call))
        }
        "permission_prompt" => HookEvent::Asked(common::reminder()),
        // Nothing else tells of Esc. One that names the prompt follows a turn that ran to its end.
        "idle_prompt" if !record.has("prompt_id") => HookEvent::BackAtPrompt,
        _ => return None,
    };
    Some(event)
}
