//! One subagent asks while another runs a command.

use pitlane_shared::State;
use pitlane_tests::claude::{Transcript, user};
use pitlane_tests::lab::{Lab, append};
use pitlane_tests::process::Running;
use pitlane_tests::sampler::Sampler;
use pitlane_tests::wait_for;
use serde_json::{Value, json};

use super::{REMOVE, busy_claude, merged, register, summaries, wait_for_alert, wait_for_approval};

/// It runs for as long as its file exists.
const SLOW: &str = "sh slow.sh";

/// A Claude Code with no hooks, whose subagent `runner` is running [`SLOW`]. Its subagent
/// `asker` has made no call yet.
fn start(lab: &Lab, sampler: &Sampler) -> (Running, Transcript) {
    let (mut process, log) = busy_claude(lab, sampler);
    for name in ["runner", "asker"] {
        log.write(log.tool_use(name, "Agent", json!({"description": name}), 9000));
        let result = user(json!([{"type": "tool_result", "tool_use_id": name}]));
        let launch = json!({"isAsync": true, "agentId": name, "description": name});
        log.write(merged(result, json!({"toolUseResult": launch})));
        write_as(&log, name, user("do your part".into()));
    }
    sampler.wait_for_session("two subagents", |session| session.subagents == 2);
    lab.write(
        "app/slow.sh",
        "touch started; while [ -e slow.sh ]; do sleep 0.2; done",
    );
    call_as(&log, "runner", SLOW);
    process.tell(&format!("run {SLOW}"));
    wait_for("the command to run", || lab.path("app/started").exists());
    (process, log)
}

fn write_as(log: &Transcript, subagent: &str, record: Value) {
    let folder = log.path.with_extension("").join("subagents");
    let record = merged(record, json!({"isSidechain": true, "agentId": subagent}));
    append(
        &folder.join(format!("agent-{subagent}.jsonl")),
        log.line(record),
    );
}

fn call_as(log: &Transcript, subagent: &str, command: &str) {
    let id = format!("call_of_{subagent}");
    write_as(
        log,
        subagent,
        log.tool_use(&id, "Bash", json!({"command": command}), 9000),
    );
}

#[test]
fn without_hooks_the_alert_names_the_command_that_is_not_running() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let (process, log) = start(&lab, &sampler);
    call_as(&log, "asker", REMOVE);
    register(&log, &process, Some("waiting"));
    assert_eq!(wait_for_alert(&sampler), format!("Allow Bash: {REMOVE}"));
    wait_for_approval(&sampler, "Bash", REMOVE);
}

#[test]
fn no_command_is_named_until_the_one_asked_about_is_in_a_log() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let (process, log) = start(&lab, &sampler);
    register(&log, &process, Some("waiting"));
    assert_eq!(wait_for_alert(&sampler), "Asks for permission");
    let unnamed = sampler.wait_for_state(process.pid(), State::NeedsYou);
    assert_eq!(summaries(&unnamed), [None]);

    call_as(&log, "asker", REMOVE);
    let named = wait_for_approval(&sampler, "Bash", REMOVE);
    assert_eq!(named.id, unnamed.requests[0].id);
    sampler.wait_for_notice("the correction", |notice| notice.body.contains(REMOVE));
}
