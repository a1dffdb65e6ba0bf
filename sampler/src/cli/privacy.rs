//! `pitlane privacy`: the switch that the dashboard can turn on, and only this can turn off.

use std::io::ErrorKind;

use anyhow::Context;

use super::arguments::OnOrOff;
use super::output::say;
use crate::settings::{Overrides, SettingsFile};
use crate::state::paths::Paths;

pub fn run(paths: &Paths, wanted: Option<OnOrOff>) -> anyhow::Result<()> {
    let switch = paths.privacy_switch();
    let outcome = match wanted {
        Some(OnOrOff::On) => {
            paths.create_state()?;
            std::fs::write(&switch, "")
        }
        Some(OnOrOff::Off) => match std::fs::remove_file(&switch) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        },
        None => Ok(()),
    };
    outcome.with_context(|| format!("cannot change {}", switch.display()))?;

    let settings = SettingsFile::open(paths, Overrides::default())?;
    if switch.exists() {
        say!("Privacy is on.")?;
    } else if settings.current().privacy {
        say!(
            "Privacy is on, because the settings say so: see {}.",
            settings.path.display()
        )?;
    } else {
        say!("Privacy is off.")?;
    }
    Ok(())
}
