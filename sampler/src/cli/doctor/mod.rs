//! `pitlane doctor`: why an agent does not show, or an alert does not come.
//!
//! It makes a board of its own from one look at the machine. If a sampler is running, it compares
//! that with the sampler's board, which is called `running` throughout.

mod alerts;
mod folders;
mod hooks;
mod report;
mod sessions;

use std::process::ExitCode;

use pitlane_core::privacy::PRIVATE_PROBLEM;
use pitlane_history::health::{self, Health};
use pitlane_host::desktop::Notifier;
use pitlane_shared::{Board, Detail, words};

use self::report::Report;
use super::output::say;
use crate::client::Client;
use crate::run::one_look;
use crate::run::runtime::block_on;
use crate::service::Service;
use crate::settings::{Overrides, Settings, SettingsFile};
use crate::state::paths::Paths;
use crate::state::program;

pub fn run(paths: &Paths, overrides: Overrides) -> anyhow::Result<ExitCode> {
    let mut report = Report::default();
    report.section(&format!(
        "Pitlane {} on {}",
        program::VERSION,
        std::env::consts::OS
    ));
    let file = check_settings(paths, overrides, &mut report);
    let settings = file.current();
    let running = check_sampler(paths, &settings, &mut report);
    let running = running.as_ref();
    report.note(Service::new(paths)?.standing());

    check_history(paths, &mut report);

    let survey = block_on(survey(paths, file))?;
    check_health(&survey.board, running, &mut report);
    folders::check(&survey.board, &settings, running, &mut report);
    sessions::check(&survey.board, &survey.details, running, &mut report);
    hooks::check(paths, &settings, &mut report)?;
    let alerts = running.map_or(&settings.notify, |board| &board.alerts);
    alerts::check(alerts, survey.notifications, &mut report);

    say!(
        "{}\n\n{} found. The log is {}.",
        report.lines.join("\n"),
        words::count(report.problems, "problem"),
        paths.log().display()
    )?;
    if report.problems > 0 {
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}

fn check_history(paths: &Paths, report: &mut Report) {
    let path = paths.history();
    let name = path.display();
    match health::check(&path) {
        Health::Absent => {}
        Health::Sound => report.ok(format!("The history in {name} is sound")),
        Health::Damaged => report.problem(
            format!("The history in {name} is damaged"),
            "run `pitlane history`, or restart the sampler. All that can be read is kept, and the \
             rest is read again from the logs",
        ),
        Health::Unreadable(error) => report.problem(
            format!("The history in {name} cannot be read: {error:#}"),
            "put that right, or move the file away to begin a new history",
        ),
    }
    for copy in health::damaged_copies(&path) {
        report.note(format!(
            "A damaged history was set aside as {}. You can delete it",
            copy.display()
        ));
    }
}

/// What one look at the machine finds, without the help of a running sampler.
struct Survey {
    board: Board,
    /// There is one for each session on the board, in the same order.
    details: Vec<Detail>,
    /// How desktop notifications are shown, or why they cannot be.
    notifications: anyhow::Result<String>,
}

async fn survey(paths: &Paths, file: SettingsFile) -> anyhow::Result<Survey> {
    let (board, details) = one_look::look(paths, file).await?;
    // The check shows no notification, so there are no clicks to receive.
    let (clicks, _) = tokio::sync::mpsc::channel(1);
    let notifier = Notifier::new(String::new(), clicks);
    let notifications = tokio::task::spawn_blocking(move || notifier.check()).await?;
    Ok(Survey {
        board,
        details,
        notifications,
    })
}

/// Returns the defaults if the settings cannot be used.
fn check_settings(paths: &Paths, overrides: Overrides, report: &mut Report) -> SettingsFile {
    let file = match SettingsFile::open(paths, overrides) {
        Ok(file) => file,
        Err(error) => {
            report.problem(
                format!("{error:#}"),
                "correct that setting; the rest of this report assumes the defaults",
            );
            SettingsFile::defaults()
        }
    };
    if file.path.exists() {
        report.ok(format!("settings from {}", file.path.display()));
    }
    file
}

/// Returns the running sampler's board, if there is a sampler and it answers.
fn check_sampler(paths: &Paths, settings: &Settings, report: &mut Report) -> Option<Board> {
    let Ok(client) = Client::find(paths) else {
        let fix = match block_on(crate::server::listen(&settings.server)) {
            Ok(_) => "run `pitlane`, or `pitlane service install` to keep one running".into(),
            Err(error) => format!("{error:#}; then run `pitlane`"),
        };
        report.problem("no sampler is running", &fix);
        return None;
    };
    match client.board() {
        Ok(board) => {
            report.ok(format!(
                "the sampler answers at {} (PID {})",
                client.instance.url(),
                client.instance.pid
            ));
            if client.instance.is_older() {
                report.problem(
                    "it is an older version",
                    "run `pitlane service install`, or start it anew",
                );
            }
            Some(board)
        }
        Err(error) => {
            report.problem(
                format!("{error:#}"),
                "run `pitlane service stop`, and start it again",
            );
            None
        }
    }
}

/// Reports the problems that the survey found, then those that only the running sampler has.
fn check_health(board: &Board, running: Option<&Board>, report: &mut Report) {
    let fix = "put right what the message names; it clears by itself";
    for problem in &board.health.problems {
        report.problem(problem, fix);
    }
    let Some(running) = running else { return };
    for problem in &running.health.problems {
        if !board.health.problems.contains(problem) && problem != PRIVATE_PROBLEM {
            report.problem(problem, fix);
        }
    }
}
