//! The size of the context window, from opencode's settings or its catalogue of models.

use std::path::Path;

use pitlane_core::agent::Variables;
use pitlane_core::host::Host;
use pitlane_core::models;
use pitlane_core::reading::Reading;
use pitlane_core::session::Sighting;

use super::folders::{CACHE, CONFIG};
use super::product::Product;
use crate::kit::environment::own_variable;
use crate::kit::files::{read_in_project, read_small};
use crate::kit::jsonc::without_comments;
use crate::log::json::Object;

const MAX_CONFIG_BYTES: u64 = 1 << 20;
/// A larger list of models is not read.
const MAX_CATALOGUE_BYTES: u64 = 32 << 20;

pub fn assume(
    product: &Product,
    reading: &Reading,
    session: &Sighting,
    host: &dyn Host,
) -> Option<u64> {
    let model = reading.model.as_deref()?;
    let process = session.process.as_deref();
    let variables = |name: &str| match process {
        Some(process) => process.variable(name).map(String::from),
        None => own_variable(name),
    };
    let user_home = process
        .and_then(|process| process.user_home.clone())
        .or_else(std::env::home_dir)?;

    let configs = config_texts(product, reading, &user_home, &variables, host);
    let in_config = |config: &String| {
        let json = without_comments(config)?;
        window_in(&Object::parse(&json).ok()?.object("provider"), reading)
    };
    let in_catalogue = || {
        let catalogue = CACHE
            .path(product, &user_home, &variables)
            .join("models.json");
        let json = read_small(&catalogue, MAX_CATALOGUE_BYTES)?;
        window_in(&Object::parse(&json).ok()?, reading)
    };
    configs
        .iter()
        .find_map(in_config)
        .or_else(in_catalogue)
        .or_else(|| models::window(model))
}

/// In falling order of precedence.
fn config_texts(
    product: &Product,
    reading: &Reading,
    user_home: &Path,
    variables: Variables,
    host: &dyn Host,
) -> Vec<String> {
    let names = ["json", "jsonc"].map(|extension| format!("{}.{extension}", product.name));
    let mut texts = Vec::new();
    if let Some(file) = variables(product.config_variable) {
        texts.extend(read_small(Path::new(&file), MAX_CONFIG_BYTES));
    }
    if let Some(cwd) = &reading.cwd {
        for name in &names {
            texts.extend(read_in_project(host, Path::new(cwd), name));
        }
    }
    let folder = CONFIG.path(product, user_home, variables);
    for name in &names {
        texts.extend(read_small(&folder.join(name), MAX_CONFIG_BYTES));
    }
    texts
}

/// The session's own provider is asked first, since several can offer a model of one name.
fn window_in(providers: &Object, reading: &Reading) -> Option<u64> {
    let model = reading.model.as_deref()?;
    let window_at = |provider: Object| {
        let limits = provider.object("models").object(model).object("limit");
        limits.get("context").count().filter(|&window| window > 0)
    };
    let own_provider = providers.object(reading.provider.as_deref().unwrap_or_default());
    window_at(own_provider).or_else(|| {
        providers
            .members()
            .find_map(|(_, provider)| window_at(provider.object()))
    })
}
