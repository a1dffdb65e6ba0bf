//! The tools of Gemini CLI that are more than a plain call.

use pitlane_core::event::ToolKind;

/// What a redacted log keeps whole. The names of other tools may be the user's own.
pub const OWN_WORDS: &[&str] = &[
    "ask_user",
    "complete_task",
    "delegate_to_agent",
    "exit_plan_mode",
    "invoke_agent",
    "read_file",
    "replace",
    "run_shell_command",
    "write_file",
    "write_todos",
];

pub fn kind(tool: &str) -> ToolKind {
    match tool {
        "ask_user" => ToolKind::Question,
        "exit_plan_mode" => ToolKind::Plan,
        "invoke_agent" | "delegate_to_agent" => ToolKind::Subagent,
        _ => ToolKind::Plain,
    }
}
