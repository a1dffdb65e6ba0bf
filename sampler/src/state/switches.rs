//! What commands turn on and off through the state folder, so that doing so takes the right to
//! write there.

use anyhow::Context;
use pitlane_agents::kit::files;

use super::paths::{self, Paths};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Switches {
    pub privacy: bool,
    pub answered_agents: Vec<String>,
}

impl Switches {
    pub fn read(paths: &Paths) -> Self {
        Self {
            privacy: paths.privacy_switch().exists(),
            answered_agents: files::load_json(&paths.answering_switch()).unwrap_or_default(),
        }
    }

    pub fn is_answering(&self, agent: &str) -> bool {
        self.answered_agents.iter().any(|id| id == agent)
    }
}

pub fn set_privacy(paths: &Paths, is_on: bool) -> anyhow::Result<()> {
    let file = paths.privacy_switch();
    if !is_on {
        return paths::remove(&file);
    }
    paths.create_state()?;
    std::fs::write(&file, "").with_context(|| format!("cannot write {}", file.display()))
}

/// Returns whether that is a change.
pub fn set_answering(paths: &Paths, agent: &str, is_on: bool) -> anyhow::Result<bool> {
    let switches = Switches::read(paths);
    if switches.is_answering(agent) == is_on {
        return Ok(false);
    }
    let mut agents = switches.answered_agents;
    if is_on {
        agents.push(agent.to_owned());
    } else {
        agents.retain(|id| id != agent);
    }
    let file = paths.answering_switch();
    if agents.is_empty() {
        paths::remove(&file)?;
    } else {
        files::write_atomically(&file, &serde_json::to_vec(&agents)?)
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(true)
}
