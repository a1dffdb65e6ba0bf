//! The tools of opencode that are more than a plain call.

use pitlane_core::event::ToolKind;

/// What a redacted log keeps whole. The names of other tools may be the user's own.
pub const OWN_WORDS: &[&str] = &[
    "background",
    "bash",
    "edit",
    "glob",
    "grep",
    "question",
    "read",
    "task",
    "todowrite",
    "webfetch",
    "write",
];

pub fn kind(tool: &str) -> ToolKind {
    match tool {
        "question" => ToolKind::Question,
        "task" => ToolKind::Subagent,
        _ => ToolKind::Plain,
    }
}
