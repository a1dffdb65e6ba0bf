//! The tools of Codex that are more than a plain call.

use pitlane_core::event::ToolKind;

/// What a redacted log keeps whole. The names of other tools may be the user's own.
pub const OWN_WORDS: &[&str] = &[
    "apply_patch",
    "close_agent",
    "exec",
    "exec_command",
    "request_user_input",
    "shell",
    "spawn_agent",
    "update_goal",
    "update_plan",
    "wait_agent",
    "write_stdin",
];

pub fn kind(tool: &str) -> ToolKind {
    match tool {
        "request_user_input" => ToolKind::Question,
        _ => ToolKind::Plain,
    }
}
