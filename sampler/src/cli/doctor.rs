//! `pitlane doctor`: why an agent does not show, or an alert does not come.
//!
//! It makes a board of its own from one look at the machine. If a sampler is running, it compares
//! that with the sampler's board, which is called `running` throughout.

use crate::run::runtime::block_on;
use pitlane_host::environment;
use std::path::Path;
use std::process::ExitCode;

use pitlane_shared::{AlertSettings, Board, Detail, Session, Switch, WatchedFolder, words};

use super::answering::AnsweringSetup;
use super::hooks::{AgentInstaller, installed_version, installers};
use super::output::say;
use crate::client::Client;
use crate::run::one_look;
use crate::service::Service;
use crate::settings::{Overrides, Settings, SettingsFile};
use crate::state::paths::Paths;
use pitlane_agents::all;
use pitlane_agents::hooks::{SWITCHED_OFF, Standing};
use pitlane_agents::kit::files;
use pitlane_core::agent::Description;
use pitlane_core::alerts::rules::Visibility;
use pitlane_core::privacy::PRIVATE_PROBLEM;
use pitlane_core::process::Process;
use pitlane_core::text::printable;
use pitlane_history::health::{self, Health};
use pitlane_host::clock;
use pitlane_host::desktop::{self, Notifier, Terminal};
use pitlane_host::desktop::{LocalMachine, Machine};
use pitlane_host::os;

/// An agent's files are counted down to so many levels of subfolders.
const FOLDER_DEPTH: usize = 4;

pub fn run(paths: &Paths, overrides: Overrides) -> anyhow::Result<ExitCode> {
    let mut report = Report::default();
    report.section(&format!(
        "Pitlane {} on {}",
        env!("CARGO_PKG_VERSION"),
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
    check_folders(&survey.board, &settings, running, &mut report);
    check_sessions(&survey, running, &mut report);
    check_hooks(paths, &settings, &mut report)?;
    let alerts = running.map_or(&settings.notify, |board| &board.alerts);
    check_alerts(alerts, survey.notifications, &mut report);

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

#[derive(Default)]
struct Report {
    lines: Vec<String>,
    problems: u64,
}

impl Report {
    fn section(&mut self, title: &str) {
        let gap = if self.lines.is_empty() { "" } else { "\n" };
        self.lines.push(format!("{gap}{title}"));
    }

    fn ok(&mut self, fact: impl AsRef<str>) {
        let fact = printable(fact.as_ref());
        self.lines.push(format!("  ok       {fact}"));
    }

    fn note(&mut self, fact: impl AsRef<str>) {
        let fact = printable(fact.as_ref());
        self.lines.push(format!("  note     {fact}"));
    }

    fn problem(&mut self, fact: impl AsRef<str>, fix: &str) {
        let fact = printable(fact.as_ref());
        let fix = printable(fix);
        self.lines.push(format!("  PROBLEM  {fact}"));
        self.lines.push(format!("           Fix: {fix}"));
        self.problems += 1;
    }
}

fn check_history(paths: &Paths, report: &mut Report) {
    let path = paths.history();
    let name = path.display();
    match health::check(&path) {
        Health::Absent => {}
        Health::Sound => report.ok(format!("The history in {name} is sound")),
        Health::Damaged => report.problem(
            format!("The history in {name} is damaged"),
            "run `pitlane history`, or restart the sampler. All that can be read is kept, and the rest is read again from the logs",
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

fn check_folders(board: &Board, settings: &Settings, running: Option<&Board>, report: &mut Report) {
    report.section("Folders");
    let mut agents_seen = Vec::new();
    for folder in &board.health.folders {
        let agent = all::by_id(&folder.agent_id).description;
        let name = format!("{} {}", agent.title, folder.path);
        if !folder.exists {
            // An agent that the settings say nothing of is simply not installed.
            if !settings.further_folders(agent.id).is_empty() {
                report.note(format!("{name}: not there"));
            }
            continue;
        }
        report.ok(format!("{name}: {}", describe_files(folder)));
        if !agents_seen.contains(&agent) {
            agents_seen.push(agent);
            check_version(agent, report);
        }
        if let Some(running) = running {
            check_is_watched(folder, running, report);
        }
    }
    if agents_seen.is_empty() {
        report.problem(
            "no agent's folder exists",
            "run an agent once; if its folder is elsewhere, add that under `folders` in the \
             settings",
        );
    }
    check_inotify(report);
}

/// Says how many files the folder has, and when the latest of them changed.
fn describe_files(folder: &WatchedFolder) -> String {
    let trees = all::by_id(&folder.agent_id)
        .description
        .watched_folders(Path::new(&folder.path));
    let change_times: Vec<_> = trees
        .iter()
        .flat_map(|(root, _)| files::walk(root, FOLDER_DEPTH))
        .filter_map(|file| files::modified_at(&file))
        .collect();
    let count = words::count(change_times.len() as u64, "file");
    let Some(latest) = change_times.iter().max() else {
        return count;
    };
    let age = words::duration(clock::now() - latest);
    format!("{count}, the latest changed {age} ago")
}

fn check_version(agent: &Description, report: &mut Report) {
    match installed_version(agent.id) {
        Some([major, minor, patch]) => {
            let version = format!("{major}.{minor}.{patch}");
            report.ok(format!("{} {version} is on PATH", agent.title));
            if agent.is_untested(&version) {
                let tested = agent.tested_version;
                report.note(format!(
                    "that is newer than {tested}, the latest that this Pitlane was tested with"
                ));
            }
        }
        None => report.note(format!(
            "`{}` is not on PATH, so its version is unknown",
            agent.id
        )),
    }
}

/// If the running sampler lists no folders at all, nothing is concluded.
fn check_is_watched(folder: &WatchedFolder, running: &Board, report: &mut Report) {
    let watched = &running.health.folders;
    let is_watched = watched.iter().any(|other| other.path == folder.path);
    if !is_watched && !watched.is_empty() {
        report.problem(
            format!("the running sampler does not watch {}", folder.path),
            &format!("add it to folders.{} in the settings", folder.agent_id),
        );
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

fn check_inotify(report: &mut Report) {
    if let Some((watches, instances)) = os::watch_limits() {
        report.ok(format!(
            "inotify allows {watches} watches and {instances} instances; \
             Pitlane takes one instance, and a watch for each project"
        ));
    }
}

fn check_sessions(survey: &Survey, running: Option<&Board>, report: &mut Report) {
    report.section("Sessions");
    if survey.board.sessions.is_empty() {
        report.note("no agent of yours is running");
    }
    for (session, detail) in survey.board.sessions.iter().zip(&survey.details) {
        check_session(session, detail, running, report);
    }
}

fn check_session(session: &Session, detail: &Detail, running: Option<&Board>, report: &mut Report) {
    let name = describe_session(session, detail);
    report.ok(format!("{name}: {}", words::label(session)));
    let has_log = session.tool_calls.is_some() || session.context_tokens.is_some();
    if !has_log && !all::by_id(&session.agent_id).description.is_other() {
        report.note(format!(
            "{name} has no log, which is usual until its first prompt; \
             if it has had one, add its folder under `folders` in the settings"
        ));
    }
    if let Some(blind_spot) = &detail.blind_spot {
        report.note(format!("{name}: {blind_spot}"));
    }
    let skipped = skipped_lines(session, running);
    if skipped > 0 {
        report.note(format!(
            "{name}: {} skipped as damaged or too long",
            words::count(skipped, "line")
        ));
    }
    if let Some(process) = session.pid.and_then(|pid| LocalMachine.describe(pid)) {
        check_terminal(&name, &process, report);
    }
}

fn describe_session(session: &Session, detail: &Detail) -> String {
    let agent = match &detail.version {
        Some(version) => format!("{} {version}", session.agent_name()),
        None => session.agent_name().to_owned(),
    };
    let pid = match session.pid {
        Some(pid) => format!("PID {pid}"),
        None => "PID unknown".to_owned(),
    };
    format!("{} ({agent}, {pid})", session.name)
}

/// Prefers the running sampler's count, because it has read the whole log and the survey has read
/// only the end.
fn skipped_lines(session: &Session, running: Option<&Board>) -> u64 {
    let is_same =
        |other: &&Session| other.session_id == session.session_id && other.pid == session.pid;
    let in_running = running.and_then(|board| board.sessions.iter().find(is_same));
    in_running.unwrap_or(session).skipped_lines
}

fn check_terminal(name: &str, process: &Process, report: &mut Report) {
    let desk = Terminal::of(process, &LocalMachine).and_then(|terminal| terminal.desk());
    match desk.map(|desk| desk.visibility) {
        Ok(Visibility::InFront) => report.ok(format!(
            "{name}: its terminal is in front, so it would alert only once you are away"
        )),
        Ok(Visibility::Behind | Visibility::Covered) => report.ok(format!(
            "{name}: its terminal is in the background, so it would alert"
        )),
        Ok(Visibility::Unknown) => report.note(format!(
            "{name}: nothing here tells whether its terminal is in front, \
             so it rings and notifies, and is never raised"
        )),
        Err(error) => report.problem(
            format!("{name} alerts even while you watch it, because the check of its terminal fails: {error:#}"),
            "make that command work, then run this again",
        ),
    }
}

fn check_hooks(paths: &Paths, settings: &Settings, report: &mut Report) -> anyhow::Result<()> {
    report.section("Hooks (optional)");
    let installers = installers(paths, settings, &[])?;
    if installers.is_empty() {
        report.note("there is no agent to set up");
    }
    for AgentInstaller {
        agent,
        home,
        installer,
    } in installers
    {
        check_answering(
            &AnsweringSetup {
                agent,
                home: &home,
                paths,
            },
            report,
        );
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
    let (title, id) = (setup.agent.description.title, setup.agent.description.id);
    match setup.standing() {
        None => {}
        Some(Ok(())) => report.ok(format!("{title}: answering is on")),
        Some(Err(why)) => report.problem(
            format!("{title}: {why}"),
            &format!("run `pitlane hooks install --answer {id}`"),
        ),
    }
}

fn check_alerts(
    alerts: &AlertSettings,
    notifications: anyhow::Result<String>,
    report: &mut Report,
) {
    report.section("Alerts");
    check_switches(alerts, report);
    match notifications {
        Ok(how) => report.ok(format!("notifications: {how}")),
        Err(error) if alerts.is_on(Switch::Enabled) && desktop::is_present_for(None) => report
            .problem(
                format!("no desktop notifications: {error:#}"),
                desktop::HOW_TO_GET_NOTIFICATIONS,
            ),
        Err(error) => report.note(format!(
            "no desktop notifications: {error:#}; the dashboard can show the browser's"
        )),
    }
    let abilities = desktop::abilities(&environment::variable, &LocalMachine);
    report.note(format!("focus: {abilities}"));
}

fn check_switches(alerts: &AlertSettings, report: &mut Report) {
    if !alerts.is_on(Switch::Enabled) {
        report.note("alerts are switched off, in the dashboard or by notify.enabled");
    } else if let Some(until) = alerts.snoozed_until {
        let remaining = words::duration(until - clock::now());
        report.note(format!("alerts are snoozed for another {remaining}"));
    } else {
        let threshold = words::duration(alerts.threshold_ms);
        report.ok(format!("alerts are on, for turns of {threshold} or more"));
    }
    if !alerts.off.is_empty() {
        // The switches are listed by the names that they have in JSON.
        let json = serde_json::to_string(&alerts.off).unwrap_or_default();
        let names = json.replace(['[', ']', '"'], "").replace(',', ", ");
        report.note(format!("switched off: {names}"));
    }
}
