//! The tools of opencode that are more than a plain call.

use pitlane_core::event::ToolKind;

pub fn kind(tool: &str) -> ToolKind {
    match tool {
        "question" => ToolKind::Question,
        "task" => ToolKind::Subagent,
        _ => ToolKind::Plain,
    }
}
