//! The part of `pitlane hooks` that turns answering on and off, for one of an agent's folders.

use std::path::Path;

use anyhow::ensure;
use pitlane_agents::agent::KnownAgent;
use pitlane_agents::answering::{PluginInstaller, PluginStanding};
use pitlane_host::local_socket;

use crate::state::paths::Paths;
use crate::state::switches::{self, Switches};

pub struct AnsweringSetup<'a> {
    pub agent: &'static KnownAgent,
    pub home: &'a Path,
    pub paths: &'a Paths,
}

impl AnsweringSetup<'_> {
    /// Returns lines for the user, as the next does.
    pub fn turn_on(&self) -> anyhow::Result<Vec<String>> {
        let Some(answering) = self.agent.answering else {
            return Ok(vec!["It takes answers only in its own terminal.".into()]);
        };
        ensure!(local_socket::IS_SUPPORTED, "answering needs Linux or macOS");
        let mut lines = Vec::new();
        if let Some(installer) = self.plugin_installer()? {
            ensure!(
                installer.socket.as_os_str().len() <= local_socket::MAX_PATH_BYTES,
                "{} is longer than {} bytes, the limit for a socket: set PITLANE_STATE_DIR to a shorter path",
                installer.socket.display(),
                local_socket::MAX_PATH_BYTES
            );
            lines = installer.install()?;
        }
        switches::set_answering(self.paths, self.agent.description.id, true)?;
        lines.push(format!("Answering is on. {}", answering.what_changes()));
        Ok(lines)
    }

    pub fn turn_off(&self) -> anyhow::Result<Vec<String>> {
        let was_on = switches::set_answering(self.paths, self.agent.description.id, false)?;
        let mut lines = match self.plugin_installer()? {
            Some(installer) => installer.uninstall()?,
            None => Vec::new(),
        };
        if was_on {
            lines.push("Answering is now off.".into());
        }
        Ok(lines)
    }

    /// `None` if it is off. An error says what is wrong.
    pub fn standing(&self) -> Option<anyhow::Result<()>> {
        let answered = Switches::read(self.paths).answered_agents;
        let is_on = answered.iter().any(|id| id == self.agent.description.id);
        is_on.then(|| {
            let standing = self
                .plugin_installer()?
                .map(|installer| installer.standing());
            ensure!(
                standing.is_none_or(|standing| standing == PluginStanding::Installed),
                "its plugin for answers is missing, or is another release's"
            );
            Ok(())
        })
    }

    fn plugin_installer(&self) -> anyhow::Result<Option<PluginInstaller>> {
        let plugin = self
            .agent
            .answering
            .and_then(|answering| answering.plugin(self.home, &self.paths.home));
        let socket = std::path::absolute(self.paths.agents_socket())?;
        Ok(plugin.map(|plugin| PluginInstaller { plugin, socket }))
    }
}
