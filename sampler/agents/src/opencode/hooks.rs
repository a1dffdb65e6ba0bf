//! What Pitlane's plugin for opencode, `plugin.js`, reports.

use std::path::Path;

use pitlane_core::event::ToolKind;
use pitlane_core::post::HookEvent;

use super::folders::CONFIG;
use super::product::Product;
use super::tools;
use crate::hooks::{Hooks, Payload, Setup, common};
use crate::kit::environment::own_variable;

impl Hooks for Product {
    fn event(&self, payload: &Payload) -> Option<HookEvent> {
        if payload.is_native && payload.name == "SessionSwitch" {
            return Some(HookEvent::SessionSwitched);
        }
        common::event(payload, self)
    }

    fn tool_kind(&self, tool: &str) -> ToolKind {
        tools::kind(tool)
    }

    fn setup(&self, _home: &Path, user_home: &Path) -> Option<Setup> {
        Some(Setup::Script {
            file: CONFIG
                .path(self, user_home, &own_variable)
                .join("plugins/pitlane.js"),
            source: self.plugin,
            next: "The plugin loads at the agent's next start. It first downloads its plugin \
                library, so make that start while online.",
        })
    }

    /// Any plugin can stall opencode's start while it is offline.
    fn is_opt_in(&self) -> bool {
        true
    }
}
