//! The tools of Gemini CLI that are more than a plain call.

use pitlane_core::event::ToolKind;

pub fn kind(tool: &str) -> ToolKind {
    match tool {
        "ask_user" => ToolKind::Question,
        "exit_plan_mode" => ToolKind::Plan,
        "invoke_agent" | "delegate_to_agent" => ToolKind::Subagent,
        _ => ToolKind::Plain,
    }
}
