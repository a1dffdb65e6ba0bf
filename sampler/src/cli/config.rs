//! `pitlane config`.

use anyhow::{Context, ensure};

use super::say;
use crate::files;
use crate::paths::Paths;
use crate::settings::{Overrides, Settings, SettingsFile};

pub fn run(paths: &Paths, overrides: Overrides, init: bool) -> anyhow::Result<()> {
    if init {
        let path = overrides.chosen_file().unwrap_or_else(|| paths.settings());
        ensure!(
            path.symlink_metadata().is_err(),
            "{} exists already, and is left as it is",
            path.display()
        );
        let example = format!(
            "## Pitlane's settings, with their defaults. Remove a single `#` to change one.\n\n{}",
            Settings::default().to_yaml(true)
        );
        files::write_atomically(&std::path::absolute(&path)?, example.as_bytes())
            .with_context(|| format!("cannot write {}", path.display()))?;
        return Ok(say!("Wrote {}.", path.display())?);
    }
    let file = SettingsFile::open(paths, overrides)?;
    let mut settings = Settings::clone(&file.current());
    let in_force = crate::alerts::Preferences(Some(paths.preferences())).load(&settings.notify);
    say!(
        "# {}{}",
        file.path.display(),
        if file.path.exists() {
            ""
        } else {
            " (not there; `pitlane config --init` writes an example)"
        }
    )?;
    if std::mem::replace(&mut settings.notify, in_force.clone())
        != (pitlane_shared::AlertSettings {
            snoozed_until: None,
            ..in_force
        })
    {
        say!("# Some of `notify` was switched in the dashboard.")?;
    }
    Ok(say!("{}", settings.to_yaml(false).trim_end())?)
}
