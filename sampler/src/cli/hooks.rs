//! `pitlane hooks`.

use std::process::ExitCode;

use pitlane_shared::Agent;

use super::arguments::HooksAction;
use super::output::{complain, say};
use crate::settings::{Overrides, Settings, SettingsFile};
use crate::state::paths::{self, Paths};
use anyhow::Context;
use pitlane_agents::agent::KnownAgent;
use pitlane_agents::all;
use pitlane_agents::hooks::{Installation, Installer, SWITCHED_OFF, Standing, Version, version_in};
use pitlane_core::text::printable;
use pitlane_host::{program, shell};

/// The installer for one of an agent's folders.
pub struct AgentInstaller {
    pub agent: &'static KnownAgent,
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
        let heading = format!("{} ({file})", agent.description.title);
        if action == HooksAction::Install && agent.hooks.is_opt_in() && named.is_empty() {
            let id = agent.description.id;
            say!("{heading}: left out; `pitlane hooks install {id}` adds its plugin")?;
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
    for agent in all::with_own_files() {
        let is_named = named.contains(&agent.description.released_name());
        if !is_named && !named.is_empty() {
            continue;
        }
        let homes = settings.homes(agent.description, &paths.home);
        for (index, home) in homes.iter().enumerate() {
            let is_wanted = home.is_dir() || (is_named && index == 0);
            if is_wanted && let Some(setup) = agent.hooks.setup(home, &paths.home) {
                let installer = Installer::new(setup, installation(agent.description.id, paths)?);
                found.push(AgentInstaller { agent, installer });
            }
        }
    }
    Ok(found)
}

fn installation(agent: &'static str, paths: &Paths) -> anyhow::Result<Installation> {
    let program = paths::own_program()?;
    let path = program
        .to_str()
        .context("Pitlane's own path is not UTF-8")?;
    Ok(Installation {
        agent,
        command: shell::hook_command(path, &format!("hook --agent {agent}"))?,
        program,
        receipts_file: paths.state.join("hooks.json"),
        version_of: installed_version,
    })
}

/// The version that a program on `PATH` reports.
pub fn installed_version(program: &str) -> Option<Version> {
    version_in(&program::version_text(program)?)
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
        Standing::Outdated => {
            "installed by an earlier release; `pitlane hooks install` renews it".into()
        }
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
