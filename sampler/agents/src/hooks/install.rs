//! `pitlane hooks install`, `uninstall` and `status`.
//! Only this and `kit/plugin.rs` write to an agent's files.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use pitlane_core::text::last_part;
use serde::{Deserialize, Serialize};

use super::settings_file::{Hook, SettingsText};
use super::setup::{ANY_VERSION, Setup, Version};
use crate::kit::jsonc::without_comments;
use crate::kit::{files, plugin};
use crate::log::json::Object;

pub const SWITCHED_OFF: &str = "`disableAllHooks` in that file keeps them from running";
const SCRIPT_START: &str = include_str!("report.js");
const MAX_FILE_BYTES: u64 = 16 << 20;
/// An agent that is not on `PATH` is assumed to be this old, so no newer event is registered.
const CAUTIOUS_VERSION: Version = [2, 0, 0];

/// An event's name, and the first version of the agent that knows it.
type EventSince = (&'static str, Version);

/// Installs, removes and checks the hooks of one agent.
pub struct Installer {
    setup: Setup,
    installation: Installation,
    /// The agent is asked for this once and only if it matters, because it can take many seconds.
    version: OnceCell<Version>,
}

/// What an installer needs to know of this machine.
pub struct Installation {
    /// The agent's id, which is also its program's name.
    pub agent: &'static str,
    /// Pitlane's own program, which the hooks run.
    pub program: PathBuf,
    /// The shell command that each hook runs.
    pub command: String,
    pub receipts_file: PathBuf,
    /// Asks a program on `PATH` for its version.
    pub version_of: fn(&str) -> Option<Version>,
}

/// The events that the first release did not install.
const LATER_EVENTS: [&str; 2] = ["PreCompact", "PreCompress"];

#[derive(Debug, PartialEq, Eq)]
pub enum Standing {
    Absent,
    Installed,
    /// An earlier release installed them. They still work, but may tell less.
    Outdated,
    /// They are there, but the agent is set to run no hooks.
    SwitchedOff,
    /// The text says what is wrong.
    Broken(String),
}

/// Lets `uninstall` give back the very bytes that `install` found.
#[derive(Serialize, Deserialize)]
struct Receipt {
    /// This is `None` if there was no file.
    before: Option<String>,
    after: String,
}

impl Installer {
    pub fn new(setup: Setup, installation: Installation) -> Self {
        Self {
            setup,
            installation,
            version: OnceCell::new(),
        }
    }

    pub fn file(&self) -> &Path {
        match &self.setup {
            Setup::Settings { file, .. } | Setup::Script { file, .. } => file,
        }
    }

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

// Hooks that are commands in the agent's settings.
impl Installer {
    fn add_to_settings(&self, events: &[EventSince]) -> anyhow::Result<Vec<String>> {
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

    fn remove_from_settings(&self) -> anyhow::Result<Vec<String>> {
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

    fn settings_standing(&self, text: &str, events: &[EventSince]) -> anyhow::Result<Standing> {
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

    fn are_hooks_off(&self) -> bool {
        let Ok(Some(text)) = self.read() else {
            return false;
        };
        let Some(json) = without_comments(text.trim_start_matches('\u{feff}')) else {
            return false;
        };
        Object::parse(&json).is_ok_and(|settings| settings.is_true("disableAllHooks"))
    }

    /// The names of those events that the installed version of the agent knows.
    fn known_events(&self, events: &[EventSince]) -> Vec<&'static str> {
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

// Hooks that are a script of Pitlane's, which the agent loads.
impl Installer {
    fn write_script(&self, source: &str) -> anyhow::Result<Vec<String>> {
        let script = self.script(source);
        let before = self.read()?;
        if let Some(before) = &before {
            if *before == script {
                return Ok(Vec::new());
            }
            ensure_own_script(before)?;
        }
        self.write(before.as_deref(), Some(&script))?;
        Ok(vec!["+ the whole file".into()])
    }

    fn remove_script(&self) -> anyhow::Result<Vec<String>> {
        let Some(before) = self.read()? else {
            return Ok(Vec::new());
        };
        ensure_own_script(&before)?;
        self.write(Some(&before), None)?;
        if let Some(folder) = self.file().parent() {
            // This fails unless the folder is empty, which is what is wanted.
            let _ = std::fs::remove_dir(folder);
        }
        Ok(vec!["- the whole file".into()])
    }

    fn script_standing(&self, text: &str, source: &str) -> anyhow::Result<Standing> {
        if text == self.script(source) {
            return Ok(Standing::Installed);
        }
        ensure_own_script(text)?;
        let program = plugin::quoted(&self.installation.program);
        if text.contains(&format!("const PITLANE = {program};")) && text.contains("export ") {
            return Ok(Standing::Outdated);
        }
        let problem = "it is not what this Pitlane would write";
        Ok(Standing::Broken(problem.into()))
    }

    /// The whole script: the shared start with Pitlane's path in it, and then the agent's part.
    fn script(&self, source: &str) -> String {
        plugin::with_path(SCRIPT_START, "program", &self.installation.program) + source
    }
}

// Access to the agent's file. `None` stands for no file.
impl Installer {
    fn read(&self) -> anyhow::Result<Option<String>> {
        match self.file().metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Ok(metadata) if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES => {
                bail!("it is not a file of 16 MiB or less")
            }
            _ => {}
        }
        let bytes = std::fs::read(self.file())?;
        let Ok(text) = String::from_utf8(bytes) else {
            bail!("it is not UTF-8 text");
        };
        Ok(Some(text))
    }

    /// Replaces `expected` with `text`. A symbolic link stays, and its target changes.
    fn write(&self, expected: Option<&str>, text: Option<&str>) -> anyhow::Result<()> {
        let target = follow_link(self.file());
        if let Ok(metadata) = target.metadata() {
            ensure!(!metadata.permissions().readonly(), "it is read-only");
        }
        let current = self.read()?;
        ensure!(
            current.as_deref() == expected,
            "another program changed it just now; try again"
        );
        match text {
            Some(text) => files::write_atomically(&target, text.as_bytes())?,
            None => std::fs::remove_file(&target)?,
        }
        Ok(())
    }
}

/// Where `path` leads, even if it is a symbolic link to a file that does not exist yet.
fn follow_link(path: &Path) -> PathBuf {
    if let Ok(target) = path.canonicalize() {
        return target;
    }
    if let Some(folder) = path.parent()
        && let Ok(target) = path.read_link()
    {
        return folder.join(target);
    }
    path.to_owned()
}

fn describe_removal(hook: &Hook) -> String {
    format!("- {}: {}", hook.event, hook.command)
}

fn program_of(hook: &Hook) -> Option<String> {
    let words = shlex::split(&hook.command)?;
    words.into_iter().next()
}

/// A script of Pitlane's, of any version, is known by its first line.
fn ensure_own_script(text: &str) -> anyhow::Result<()> {
    let is_own = text.lines().next() == SCRIPT_START.lines().next();
    ensure!(is_own, "it is not Pitlane's");
    Ok(())
}
