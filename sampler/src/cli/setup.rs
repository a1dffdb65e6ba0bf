//! `pitlane setup`: offers each optional part in turn, and says what it changes.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{bail, ensure};
use pitlane_agents::hooks::Standing;
use pitlane_core::text::printable;
use pitlane_host::local_socket;
use pitlane_shared::Command;

use super::arguments::{HooksAction, Setup};
use super::hooks::{self, AgentInstaller};
use super::output::{complain, is_broken_pipe, say};
use super::width;
use crate::client::Client;
use crate::service::Service;
use crate::settings::{Overrides, SettingsFile};
use crate::state::instance::Instance;
use crate::state::paths::Paths;
use crate::state::switches::Switches;

type Step = fn(&Paths, &Setup) -> anyhow::Result<()>;

/// One part that fails does not keep the user from the next.
pub fn run(paths: &Paths, flags: &Setup) -> anyhow::Result<ExitCode> {
    let steps: &[Step] = if flags.undo {
        &[remove_hooks, remove_service]
    } else {
        &[offer_service, offer_hooks, offer_test_alert]
    };
    let mut code = ExitCode::SUCCESS;
    for step in steps {
        match step(paths, flags) {
            Ok(()) => {}
            // With nobody to ask or to tell, it cannot go on.
            Err(error) if error.is::<Unanswered>() || is_broken_pipe(&error) => return Err(error),
            Err(error) => {
                complain(&error);
                code = ExitCode::FAILURE;
            }
        }
    }
    if flags.undo {
        let folder = paths.state.display();
        tell(&format!(
            "Your settings stay, and so do the history and the paired devices, in {folder}."
        ))?;
    } else {
        tell("\n`pitlane` opens the dashboard. `pitlane setup --undo` takes all this out again.")?;
    }
    Ok(code)
}

fn offer_service(paths: &Paths, flags: &Setup) -> anyhow::Result<()> {
    let service = Service::new(paths)?;
    if service.is_installed() && !flags.service {
        return tell("The service is installed already.");
    }
    let file = service.file();
    if file.is_none() && Instance::find(paths).is_some() {
        return tell(
            "A sampler is running, and there is no service manager here to install it in.",
        );
    }
    let (changes, question) = match file {
        Some(file) => (
            format!(
                "The service runs Pitlane in the background from log-in on, so that alerts come \
                 with no window open. It needs no root, and writes {}.",
                file.display()
            ),
            "Install the service?",
        ),
        None => (
            "There is no service manager here. Pitlane can run in the background until you log \
             out, which installs nothing."
                .into(),
            "Start it now?",
        ),
    };
    let choice = flags.choice(flags.service || flags.yes);
    if is_wanted(&changes, question, true, choice)? {
        let report = match file {
            Some(_) => service.install()?,
            None => service.start()?,
        };
        tell(&report)?;
    }
    Ok(())
}

fn offer_hooks(paths: &Paths, flags: &Setup) -> anyhow::Result<()> {
    let settings = SettingsFile::open(paths, Overrides::default())?.current();
    let mut installers = hooks::installers(paths, &settings, &[])?;
    let is_absent = |one: &AgentInstaller| matches!(one.installer.standing(), Ok(Standing::Absent));
    installers.retain(|one| !(one.agent.hooks.is_opt_in() && is_absent(one)));
    if installers.is_empty() {
        return tell(
            "\nNo agent that needs hooks was found. `pitlane hooks install AGENT` sets one up \
             anyway.",
        );
    }
    let mut changes =
        "Hooks let Pitlane see approval prompts and usage limits that the logs do not \
                       show. They only watch. They are added beside your own, with a plugin where \
                       the agent needs one:"
            .to_owned();
    for one in &installers {
        let file = one.installer.file().display();
        changes += &format!("\n  {}: {file}", one.agent.description.title);
    }
    let choice = flags.choice(flags.hooks || flags.answer || flags.yes);
    let question = if installers.iter().any(is_absent) {
        "Install the hooks?"
    } else {
        "They are installed. Bring them up to date?"
    };
    if !is_wanted(&changes, question, true, choice)? {
        return Ok(());
    }
    // Answering stays on for the agents that have it, and comes on for others only if that is
    // wanted.
    let switches = Switches::read(paths);
    let is_answered = |one: &AgentInstaller| switches.is_answering(one.agent.description.id);
    let (on, off): (Vec<_>, Vec<_>) = installers.into_iter().partition(is_answered);
    let can_offer = on.is_empty() || off.iter().any(|one| one.agent.answering.is_some());
    let is_wanted_for_all = can_offer && wants_answering(&off, flags)?;
    if on.is_empty() || is_wanted_for_all {
        return install_hooks(paths, &[], is_wanted_for_all);
    }
    install_hooks(paths, &on, true)?;
    if !off.is_empty() {
        install_hooks(paths, &off, false)?;
    }
    Ok(())
}

/// For the agents of `only`, or for all if it is empty.
fn install_hooks(
    paths: &Paths,
    only: &[AgentInstaller],
    with_answering: bool,
) -> anyhow::Result<()> {
    let agents = Vec::from_iter(only.iter().map(|one| one.agent.description.id.to_owned()));
    let code = hooks::run(paths, HooksAction::Install, &agents, with_answering)?;
    ensure!(code == ExitCode::SUCCESS, "not all hooks were installed");
    Ok(())
}

fn wants_answering(installers: &[AgentInstaller], flags: &Setup) -> anyhow::Result<bool> {
    if !local_socket::IS_SUPPORTED {
        return Ok(flags.answer);
    }
    let mut changes = "Answering lets you allow, deny, reply and interrupt from `pitlane status \
                       --watch`, a notification, or a browser or phone that you pair. Whoever \
                       holds a paired device can so run commands as you."
        .to_owned();
    for one in installers {
        if let Some(answering) = one.agent.answering {
            changes += &format!(
                "\n  {}: {}",
                one.agent.description.title,
                answering.what_changes()
            );
        }
    }
    let choice = flags.choice(flags.answer);
    is_wanted(&changes, "Turn answering on?", false, choice)
}

fn offer_test_alert(paths: &Paths, flags: &Setup) -> anyhow::Result<()> {
    let client = Client::find(paths);
    if client.is_err() && !flags.test_alert {
        return tell("\nNo sampler is running, so there is no test alert.");
    }
    let changes = "A test alert shows how an agent will call you. It changes nothing.";
    let choice = flags.choice(flags.test_alert || flags.yes);
    if is_wanted(changes, "Give one now?", true, choice)? {
        tell(&client?.command(&Command::TestAlert)?)?;
    }
    Ok(())
}

fn remove_hooks(paths: &Paths, _: &Setup) -> anyhow::Result<()> {
    let code = hooks::run(paths, HooksAction::Uninstall, &[], false)?;
    ensure!(code == ExitCode::SUCCESS, "not all hooks were taken out");
    Ok(())
}

fn remove_service(paths: &Paths, _: &Setup) -> anyhow::Result<()> {
    tell(&Service::new(paths)?.uninstall()?)
}

impl Setup {
    /// Any flag means that a script runs it, so nothing is asked. `None` leaves it to the user.
    fn choice(&self, is_named: bool) -> Option<bool> {
        (*self != Self::default()).then_some(is_named)
    }
}

#[derive(Debug)]
struct Unanswered;

impl std::fmt::Display for Unanswered {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(
            "the question got no answer; a script names the parts with flags, such as --yes",
        )
    }
}

/// Says what a part `changes`, and asks unless the flags have made the `choice`.
fn is_wanted(
    changes: &str,
    question: &str,
    by_default: bool,
    choice: Option<bool>,
) -> anyhow::Result<bool> {
    if choice != Some(false) {
        tell(&format!("\n{changes}"))?;
    }
    if let Some(choice) = choice {
        return Ok(choice);
    }
    let keys = if by_default { "Y/n" } else { "y/N" };
    loop {
        write!(io::stdout(), "{question} [{keys}] ")?;
        io::stdout().flush()?;
        let mut answer = String::new();
        if io::stdin().read_line(&mut answer)? == 0 {
            say!("")?;
            bail!(Unanswered);
        }
        match answer.trim().to_lowercase().as_str() {
            "" => return Ok(by_default),
            "y" | "yes" => return Ok(true),
            "n" | "no" => return Ok(false),
            other => say!("Type y or n, not \"{}\".", printable(other))?,
        }
    }
}

fn tell(text: &str) -> anyhow::Result<()> {
    let lines = width::wrap(text, width::of_output(), ["", ""]);
    Ok(say!("{}", lines.join("\n"))?)
}
