//! What an installer knows, and its access to the agent's file. `None` stands for no file.

use std::cell::OnceCell;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};

use crate::hooks::setup::{Setup, Version};
use crate::kit::files;

const MAX_FILE_BYTES: u64 = 16 << 20;

/// Installs, removes and checks the hooks of one agent.
pub struct Installer {
    pub(super) setup: Setup,
    pub(super) installation: Installation,
    /// The agent is asked for this once and only if it matters, because it can take many seconds.
    pub(super) version: OnceCell<Version>,
}

/// What an installer needs to know of this machine.
pub struct Installation {
    /// The agent's id, which is also its program's name.
    pub agent: &'static str,
    /// Pitlane's own program, which the hooks run.
    pub program: PathBuf,
    /// The shell command that each hook runs.
    pub command: String,
    pub receipts_file: PathBuf,
    /// Asks a program on `PATH` for its version.
    pub version_of: fn(&str) -> Option<Version>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Standing {
    Absent,
    Installed,
    /// An earlier release installed them. They still work, but may tell less.
    Outdated,
    /// They are there, but the agent is set to run no hooks.
    SwitchedOff,
    /// The text says what is wrong.
    Broken(String),
}

impl Installer {
    pub fn new(setup: Setup, installation: Installation) -> Self {
        Self {
            setup,
            installation,
            version: OnceCell::new(),
        }
    }

    pub fn file(&self) -> &Path {
        match &self.setup {
            Setup::Settings { file, .. } | Setup::Script { file, .. } => file,
        }
    }

    pub(super) fn read(&self) -> anyhow::Result<Option<String>> {
        match self.file().metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Ok(metadata) if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES => {
                bail!("it is not a file of 16 MiB or less")
            }
            _ => {}
        }
        let bytes = std::fs::read(self.file())?;
        let Ok(text) = String::from_utf8(bytes) else {
            bail!("it is not UTF-8 text");
        };
        Ok(Some(text))
    }

    /// Replaces `expected` with `text`. A symbolic link stays, and its target changes.
    pub(super) fn write(&self, expected: Option<&str>, text: Option<&str>) -> anyhow::Result<()> {
        let target = follow_link(self.file());
        if let Ok(metadata) = target.metadata() {
            ensure!(!metadata.permissions().readonly(), "it is read-only");
        }
        let current = self.read()?;
        ensure!(
            current.as_deref() == expected,
            "another program changed it just now; try again"
        );
        match text {
            Some(text) => files::write_atomically(&target, text.as_bytes())?,
            None => std::fs::remove_file(&target)?,
        }
        Ok(())
    }
}

/// Where `path` leads, even if it is a symbolic link to a file that does not exist yet.
fn follow_link(path: &Path) -> PathBuf {
    if let Ok(target) = path.canonicalize() {
        return target;
    }
    if let Some(folder) = path.parent()
        && let Ok(target) = path.read_link()
    {
        return folder.join(target);
    }
    path.to_owned()
}
