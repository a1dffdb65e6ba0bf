//! The settings in force. Flags beat the environment, which beats `config.yaml`.

mod file;
mod keys;
mod text;
mod value;
mod yaml;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use pitlane_shared::{Agent, AlertSettings};
use tokio::sync::watch;

pub use self::file::{Overrides, SettingsFile};
use crate::agents::Adapter;
use crate::history::prices::Price;
use crate::paths;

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
        out.write_str(if self.0.is_empty() {
            "\"\""
        } else {
            "\"(hidden)\""
        })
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

impl Default for History {
    fn default() -> Self {
        Self {
            retention: Duration::from_secs(90 * 86_400),
        }
    }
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
        let mut settings = Self {
            notify,
            ..Self::default()
        };
        if let Err(cause) = settings.set(&format!("backgroundNotify.{key}"), &[value.to_owned()]) {
            tracing::warn!("in an agent's own settings, {cause}");
        }
        settings.notify
    }

    /// What this machine is called on the board.
    pub fn host_name(&self) -> String {
        let own = || sysinfo::System::host_name().unwrap_or_else(|_| "localhost".into());
        crate::text::plain_name(&if self.nats.name.is_empty() {
            own()
        } else {
            self.nats.name.clone()
        })
    }

    pub fn without_privacy(&self) -> Self {
        Self {
            privacy: false,
            ..self.clone()
        }
    }

    /// An agent's usual folder, and the further ones from the settings.
    pub fn homes(&self, adapter: &dyn Adapter, user_home: &Path) -> Vec<PathBuf> {
        let usual = adapter
            .home(user_home, &paths::variable)
            .and_then(|home| std::path::absolute(home).ok());
        let further = self.folders.get(&adapter.agent()).into_iter().flatten();
        usual
            .into_iter()
            .chain(further.map(|folder| user_home.join(paths::expand(folder, user_home))))
            .collect()
    }
}

fn by_start_of_name<T: Copy>(table: &BTreeMap<String, T>, model: &str) -> Option<T> {
    table
        .iter()
        .rev()
        .find(|(name, _)| model.starts_with(name.as_str()))
        .map(|(_, &value)| value)
}

#[cfg(test)]
mod tests;
