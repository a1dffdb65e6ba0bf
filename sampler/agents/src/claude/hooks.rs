//! Claude Code's hooks.

use std::path::Path;

use pitlane_core::event::ToolKind;
use pitlane_core::observation::Measure;
use pitlane_core::post::{Ask, HookEvent};
use pitlane_shared::Millis;

use super::{plugin, tools};
use crate::hooks::{Hooks, Payload, Setup, Version, common};
use crate::kit::plugin::Plugin;
use crate::log::json::Object;

/// Each event with the first version known to accept it. One unknown name makes an older version
/// skip the whole settings file.
const EVENTS: &[(&str, Version)] = &[
    ("PreToolUse", [1, 0, 38]),
    ("PostToolUse", [1, 0, 38]),
    ("Notification", [1, 0, 38]),
    ("Stop", [1, 0, 38]),
    ("SubagentStop", [1, 0, 41]),
    ("PreCompact", [1, 0, 48]),
    ("UserPromptSubmit", [1, 0, 54]),
    ("SessionStart", [1, 0, 62]),
    ("SessionEnd", [1, 0, 85]),
    ("SubagentStart", [2, 0, 43]),
    ("PermissionRequest", [2, 0, 45]),
    ("PostToolUseFailure", [2, 1, 78]),
    ("StopFailure", [2, 1, 78]),
    ("Interrupt", [2, 1, 358]),
];

pub struct ClaudeHooks;

impl Hooks for ClaudeHooks {
    fn event(&self, payload: &Payload) -> Option<HookEvent> {
        let notification = payload.record.text("notification_type");
        match (payload.name.as_str(), notification.as_ref()) {
            // It comes seconds after the `PermissionRequest`, in versions that have that.
            ("Notification", "permission_prompt") => Some(HookEvent::Asked(common::reminder())),
            // A background agent asks, whose calls are not among the posted ones.
            ("Notification", "agent_needs_input") => Some(HookEvent::Asked(Ask {
                max_call_age_ms: Some(0),
                ..common::vague_wait()
            })),
            ("Notification", "elicitation_dialog") => Some(HookEvent::Asked(common::vague_wait())),
            _ => common::event(payload, self),
        }
    }

    fn tool_kind(&self, tool: &str) -> ToolKind {
        tools::kind(tool)
    }

    fn setup(&self, home: &Path, _user_home: &Path) -> Option<Setup> {
        Some(Setup::Settings {
            file: home.join("settings.json"),
            events: EVENTS.to_vec(),
            next: "Running sessions pick the hooks up within seconds.",
        })
    }

    fn meter(&self, home: &Path) -> Option<Plugin> {
        Some(plugin::measuring(home))
    }

    fn measure(&self, agent_id: &str, figures: &Object, now: Millis) -> Option<Measure> {
        plugin::read_measure(agent_id, figures, now)
    }

    fn are_dispensable(&self) -> bool {
        true
    }

    fn pid_variable(&self) -> Option<&'static str> {
        Some("CLAUDE_PID")
    }
}
