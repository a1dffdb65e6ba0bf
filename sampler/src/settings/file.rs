//! `config.yaml` with the environment and the flags over it, read again whenever it changes.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use pitlane_agents::kit::files::Stamp;
use pitlane_core::text;
use pitlane_host::environment;
use tokio::sync::watch;

use super::types::Settings;
use crate::state::paths::Paths;
use crate::state::switches::Switches;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// Always holds the settings in force, and tells when they change.
pub type LiveSettings = watch::Receiver<Arc<Settings>>;

/// What the command line sets.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub file: Option<PathBuf>,
    pub host: Option<String>,
    pub port: Option<u16>,
    pub nats: Option<String>,
    pub name: Option<String>,
    pub stall_after: Option<Duration>,
}

impl Overrides {
    /// The settings file that a flag or the environment names in place of the usual one.
    pub fn chosen_file(&self) -> Option<PathBuf> {
        self.file
            .clone()
            .or_else(|| environment::variable("PITLANE_CONFIG").map(PathBuf::from))
    }

    fn apply_to(&self, settings: &mut Settings) -> anyhow::Result<()> {
        if let Some(host) = &self.host {
            settings.server.host = host.clone();
        }
        if let Some(port) = self.port {
            settings.server.port = port;
        }
        // These two go through `set` to be checked. An absent flag is an empty value, which
        // changes nothing.
        settings
            .set("nats.url", self.nats.as_slice())
            .map_err(|cause| anyhow!("--nats: {cause}"))?;
        settings
            .set("nats.name", self.name.as_slice())
            .map_err(|cause| anyhow!("--name: {cause}"))?;
        if let Some(stall_after) = self.stall_after {
            settings.monitor.stall_after = stall_after;
        }
        Ok(())
    }
}

/// Loads the settings, and loads them again whenever their file changes.
pub struct SettingsFile {
    pub path: PathBuf,
    overrides: Overrides,
    /// The file's stamp when it was last loaded.
    stamp: Option<Stamp>,
    /// The last good settings, before the switches are applied.
    loaded: Settings,
    /// The default settings have none.
    paths: Option<Paths>,
    switches: Switches,
    /// Why the last reload failed, if it did.
    reload_problem: Option<String>,
    /// The settings as they were at the start.
    initial: Arc<Settings>,
    live: watch::Sender<Arc<Settings>>,
}

impl SettingsFile {
    pub fn open(paths: &Paths, overrides: Overrides) -> anyhow::Result<Self> {
        let path = match overrides.chosen_file() {
            Some(chosen) if chosen.exists() => chosen,
            Some(chosen) => bail!("the settings file {} does not exist", chosen.display()),
            None => paths.settings(),
        };
        let stamp = Stamp::of(&path);
        let loaded = load(&path, &overrides)?;
        let switches = Switches::read(paths);
        let settings = Arc::new(with_switches(&loaded, &switches));
        Ok(Self {
            path,
            overrides,
            stamp,
            loaded,
            paths: Some(paths.clone()),
            switches,
            reload_problem: None,
            initial: settings.clone(),
            live: watch::Sender::new(settings),
        })
    }

    /// The default settings, with no file behind them.
    pub fn defaults() -> Self {
        Self {
            path: PathBuf::new(),
            overrides: Overrides::default(),
            stamp: None,
            loaded: Settings::default(),
            paths: None,
            switches: Switches::default(),
            reload_problem: None,
            initial: Arc::default(),
            live: watch::Sender::default(),
        }
    }

    pub fn current(&self) -> Arc<Settings> {
        self.live.borrow().clone()
    }

    pub fn subscribe(&self) -> LiveSettings {
        self.live.subscribe()
    }

    /// Returns the new settings if the file or a switch has changed.
    pub fn reload(&mut self) -> Option<Arc<Settings>> {
        let is_reloaded = self.load_if_changed();
        let switches = self.paths.as_ref().map(Switches::read).unwrap_or_default();
        if !is_reloaded && switches == self.switches {
            return None;
        }
        self.switches = switches;
        self.live
            .send_replace(Arc::new(with_switches(&self.loaded, &self.switches)));
        Some(self.current())
    }

    /// After a broken edit, the last good settings stay in force.
    fn load_if_changed(&mut self) -> bool {
        let stamp = Stamp::of(&self.path);
        if stamp == self.stamp {
            return false;
        }
        self.stamp = stamp;
        self.reload_problem = match load(&self.path, &self.overrides) {
            Ok(settings) => {
                self.loaded = settings;
                None
            }
            Err(error) => Some(format!("The last good settings stay in force. {error:#}")),
        };
        self.reload_problem.is_none()
    }

    /// Why what the file says is not all in force.
    pub fn problem(&self) -> Option<String> {
        const RESTART: &str =
            "The new address or host name takes effect when the sampler restarts.";
        if let Some(problem) = &self.reload_problem {
            return Some(problem.clone());
        }
        self.needs_restart().then(|| RESTART.into())
    }

    fn needs_restart(&self) -> bool {
        let current = self.current();
        current.server.host != self.initial.server.host
            || current.server.port != self.initial.server.port
            || current.nats.name != self.initial.nats.name
    }
}

fn with_switches(loaded: &Settings, switches: &Switches) -> Settings {
    Settings {
        privacy: loaded.privacy || switches.privacy,
        answered_agents: switches.answered_agents.clone(),
        ..loaded.clone()
    }
}

fn load(path: &Path, overrides: &Overrides) -> anyhow::Result<Settings> {
    let text = read_text(path)?;
    let mut settings = Settings::parse(&text)
        .map_err(|error| anyhow!("{}, line {}: {}", path.display(), error.line, error.message))?;
    settings.read_environment(environment::variable)?;
    overrides.apply_to(&mut settings)?;
    settings.push.board_url = settings.server.outside_url(settings.server.port);
    Ok(settings)
}

/// A file that does not exist reads as an empty one.
fn read_text(path: &Path) -> anyhow::Result<String> {
    let name = path.display();
    match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        Ok(metadata) if metadata.len() > MAX_FILE_BYTES => {
            bail!("{name} is larger than 1 MiB, the limit for settings")
        }
        Ok(metadata) if metadata.is_dir() => bail!("{name} is a folder, not a settings file"),
        _ => {
            let bytes = std::fs::read(path).with_context(|| format!("cannot read {name}"))?;
            Ok(text::decode(&bytes))
        }
    }
}
