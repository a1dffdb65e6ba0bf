//! Whether each agent's hooks and answering are in place.

use pitlane_agents::hooks::{SWITCHED_OFF, Standing};
use pitlane_core::agent::Description;

use super::report::Report;
use crate::cli::answering::AnsweringSetup;
use crate::cli::hooks::{AgentInstaller, installers};
use crate::settings::Settings;
use crate::state::paths::Paths;

pub fn check(paths: &Paths, settings: &Settings, report: &mut Report) -> anyhow::Result<()> {
    report.section("Hooks (optional)");
    let installers = installers(paths, settings, &[])?;
    if installers.is_empty() {
        report.note("there is no agent to set up");
    }
    for one in &installers {
        check_answering(&one.answering(paths), report);
        let AgentInstaller {
            agent, installer, ..
        } = one;
        let name = format!("{} {}", agent.description.title, installer.file().display());
        let how_to_install = format!("run `pitlane hooks install {}`", agent.description.id);
        match installer.standing() {
            Ok(Standing::Installed) => report.ok(format!("{name}: installed")),
            Ok(Standing::Absent) if agent.hooks.are_dispensable() => report.note(format!(
                "{name}: not installed; they would add the exact context window"
            )),
            Ok(Standing::Absent) => report.note(format!(
                "{name}: not installed; to see every prompt for approval, {how_to_install}"
            )),
            Ok(Standing::Outdated) => report.note(format!(
                "{name}: installed by an earlier release; to renew it, {how_to_install}"
            )),
            Ok(Standing::SwitchedOff) => {
                report.note(format!("{name}: installed, but {SWITCHED_OFF}"));
            }
            Ok(Standing::Broken(why)) => report.problem(format!("{name}: {why}"), &how_to_install),
            Err(error) => report.problem(
                format!("{name}: {error:#}"),
                "correct the file; its agent may not be able to read it either",
            ),
        }
    }
    Ok(())
}

fn check_answering(setup: &AnsweringSetup, report: &mut Report) {
    let Description { title, id, .. } = setup.agent.description;
    match setup.standing() {
        None => {}
        Some(Ok(())) => report.ok(format!("{title}: answering is on")),
        Some(Err(why)) => report.problem(
            format!("{title}: {why}"),
            &format!("run `pitlane hooks install --answer {id}`"),
        ),
    }
}
