//! `pitlane hooks install`, `uninstall` and `status`.
//! Only this module and `kit/plugin.rs` write to an agent's files.

mod installer;
mod script;
mod settings;
mod settings_text;

pub use self::installer::{Installation, Installer, Standing};
use super::setup::Setup;

pub const SWITCHED_OFF: &str = "`disableAllHooks` in that file keeps them from running";

impl Installer {
    /// What the user will see next.
    pub fn next(&self) -> String {
        if self.are_hooks_off() {
            return format!("But {SWITCHED_OFF}.");
        }
        match &self.setup {
            Setup::Settings { events, next, .. }
                if self.known_events(events).len() < events.len() =>
            {
                let agent = self.installation.agent;
                format!("{next} Newer events are left out, as `{agent}` is older or not on PATH.")
            }
            Setup::Settings { next, .. } | Setup::Script { next, .. } => (*next).to_owned(),
        }
    }

    /// Returns a line for each change.
    pub fn install(&self) -> anyhow::Result<Vec<String>> {
        match &self.setup {
            Setup::Settings { events, .. } => self.add_to_settings(events),
            Setup::Script { source, .. } => self.write_script(source),
        }
    }

    /// Returns a line for each change.
    pub fn uninstall(&self) -> anyhow::Result<Vec<String>> {
        match &self.setup {
            Setup::Settings { .. } => self.remove_from_settings(),
            Setup::Script { .. } => self.remove_script(),
        }
    }

    pub fn standing(&self) -> anyhow::Result<Standing> {
        let Some(text) = self.read()? else {
            return Ok(Standing::Absent);
        };
        match &self.setup {
            Setup::Settings { events, .. } => self.settings_standing(&text, events),
            Setup::Script { source, .. } => self.script_standing(&text, source),
        }
    }
}
