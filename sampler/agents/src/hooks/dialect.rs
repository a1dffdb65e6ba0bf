//! What an agent has to supply for its hooks to be installed and understood.

use std::path::Path;

use pitlane_core::event::ToolKind;
use pitlane_core::observation::Measure;
use pitlane_core::post::HookEvent;
use pitlane_shared::Millis;

use super::payload::Payload;
use super::setup::Setup;
use crate::kit::plugin::Plugin;
use crate::log::json::Object;

/// For an agent whose own files tell all that its hooks would. Whoever posts under its name is
/// understood.
pub struct NoHooks;

impl Hooks for NoHooks {
    fn event(&self, _payload: &Payload) -> Option<HookEvent> {
        None
    }
}

pub trait Hooks: Sync {
    /// What a post says. `None` if this agent sends no such event.
    fn event(&self, payload: &Payload) -> Option<HookEvent>;

    /// The kind of a tool, as far as its name tells.
    fn tool_kind(&self, _tool: &str) -> ToolKind {
        ToolKind::Plain
    }

    /// How `pitlane hooks install` sets up the agent whose folder is `home`.
    fn setup(&self, _home: &Path, _user_home: &Path) -> Option<Setup> {
        None
    }

    /// A plugin that only posts cost and limits. The one for answers takes its place, and does so
    /// too.
    fn meter(&self, _home: &Path) -> Option<Plugin> {
        None
    }

    /// What such a post says. `None` if it is not one.
    fn measure(&self, _agent_id: &str, _figures: &Object, _now: Millis) -> Option<Measure> {
        None
    }

    /// Whether its hooks have a cost, so that they are installed only if the user names the agent.
    fn is_opt_in(&self) -> bool {
        false
    }

    /// Whether the agent's own files say all that its hooks would.
    fn are_dispensable(&self) -> bool {
        false
    }

    /// The variable in which the agent gives its hooks its PID.
    fn pid_variable(&self) -> Option<&'static str> {
        None
    }

    /// The keys of `backgroundNotify` that the agent's own settings set, each with its value.
    fn alert_settings(&self, _home: &Path) -> Vec<(String, String)> {
        Vec::new()
    }
}
