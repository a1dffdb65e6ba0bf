//! `pitlane privacy`: the switch that the token can turn on, and cannot turn off.

use super::arguments::OnOrOff;
use super::output::say;
use crate::settings::{Overrides, SettingsFile};
use crate::state::paths::Paths;
use crate::state::switches;

pub fn run(paths: &Paths, wanted: Option<OnOrOff>) -> anyhow::Result<()> {
    if let Some(wanted) = wanted {
        switches::set_privacy(paths, matches!(wanted, OnOrOff::On))?;
    }
    let settings = SettingsFile::open(paths, Overrides::default())?;
    if paths.privacy_switch().exists() {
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
