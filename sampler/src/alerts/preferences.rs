//! What was switched in the dashboard. It is kept in a file of its own, so that it outlasts a
//! restart and `config.yaml` is never rewritten.

use std::path::PathBuf;

use pitlane_agents::kit::files;
use pitlane_shared::AlertSettings;
use serde::{Deserialize, Serialize};

/// The path of the file. A demo has none, and then nothing is kept.
#[derive(Clone)]
pub struct Preferences(pub Option<PathBuf>);

#[derive(Serialize, Deserialize)]
struct Saved {
    /// What the settings said when the choice was made.
    configured: AlertSettings,
    chosen: AlertSettings,
}

impl Preferences {
    /// Returns the alert settings that are in force, given those in the settings file.
    pub fn load(&self, configured: &AlertSettings) -> AlertSettings {
        let saved: Option<Saved> = self.0.as_ref().and_then(|path| files::load_json(path));
        match saved {
            Some(saved) => merge(&saved.configured, configured, saved.chosen),
            None => configured.clone(),
        }
    }

    pub fn save(&self, configured: &AlertSettings, chosen: &AlertSettings) {
        let Some(path) = &self.0 else { return };
        let saved = Saved {
            configured: configured.clone(),
            chosen: chosen.clone(),
        };
        files::save_json(path, &saved);
    }
}

/// Applies a change of the settings file, from `old` to `new`, to what was `chosen` in the
/// dashboard. A value that the file changed replaces the choice, because the later change wins.
pub fn merge(old: &AlertSettings, new: &AlertSettings, mut chosen: AlertSettings) -> AlertSettings {
    for &switch in old.off.iter().chain(&new.off) {
        if old.is_on(switch) != new.is_on(switch) {
            chosen.set(switch, new.is_on(switch));
        }
    }
    if old.threshold_ms != new.threshold_ms {
        chosen.threshold_ms = new.threshold_ms;
    }
    chosen
}
