//! The command that takes a session up again.

use serde::{Deserialize, Serialize};

use crate::agent::Description;
use crate::host::Host;
use crate::session::Sighting;

/// It is saved, since it is most needed once the process has gone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Resume {
    /// With no log there is nothing to take up.
    pub has_log: bool,
    /// The value of the variable that moves its agent's folder.
    moved_home: Option<String>,
}

impl Resume {
    pub fn note(&mut self, sighting: &Sighting) {
        let process = sighting.terminal().or(sighting.process.as_ref());
        let Some((process, name)) = process.zip(sighting.agent.home_variable) else {
            return;
        };
        let stated = process.variable(name).map(String::from);
        // The OS may hide the variable, but the session's folder still tells of it.
        let implied = || {
            let user_home = process.user_home.as_deref()?;
            sighting
                .agent
                .value_for(sighting.home.as_deref()?, user_home)
        };
        if let Some(value) = stated.or_else(implied) {
            self.moved_home = Some(value);
        }
    }

    pub fn command(&self, agent: &Description, id: &str, host: &dyn Host) -> Option<String> {
        let command = agent.resume_command(id).filter(|_| self.has_log)?;
        self.in_its_home(agent, command, host)
    }

    /// Makes a command of the agent's use the folder that the session is in.
    pub fn in_its_home(
        &self,
        agent: &Description,
        command: String,
        host: &dyn Host,
    ) -> Option<String> {
        match agent.home_variable.zip(self.moved_home.as_ref()) {
            Some((name, value)) => host.command_with_variable(name, value, &command),
            None => Some(command),
        }
    }
}
