//! What release 7233a07 offered and stored still works. Its own output is in
//! `tests/fixtures/released`.

use std::path::{Path, PathBuf};

use pitlane_shared::{State, Switch};
#[cfg(target_os = "linux")]
use pitlane_tests::broker::{Broker, PASSWORD};
use pitlane_tests::lab::{Lab, STATE_FOLDER};
use pitlane_tests::process::start_time;
use pitlane_tests::{wait_for_value, wait_to_see, wait_until};
use serde_json::{Value, json};

fn fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("fixtures/released")
        .join(name)
}

fn fixture(name: &str) -> String {
    std::fs::read_to_string(fixture_path(name)).unwrap()
}

/// The places in `released` that `current` lacks, or holds another type of value at. Any field may
/// be `null`.
fn missing_fields(released: &Value, current: Option<&Value>, place: &str) -> Vec<String> {
    match (released, current) {
        (_, None) => vec![place.to_owned()],
        (Value::Null, _) | (_, Some(Value::Null)) => Vec::new(),
        (Value::Object(fields), Some(current)) => fields
            .iter()
            .flat_map(|(name, field)| {
                missing_fields(field, current.get(name), &format!("{place}.{name}"))
            })
            .collect(),
        (Value::Array(items), Some(current)) if !items.is_empty() && !items[0].is_string() => {
            missing_fields(&items[0], current.get(0), &format!("{place}[0]"))
        }
        (_, Some(current))
            if std::mem::discriminant(released) == std::mem::discriminant(current) =>
        {
            Vec::new()
        }
        _ => vec![place.to_owned()],
    }
}

#[test]
fn every_command_and_flag_is_still_there() {
    let lab = Lab::default();
    for line in fixture("commands.txt").lines() {
        let (command, words) = line.split_once(':').unwrap();
        let arguments: &[&str] = if command == "pitlane" {
            &["--help"]
        } else {
            &[command, "--help"]
        };
        let help = lab.cli(arguments).succeeded();
        for word in words.split_whitespace() {
            assert!(
                help.split([' ', '\n', ',', ':'])
                    .any(|offered| offered == word),
                "{command} {word}"
            );
        }
    }
}

#[test]
fn every_setting_still_means_the_same() {
    let lab = Lab::default();
    lab.configure(fixture("config.yaml"));
    let printed = lab.cli(&["config"]).succeeded();
    let mut current = printed.lines();
    for line in fixture("config-in-force.txt").lines() {
        assert!(
            current.any(|other| other == line),
            "{line} is not in its place in {printed}"
        );
    }
}

#[test]
fn every_route_still_gives_its_fields() {
    let lab = Lab::default();
    let released: Value = serde_json::from_str(&fixture("answers.json")).unwrap();
    let sampler = lab.serve();
    let process = lab.agent("trainer", "app");
    let pid = process.pid();
    sampler.hook(json!({"event": "UserPromptSubmit", "pid": pid, "session_id": "run-1"}));
    sampler.hook(json!({"event": "PreToolUse", "pid": pid, "tool": "Bash"}));
    let posted = sampler
        .post(
            "/api/hooks/event",
            json!({"event": "Notification", "pid": pid}).to_string(),
        )
        .json();
    assert_eq!(posted, released["/api/hooks/event"]);
    assert_eq!(
        sampler.command(json!({"type": "set_threshold", "ms": 9000})),
        released["/api/command"]
    );

    for route in ["/api/state", "/api/sessions/c1", "/api/history"] {
        let missing = || missing_fields(&released[route], Some(&sampler.get(route).json()), "");
        wait_for_value(route, missing, Vec::is_empty);
    }
    let metrics = sampler.get("/metrics").text();
    for series in released["/metrics"].as_array().unwrap() {
        assert!(
            metrics.contains(&format!("\n{} ", series.as_str().unwrap())),
            "{series}"
        );
    }
}

#[cfg(all(target_os = "linux", not(feature = "portable")))]
#[test]
fn the_state_folder_opens_whole() {
    let lab = Lab::default();
    let process = lab.agent("trainer", "app");
    let start: u64 = start_time(process.pid()).unwrap().parse().unwrap();
    let statistics = lab.read("/proc/stat");
    let booted_at = statistics
        .lines()
        .find_map(|line| line.strip_prefix("btime "))
        .unwrap();
    let mut tracked: Value = serde_json::from_str(&fixture("state/tracked.json")).unwrap();
    tracked[0] = booted_at.parse::<u64>().unwrap().into();
    tracked[1][0]["key"]["Process"] = json!({"pid": process.pid(), "start": start});
    tracked[1][0]["hint"]["process"] = json!({"pid": process.pid(), "start": start});
    lab.write(format!("{STATE_FOLDER}/tracked.json"), tracked.to_string());
    lab.write(
        format!("{STATE_FOLDER}/preferences.json"),
        fixture("state/preferences.json"),
    );
    lab.write(
        format!("{STATE_FOLDER}/machine.json"),
        fixture("state/machine.json"),
    );
    lab.write(format!("{STATE_FOLDER}/token"), "released\n");

    let broker = Broker::start();
    let sampler = broker.serve(&lab, "box", PASSWORD);
    let session = sampler.wait_for_state(process.pid(), State::Idle);
    assert_eq!(session.session_id.as_deref(), Some("run-1"));
    assert_eq!(session.cwd.as_deref(), Some("/projects/app"));
    let alerts = sampler.board().alerts;
    assert_eq!(alerts.off, [Switch::Beep]);
    assert_eq!(alerts.threshold_ms, 9000);
    assert_eq!(sampler.token, "released");

    let listener = Lab::default();
    broker
        .serve(&listener, "other", PASSWORD)
        .wait_for_session("box", |seen| seen.host == "box");
    assert_eq!(
        lab.read(format!("{STATE_FOLDER}/machine.json")),
        fixture("state/machine.json")
    );
}

#[test]
fn hooks_that_it_installed_come_out_to_the_byte() {
    let lab = Lab::default();
    let file = json!(lab.path(".claude/settings.json")).to_string();
    let receipts = fixture("state/hooks.json").replace("\"{home}/.claude/settings.json\"", &file);
    lab.write(format!("{STATE_FOLDER}/hooks.json"), &receipts);
    let receipts: Value = serde_json::from_str(&receipts).unwrap();
    let (file, receipt) = receipts.as_object().unwrap().iter().next().unwrap();
    lab.write(file, receipt["after"].as_str().unwrap());
    lab.cli(&["hooks", "uninstall", "claude"]).succeeded();
    assert_eq!(lab.read(file), receipt["before"].as_str().unwrap());
}

#[cfg(target_os = "linux")]
#[test]
fn its_messages_to_other_hosts_are_understood() {
    let lab = Lab::default();
    let released: Value = serde_json::from_str(&fixture("answers.json")).unwrap();
    let session = &released["/api/state"]["sessions"][0];
    let message =
        json!({"v": 1, "host": "box", "run": 7, "now": session["stateSince"], "session": session});
    let broker = Broker::start();
    let sampler = broker.serve(&lab, "here", PASSWORD);
    let mut publisher = broker.publisher();
    let heard = wait_until("its session", || {
        publisher.publish("pitlane.box.0000002a.1", &message.to_string());
        sampler.board().sessions.pop().ok_or("none yet")
    });
    assert_eq!(heard.state, State::NeedsYou);
    assert_eq!(heard.host, "box");
}

#[test]
fn every_event_that_it_took_is_still_taken_from_any_sender() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let process = lab.agent("trainer", "app");
    let events = [
        ("SessionStart", "idle"),
        ("BeforeAgent", "thinking"),
        ("BeforeTool", "working"),
        ("PermissionRequest", "needs_you"),
        ("Answered", "working"),
        ("AfterTool", "thinking"),
        ("SubagentStart", "working"),
        ("SubagentStop", "thinking"),
        ("AfterAgent", "idle"),
        ("UserPromptSubmit", "thinking"),
        ("PreToolUse", "working"),
        ("PostToolUseFailure", "thinking"),
        ("StopFailure", "error"),
        ("UserPromptSubmit", "thinking"),
        ("Interrupt", "idle"),
    ];
    for key in ["event", "hook_event_name"] {
        for (event, mascot) in events {
            let subagent = event.starts_with("Subagent").then_some("helper");
            sampler.hook(
                json!({key: event, "pid": process.pid(), "agent": "other", "agent_id": subagent}),
            );
            wait_to_see(mascot, || {
                sampler.get("/api/state").json()["mascot"]["state"].clone()
            });
        }
    }
}
