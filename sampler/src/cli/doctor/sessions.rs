//! What is known of each running session, and whether it would alert.

use pitlane_agents::all;
use pitlane_core::alerts::rules::Visibility;
use pitlane_core::process::Process;
use pitlane_host::desktop::{LocalMachine, Machine, Terminal};
use pitlane_shared::{Board, Detail, Session, words};

use super::report::Report;

pub fn check(board: &Board, details: &[Detail], running: Option<&Board>, report: &mut Report) {
    report.section("Sessions");
    if board.sessions.is_empty() {
        report.note("no agent of yours is running");
    }
    for (session, detail) in board.sessions.iter().zip(details) {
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
            format!(
                "{name} alerts even while you watch it, because the check of its terminal \
                 fails: {error:#}"
            ),
            "make that command work, then run this again",
        ),
    }
}
