//! The size of the context window, which is in neither the transcript nor the registry.

use std::path::Path;

use crate::files;
use crate::log::Reading;
use crate::log::json::Object;
use crate::models::{self, CLAUDE_MILLION, CLAUDE_STANDARD};
use crate::process::Process;

pub const MODEL_VARIABLE: &str = "ANTHROPIC_MODEL";
pub const NO_MILLION_VARIABLE: &str = "CLAUDE_CODE_DISABLE_1M_CONTEXT";

pub fn assume(reading: &Reading, home: Option<&Path>, process: Option<&Process>) -> Option<u64> {
    let model = reading.model.as_deref()?;
    // In falling order of precedence.
    let project = reading.cwd.iter().flat_map(|cwd| {
        ["settings.local.json", "settings.json"]
            .map(|name| Path::new(cwd).join(".claude").join(name))
    });
    let files: Vec<String> = project
        .chain(home.map(|home| home.join("settings.json")))
        .filter_map(|path| files::read_small(&path, 1 << 20))
        .collect();
    let settings: Vec<Object> = files
        .iter()
        .filter_map(|text| Object::parse(text).ok())
        .collect();
    let variable = |name: &str| {
        let set = settings
            .iter()
            .find_map(|file| file.object("env").get(name).text());
        set.map(String::from)
            .or_else(|| process?.variable(name).map(String::from))
    };

    if variable(NO_MILLION_VARIABLE).is_some_and(|value| matches!(value.as_str(), "1" | "true")) {
        return Some(CLAUDE_STANDARD);
    }
    let chosen = || {
        let flag = process
            .and_then(|process| process.option("--model"))
            .map(String::from);
        flag.or_else(|| variable(MODEL_VARIABLE)).or_else(|| {
            settings
                .iter()
                .find_map(|file| file.get("model").text())
                .map(String::from)
        })
    };
    // `sonnet[1m]` in the settings says nothing of a session that has switched to Haiku.
    let is_million_chosen = || {
        chosen().is_some_and(|chosen| {
            chosen
                .strip_suffix("[1m]")
                .is_some_and(|name| model.contains(name))
        })
    };
    if !reading.is_model_requested && is_million_chosen() {
        Some(CLAUDE_MILLION)
    } else {
        models::window(model)
    }
}
