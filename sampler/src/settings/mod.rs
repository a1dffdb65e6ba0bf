//! The settings in force. Flags beat the environment, which beats `config.yaml`.

mod file;
mod keys;
mod value;
mod yaml;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use pitlane_shared::{Agent, AlertSettings};
use tokio::sync::watch;

pub use self::file::{Overrides, SettingsFile};
use self::keys::{KEYS, PRICE_PARTS, PRICES_SECTION, WINDOWS_SECTION};
use self::value::Value;
use crate::agents::Adapter;
use crate::history::prices::{self, Price};
use crate::paths;
use crate::text::one_line;

pub type LiveSettings = watch::Receiver<Arc<Settings>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub privacy: bool,
    pub server: Server,
    pub monitor: Monitor,
    pub notify: AlertSettings,
    pub use_codex_daemon: bool,
    pub history: History,
    pub nats: Nats,
    pub push: Push,
    prices: BTreeMap<String, Price>,
    folders: BTreeMap<Agent, Vec<String>>,
    context_windows: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    pub host: String,
    pub port: u16,
    pub allowed_hosts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Monitor {
    pub poll_interval: Duration,
    pub process_poll_interval: Duration,
    pub churning_cpu_threshold: f32,
    pub churning_requires_network: bool,
    pub stall_after: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct History {
    pub retention: Duration,
}

/// A value that is never printed.
#[derive(Clone, Default, PartialEq)]
pub struct Secret(pub String);

impl std::fmt::Debug for Secret {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(if self.0.is_empty() { "\"\"" } else { "\"(hidden)\"" })
    }
}

/// An empty text is not set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Nats {
    pub url: Secret,
    pub name: String,
    prefix: String,
    pub publish_only: bool,
    pub share_details: bool,
    pub user: String,
    pub password: Secret,
    pub token: Secret,
    pub credentials_file: String,
    pub ca_file: String,
    pub cert_file: String,
    pub key_file: String,
}

impl Nats {
    pub fn prefix(&self) -> &str {
        if self.prefix.is_empty() { "pitlane" } else { &self.prefix }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Push {
    pub ntfy_url: Secret,
    pub ntfy_token: Secret,
    pub webhook_url: Secret,
    pub webhook_token: Secret,
    pub after: Duration,
    pub share_details: bool,
}

impl Default for History {
    fn default() -> Self {
        Self { retention: Duration::from_secs(90 * 86_400) }
    }
}

impl Default for Server {
    fn default() -> Self {
        Self { host: "127.0.0.1".into(), port: 7223, allowed_hosts: Vec::new() }
    }
}

impl Default for Monitor {
    fn default() -> Self {
        Self {
            poll_interval: Duration::from_secs(1),
            process_poll_interval: Duration::from_secs(1),
            churning_cpu_threshold: 15.0,
            churning_requires_network: false,
            stall_after: Duration::from_secs(120),
        }
    }
}

impl Settings {
    /// The user's own window for a model: that of the longest name that it starts with.
    pub fn context_window(&self, model: &str) -> Option<u64> {
        by_start_of_name(&self.context_windows, model)
    }

    /// The user's own price for a model, likewise.
    pub fn price(&self, model: &str) -> Option<Price> {
        by_start_of_name(&self.prices, model)
    }

    /// With one key under `notify` set from elsewhere. A wrong one is logged, and changes nothing.
    pub fn with_alert_setting(notify: AlertSettings, key: &str, value: &str) -> AlertSettings {
        let mut settings = Self { notify, ..Self::default() };
        if let Err(cause) = settings.set(&format!("backgroundNotify.{key}"), &[value.to_owned()]) {
            tracing::warn!("in an agent's own settings, {cause}");
        }
        settings.notify
    }

    /// What this machine is called on the board.
    pub fn host_name(&self) -> String {
        let own = || sysinfo::System::host_name().unwrap_or_else(|_| "localhost".into());
        crate::relay::message::plain_name(&if self.nats.name.is_empty() { own() } else { self.nats.name.clone() })
    }

    pub fn without_privacy(&self) -> Self {
        Self { privacy: false, ..self.clone() }
    }

    /// An agent's usual folder, and the further ones from the settings.
    pub fn homes(&self, adapter: &dyn Adapter, user_home: &Path) -> Vec<PathBuf> {
        let usual = adapter.home(user_home, &paths::variable).and_then(|home| std::path::absolute(home).ok());
        let further = self.folders.get(&adapter.agent()).into_iter().flatten();
        usual.into_iter().chain(further.map(|folder| user_home.join(paths::expand(folder, user_home)))).collect()
    }

    fn parse(text: &str) -> Result<Self, yaml::Fault> {
        let mut settings = Self::default();
        let mut lines: BTreeMap<String, usize> = BTreeMap::new();
        for yaml::Entry { key, values, line } in yaml::flatten(text)? {
            let fault = |message| yaml::Fault { line, message };
            settings.set(&key, &values).map_err(fault)?;
            if let Some(first) = lines.insert(keys::usual_spelling(&key), line).filter(|_| !values.is_empty()) {
                return Err(fault(format!("`{}` is set on line {first} already", one_line(&key))));
            }
        }
        Ok(settings)
    }

    fn set(&mut self, key: &str, values: &[String]) -> Result<(), String> {
        let (name, value) = (keys::usual_spelling(key), Value(values));
        let is_section = [WINDOWS_SECTION, PRICES_SECTION].contains(&name.as_str())
            || KEYS.iter().any(|known| known.name.split_once('.').is_some_and(|(section, _)| section == name));
        let result = match KEYS.iter().find(|known| known.name == name) {
            // An empty value or section leaves the defaults.
            known if values.is_empty() && (is_section || known.is_some()) => Ok(()),
            Some(known) => (known.read)(self, &value),
            None if is_section => Err("is a section: its keys go below it, indented".into()),
            None if name.starts_with(&format!("{WINDOWS_SECTION}.")) => {
                let model = key.split_once('.').map_or(key, |(_, model)| model);
                value.whole(1..=1_000_000_000).map(|window| _ = self.context_windows.insert(model.to_owned(), window))
            }
            None if name.starts_with(&format!("{PRICES_SECTION}.")) => {
                let model =
                    key.split_once('.').and_then(|(_, rest)| rest.rsplit_once('.')).map(|(model, _)| model.to_owned());
                match model.zip(PRICE_PARTS.iter().position(|part| name.ends_with(&format!(".{part}")))) {
                    Some((model, part)) => value.dollars().map(|dollars| {
                        self.prices.entry(model.clone()).or_insert(prices::listed(&model).unwrap_or_default())[part] =
                            dollars
                    }),
                    None => Err(format!("needs some of {}, in dollars for a million tokens", PRICE_PARTS.join(", "))),
                }
            }
            None => Err(format!("is not a setting; the nearest is `{}`", nearest(&name))),
        };
        result.map_err(|cause| format!("`{}` {cause}", one_line(key)))
    }

    /// `PITLANE_MONITOR_POLL_INTERVAL` sets `monitor.poll_interval`, and `PITLANE_PORT` sets `server.port`.
    fn read_environment(&mut self, variable: impl Fn(&str) -> Option<String>) -> anyhow::Result<()> {
        for key in KEYS {
            let name = format!("PITLANE_{}", key.name.trim_start_matches("server.").replace('.', "_").to_uppercase());
            let Some(value) = variable(&name) else { continue };
            let is_list = (key.show)(self).starts_with('[');
            let values: Vec<String> = if is_list { value.split(',').map(String::from).collect() } else { vec![value] };
            (key.read)(self, &Value(&values)).map_err(|cause| anyhow!("{name} {cause}"))?;
        }
        Ok(())
    }

    /// As a `config.yaml`. An example has every line explained and commented out.
    pub fn to_yaml(&self, is_example: bool) -> String {
        let off = if is_example { "# " } else { "" };
        let (mut text, mut section) = (String::new(), "");
        for key in KEYS {
            let (its_section, name) = key.name.split_once('.').unwrap_or(("", key.name));
            if std::mem::replace(&mut section, its_section) != its_section {
                text += &format!("\n{section}:\n");
            }
            let indent = if section.is_empty() { "" } else { "  " };
            if is_example {
                text += &format!("{indent}## {}\n", key.meaning);
            }
            text += &format!("{indent}{off}{name}: {}\n", (key.show)(self));
        }
        text += &format!("\n{WINDOWS_SECTION}:\n");
        if is_example {
            text += "  ## Tokens that a model holds, by its name or the start of it\n  # my-local-model: 32768\n";
        }
        for (model, window) in &self.context_windows {
            text += &format!("  {}: {window}\n", serde_json::Value::from(model.as_str()));
        }
        text += &format!("\n{PRICES_SECTION}:\n");
        if is_example {
            text += "  ## Dollars for a million tokens, likewise\n  # my-local-model: {input: 3, output: 15, cache_read: 0.3, cache_write: 3.75}\n";
        }
        for (model, price) in &self.prices {
            let parts: Vec<String> =
                PRICE_PARTS.iter().zip(price).map(|(part, dollars)| format!("{part}: {dollars}")).collect();
            text += &format!("  {}: {{{}}}\n", serde_json::Value::from(model.as_str()), parts.join(", "));
        }
        text
    }
}

fn by_start_of_name<T: Copy>(table: &BTreeMap<String, T>, model: &str) -> Option<T> {
    table.iter().rev().find(|(name, _)| model.starts_with(name.as_str())).map(|(_, &value)| value)
}

fn nearest(name: &str) -> &'static str {
    let last = |name: &'_ str| name.rsplit('.').next().unwrap_or_default().to_owned();
    let name = one_line(name);
    // The right word in the wrong section is as likely as a slip of the finger.
    let distance = |known: &&str| (strsim::levenshtein(&last(&name), &last(known)), strsim::levenshtein(&name, known));
    KEYS.iter().map(|key| key.name).chain([WINDOWS_SECTION, PRICES_SECTION]).min_by_key(distance).unwrap_or_default()
}

#[cfg(test)]
mod tests;
