//! Where Pitlane keeps its own files.

use std::path::{Path, PathBuf};

use anyhow::Context;
use etcetera::BaseStrategy;
use pitlane_host::environment::{HOME_VARIABLE, variable};
use pitlane_host::os;

#[derive(Clone, Debug)]
pub struct Paths {
    pub home: PathBuf,
    /// The platform's config folder, not Pitlane's part of it.
    pub config: PathBuf,
    pub state: PathBuf,
}

impl Paths {
    pub fn find() -> anyhow::Result<Self> {
        let base = etcetera::choose_base_strategy()
            .with_context(|| format!("cannot find your home folder: set {HOME_VARIABLE}"))?;
        // Windows has no state folder. Its cache folder is the local one, which does not roam.
        let state = || {
            base.state_dir()
                .unwrap_or_else(|| base.cache_dir())
                .join("pitlane")
        };
        Ok(Self {
            home: base.home_dir().to_owned(),
            config: base.config_dir(),
            state: variable("PITLANE_STATE_DIR").map_or_else(state, PathBuf::from),
        })
    }

    pub fn settings(&self) -> PathBuf {
        self.config.join("pitlane").join("config.yaml")
    }

    /// The processes that hook posts have named.
    pub fn tracked(&self) -> PathBuf {
        self.state.join("tracked.json")
    }

    /// What was switched in the dashboard.
    pub fn preferences(&self) -> PathBuf {
        self.state.join("preferences.json")
    }

    /// While this file exists, privacy is on whatever the settings say.
    pub fn privacy_switch(&self) -> PathBuf {
        self.state.join("privacy")
    }

    /// The ids of the agents that answering is on for.
    pub fn answering_switch(&self) -> PathBuf {
        self.state.join("answering.json")
    }

    /// Where the agents' plugins reach the sampler while answering is on.
    pub fn agents_socket(&self) -> PathBuf {
        self.state.join("agents.sock")
    }

    /// A file for each one-time code that has not been used.
    pub fn codes(&self) -> PathBuf {
        self.state.join("codes")
    }

    /// A file for each paired device.
    pub fn devices(&self) -> PathBuf {
        self.state.join("devices")
    }

    /// The board as a restart must keep it.
    pub fn board(&self) -> PathBuf {
        self.state.join("board.json")
    }

    /// The desktop notifications that are up.
    pub fn notifications(&self) -> PathBuf {
        self.state.join("notifications.json")
    }

    /// What `pitlane hooks install` has changed in the agents' files.
    pub fn hook_receipts(&self) -> PathBuf {
        self.state.join("hooks.json")
    }

    /// What tells this machine from others of its name on a shared board.
    pub fn machine_id(&self) -> PathBuf {
        self.state.join("machine.json")
    }

    /// The running sampler holds a lock on it.
    pub fn lock(&self) -> PathBuf {
        self.state.join("sampler.lock")
    }

    /// How to reach the running sampler.
    pub fn announcement(&self) -> PathBuf {
        self.state.join("sampler.json")
    }

    /// A copy of this program, for when it was installed where an upgrade or a cleared cache would
    /// remove it.
    pub fn kept_program(&self) -> PathBuf {
        let name = format!("pitlane{}", std::env::consts::EXE_SUFFIX);
        self.state.join("bin").join(name)
    }

    pub fn token(&self) -> PathBuf {
        self.state.join("token")
    }

    pub fn history(&self) -> PathBuf {
        self.state.join("history.db")
    }

    pub fn log(&self) -> PathBuf {
        self.state.join("pitlane.log")
    }

    pub fn create_state(&self) -> anyhow::Result<()> {
        os::create_private_folder(&self.state)
            .with_context(|| format!("cannot create {}", self.state.display()))
    }
}

/// A file that is not there is no error.
pub fn remove(file: &Path) -> anyhow::Result<()> {
    match std::fs::remove_file(file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        outcome => outcome.with_context(|| format!("cannot remove {}", file.display())),
    }
}
