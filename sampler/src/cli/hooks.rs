//! `pitlane hooks`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use pitlane_agents::agent::KnownAgent;
use pitlane_agents::all;
use pitlane_agents::hooks::{Installation, Installer, SWITCHED_OFF, Standing, Version, version_in};
use pitlane_core::text::printable;
use pitlane_host::{program, shell};

use super::answering::AnsweringSetup;
use super::arguments::HooksAction;
use super::output::{complain, say};
use crate::settings::{Overrides, Settings, SettingsFile};
use crate::state::{self, paths::Paths};

/// The installer for one of an agent's folders.
pub struct AgentInstaller {
    pub agent: &'static KnownAgent,
    pub home: PathBuf,
    pub installer: Installer,
}

impl AgentInstaller {
    pub fn answering<'a>(&'a self, paths: &'a Paths) -> AnsweringSetup<'a> {
        AnsweringSetup {
            agent: self.agent,
            home: &self.home,
            paths,
        }
    }

    /// Whether its hooks are there in any form. A file that cannot be read has none.
    fn has_hooks(&self) -> bool {
        let standing = self.installer.standing();
        standing.is_ok_and(|standing| !matches!(standing, Standing::Absent))
    }
}

pub fn run(
    paths: &Paths,
    action: HooksAction,
    named: &[String],
    with_answering: bool,
) -> anyhow::Result<ExitCode> {
    anyhow::ensure!(
        !with_answering || action == HooksAction::Install,
        "--answer goes only with install"
    );
    let settings = SettingsFile::open(paths, Overrides::default())?.current();
    let installers = installers(paths, &settings, named)?;
    for id in named {
        let agent = all::by_id(id).description;
        if installers.iter().all(|one| one.agent.description != agent) {
            say!(
                "{}: needs no hooks, since its own files tell all that they would",
                agent.title
            )?;
        }
    }
    if installers.is_empty() && named.is_empty() {
        say!("No folder of an agent that takes hooks was found. Name one to set it up anyway.")?;
    }
    if action == HooksAction::Install {
        paths.create_state()?;
        state::program::put_in_place(paths)?;
    }
    let mut code = ExitCode::SUCCESS;
    for one in &installers {
        let AgentInstaller {
            agent, installer, ..
        } = one;
        let file = printable(&installer.file().to_string_lossy());
        let heading = format!("{} ({file})", agent.description.title);
        let is_chosen = !named.is_empty() || (with_answering && one.has_hooks());
        if action == HooksAction::Install && agent.hooks.is_opt_in() && !is_chosen {
            let id = agent.description.id;
            let flag = if with_answering { " --answer" } else { "" };
            say!("{heading}: left out; `pitlane hooks install{flag} {id}` adds its plugin")?;
            continue;
        }
        let answering = one.answering(paths);
        let outcome = match action {
            HooksAction::Install => install(installer, &answering, with_answering),
            HooksAction::Uninstall => uninstall(installer, &answering),
            HooksAction::Status => status(installer, &answering),
        };
        match outcome {
            Ok(report) => say!("{heading}: {report}")?,
            Err(error) => {
                complain(&error.context(format!("{heading} is left as it is")));
                code = ExitCode::FAILURE;
            }
        }
    }
    if with_answering && code == ExitCode::SUCCESS {
        say!("To answer from a browser or a phone, open the link that `pitlane pair` prints.")?;
    }
    Ok(code)
}

/// Returns an installer for each existing folder of the `named` agents, or of all agents if none is
/// named. An agent that is named gets one for its first folder even if that does not exist.
pub fn installers(
    paths: &Paths,
    settings: &Settings,
    named: &[String],
) -> anyhow::Result<Vec<AgentInstaller>> {
    let mut found = Vec::new();
    for agent in all::with_own_files() {
        let is_named = named.iter().any(|id| id == agent.description.id);
        if !is_named && !named.is_empty() {
            continue;
        }
        let homes = settings.homes(agent.description, &paths.home);
        for (index, home) in homes.iter().enumerate() {
            let is_wanted = home.is_dir() || (is_named && index == 0);
            if is_wanted && let Some(setup) = agent.hooks.setup(home, &paths.home) {
                let installer = Installer::new(setup, installation(agent.description.id, paths)?);
                found.push(AgentInstaller {
                    agent,
                    home: home.clone(),
                    installer,
                });
            }
        }
    }
    Ok(found)
}

fn installation(agent: &'static str, paths: &Paths) -> anyhow::Result<Installation> {
    let program = state::program::lasting_path(paths)?;
    let path = program
        .to_str()
        .context("Pitlane's own path is not UTF-8")?;
    Ok(Installation {
        agent,
        command: shell::hook_command(path, &format!("hook --agent {agent}"))?,
        program,
        receipts_file: paths.hook_receipts(),
        version_of: installed_version,
    })
}

/// The version that a program on `PATH` reports.
pub fn installed_version(program: &str) -> Option<Version> {
    version_in(&program::version_text(program)?)
}

fn install(
    installer: &Installer,
    answering: &AnsweringSetup,
    with_answering: bool,
) -> anyhow::Result<String> {
    // This comes first, so that hooks are left as they are if it cannot be done.
    let of_answering = if with_answering {
        answering.turn_on()?
    } else {
        answering.turn_off()?
    };
    let changes = installer.install()?;
    let of_hooks = match changes[..] {
        [] if of_answering.is_empty() => "installed already; nothing changed".into(),
        [] => "installed already".into(),
        _ => format!(
            "installed{}\n  {}",
            indented_lines(&changes),
            installer.next()
        ),
    };
    Ok(of_hooks + &indented_lines(&of_answering))
}

fn uninstall(installer: &Installer, answering: &AnsweringSetup) -> anyhow::Result<String> {
    let mut changes = answering.remove()?;
    changes.extend(installer.uninstall()?);
    if changes.is_empty() {
        return Ok("not installed; nothing changed".into());
    }
    Ok(format!("uninstalled{}", indented_lines(&changes)))
}

fn status(installer: &Installer, answering: &AnsweringSetup) -> anyhow::Result<String> {
    let report = match installer.standing()? {
        Standing::Absent => "not installed".into(),
        Standing::Installed if answering.lacks_meter()? => {
            "installed, but without the plugin for usage limits; `pitlane hooks install` adds it"
                .into()
        }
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
    Ok(match answering.standing() {
        None => report,
        Some(Ok(())) => format!("{report}\n  Answering is on."),
        Some(Err(why)) => format!(
            "{report}\n  Answering is on, but {why}; `pitlane hooks install --answer` mends that."
        ),
    })
}

/// Puts each change on a new line.
fn indented_lines(changes: &[String]) -> String {
    changes
        .iter()
        .map(|change| format!("\n  {}", printable(change)))
        .collect()
}
