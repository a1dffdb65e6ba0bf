//! What was switched in the dashboard. It outlasts a restart, and `config.yaml` is never rewritten.

use std::path::PathBuf;

use pitlane_shared::AlertSettings;
use serde::{Deserialize, Serialize};

use crate::files;

/// With no path, for a demo, nothing is kept.
#[derive(Clone)]
pub struct Preferences(pub Option<PathBuf>);

#[derive(Serialize, Deserialize)]
struct Saved {
    /// What the settings said when the choice was made.
    configured: AlertSettings,
    chosen: AlertSettings,
}

impl Preferences {
    pub fn load(&self, configured: &AlertSettings) -> AlertSettings {
        let saved: Option<Saved> = self.0.as_ref().and_then(|path| files::load_json(path));
        saved.map_or_else(
            || configured.clone(),
            |saved| merge(&saved.configured, configured, saved.chosen),
        )
    }

    pub fn save(&self, configured: &AlertSettings, chosen: &AlertSettings) {
        if let Some(path) = &self.0 {
            files::save_json(
                path,
                &Saved {
                    configured: configured.clone(),
                    chosen: chosen.clone(),
                },
            );
        }
    }
}

/// The later change wins: whatever the settings have changed `from`, `to`, replaces the choice.
pub fn merge(from: &AlertSettings, to: &AlertSettings, mut chosen: AlertSettings) -> AlertSettings {
    for &switch in from
        .off
        .iter()
        .chain(&to.off)
        .filter(|&&switch| from.is_on(switch) != to.is_on(switch))
    {
        chosen.set(switch, to.is_on(switch));
    }
    if from.threshold_ms != to.threshold_ms {
        chosen.threshold_ms = to.threshold_ms;
    }
    chosen
}
