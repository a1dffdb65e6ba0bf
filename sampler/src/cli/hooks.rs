//! `pitlane hooks`.

use std::process::ExitCode;

use anyhow::Context;
use pitlane_shared::Agent;

use super::arguments::HooksAction;
use super::{complain, say};
use crate::agents;
use crate::hooks::{Installer, SWITCHED_OFF, Standing};
use crate::paths::Paths;
use crate::settings::{Overrides, Settings, SettingsFile};
use crate::text::printable;

/// An installer for each folder of the named agents, or with none named, for each folder that exists.
pub fn installers(
    paths: &Paths,
    settings: &Settings,
    named: &[Agent],
) -> anyhow::Result<Vec<(Agent, Installer)>> {
    let mut found = Vec::new();
    for &adapter in agents::ALL
        .iter()
        .filter(|adapter| named.is_empty() || named.contains(&adapter.agent()))
    {
        let homes = settings.homes(adapter, &paths.home).into_iter().enumerate();
        for (_, home) in
            homes.filter(|(place, home)| home.is_dir() || (*place == 0 && !named.is_empty()))
        {
            if let Some(setup) = adapter.hook_setup(&home, paths) {
                found.push((
                    adapter.agent(),
                    Installer::new(adapter.agent(), setup, paths)?,
                ));
            }
        }
    }
    Ok(found)
}

pub fn run(paths: &Paths, action: HooksAction, named: &[Agent]) -> anyhow::Result<ExitCode> {
    let installers = installers(
        paths,
        &SettingsFile::open(paths, Overrides::default())?.current(),
        named,
    )?;
    if installers.is_empty() {
        say!("No agent's folder was found. Name an agent to set it up anyway.")?;
    }
    if action == HooksAction::Install {
        paths.create_state()?;
    }
    let mut code = ExitCode::SUCCESS;
    for (agent, installer) in installers {
        let heading = format!(
            "{} ({})",
            agent.title(),
            printable(&installer.file().to_string_lossy())
        );
        // A plugin can stall opencode's start while it is offline.
        if action == HooksAction::Install && agent == Agent::Opencode && named.is_empty() {
            say!("{heading}: left out; `pitlane hooks install opencode` adds its plugin")?;
            continue;
        }
        match act(&installer, action).with_context(|| format!("{heading} is left as it is")) {
            Ok(report) => say!("{heading}: {report}")?,
            Err(error) => {
                complain(&error);
                code = ExitCode::FAILURE;
            }
        }
    }
    Ok(code)
}

fn act(installer: &Installer, action: HooksAction) -> anyhow::Result<String> {
    let list = |changes: Vec<String>| {
        changes
            .iter()
            .map(|change| format!("\n  {}", printable(change)))
            .collect::<String>()
    };
    Ok(match action {
        HooksAction::Install => match installer.install()? {
            changes if changes.is_empty() => "installed already; nothing changed".into(),
            changes => format!("installed{}\n  {}", list(changes), installer.next()),
        },
        HooksAction::Uninstall => match installer.uninstall()? {
            changes if changes.is_empty() => "not installed; nothing changed".into(),
            changes => format!("uninstalled{}", list(changes)),
        },
        HooksAction::Status => match installer.standing()? {
            Standing::Absent => "not installed".into(),
            Standing::Installed => "installed".into(),
            Standing::SwitchedOff => format!("installed, but {SWITCHED_OFF}"),
            Standing::Broken(why) => format!(
                "incomplete: {}; `pitlane hooks install` mends that",
                printable(&why)
            ),
        },
    })
}
