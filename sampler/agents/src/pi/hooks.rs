//! What Pitlane's extension for pi, `extension.js`, reports.

use std::path::Path;

use pitlane_core::post::{Ask, HookEvent};
use pitlane_shared::{Millis, RequestKind};

use super::settings;
use crate::hooks::{Hooks, Payload, Setup, common};

/// An extension that asks whether a call may run does so as the call starts.
const GATE_WITHIN_MS: Millis = 1000;

pub struct PiHooks;

impl Hooks for PiHooks {
    fn event(&self, payload: &Payload) -> Option<HookEvent> {
        if payload.name != "Notification" || payload.line("notification_type").is_some() {
            return common::event(payload, self);
        }
        if !payload.is_native {
            return Some(HookEvent::Asked(common::vague_wait()));
        }
        // pi shows one dialog at a time, and says when it closes. Other calls may run meanwhile.
        Some(HookEvent::Asked(Ask {
            kind: RequestKind::Dialog,
            id: Some("dialog".into()),
            max_call_age_ms: Some(GATE_WITHIN_MS),
            ..Ask::default()
        }))
    }

    fn setup(&self, home: &Path, _user_home: &Path) -> Option<Setup> {
        Some(Setup::Script {
            file: home.join("extensions/pitlane.js"),
            source: include_str!("extension.js"),
            next: "pi loads the extension at its next start, or on /reload.",
        })
    }

    fn alert_settings(&self, home: &Path) -> Vec<(String, String)> {
        settings::alert_settings(home)
    }
}
