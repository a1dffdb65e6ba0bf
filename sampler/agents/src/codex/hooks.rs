//! Codex's hooks.

use std::path::Path;

use pitlane_core::event::ToolKind;
use pitlane_core::post::HookEvent;

use super::tools;
use crate::hooks::{Hooks, Payload, Setup, common};

/// Codex passes over an event that it does not know.
const EVENTS: &[&str] = &[
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "PreCompact",
    "Stop",
    "Interrupt",
    "SubagentStart",
    "SubagentStop",
];

pub struct CodexHooks;

impl Hooks for CodexHooks {
    fn event(&self, payload: &Payload) -> Option<HookEvent> {
        common::event(payload, self)
    }

    fn tool_kind(&self, tool: &str) -> ToolKind {
        tools::kind(tool)
    }

    fn setup(&self, home: &Path, _user_home: &Path) -> Option<Setup> {
        let next = "At its next start Codex will ask you to review the new hooks. They run once \
            you trust them.";
        Some(Setup::in_settings(home.join("hooks.json"), EVENTS, next))
    }
}
