//! Gemini CLI's hooks, which give no call an id.

use std::path::Path;

use pitlane_core::event::{Detour, ToolKind};
use pitlane_core::post::{HookEvent, PostedCall};
use pitlane_core::text::whole_if_longer;

use super::tools;
use crate::hooks::{Hooks, Payload, Setup, common};
use crate::log::json::Object;

const EVENTS: &[&str] = &[
    "SessionStart",
    "BeforeAgent",
    "BeforeTool",
    "AfterTool",
    "Notification",
    "PreCompress",
    "AfterAgent",
];

pub struct GeminiHooks;

impl Hooks for GeminiHooks {
    fn event(&self, payload: &Payload) -> Option<HookEvent> {
        let event = match payload.name.as_str() {
            "BeforeAgent" => HookEvent::Prompted,
            "BeforeTool" => HookEvent::CallStarted(payload.call(tools::kind)),
            "AfterTool" => common::call_ended(payload.call(tools::kind), false),
            // With `auto` it fires before every request, whether or not anything is compressed.
            "PreCompress" if payload.record.text("trigger") == "manual" => {
                HookEvent::Detour(Some(Detour::Compacting))
            }
            "AfterAgent" => common::STOPPED,
            "Notification" if payload.record.text("notification_type") == "ToolPermission" => {
                let call = call_in_dialog(&payload.record.object("details"));
                HookEvent::Asked(common::ask_about(call))
            }
            _ => return common::event(payload, self),
        };
        Some(event)
    }

    fn tool_kind(&self, tool: &str) -> ToolKind {
        tools::kind(tool)
    }

    fn setup(&self, home: &Path, _user_home: &Path) -> Option<Setup> {
        let next = "Gemini CLI runs the hooks from its next start, in folders that you trust.";
        Some(Setup::in_settings(home.join("settings.json"), EVENTS, next))
    }
}

/// A notification describes its dialog, and does not name the tool.
fn call_in_dialog(details: &Object) -> PostedCall {
    let mut call = PostedCall::default();
    match details.text("type").as_ref() {
        "exec" => {
            call.tool = Some("run_shell_command".into());
            call.summary = details.get("command").line();
            call.input = whole_if_longer(&details.text("command"));
            call.kind = ToolKind::Command;
        }
        "edit" => call.summary = details.get("filePath").line(),
        "ask_user" => {
            call.tool = Some("ask_user".into());
            call.kind = ToolKind::Question;
        }
        "exit_plan_mode" => {
            call.tool = Some("exit_plan_mode".into());
            call.kind = ToolKind::Plan;
        }
        _ => {}
    }
    call
}
