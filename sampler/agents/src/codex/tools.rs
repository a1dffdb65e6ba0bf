//! The tools of Codex that are more than a plain call.

use pitlane_core::event::ToolKind;

pub fn kind(tool: &str) -> ToolKind {
    match tool {
        "request_user_input" => ToolKind::Question,
        _ => ToolKind::Plain,
    }
}
