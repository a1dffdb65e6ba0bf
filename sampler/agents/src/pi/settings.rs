//! What Pitlane reads of pi's own settings.

use std::path::Path;

use pitlane_core::host::Host;

use crate::kit::files::{read_in_project, read_small};
use crate::log::json::{Json, Object};

/// A larger file is not read.
const MAX_FILE_BYTES: u64 = 4 << 20;
/// What pi assumes of a custom model that states no window.
const CUSTOM_WINDOW: u64 = 128_000;

/// `sessionDir`, from the project's settings or else the user's.
pub fn session_folder(home: &Path, project: &Path, host: &dyn Host) -> Option<String> {
    let session_folder_in = |text: String| {
        let settings = Object::parse(&text).ok()?;
        settings.get("sessionDir").text().map(String::from)
    };
    read_in_project(host, project, ".pi/settings.json")
        .and_then(session_folder_in)
        .or_else(|| session_folder_in(user_settings(home)?))
}

/// The keys of `backgroundNotify`, each with its value.
pub fn alert_settings(home: &Path) -> Vec<(String, String)> {
    let text = user_settings(home).unwrap_or_default();
    let settings = Object::parse(&text).unwrap_or_default();
    let members = settings.object("backgroundNotify").members();
    members
        .map(|(key, value)| (key.into_owned(), value.raw().trim_matches('"').to_owned()))
        .collect()
}

/// The context window that `models.json` gives a model.
pub fn declared_window(home: &Path, model: &str) -> Option<u64> {
    let text = read_small(&home.join("models.json"), MAX_FILE_BYTES)?;
    let mut providers = Object::parse(&text).ok()?.object("providers").members();
    providers.find_map(|(_, provider)| window_in(&provider.object(), model))
}

fn window_in(provider: &Object, model: &str) -> Option<u64> {
    let overridden = provider.object("modelOverrides").object(model);
    if let Some(window) = overridden.get("contextWindow").count() {
        return Some(window);
    }
    let mut custom_models = provider.get("models").items().map(Json::object);
    let custom = custom_models.find(|custom| custom.text("id") == model)?;
    Some(custom.get("contextWindow").count().unwrap_or(CUSTOM_WINDOW))
}

fn user_settings(home: &Path) -> Option<String> {
    read_small(&home.join("settings.json"), MAX_FILE_BYTES)
}
