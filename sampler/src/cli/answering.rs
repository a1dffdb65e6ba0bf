//! The part of `pitlane hooks` that sees to an agent's plugin, and turns answering on and off.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use pitlane_agents::agent::KnownAgent;
use pitlane_agents::answering;
use pitlane_agents::kit::plugin::{Plugin, PluginInstaller, PluginStanding};
use pitlane_host::local_socket;

use crate::state::paths::Paths;
use crate::state::program;
use crate::state::switches::{self, Switches};

/// A method that makes changes returns lines that tell the user of them.
pub struct AnsweringSetup<'a> {
    pub agent: &'static KnownAgent,
    pub home: &'a Path,
    pub paths: &'a Paths,
}

impl AnsweringSetup<'_> {
    pub fn turn_on(&self) -> anyhow::Result<Vec<String>> {
        let Some(answering) = self.agent.answering else {
            return Ok(vec!["It takes answers only in its own terminal.".into()]);
        };
        ensure!(local_socket::IS_SUPPORTED, "answering needs Linux or macOS");
        let mut lines = Vec::new();
        if let Some(installer) = self.plugin_installer()? {
            let socket = self.socket()?;
            ensure!(
                socket.as_os_str().len() <= local_socket::MAX_PATH_BYTES,
                "{} is longer than {} bytes, the limit for a socket: set PITLANE_STATE_DIR to a \
                 shorter path",
                socket.display(),
                local_socket::MAX_PATH_BYTES
            );
            lines = installer.install()?;
        }
        switches::set_answering(self.paths, self.agent.description.id, true)?;
        lines.push(format!("Answering is on. {}", answering.what_changes()));
        Ok(lines)
    }

    /// It leaves the plugin that only measures, if the agent has one.
    pub fn turn_off(&self) -> anyhow::Result<Vec<String>> {
        let Some(meter) = self.meter_installer()? else {
            return self.remove();
        };
        let mut lines = meter.install()?;
        if !lines.is_empty() {
            let note = "That plugin only reports cost and usage limits. \
                        Running sessions load it with /reload-plugins.";
            lines.push(note.into());
        }
        lines.extend(self.switch_off()?);
        Ok(lines)
    }

    pub fn remove(&self) -> anyhow::Result<Vec<String>> {
        let of_switch = self.switch_off()?;
        let mut lines = match self.plugin_installer()? {
            Some(installer) => installer.uninstall()?,
            None => Vec::new(),
        };
        lines.extend(of_switch);
        Ok(lines)
    }

    /// Whether the agent has a plugin that measures, and neither form of it is in place.
    pub fn lacks_meter(&self) -> anyhow::Result<bool> {
        let Some(meter) = self.meter_installer()? else {
            return Ok(false);
        };
        Ok(self.standing().is_none() && meter.standing() != PluginStanding::Installed)
    }

    fn switch_off(&self) -> anyhow::Result<Option<String>> {
        let was_on = switches::set_answering(self.paths, self.agent.description.id, false)?;
        Ok(was_on.then(|| "Answering is now off.".into()))
    }

    /// `None` if it is off. An error says what is wrong.
    pub fn standing(&self) -> Option<anyhow::Result<()>> {
        let is_on = Switches::read(self.paths).is_answering(self.agent.description.id);
        is_on.then(|| self.check_plugin())
    }

    fn check_plugin(&self) -> anyhow::Result<()> {
        if let Some(installer) = self.plugin_installer()? {
            ensure!(
                installer.standing() == PluginStanding::Installed,
                "its plugin for answers is missing, or is another release's"
            );
        }
        Ok(())
    }

    fn plugin_installer(&self) -> anyhow::Result<Option<PluginInstaller>> {
        let plugin = self
            .agent
            .answering
            .and_then(|answering| answering.plugin(self.home, &self.paths.home));
        self.installer(plugin, answering::prelude(&self.socket()?))
    }

    fn meter_installer(&self) -> anyhow::Result<Option<PluginInstaller>> {
        self.installer(self.agent.hooks.meter(self.home), String::new())
    }

    fn installer(
        &self,
        plugin: Option<Plugin>,
        prelude: String,
    ) -> anyhow::Result<Option<PluginInstaller>> {
        let program = program::lasting_path(self.paths)?;
        Ok(plugin.map(|plugin| PluginInstaller {
            plugin,
            prelude,
            program,
        }))
    }

    fn socket(&self) -> std::io::Result<PathBuf> {
        std::path::absolute(self.paths.agents_socket())
    }
}
