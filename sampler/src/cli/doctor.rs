//! `pitlane doctor`: why an agent does not show, or an alert does not come.

use std::path::Path;
use std::process::ExitCode;

use pitlane_shared::{Agent, AlertSettings, Board, Detail, Session, Switch, words};

use super::say;
use crate::client::Client;
use crate::desktop::{self, Notifier, Sight, Terminal};
use crate::files;
use crate::hooks::{SWITCHED_OFF, Standing, installed_version};
use crate::paths::{self, Paths};
use crate::process::Process;
use crate::service::Service;
use crate::settings::{Overrides, Settings, SettingsFile};
use crate::text::printable;
use crate::{agents, clock, sampler};

#[derive(Default)]
struct Report {
    lines: Vec<String>,
    problems: u64,
}

impl Report {
    fn section(&mut self, title: &str) {
        self.lines.push(format!(
            "{}{title}",
            if self.lines.is_empty() { "" } else { "\n" }
        ));
    }

    fn fine(&mut self, fact: impl AsRef<str>) {
        self.lines
            .push(format!("  ok       {}", printable(fact.as_ref())));
    }

    fn note(&mut self, fact: impl AsRef<str>) {
        self.lines
            .push(format!("  note     {}", printable(fact.as_ref())));
    }

    fn problem(&mut self, fact: impl AsRef<str>, fix: &str) {
        self.problems += 1;
        self.lines.push(format!(
            "  PROBLEM  {}\n           Fix: {}",
            printable(fact.as_ref()),
            printable(fix)
        ));
    }
}

pub fn run(paths: &Paths, overrides: Overrides) -> anyhow::Result<ExitCode> {
    let mut report = Report::default();
    report.section(&format!(
        "Pitlane {} on {}",
        env!("CARGO_PKG_VERSION"),
        std::env::consts::OS
    ));
    let file = SettingsFile::open(paths, overrides).unwrap_or_else(|error| {
        report.problem(
            format!("{error:#}"),
            "correct that setting; the rest of this report assumes the defaults",
        );
        SettingsFile::defaults()
    });
    if file.path.exists() {
        report.fine(format!("settings from {}", file.path.display()));
    }
    let settings = file.current();
    let running = check_sampler(paths, &settings, &mut report)?;
    let (board, details, notifications) = sampler::block_on(async {
        let (board, details) = sampler::look_once(paths, file).await?;
        let notifier = Notifier::new(String::new(), tokio::sync::mpsc::channel(1).0);
        Ok((
            board,
            details,
            tokio::task::spawn_blocking(move || notifier.check()).await?,
        ))
    })?;

    check_folders(&board, running.as_ref(), &mut report);
    report.section("Sessions");
    if board.sessions.is_empty() {
        report.note("no agent of yours is running");
    }
    board
        .sessions
        .iter()
        .zip(&details)
        .for_each(|(session, detail)| {
            check_session(session, detail, running.as_ref(), &mut report)
        });
    check_hooks(paths, &settings, &mut report)?;
    check_alerts(
        running
            .as_ref()
            .map_or(&settings.notify, |board| &board.alerts),
        notifications,
        &mut report,
    );

    say!(
        "{}\n\n{} found. The log is {}.",
        report.lines.join("\n"),
        words::count(report.problems, "problem"),
        paths.log().display()
    )?;
    Ok(if report.problems == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn check_sampler(
    paths: &Paths,
    settings: &Settings,
    report: &mut Report,
) -> anyhow::Result<Option<Board>> {
    let running = Client::find(paths)
        .ok()
        .map(|client| (client.board(), client.instance));
    match &running {
        None => {
            let fix = match sampler::block_on(crate::server::listen(&settings.server)) {
                Ok(_) => "run `pitlane`, or `pitlane service install` to keep one running".into(),
                Err(error) => format!("{error:#}; then run `pitlane`"),
            };
            report.problem("no sampler is running", &fix);
        }
        Some((Ok(_), instance)) => report.fine(format!(
            "the sampler answers at {} (PID {})",
            instance.url(),
            instance.pid
        )),
        Some((Err(error), _)) => report.problem(
            format!("{error:#}"),
            "run `pitlane service stop`, and start it again",
        ),
    }
    report.note(Service::new(paths)?.standing());
    Ok(running.and_then(|(board, _)| board.ok()))
}

fn check_folders(board: &Board, running: Option<&Board>, report: &mut Report) {
    report.section("Folders");
    let mut agents_seen = Vec::new();
    for folder in &board.health.folders {
        let name = format!("{} {}", folder.agent.title(), folder.path);
        if !folder.exists {
            report.note(format!("{name}: not there"));
            continue;
        }
        let trees = agents::of(folder.agent).trees(Path::new(&folder.path));
        let times: Vec<_> = trees
            .iter()
            .flat_map(|(root, _)| files::walk(root, 4))
            .filter_map(|file| files::modified_at(&file))
            .collect();
        let latest = times.iter().max().map(|at| {
            format!(
                ", the latest changed {} ago",
                words::duration(clock::now() - at)
            )
        });
        report.fine(format!(
            "{name}: {}{}",
            words::count(times.len() as u64, "file"),
            latest.unwrap_or_default()
        ));
        if !agents_seen.contains(&folder.agent) {
            agents_seen.push(folder.agent);
            match installed_version(folder.agent) {
                Some([major, minor, patch]) => report.fine(format!(
                    "{} {major}.{minor}.{patch} is on PATH",
                    folder.agent.title()
                )),
                None => report.note(format!(
                    "`{}` is not on PATH, so its version is unknown",
                    folder.agent.key()
                )),
            }
        }
        let its_folders = running
            .map(|running| &running.health.folders)
            .filter(|folders| !folders.is_empty());
        if its_folders.is_some_and(|folders| folders.iter().all(|other| other.path != folder.path))
        {
            report.problem(
                format!("the running sampler does not watch {}", folder.path),
                &format!("add it to folders.{} in the settings", folder.agent.key()),
            );
        }
    }
    if agents_seen.is_empty() {
        report.problem(
            "no agent's folder exists",
            "run an agent once; if its folder is elsewhere, add that under `folders` in the settings",
        );
    }
    let more = running
        .iter()
        .flat_map(|running| &running.health.problems)
        .filter(|problem| {
            !board.health.problems.contains(problem) && *problem != crate::engine::PRIVATE_PROBLEM
        });
    for problem in board.health.problems.iter().chain(more) {
        report.problem(
            problem,
            "put right what the message names; it clears by itself",
        );
    }
    let limit = |name| {
        crate::files::read_small(&Path::new("/proc/sys/fs/inotify").join(name), 64)
            .map(|limit| limit.trim().to_owned())
    };
    if let Some((watches, instances)) = limit("max_user_watches").zip(limit("max_user_instances")) {
        report.fine(format!("inotify allows {watches} watches and {instances} instances; Pitlane takes one instance, and a watch for each project"));
    }
}

fn check_session(session: &Session, detail: &Detail, running: Option<&Board>, report: &mut Report) {
    let pid = session
        .pid
        .map_or("PID unknown".into(), |pid| format!("PID {pid}"));
    let version = detail
        .version
        .as_ref()
        .map(|version| format!(" {version}"))
        .unwrap_or_default();
    let name = format!(
        "{} ({}{version}, {pid})",
        session.name,
        session.agent.title()
    );
    report.fine(format!("{name}: {}", words::label(session)));
    if session.tool_calls.is_none()
        && session.context_tokens.is_none()
        && session.agent != Agent::Other
    {
        report.note(format!("{name} has no log, which is usual until its first prompt; if it has had one, add its folder under `folders` in the settings"));
    }
    detail
        .blind_spot
        .iter()
        .for_each(|spot| report.note(format!("{name}: {spot}")));
    // The running sampler has read the whole log, and this look only its end.
    let same = running
        .into_iter()
        .flat_map(|board| &board.sessions)
        .find(|other| other.session_id == session.session_id && other.pid == session.pid);
    let skipped = same.unwrap_or(session).skipped_lines;
    if skipped > 0 {
        report.note(format!(
            "{name}: {} skipped as damaged or unknown; a newer Pitlane may know them",
            words::count(skipped, "line")
        ));
    }
    if let Some(process) = session.pid.and_then(Process::describe) {
        match Terminal::of(&process, &desktop::System).and_then(|terminal| terminal.look()) {
            Ok(Sight::InFront) => report.fine(format!("{name}: its terminal is in front, so it would not alert now")),
            Ok(Sight::Behind | Sight::Covered) => report.fine(format!("{name}: its terminal is in the background, so it would alert")),
            Ok(Sight::Unknown) => report.note(format!("{name}: nothing here tells whether its terminal is in front, so it rings and notifies, and is never raised")),
            Err(error) => report.problem(format!("{name} stays silent, because the check of its terminal fails: {error:#}"), "make that command work, then run this again"),
        }
    }
}

fn check_hooks(paths: &Paths, settings: &Settings, report: &mut Report) -> anyhow::Result<()> {
    report.section("Hooks (optional)");
    let installers = super::hooks::installers(paths, settings, &[])?;
    if installers.is_empty() {
        report.note("there is no agent to set up");
    }
    for (agent, installer) in installers {
        let (name, install) = (
            format!("{} {}", agent.title(), installer.file().display()),
            format!("run `pitlane hooks install {}`", agent.key()),
        );
        match installer.standing() {
            Ok(Standing::Installed) => report.fine(format!("{name}: installed")),
            Ok(Standing::Absent) if agent == Agent::Claude => report.note(format!(
                "{name}: not installed; they would add the exact context window"
            )),
            Ok(Standing::Absent) => report.note(format!(
                "{name}: not installed; to see every prompt for approval, {install}"
            )),
            Ok(Standing::SwitchedOff) => {
                report.note(format!("{name}: installed, but {SWITCHED_OFF}"))
            }
            Ok(Standing::Broken(why)) => report.problem(format!("{name}: {why}"), &install),
            Err(error) => report.problem(
                format!("{name}: {error:#}"),
                "correct the file; its agent may not be able to read it either",
            ),
        }
    }
    Ok(())
}

fn check_alerts(
    alerts: &AlertSettings,
    notifications: anyhow::Result<String>,
    report: &mut Report,
) {
    report.section("Alerts");
    match alerts.snoozed_until {
        _ if !alerts.is_on(Switch::Enabled) => {
            report.note("alerts are switched off, in the dashboard or by notify.enabled")
        }
        Some(until) => report.note(format!(
            "alerts are snoozed for another {}",
            words::duration(until - clock::now())
        )),
        None => report.fine(format!(
            "alerts are on, for turns of {} or more",
            words::duration(alerts.threshold_ms)
        )),
    }
    if !alerts.off.is_empty() {
        report.note(format!(
            "switched off: {}",
            serde_json::to_string(&alerts.off)
                .unwrap_or_default()
                .replace(['[', ']', '"'], "")
                .replace(',', ", ")
        ));
    }
    match notifications {
        Ok(how) => report.fine(format!("notifications: {how}")),
        Err(error) if desktop::is_present() => report.problem(
            format!("no desktop notifications: {error:#}"),
            "start a notification daemon, such as dunst or mako",
        ),
        Err(error) => report.note(format!(
            "no desktop notifications: {error:#}; the dashboard can show the browser's"
        )),
    }
    report.note(format!(
        "focus: {}",
        desktop::abilities(&paths::variable, &desktop::System)
    ));
}
