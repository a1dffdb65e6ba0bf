//! What is particular to Windows: consoles in front, names without case, and hooks in its shells.

use std::os::windows::process::CommandExt;
use std::process::Stdio;

use pitlane_shared::{Evidence, State};
use pitlane_tests::claude::Claude;
use pitlane_tests::lab::Lab;
use pitlane_tests::process::Running;
use pitlane_tests::{wait_for, wait_to_see, wait_until};
use serde_json::{Value, json};

const CREATE_NEW_CONSOLE: u32 = 0x10;

/// A stand-in in a console window of its own, and that window's id.
fn in_console(lab: &Lab, project: &str) -> (Claude, String) {
    let mut command = lab.stand_in_command("claude");
    command.current_dir(lab.folder(project));
    let process = Running::start(command.creation_flags(CREATE_NEW_CONSOLE));
    let pid = process.pid();
    let log = lab.transcript(project);
    log.register(pid, "idle");
    let window = wait_until("its window", || {
        let listing = listing(lab, pid);
        listing["console"].as_str().map(String::from).ok_or(listing)
    });
    (Claude { process, log, pid }, window)
}

fn listing(lab: &Lab, pid: u32) -> Value {
    let listing = lab.cli(&["desktop-helper", "windows", &pid.to_string()]);
    serde_json::from_str(&listing.succeeded()).unwrap()
}

fn window_in_front(lab: &Lab, pid: u32) -> String {
    let listing = listing(lab, pid);
    let mut windows = listing["windows"].as_array().unwrap().iter();
    let front = windows.find(|window| window["is_focused"] == true);
    front
        .and_then(|window| window["id"].as_str())
        .unwrap_or_default()
        .into()
}

#[test]
fn the_console_in_front_is_silent_another_alerts_and_going_there_raises_it() {
    let lab = Lab::default();
    lab.configure("notify: {away_after: 24h}");
    let (watched, watched_window) = in_console(&lab, "watched");
    let (hidden, hidden_window) = in_console(&lab, "hidden");
    let sampler = lab.serve();
    sampler.wait_for_board("both", |board| board.sessions.len() == 2);
    lab.cli(&["focus", "watched"]).succeeded();
    wait_to_see(watched_window, || window_in_front(&lab, watched.pid));

    watched.ask_to_run("dir");
    wait_for("it to be held", || lab.has_held_alert());
    hidden.ask_to_run("dir");
    let board = sampler.wait_for_board("an alert", |board| !board.notices.is_empty());
    let titles = Vec::from_iter(board.notices.iter().map(|notice| &notice.title));
    assert_eq!(titles, ["hidden needs you"]);

    assert_eq!(
        lab.cli(&["focus", "hidden"]).succeeded(),
        "Went to hidden.\n"
    );
    wait_to_see(hidden_window, || window_in_front(&lab, hidden.pid));
}

#[test]
fn a_program_s_name_has_no_case() {
    let lab = Lab::default();
    let shouted = lab.path("bin/CLAUDE.EXE");
    std::fs::rename(lab.stand_in("other"), &shouted).unwrap();
    let process = Running::start(lab.command(shouted).stdin(Stdio::piped()));
    let session = lab.serve().wait_for_state(process.pid(), State::Idle);
    assert_eq!(session.evidence, Evidence::Process);
}

#[test]
fn a_hook_runs_from_a_path_with_spaces_and_other_alphabets() {
    let mut lab = Lab::default();
    lab.set("STAND_IN_VERSION", "2.1.358");
    let mut claude = lab.claude("проект 1");
    let program = lab.install_in("Zoë O'Neil/Мои программы/R&D");
    lab.run(lab.command(program).args(["hooks", "install"]))
        .succeeded();
    let settings: Value = serde_json::from_str(&lab.read(".claude/settings.json")).unwrap();
    let hook = settings["hooks"]["PermissionRequest"][0]["hooks"][0]["command"]
        .as_str()
        .unwrap();
    let sampler = lab.serve();
    sampler.wait_for_state(claude.pid, State::Idle);

    claude.begin_turn();
    claude.set_status("waiting");
    sampler.wait_for_state(claude.pid, State::NeedsYou);
    let payload = json!({
        "hook_event_name": "PermissionRequest",
        "session_id": claude.log.id,
        "tool_name": "Bash",
        "tool_input": {"command": "echo 日本語"},
    });
    lab.write("проект 1/payload", payload.to_string());
    claude.process.tell(&format!("run {hook} < payload"));
    let session = sampler.wait_for_session("its command", |session| session.tool_summary.is_some());
    assert_eq!(session.name, "проект 1");
    assert_eq!(session.tool_summary.as_deref(), Some("echo 日本語"));
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let lab = Lab::default();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ran = lab.run(lab.pitlane(&["completions", "powershell"]).stdout(writer));
    assert_eq!(ran.code, Some(0));
    assert_eq!(ran.errors, String::new());
}
