//! The tools of Qwen Code that are more than a plain call.

use pitlane_core::event::ToolKind;

/// What a redacted log keeps whole. The names of other tools may be the user's own.
pub const OWN_WORDS: &[&str] = &[
    "agent",
    "ask_user_question",
    "background",
    "edit",
    "event.name",
    "error",
    "exit_plan_mode",
    "glob",
    "grep_search",
    "manual",
    "qwen-code.api_error",
    "qwen-code.api_response",
    "read_file",
    "run_shell_command",
    "task",
    "todo_write",
    "write_file",
];

pub fn kind(tool: &str) -> ToolKind {
    match tool {
        "ask_user_question" => ToolKind::Question,
        "exit_plan_mode" => ToolKind::Plan,
        "agent" | "task" => ToolKind::Subagent,
        _ => ToolKind::Plain,
    }
}
