//! `pitlane hooks install`, `uninstall` and `status`: the only code that writes to an agent's files.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use pitlane_shared::Agent;
use serde::{Deserialize, Serialize};

use super::settings_file::{Hook, SettingsText};
use super::{Setup, Version};
use crate::files;
use crate::log::json::Object;
use crate::outside::Call;
use crate::paths::{self, Paths};
use crate::text::last_part;

pub const SWITCHED_OFF: &str = "`disableAllHooks` in that file keeps them from running";
const SCRIPT_START: &str = include_str!("report.js");
const MAX_FILE_BYTES: u64 = 16 << 20;
/// Some agents take many seconds to start.
const VERSION_LIMIT: Duration = Duration::from_secs(20);
/// For an agent that is not on `PATH`: only events from before this are registered.
const CAUTIOUS_VERSION: Version = [2, 0, 0];

pub struct Installer {
    agent: Agent,
    setup: Setup,
    program: PathBuf,
    receipts: PathBuf,
    /// Asked for once, and only if it matters: it can take many seconds.
    version: OnceCell<Version>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Standing {
    Absent,
    Installed,
    /// They are there, but the agent is set to run no hooks.
    SwitchedOff,
    /// With what is wrong.
    Broken(String),
}

/// Lets `uninstall` give back the very bytes that `install` found.
#[derive(Serialize, Deserialize)]
struct Receipt {
    /// `None` if there was no file.
    before: Option<String>,
    after: String,
}

impl Installer {
    pub fn new(agent: Agent, setup: Setup, paths: &Paths) -> anyhow::Result<Self> {
        Ok(Self {
            agent,
            setup,
            program: paths::own_program()?,
            receipts: paths.state.join("hooks.json"),
            version: OnceCell::new(),
        })
    }

    pub fn file(&self) -> &Path {
        let (Setup::Settings { file, .. } | Setup::Script { file, .. }) = &self.setup;
        file
    }

    /// What the user will see next.
    pub fn next(&self) -> String {
        match &self.setup {
            _ if self.are_hooks_off() => format!("But {SWITCHED_OFF}."),
            Setup::Settings { events, next, .. }
                if self.known_events(events).len() < events.len() =>
            {
                format!(
                    "{next} Newer events are left out, as `{}` is older or not on PATH.",
                    self.agent.key()
                )
            }
            Setup::Settings { next, .. } | Setup::Script { next, .. } => (*next).to_owned(),
        }
    }

    fn are_hooks_off(&self) -> bool {
        let settings =
            self.read().ok().flatten().and_then(|text| {
                crate::text::without_comments(text.trim_start_matches('\u{feff}'))
            });
        settings.is_some_and(|json| {
            Object::parse(&json).is_ok_and(|settings| settings.is_true("disableAllHooks"))
        })
    }

    /// Returns a line for each change.
    pub fn install(&self) -> anyhow::Result<Vec<String>> {
        let events = match &self.setup {
            Setup::Settings { events, .. } => events,
            Setup::Script { source, .. } => return self.put_script(Some(self.script(source))),
        };
        let (wanted, command) = (self.known_events(events), self.command()?);
        let before = self.read()?;
        let settings = SettingsText::parse(before.as_deref().unwrap_or_default())?;
        let (mut missing, mut changes) = (wanted, Vec::new());
        for hook in self.ours(&settings) {
            let place = missing
                .iter()
                .position(|event| *event == hook.event && hook.command == command);
            if place.map(|place| missing.remove(place)).is_none() {
                changes.push(format!("- {}: {}", hook.event, hook.command));
                settings.remove(hook);
            }
        }
        for event in missing {
            settings.add(event, &command)?;
            changes.push(format!("+ {event}: {command}"));
        }
        if !changes.is_empty() {
            let original = self.without_ours(before.as_deref())?;
            self.write(before.as_deref(), Some(&settings.text()))?;
            self.keep_receipt(Some(Receipt {
                before: original,
                after: settings.text(),
            }));
        }
        Ok(changes)
    }

    /// Returns a line for each change.
    pub fn uninstall(&self) -> anyhow::Result<Vec<String>> {
        if let Setup::Script { .. } = self.setup {
            return self.put_script(None);
        }
        let before = self.read()?;
        let hooks = self.ours(&SettingsText::parse(before.as_deref().unwrap_or_default())?);
        if !hooks.is_empty() {
            self.write(
                before.as_deref(),
                self.without_ours(before.as_deref())?.as_deref(),
            )?;
            self.keep_receipt(None);
        }
        Ok(hooks
            .iter()
            .map(|hook| format!("- {}: {}", hook.event, hook.command))
            .collect())
    }

    pub fn standing(&self) -> anyhow::Result<Standing> {
        let events = match (&self.setup, self.read()?) {
            (_, None) => return Ok(Standing::Absent),
            (Setup::Script { source, .. }, Some(text)) if text == self.script(source) => {
                return Ok(Standing::Installed);
            }
            (Setup::Script { .. }, Some(text)) if !is_our_script(&text) => {
                bail!("it is not Pitlane's")
            }
            (Setup::Script { .. }, _) => {
                return Ok(Standing::Broken(
                    "it is not what this Pitlane would write".into(),
                ));
            }
            (Setup::Settings { events, .. }, _) => events,
        };
        let hooks = self.ours(&SettingsText::parse(&self.read()?.unwrap_or_default())?);
        if hooks.is_empty() {
            return Ok(Standing::Absent);
        }
        if self.are_hooks_off() {
            return Ok(Standing::SwitchedOff);
        }
        let programs = hooks
            .iter()
            .filter_map(|hook| shlex::split(&hook.command)?.into_iter().next());
        if let Some(gone) = programs
            .into_iter()
            .find(|program| !Path::new(program).exists())
        {
            return Ok(Standing::Broken(format!("they run {gone}, which is gone")));
        }
        let missing: Vec<&str> = self
            .known_events(events)
            .into_iter()
            .filter(|event| hooks.iter().all(|hook| hook.event != *event))
            .collect();
        Ok(if missing.is_empty() {
            Standing::Installed
        } else {
            Standing::Broken(format!("missing for {}", missing.join(", ")))
        })
    }

    fn script(&self, source: &str) -> String {
        SCRIPT_START.replace(
            "\"{program}\"",
            &serde_json::Value::from(self.program.to_string_lossy()).to_string(),
        ) + source
    }

    /// `None` removes it.
    fn put_script(&self, script: Option<String>) -> anyhow::Result<Vec<String>> {
        let before = self.read()?;
        if before == script {
            return Ok(Vec::new());
        }
        ensure!(
            before.as_deref().is_none_or(is_our_script),
            "it is not Pitlane's"
        );
        self.write(before.as_deref(), script.as_deref())?;
        if let Some(folder) = self.file().parent().filter(|_| script.is_none()) {
            // It goes only if it is empty.
            let _ = std::fs::remove_dir(folder);
        }
        Ok(vec![format!(
            "{} the whole file",
            if script.is_some() { '+' } else { '-' }
        )])
    }

    fn known_events(&self, events: &[(&'static str, Version)]) -> Vec<&'static str> {
        let version = || {
            self.version
                .get_or_init(|| installed_version(self.agent).unwrap_or(CAUTIOUS_VERSION))
        };
        events
            .iter()
            .filter(|(_, since)| *since == [0; 3] || since <= version())
            .map(|&(event, _)| event)
            .collect()
    }

    fn command(&self) -> anyhow::Result<String> {
        let program = self
            .program
            .to_str()
            .context("Pitlane's own path is not UTF-8")?;
        let hook = format!("hook --agent {}", self.agent.key());
        // Agents run hooks in various shells on Windows, and all of them take forward slashes.
        let program = if cfg!(windows) {
            program.replace('\\', "/")
        } else {
            program.to_owned()
        };
        let program = shlex::try_quote(&program)?;
        // If Pitlane is deleted, its hooks must not print errors in every session.
        Ok(if cfg!(windows) {
            format!("{program} {hook}")
        } else {
            format!("{program} {hook} 2>/dev/null || true")
        })
    }

    fn ours(&self, settings: &SettingsText) -> Vec<Hook> {
        settings.hooks(|command| match shlex::split(command).as_deref() {
            Some([program, hook, flag, ..]) => {
                hook == "hook"
                    && flag == "--agent"
                    && (last_part(program).starts_with("pitlane") || self.program == *program)
            }
            _ => false,
        })
    }

    /// The file as it would be had Pitlane never touched it.
    fn without_ours(&self, current: Option<&str>) -> anyhow::Result<Option<String>> {
        let Some(current) = current else {
            return Ok(None);
        };
        if let Some(receipt) = self
            .receipts()
            .remove(self.file())
            .filter(|receipt| receipt.after == current)
        {
            return Ok(receipt.before);
        }
        let settings = SettingsText::parse(current)?;
        let hooks = self.ours(&settings);
        let is_untouched = hooks.is_empty();
        hooks.into_iter().for_each(|hook| settings.remove(hook));
        Ok(Some(if is_untouched {
            current.to_owned()
        } else {
            settings.text()
        }))
    }

    fn read(&self) -> anyhow::Result<Option<String>> {
        match self.file().metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Ok(metadata) if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES => {
                bail!("it is not a file of 16 MiB or less")
            }
            _ => Ok(Some(
                String::from_utf8(std::fs::read(self.file())?)
                    .ok()
                    .context("it is not UTF-8 text")?,
            )),
        }
    }

    /// Replaces `expected` with `text`; `None` is no file. A symbolic link stays, and its target changes.
    fn write(&self, expected: Option<&str>, text: Option<&str>) -> anyhow::Result<()> {
        let link_target = || Some(self.file().parent()?.join(self.file().read_link().ok()?));
        let target = self
            .file()
            .canonicalize()
            .ok()
            .or_else(link_target)
            .unwrap_or_else(|| self.file().to_owned());
        ensure!(
            !target
                .metadata()
                .is_ok_and(|metadata| metadata.permissions().readonly()),
            "it is read-only"
        );
        ensure!(
            self.read()?.as_deref() == expected,
            "another program changed it just now; try again"
        );
        Ok(text.map_or_else(
            || std::fs::remove_file(&target),
            |text| files::write_atomically(&target, text.as_bytes()),
        )?)
    }

    fn receipts(&self) -> BTreeMap<PathBuf, Receipt> {
        files::load_json(&self.receipts).unwrap_or_default()
    }

    fn keep_receipt(&self, receipt: Option<Receipt>) {
        let mut receipts = self.receipts();
        receipts.remove(self.file());
        receipts.extend(receipt.map(|receipt| (self.file().to_owned(), receipt)));
        files::save_json(&self.receipts, &receipts);
    }
}

fn is_our_script(text: &str) -> bool {
    text.lines().next() == SCRIPT_START.lines().next()
}

/// What the agent on `PATH` says that it is.
pub fn installed_version(agent: Agent) -> Option<Version> {
    let ask = |program: &str| {
        Call::new(program, ["--version"])
            .within(VERSION_LIMIT)
            .run()
            .ok()
    };
    // npm's launchers on Windows are batch files.
    let answer = ask(agent.key())
        .or_else(|| cfg!(windows).then(|| ask(&format!("{}.cmd", agent.key())))?)?;
    answer
        .split(|letter: char| !letter.is_ascii_digit() && letter != '.')
        .find_map(|word| {
            word.split('.')
                .map(|number| number.parse().ok())
                .collect::<Option<Vec<u32>>>()?
                .try_into()
                .ok()
        })
}
