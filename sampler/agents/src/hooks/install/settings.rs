//! Hooks that are commands in the agent's settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pitlane_core::text::last_part;
use serde::{Deserialize, Serialize};

use super::installer::{Installation, Installer, Standing};
use super::settings_text::{Hook, SettingsText};
use crate::hooks::setup::{ANY_VERSION, Version};
use crate::kit::files;
use crate::kit::jsonc::without_comments;
use crate::log::json::Object;

/// An agent that is not on `PATH` is assumed to be this old, so no newer event is registered.
const CAUTIOUS_VERSION: Version = [2, 0, 0];
/// The events that the first release did not install.
const LATER_EVENTS: [&str; 2] = ["PreCompact", "PreCompress"];

/// An event's name, and the first version of the agent that knows it.
type EventSince = (&'static str, Version);

/// Lets `uninstall` give back the very bytes that `install` found.
#[derive(Serialize, Deserialize)]
struct Receipt {
    /// This is `None` if there was no file.
    before: Option<String>,
    after: String,
}

impl Installer {
    pub(super) fn add_to_settings(&self, events: &[EventSince]) -> anyhow::Result<Vec<String>> {
        let mut missing = self.known_events(events);
        let command = &self.installation.command;
        let before = self.read()?;
        let settings = SettingsText::parse(before.as_deref().unwrap_or_default())?;
        let mut changes = Vec::new();
        for hook in self.own_hooks(&settings) {
            if hook.command == *command
                && let Some(index) = missing.iter().position(|event| *event == hook.event)
            {
                missing.remove(index);
            } else {
                changes.push(describe_removal(&hook));
                settings.remove(hook);
            }
        }
        for event in missing {
            settings.add(event, command)?;
            changes.push(format!("+ {event}: {command}"));
        }
        if changes.is_empty() {
            return Ok(changes);
        }

        let receipt = Receipt {
            before: self.without_own_hooks(before.as_deref())?,
            after: settings.text(),
        };
        self.write(before.as_deref(), Some(&receipt.after))?;
        self.set_receipt(Some(receipt));
        Ok(changes)
    }

    pub(super) fn remove_from_settings(&self) -> anyhow::Result<Vec<String>> {
        let before = self.read()?;
        let settings = SettingsText::parse(before.as_deref().unwrap_or_default())?;
        let hooks = self.own_hooks(&settings);
        if !hooks.is_empty() {
            let after = self.without_own_hooks(before.as_deref())?;
            self.write(before.as_deref(), after.as_deref())?;
            self.set_receipt(None);
        }
        Ok(hooks.iter().map(describe_removal).collect())
    }

    pub(super) fn settings_standing(
        &self,
        text: &str,
        events: &[EventSince],
    ) -> anyhow::Result<Standing> {
        let settings = SettingsText::parse(text)?;
        let hooks = self.own_hooks(&settings);
        if hooks.is_empty() {
            return Ok(Standing::Absent);
        }
        if self.are_hooks_off() {
            return Ok(Standing::SwitchedOff);
        }
        let mut programs = hooks.iter().filter_map(program_of);
        if let Some(gone) = programs.find(|program| !Path::new(program).exists()) {
            return Ok(Standing::Broken(format!("they run {gone}, which is gone")));
        }
        let mut missing = self.known_events(events);
        missing.retain(|event| hooks.iter().all(|hook| hook.event != *event));
        if missing.is_empty() {
            Ok(Standing::Installed)
        } else if missing.iter().all(|event| LATER_EVENTS.contains(event)) {
            Ok(Standing::Outdated)
        } else {
            let missing = missing.join(", ");
            Ok(Standing::Broken(format!("missing for {missing}")))
        }
    }

    pub(super) fn are_hooks_off(&self) -> bool {
        let Ok(Some(text)) = self.read() else {
            return false;
        };
        let Some(json) = without_comments(text.trim_start_matches('\u{feff}')) else {
            return false;
        };
        Object::parse(&json).is_ok_and(|settings| settings.is_true("disableAllHooks"))
    }

    /// The names of those events that the installed version of the agent knows.
    pub(super) fn known_events(&self, events: &[EventSince]) -> Vec<&'static str> {
        let mut known = Vec::new();
        for &(event, since) in events {
            if since == ANY_VERSION || since <= self.agent_version() {
                known.push(event);
            }
        }
        known
    }

    fn agent_version(&self) -> Version {
        let Installation {
            agent, version_of, ..
        } = self.installation;
        *self
            .version
            .get_or_init(|| version_of(agent).unwrap_or(CAUTIOUS_VERSION))
    }

    fn own_hooks(&self, settings: &SettingsText) -> Vec<Hook> {
        settings.hooks(|command| self.is_own_command(command))
    }

    fn is_own_command(&self, command: &str) -> bool {
        let words = shlex::split(command).unwrap_or_default();
        let [program, subcommand, flag, ..] = words.as_slice() else {
            return false;
        };
        let is_pitlane =
            last_part(program).starts_with("pitlane") || self.installation.program == *program;
        is_pitlane && subcommand == "hook" && flag == "--agent"
    }

    /// The file as it would be had Pitlane never touched it. `None` stands for no file.
    fn without_own_hooks(&self, current: Option<&str>) -> anyhow::Result<Option<String>> {
        let Some(current) = current else {
            return Ok(None);
        };
        let mut receipts = self.load_receipts();
        if let Some(receipt) = receipts.remove(self.file())
            && receipt.after == current
        {
            return Ok(receipt.before);
        }
        let settings = SettingsText::parse(current)?;
        let hooks = self.own_hooks(&settings);
        if hooks.is_empty() {
            return Ok(Some(current.to_owned()));
        }
        for hook in hooks {
            settings.remove(hook);
        }
        Ok(Some(settings.text()))
    }

    fn load_receipts(&self) -> BTreeMap<PathBuf, Receipt> {
        files::load_json(&self.installation.receipts_file).unwrap_or_default()
    }

    /// Saves the receipt for the agent's file, or with `None` deletes it.
    fn set_receipt(&self, receipt: Option<Receipt>) {
        let mut receipts = self.load_receipts();
        receipts.remove(self.file());
        if let Some(receipt) = receipt {
            receipts.insert(self.file().to_owned(), receipt);
        }
        files::save_json(&self.installation.receipts_file, &receipts);
    }
}

fn describe_removal(hook: &Hook) -> String {
    format!("- {}: {}", hook.event, hook.command)
}

fn program_of(hook: &Hook) -> Option<String> {
    let words = shlex::split(&hook.command)?;
    words.into_iter().next()
}
