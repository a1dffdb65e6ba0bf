//! `pitlane config`.

use anyhow::{Context, ensure};
use pitlane_agents::kit::files;
use pitlane_shared::AlertSettings;

use super::output::say;
use crate::alerts::Preferences;
use crate::settings::{Overrides, Settings, SettingsFile};
use crate::state::paths::Paths;

pub fn run(paths: &Paths, overrides: Overrides, init: bool) -> anyhow::Result<()> {
    if init {
        write_example(paths, &overrides)
    } else {
        print_settings(paths, overrides)
    }
}

fn write_example(paths: &Paths, overrides: &Overrides) -> anyhow::Result<()> {
    let path = overrides.chosen_file().unwrap_or_else(|| paths.settings());
    let exists = path.symlink_metadata().is_ok();
    ensure!(
        !exists,
        "{} exists already, and is left as it is",
        path.display()
    );
    let example = format!(
        "## Pitlane's settings, with their defaults. Remove a single `#` to change one.\n\n{}",
        Settings::default().to_yaml(true)
    );
    let absolute_path = std::path::absolute(&path)?;
    files::write_atomically(&absolute_path, example.as_bytes())
        .with_context(|| format!("cannot write {}", path.display()))?;
    say!("Wrote {}.", path.display())?;
    Ok(())
}

/// Prints the values in force, which include what was switched in the dashboard.
fn print_settings(paths: &Paths, overrides: Overrides) -> anyhow::Result<()> {
    let file = SettingsFile::open(paths, overrides)?;
    let mut settings = Settings::clone(&file.current());
    let preferences = Preferences(Some(paths.preferences()));
    let alerts_in_force = preferences.load(&settings.notify);

    let remark = if file.path.exists() {
        ""
    } else {
        " (not there; `pitlane config --init` writes an example)"
    };
    say!("# {}{remark}", file.path.display())?;

    // A snooze is not a setting, so it does not count as a difference.
    let without_snooze = AlertSettings {
        snoozed_until: None,
        ..alerts_in_force.clone()
    };
    if settings.notify != without_snooze {
        say!("# Some of `notify` was switched in the dashboard.")?;
    }
    settings.notify = alerts_in_force;
    say!("{}", settings.to_yaml(false).trim_end())?;
    Ok(())
}
