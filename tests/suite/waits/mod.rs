//! A wait is never lost, and never shown under another call's command.

#[cfg(target_os = "linux")]
mod dev_servers;
mod hooked;
mod hooks_and_logs;
mod neighbours;
#[cfg(target_os = "linux")]
mod two_subagents;
mod with_hooks;
mod without_hooks;

use std::fs;
use std::path::PathBuf;

use pitlane_shared::{AlertKind, Board, Request, RequestKind, Session, State, words};
use pitlane_tests::claude::Transcript;
use pitlane_tests::lab::Lab;
use pitlane_tests::process::{Running, start_time};
use pitlane_tests::sampler::Sampler;
use pitlane_tests::{now_ms, timestamp, with_fields};
use serde_json::{Value, json};

const PUSH: &str = "git push --force";
const REMOVE: &str = "rm -rf build";
const THREAD: &str = "01a2ac73-5806-7670-a9e3-000000000001";
/// The context window in a rollout of `write_rollout`.
const ROLLOUT_WINDOW: u64 = 123_000;

/// `record` with the fields of `more`, and without any that is `null`.
fn merged(record: Value, more: Value) -> Value {
    let mut record = with_fields(record, more);
    record
        .as_object_mut()
        .unwrap()
        .retain(|_, value| !value.is_null());
    record
}

/// Waits for a session whose one request is to run `command`, and checks the rest of what it shows.
#[track_caller]
fn wait_for_approval(sampler: &Sampler, tool: &str, command: &str) -> Request {
    let session = sampler.wait_for_session(&format!("a request to run {command}"), |session| {
        summaries(session) == [Some(command)]
    });
    let request = session.requests[0].clone();
    assert_eq!(session.state, State::NeedsYou);
    assert_eq!(session.tool_summary.as_deref(), Some(command));
    assert_eq!(request.kind, RequestKind::Approval);
    assert_eq!(request.tool.as_deref(), Some(tool));
    request
}

fn summaries(session: &Session) -> Vec<Option<&str>> {
    let requests = session.requests.iter();
    requests.map(|request| request.summary.as_deref()).collect()
}

/// Waits for the first alert, which must say what the board says of a wait. Returns that line.
#[track_caller]
fn wait_for_alert(sampler: &Sampler) -> String {
    let board = sampler.wait_for_board("an alert", |board| board.notice.is_some());
    let notice = board.notice.as_ref().unwrap();
    let mut sessions = board.sessions.iter();
    let session = sessions.find(|session| Some(&session.id) == notice.session.as_ref());
    assert_eq!(notice.kind, AlertKind::NeedsYou, "{board:#?}");
    let reason = notice.body.lines().next().unwrap();
    assert_eq!(reason, words::request(session.unwrap()), "{board:#?}");
    reason.to_owned()
}

fn car_of<'a>(board: &'a Board, log: &Transcript) -> Option<&'a Session> {
    let mut sessions = board.sessions.iter();
    sessions.find(|session| session.session_id.as_ref() == Some(&log.id))
}

/// Writes a registry entry as the tested Claude Code does. Its editor extension gives no `status`.
fn register(log: &Transcript, process: &Running, status: Option<&str>) {
    let pid = process.pid();
    let entry = json!({
        "pid": pid, "sessionId": log.id, "cwd": log.cwd, "procStart": start_time(pid),
        "startedAt": now_ms(), "peerFeatures": ["notify_idle"],
    });
    let report = json!({
        "status": status, "waitingFor": "permission prompt",
        "statusUpdatedAt": now_ms(), "promptedAt": now_ms(),
    });
    let entry = match status {
        Some(_) => merged(entry, report),
        None => entry,
    };
    let path = log.registry(pid);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, entry.to_string()).unwrap();
}

/// A Claude Code with no hooks in the project `app`, at work on a prompt.
fn busy_claude(lab: &Lab, sampler: &Sampler) -> (Running, Transcript) {
    let process = lab.agent("claude", "app");
    let log = lab.transcript("app");
    register(&log, &process, Some("busy"));
    log.prompt();
    sampler.wait_for_state(process.pid(), State::Thinking);
    (process, log)
}

/// Writes a Codex rollout with the given events, all dated `at`.
fn write_rollout(lab: &Lab, thread: &str, project: &str, at: i64, events: &[&str]) -> PathBuf {
    let line = |kind: &str, payload: Value| {
        let record = json!({"timestamp": timestamp(at), "type": kind, "payload": payload});
        format!("{record}\n")
    };
    let mut text = line(
        "session_meta",
        json!({"id": thread, "cwd": lab.folder(project)}),
    );
    for event in events {
        text += &line(
            "event_msg",
            json!({"type": event, "model_context_window": ROLLOUT_WINDOW}),
        );
    }
    let name = format!("rollout-2026-12-25T09-00-00-{thread}.jsonl");
    lab.write(format!(".codex/sessions/2026/12/25/{name}"), text)
}
