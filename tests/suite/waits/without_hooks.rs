//! Requests that only a registry entry and a log tell of.

use std::fs::File;
use std::time::{Duration, SystemTime};

use pitlane_shared::{RequestKind, State};
use pitlane_tests::claude::user;
use pitlane_tests::lab::{Lab, append};
use pitlane_tests::{now_ms, timestamp};
use serde_json::json;

use super::{PUSH, busy_claude, register, wait_for_alert, wait_for_approval};

#[test]
fn without_hooks_the_alert_names_a_command_that_is_logged_just_after_the_wait_begins() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let (process, log) = busy_claude(&lab, &sampler);
    register(&log, &process, Some("waiting"));
    let unnamed = sampler.wait_for_state(process.pid(), State::NeedsYou);
    log.call("Bash", PUSH, 9000);
    assert_eq!(wait_for_alert(&sampler), format!("Allow Bash: {PUSH}"));
    assert_eq!(
        wait_for_approval(&sampler, "Bash", PUSH).id,
        unnamed.requests[0].id
    );
}

#[test]
fn without_hooks_the_alert_says_that_a_plan_is_to_be_approved() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let (process, log) = busy_claude(&lab, &sampler);
    register(&log, &process, Some("waiting"));
    let unnamed = sampler.wait_for_state(process.pid(), State::NeedsYou);
    log.write(log.tool_use(
        "plan",
        "ExitPlanMode",
        json!({"plan": "a secret plan"}),
        9000,
    ));
    assert_eq!(wait_for_alert(&sampler), "Approve the plan");
    let requests = sampler
        .wait_for_state(process.pid(), State::NeedsYou)
        .requests;
    assert_eq!(requests.len(), 1);
    assert_eq!(requests[0].id, unnamed.requests[0].id);
    assert_eq!(requests[0].kind, RequestKind::Plan);
    assert_eq!(requests[0].tool.as_deref(), Some("ExitPlanMode"));
}

#[test]
fn a_question_asked_just_before_the_sampler_starts_is_shown_with_no_process() {
    let lab = Lab::default();
    let log = lab.transcript("boxed");
    let asked_at = timestamp(now_ms() - 1000);
    let question = log.tool_use(
        "question",
        "AskUserQuestion",
        json!({"questions": []}),
        9000,
    );
    append(&log.path, log.dated_line(user("choose".into()), &asked_at));
    append(&log.path, log.dated_line(question, &asked_at));
    let file = File::options().append(true).open(&log.path).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(1))
        .unwrap();

    let sampler = lab.serve();
    let asking =
        sampler.wait_for_session("the question", |session| session.state == State::NeedsYou);
    assert_eq!(asking.pid, None);
    assert_eq!(asking.requests.len(), 1);
    assert_eq!(asking.requests[0].kind, RequestKind::Question);
    assert_eq!(asking.requests[0].tool.as_deref(), Some("AskUserQuestion"));

    log.write(user(
        json!([{"type": "tool_result", "tool_use_id": "question"}]),
    ));
    let answered =
        sampler.wait_for_session("the answer", |session| session.state == State::Thinking);
    assert_eq!(answered.id, asking.id);
    assert_eq!(answered.requests, []);
}
