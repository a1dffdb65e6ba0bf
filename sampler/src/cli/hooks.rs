//! `pitlane hooks`.

use std::process::ExitCode;

use pitlane_shared::Agent;

use super::arguments::HooksAction;
use super::output::{complain, say};
use crate::agents;
use crate::hooks::{Installer, SWITCHED_OFF, Standing};
use crate::paths::Paths;
use crate::settings::{Overrides, Settings, SettingsFile};
use crate::text::printable;

/// The installer for one of an agent's folders.
pub struct AgentInstaller {
    pub agent: Agent,
    pub installer: Installer,
}

pub fn run(paths: &Paths, action: HooksAction, named: &[Agent]) -> anyhow::Result<ExitCode> {
    let settings = SettingsFile::open(paths, Overrides::default())?.current();
    let installers = installers(paths, &settings, named)?;
    if installers.is_empty() {
        say!("No agent's folder was found. Name an agent to set it up anyway.")?;
    }
    if action == HooksAction::Install {
        paths.create_state()?;
    }
    let mut code = ExitCode::SUCCESS;
    for AgentInstaller { agent, installer } in installers {
        let file = printable(&installer.file().to_string_lossy());
        let heading = format!("{} ({file})", agent.title());
        // A plugin can stall opencode's start while it is offline, so the user must ask for it.
        if action == HooksAction::Install && agent == Agent::Opencode && named.is_empty() {
            say!("{heading}: left out; `pitlane hooks install opencode` adds its plugin")?;
            continue;
        }
        let outcome = match action {
            HooksAction::Install => install(&installer),
            HooksAction::Uninstall => uninstall(&installer),
            HooksAction::Status => status(&installer),
        };
        match outcome {
            Ok(report) => say!("{heading}: {report}")?,
            Err(error) => {
                complain(&error.context(format!("{heading} is left as it is")));
                code = ExitCode::FAILURE;
            }
        }
    }
    Ok(code)
}

/// Returns an installer for each existing folder of the `named` agents, or of all agents if none is
/// named. An agent that is named gets one for its first folder even if that does not exist.
pub fn installers(
    paths: &Paths,
    settings: &Settings,
    named: &[Agent],
) -> anyhow::Result<Vec<AgentInstaller>> {
    let mut found = Vec::new();
    for &adapter in agents::ALL.iter() {
        let agent = adapter.agent();
        let is_named = named.contains(&agent);
        if !is_named && !named.is_empty() {
            continue;
        }
        let homes = settings.homes(adapter, &paths.home);
        for (index, home) in homes.iter().enumerate() {
            let is_wanted = home.is_dir() || (is_named && index == 0);
            if is_wanted && let Some(setup) = adapter.hook_setup(home, paths) {
                let installer = Installer::new(agent, setup, paths)?;
                found.push(AgentInstaller { agent, installer });
            }
        }
    }
    Ok(found)
}

fn install(installer: &Installer) -> anyhow::Result<String> {
    let changes = installer.install()?;
    if changes.is_empty() {
        return Ok("installed already; nothing changed".into());
    }
    Ok(format!(
        "installed{}\n  {}",
        indented_lines(&changes),
        installer.next()
    ))
}

fn uninstall(installer: &Installer) -> anyhow::Result<String> {
    let changes = installer.uninstall()?;
    if changes.is_empty() {
        return Ok("not installed; nothing changed".into());
    }
    Ok(format!("uninstalled{}", indented_lines(&changes)))
}

fn status(installer: &Installer) -> anyhow::Result<String> {
    let report = match installer.standing()? {
        Standing::Absent => "not installed".into(),
        Standing::Installed => "installed".into(),
        Standing::SwitchedOff => format!("installed, but {SWITCHED_OFF}"),
        Standing::Broken(why) => format!(
            "incomplete: {}; `pitlane hooks install` mends that",
            printable(&why)
        ),
    };
    Ok(report)
}

/// Puts each change on a new line.
fn indented_lines(changes: &[String]) -> String {
    changes
        .iter()
        .map(|change| format!("\n  {}", printable(change)))
        .collect()
}
