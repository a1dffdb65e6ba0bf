//! The size of the context window, which is in neither the transcript nor the registry.

use std::path::Path;

use pitlane_core::host::Host;
use pitlane_core::process::Process;
use pitlane_core::reading::Reading;
use pitlane_core::session::Sighting;
use pitlane_core::{models, window};

use crate::kit::files;
use crate::log::json::Object;

pub const MODEL_VARIABLE: &str = "ANTHROPIC_MODEL";
pub const NO_MILLION_VARIABLE: &str = "CLAUDE_CODE_DISABLE_1M_CONTEXT";
/// In falling order of precedence.
const PROJECT_FILES: [&str; 2] = [".claude/settings.local.json", ".claude/settings.json"];
/// A larger file is not read.
const MAX_SETTINGS_BYTES: u64 = 1 << 20;

pub fn assume(reading: &Reading, session: &Sighting, host: &dyn Host) -> Option<u64> {
    let model = reading.model.as_deref()?;
    let texts = settings_texts(reading, session, host);
    let settings = Settings {
        files: texts
            .iter()
            .filter_map(|text| Object::parse(text).ok())
            .collect(),
        process: session.process.as_deref(),
    };
    if matches!(
        settings.variable(NO_MILLION_VARIABLE).as_deref(),
        Some("1" | "true")
    ) {
        return Some(window::STANDARD);
    }
    // `sonnet[1m]` in the settings says nothing of a session that has switched to Haiku.
    if !reading.is_model_requested
        && let Some(chosen) = settings.chosen_model()
        && chosen
            .strip_suffix("[1m]")
            .is_some_and(|name| model.contains(name))
    {
        return Some(window::MILLION);
    }
    of_model(model)
}

/// Some models that the list gives a million get that from Claude Code only when it is asked for.
pub fn of_model(model: &str) -> Option<u64> {
    let usual = models::window_by_family(model).filter(|_| !models::is_asked_for_a_million(model));
    usual.or_else(|| models::window(model))
}

/// The project's settings, and then the user's.
fn settings_texts(reading: &Reading, session: &Sighting, host: &dyn Host) -> Vec<String> {
    let mut texts = Vec::new();
    if let Some(cwd) = &reading.cwd {
        for file in PROJECT_FILES {
            texts.extend(files::read_in_project(host, Path::new(cwd), file));
        }
    }
    if let Some(home) = &session.home {
        let file = home.join("settings.json");
        texts.extend(files::read_small(&file, MAX_SETTINGS_BYTES));
    }
    texts
}

struct Settings<'a> {
    /// In falling order of precedence.
    files: Vec<Object<'a>>,
    process: Option<&'a Process>,
}

impl Settings<'_> {
    fn variable(&self, name: &str) -> Option<String> {
        let in_file = |file: &Object| file.object("env").get(name).text().map(String::from);
        match self.files.iter().find_map(in_file) {
            Some(value) => Some(value),
            None => self.process?.variable(name).map(String::from),
        }
    }

    fn chosen_model(&self) -> Option<String> {
        let flag = self.process.and_then(|process| process.option("--model"));
        let in_files = || self.files.iter().find_map(|file| file.get("model").text());
        flag.map(String::from)
            .or_else(|| self.variable(MODEL_VARIABLE))
            .or_else(|| in_files().map(String::from))
    }
}
