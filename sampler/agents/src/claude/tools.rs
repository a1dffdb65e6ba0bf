//! The tools of Claude Code that are more than a plain call.

use pitlane_core::event::ToolKind;

pub fn kind(tool: &str) -> ToolKind {
    match tool {
        "Agent" | "Task" => ToolKind::Subagent,
        "AskUserQuestion" => ToolKind::Question,
        "ExitPlanMode" => ToolKind::Plan,
        _ => ToolKind::Plain,
    }
}
