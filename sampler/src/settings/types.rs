//! The settings as values, with their defaults. `keys.rs` says what each one means.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use pitlane_agents::kit::environment::expand_home;
use pitlane_core::agent::Description;
use pitlane_core::alerts::rules::Timing;
use pitlane_core::prices::Price;
use pitlane_core::rules::{Monitor, Rules};
use pitlane_core::text::plain_name;
use pitlane_host::environment;
use pitlane_host::os;
use pitlane_shared::AlertSettings;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub privacy: bool,
    pub hides_excerpts: bool,
    /// The ids of the agents that `pitlane hooks install --answer` has been run for.
    pub answered_agents: Vec<String>,
    pub server: Server,
    pub monitor: Monitor,
    pub notify: AlertSettings,
    pub alert_timing: Timing,
    pub use_codex_daemon: bool,
    pub history: History,
    pub nats: Nats,
    pub push: Push,
    pub(super) prices: BTreeMap<String, Price>,
    pub(super) folders: BTreeMap<&'static str, Vec<String>>,
    pub(super) context_windows: BTreeMap<String, u64>,
}

impl Settings {
    /// The part that the engine goes by.
    pub fn rules(&self) -> Rules {
        Rules {
            privacy: self.privacy,
            hides_excerpts: self.hides_excerpts,
            answered_agents: self.answered_agents.clone(),
            monitor: self.monitor.clone(),
            alert_timing: self.alert_timing,
            context_windows: self.context_windows.clone(),
            prices: self.prices.clone(),
            zone: Some(jiff::tz::TimeZone::system()),
        }
    }

    pub fn may_ask_daemon(&self, agent: &Description) -> bool {
        self.use_codex_daemon && agent.id == "codex"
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
        let system_name = os::host_name().unwrap_or_else(|| "localhost".into());
        plain_name(&system_name)
    }

    pub fn without_privacy(&self) -> Self {
        Self {
            privacy: false,
            ..self.clone()
        }
    }

    /// An agent's usual folder, and the further ones from the settings.
    pub fn homes(&self, agent: &Description, user_home: &Path) -> Vec<PathBuf> {
        let mut homes = Vec::new();
        if let Some(usual) = (agent.home)(user_home, &environment::variable)
            && let Ok(usual) = std::path::absolute(usual)
        {
            homes.push(usual);
        }
        for folder in self.further_folders(agent.id) {
            homes.push(user_home.join(expand_home(folder, user_home)));
        }
        homes
    }

    /// They are as the user wrote them.
    pub fn further_folders(&self, agent: &str) -> &[String] {
        self.folders.get(agent).map_or(&[], Vec::as_slice)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    pub host: String,
    pub port: u16,
    pub allowed_hosts: Vec<String>,
    /// Empty if it is not set.
    pub public_url: String,
    pub allows_plain_keys: bool,
}

impl Server {
    /// Where another device finds the dashboard, if it can.
    pub fn outside_url(&self, port: u16) -> Option<String> {
        if !self.public_url.is_empty() {
            return Some(self.public_url.clone());
        }
        let host = self.host.trim_matches(['[', ']']);
        let name = match host.parse::<IpAddr>() {
            Ok(address) if address.is_loopback() => return None,
            Ok(address) if address.is_unspecified() => self.allowed_hosts.first()?,
            Err(_) if host.eq_ignore_ascii_case("localhost") => return None,
            _ => host,
        };
        Some(match name.parse::<IpAddr>() {
            Ok(address) => format!("http://{}", SocketAddr::new(address, port)),
            Err(_) if name.contains(':') => format!("http://{name}"),
            Err(_) => format!("http://{name}:{port}"),
        })
    }
}

impl Default for Server {
    fn default() -> Self {
        Self {
            host: "127.0.0.1".into(),
            port: 7223,
            allowed_hosts: Vec::new(),
            public_url: String::new(),
            allows_plain_keys: false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    /// `None` if it is not set.
    pub retention: Option<Duration>,
}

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
    /// Where a tap on a push leads. It follows from the server's settings.
    pub board_url: Option<String>,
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
