//! `config.yaml` with the environment and the flags over it, read again whenever it changes.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use tokio::sync::watch;

use super::{LiveSettings, Settings};
use crate::files::Stamp;
use crate::paths::{self, Paths};
use crate::text;

const MAX_FILE_BYTES: u64 = 1 << 20;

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
    pub fn chosen_file(&self) -> Option<PathBuf> {
        self.file
            .clone()
            .or_else(|| paths::variable("PITLANE_CONFIG").map(PathBuf::from))
    }
}

/// Loads the settings, and again whenever their file changes.
pub struct SettingsFile {
    pub path: PathBuf,
    overrides: Overrides,
    stamp: Option<Stamp>,
    problem: Option<String>,
    /// As they were at the start.
    first: Arc<Settings>,
    live: watch::Sender<Arc<Settings>>,
}

impl SettingsFile {
    pub fn open(paths: &Paths, overrides: Overrides) -> anyhow::Result<Self> {
        let chosen = overrides.chosen_file();
        if let Some(path) = &chosen {
            ensure!(
                path.exists(),
                "the settings file {} does not exist",
                path.display()
            );
        }
        let path = chosen.unwrap_or_else(|| paths.settings());
        let file = Self {
            stamp: Stamp::of(&path),
            path,
            overrides,
            ..Self::defaults()
        };
        file.live.send_replace(Arc::new(file.load()?));
        Ok(Self {
            first: file.current(),
            ..file
        })
    }

    pub fn defaults() -> Self {
        Self {
            path: PathBuf::new(),
            overrides: Overrides::default(),
            stamp: None,
            problem: None,
            first: Arc::default(),
            live: watch::Sender::default(),
        }
    }

    fn load(&self) -> anyhow::Result<Settings> {
        let path = self.path.display();
        let text = match self.path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            Ok(metadata) if metadata.len() > MAX_FILE_BYTES => {
                bail!("{path} is larger than 1 MiB, the limit for settings")
            }
            Ok(metadata) if metadata.is_dir() => bail!("{path} is a folder, not a settings file"),
            _ => text::decode(
                &std::fs::read(&self.path).with_context(|| format!("cannot read {path}"))?,
            ),
        };
        let mut settings = Settings::parse(&text)
            .map_err(|fault| anyhow!("{path}, line {}: {}", fault.line, fault.message))?;
        settings.read_environment(paths::variable)?;
        settings.server.host = self.overrides.host.clone().unwrap_or(settings.server.host);
        settings.server.port = self.overrides.port.unwrap_or(settings.server.port);
        for (flag, key, value) in [
            ("--nats", "nats.url", &self.overrides.nats),
            ("--name", "nats.name", &self.overrides.name),
        ] {
            settings
                .set(key, value.as_slice())
                .map_err(|cause| anyhow!("{flag}: {cause}"))?;
        }
        settings.monitor.stall_after = self
            .overrides
            .stall_after
            .unwrap_or(settings.monitor.stall_after);
        Ok(settings)
    }

    pub fn current(&self) -> Arc<Settings> {
        self.live.borrow().clone()
    }

    pub fn subscribe(&self) -> LiveSettings {
        self.live.subscribe()
    }

    /// The new settings, if the file has changed and is sound. A broken edit leaves the last good ones.
    pub fn reload(&mut self) -> Option<Arc<Settings>> {
        let stamp = Stamp::of(&self.path);
        if std::mem::replace(&mut self.stamp, stamp) == stamp {
            return None;
        }
        let loaded = self.load();
        self.problem = loaded
            .as_ref()
            .err()
            .map(|error| format!("The last good settings stay in force. {error:#}"));
        self.live.send_replace(Arc::new(loaded.ok()?));
        Some(self.current())
    }

    pub fn problem(&self) -> Option<String> {
        let fixed = |settings: &Settings| {
            (
                settings.server.host.clone(),
                settings.server.port,
                settings.nats.name.clone(),
            )
        };
        let needs_restart = || fixed(&self.first) != fixed(&self.current());
        self.problem.clone().or_else(|| {
            needs_restart().then(|| {
                "The new address or host name takes effect when the sampler restarts.".into()
            })
        })
    }
}
