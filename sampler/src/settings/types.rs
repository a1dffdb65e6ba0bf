//! The settings as values, with their defaults. `keys.rs` says what each one means.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pitlane_shared::{Agent, AlertSettings};

use crate::agents::Adapter;
use crate::history::prices::Price;
use crate::paths;
use crate::text::plain_name;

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
    pub(super) prices: BTreeMap<String, Price>,
    pub(super) folders: BTreeMap<Agent, Vec<String>>,
    pub(super) context_windows: BTreeMap<String, u64>,
}

impl Settings {
    /// The user's own window for a model, from the longest name that `model` starts with.
    pub fn context_window(&self, model: &str) -> Option<u64> {
        // A name sorts after its own prefixes, so the last match is the longest.
        for (name, window) in self.context_windows.iter().rev() {
            if model.starts_with(name.as_str()) {
                return Some(*window);
            }
        }
        None
    }

    /// The user's own prices, by a model's name or the start of it.
    pub fn prices(&self) -> &BTreeMap<String, Price> {
        &self.prices
    }

    /// What this machine is called on the board.
    pub fn host_name(&self) -> String {
        if !self.nats.name.is_empty() {
            return plain_name(&self.nats.name);
        }
        let system_name = sysinfo::System::host_name().unwrap_or_else(|_| "localhost".into());
        plain_name(&system_name)
    }

    pub fn without_privacy(&self) -> Self {
        Self {
            privacy: false,
            ..self.clone()
        }
    }

    /// An agent's usual folder, and the further ones from the settings.
    pub fn homes(&self, adapter: &dyn Adapter, user_home: &Path) -> Vec<PathBuf> {
        let mut homes = Vec::new();
        if let Some(usual) = adapter.home(user_home, &paths::variable)
            && let Ok(usual) = std::path::absolute(usual)
        {
            homes.push(usual);
        }
        for folder in self.further_folders(adapter.agent()) {
            homes.push(user_home.join(paths::expand(folder, user_home)));
        }
        homes
    }

    /// They are as the user wrote them.
    pub(super) fn further_folders(&self, agent: Agent) -> &[String] {
        self.folders.get(&agent).map_or(&[], Vec::as_slice)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    pub host: String,
    pub port: u16,
    pub allowed_hosts: Vec<String>,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            host: "127.0.0.1".into(),
            port: 7223,
            allowed_hosts: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Monitor {
    pub poll_interval: Duration,
    pub process_poll_interval: Duration,
    pub churning_cpu_threshold: f32,
    pub churning_requires_network: bool,
    pub stall_after: Duration,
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

#[derive(Clone, Debug, PartialEq)]
pub struct History {
    pub retention: Duration,
}

impl Default for History {
    fn default() -> Self {
        Self {
            retention: Duration::from_secs(90 * 86_400),
        }
    }
}

/// An empty text means that the setting is not set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Nats {
    pub url: Secret,
    pub name: String,
    pub(super) prefix: String,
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
        if self.prefix.is_empty() {
            "pitlane"
        } else {
            &self.prefix
        }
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

/// A value that is never printed.
#[derive(Clone, Default, PartialEq)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let shown = if self.0.is_empty() { "" } else { "(hidden)" };
        write!(out, "\"{shown}\"")
    }
}
