//! pi, as observed on 1.10.0. It keeps no registry, so only its extension can name a session's process.

mod session;

use std::path::{Path, PathBuf};

use pitlane_shared::{Agent, AlertSettings, Millis};

use super::{Adapter, LogHead, Variables};
use crate::files::{self, changed_files};
use crate::hooks::Setup;
use crate::log::json::{Json, Object};
use crate::log::{Parser, Reading};
use crate::models;
use crate::paths::{self, Paths};
use crate::process::{Invocation, Process};
use crate::settings::Settings;

const HOME_VARIABLE: &str = "PI_CODING_AGENT_DIR";
const SESSIONS_VARIABLE: &str = "PI_CODING_AGENT_SESSION_DIR";
/// What pi assumes of a custom model that states no window.
const CUSTOM_WINDOW: u64 = 128_000;

pub struct Pi;

impl Adapter for Pi {
    fn agent(&self) -> Agent {
        Agent::Pi
    }

    fn variables(&self) -> &'static [&'static str] {
        &[HOME_VARIABLE, SESSIONS_VARIABLE]
    }

    fn home(&self, user_home: &Path, variables: Variables) -> Option<PathBuf> {
        Some(variables(HOME_VARIABLE).map_or_else(
            || user_home.join(".pi/agent"),
            |folder| paths::expand(&folder, user_home),
        ))
    }

    fn is_session(&self, command: &Invocation) -> bool {
        command.runs("pi", "pi-coding-agent")
            && !command.starts_with_any(&[
                "config",
                "install",
                "list",
                "remove",
                "update",
                "--help",
                "--version",
                "-h",
                "-v",
            ])
    }

    fn trees(&self, home: &Path) -> Vec<(PathBuf, usize)> {
        vec![(home.join("sessions"), 1)]
    }

    fn logs_in(&self, home: &Path, process: &Process, since: Millis) -> Vec<LogHead> {
        let cwd = process.cwd.as_deref().unwrap_or(home);
        let usual = home.join(format!(
            "sessions/--{}--",
            cwd.to_string_lossy()
                .trim_start_matches(['/', '\\'])
                .replace(['/', '\\', ':'], "-")
        ));
        let set = || {
            settings_files(home, Some(cwd))
                .iter()
                .rev()
                .find_map(|text| {
                    Object::parse(text)
                        .ok()?
                        .get("sessionDir")
                        .text()
                        .map(String::from)
                })
        };
        let chosen = process
            .option("--session-dir")
            .or(process.variable(SESSIONS_VARIABLE))
            .map(String::from)
            .or_else(set);
        let folder = chosen.map_or(usual, |chosen| {
            cwd.join(paths::expand(
                &chosen,
                Path::new(process.variable(paths::HOME_VARIABLE).unwrap_or_default()),
            ))
        });
        changed_files(&folder, since)
            .filter_map(|path| self.head(&path))
            .collect()
    }

    fn log_folders(&self, home: &Path) -> Vec<PathBuf> {
        std::iter::once(home.join("sessions"))
            .chain(paths::variable(SESSIONS_VARIABLE).map(PathBuf::from))
            .collect()
    }

    fn head(&self, path: &Path) -> Option<LogHead> {
        path.extension()
            .filter(|extension| *extension == "jsonl")
            .and_then(|_| LogHead::read(path, self.parser()()))
    }

    fn parser(&self) -> fn() -> Box<dyn Parser> {
        || Box::<session::SessionLog>::default()
    }

    fn assumed_window(
        &self,
        reading: &Reading,
        home: Option<&Path>,
        _process: Option<&Process>,
    ) -> Option<u64> {
        let model = reading.model.as_deref()?;
        let in_provider = |provider: Json| {
            let provider = provider.object();
            let custom = provider
                .get("models")
                .items()
                .map(Json::object)
                .find(|custom| custom.text("id") == model);
            let overridden = provider
                .object("modelOverrides")
                .object(model)
                .get("contextWindow")
                .count();
            overridden.or_else(|| {
                Some(
                    custom?
                        .get("contextWindow")
                        .count()
                        .unwrap_or(CUSTOM_WINDOW),
                )
            })
        };
        let declared = || {
            Object::parse(&files::read_small(&home?.join("models.json"), 4 << 20)?)
                .ok()?
                .object("providers")
                .members()
                .find_map(|(_, provider)| in_provider(provider))
        };
        declared().or_else(|| models::window(model))
    }

    fn alert_settings(&self, home: &Path, mut settings: AlertSettings) -> AlertSettings {
        for file in settings_files(home, None)
            .iter()
            .filter_map(|text| Object::parse(text).ok())
        {
            for (key, value) in file.object("backgroundNotify").members() {
                settings =
                    Settings::with_alert_setting(settings, &key, value.raw().trim_matches('"'));
            }
        }
        settings
    }

    fn resume_command<'a>(&self, session_id: &'a str) -> Option<Vec<&'a str>> {
        Some(vec!["pi", "--session", session_id])
    }

    fn hook_setup(&self, home: &Path, _paths: &Paths) -> Option<Setup> {
        let next = "pi loads the extension at its next start, or on /reload.";
        Some(Setup::Script {
            file: home.join("extensions/pitlane.js"),
            source: include_str!("extension.js"),
            next,
        })
    }
}

/// The user's, and then the project's.
fn settings_files(home: &Path, project: Option<&Path>) -> Vec<String> {
    let folders =
        std::iter::once(home.to_owned()).chain(project.map(|project| project.join(".pi")));
    folders
        .filter_map(|folder| files::read_small(&folder.join("settings.json"), 1 << 20))
        .collect()
}

#[cfg(test)]
mod tests;
