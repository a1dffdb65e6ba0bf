//! `POST /api/hooks/event` and `pitlane hook`.

use std::io::{Read, Write};
use std::process::Stdio;

use pitlane_shared::{Agent, Evidence, State};
use pitlane_tests::claude::user;
use pitlane_tests::lab::{Lab, built};
use pitlane_tests::process::{Running, Signal};
use serde_json::json;

#[test]
fn any_program_can_be_put_on_the_track_and_is_tracked_until_it_exits() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let one = lab.agent("trainer", "model");
    let other = lab.agent("builder", "site");
    let steps = [
        ("SessionStart", "idle"),
        ("UserPromptSubmit", "thinking"),
        ("PreToolUse", "working"),
        ("Notification", "needs_you"),
        ("PostToolUse", "thinking"),
        ("Error", "error"),
        ("Stop", "idle"),
    ];
    for (event, mascot) in steps {
        assert_eq!(sampler.event(event, one.pid()), mascot, "{event}");
    }
    sampler.hook(json!({"event": "PreToolUse", "pid": other.pid(), "tool": "Compile"}));
    let session = sampler.wait_for_state(other.pid(), State::Tool);
    assert_eq!(session.agent, Agent::Other);
    assert_eq!(session.name, "site");
    assert_eq!(session.current_tool.as_deref(), Some("Compile"));

    sampler.save_by_muting(&session.id, &lab);
    drop(sampler);
    let sampler = lab.serve();
    assert_eq!(
        sampler.board().sessions.len(),
        2,
        "both outlive the restart"
    );
    let gone = one.pid();
    drop(one);
    sampler.wait_for_state(gone, State::Ended);
    assert_eq!(
        sampler.event("Stop", gone),
        "working",
        "the other is still in its tool"
    );
    drop(other);
    sampler.wait_for_sleep();
}

#[test]
fn an_ended_session_stays_ended_until_a_real_new_prompt() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let process = lab.agent("claude", "app");
    let log = lab.transcript("app");
    let hook = |event: &str, reason: &str| {
        sampler.hook(json!({
            "hook_event_name": event,
            "reason": reason,
            "pid": process.pid(),
            "session_id": log.id,
            "transcript_path": log.path,
        }))
    };
    log.answer(1000);
    assert_eq!(
        [
            hook("SessionStart", ""),
            hook("SessionEnd", "clear"),
            hook("SessionEnd", "prompt_input_exit")
        ],
        ["idle", "idle", "sleeping"]
    );
    log.write(user(
        "<local-command-stdout>Bye</local-command-stdout>".into(),
    ));
    assert_eq!(
        [hook("Stop", ""), hook("UserPromptSubmit", "")],
        ["sleeping", "thinking"]
    );
}

#[cfg(unix)]
#[test]
fn a_hook_run_through_shells_joins_its_agent_s_car_and_adds_the_exact_window() {
    let lab = Lab::default();
    let mut claude = lab.claude("app");
    claude.end_turn(50_000);
    let sampler = lab.serve();
    let payload = json!({
        "hook_event_name": "Stop",
        "session_id": claude.log.id,
        "model": "claude-sonnet-4-5",
        "context_window": {"context_window_size": 500_000},
    });
    lab.write("app/payload", payload.to_string());
    claude.process.tell(&format!(
        "run sh -c '{} hook < payload; true'; true",
        built("pitlane").display()
    ));
    let session = sampler.wait_for_session("the window", |session| {
        session.context_window == Some(500_000)
    });
    assert_eq!(session.pid, Some(claude.pid));
    assert_eq!(session.agent, Agent::Claude);
    assert_eq!(sampler.board().sessions.len(), 1);
}

#[test]
fn the_log_puts_right_what_hooks_never_say() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let process = lab.agent("claude", "app");
    let log = lab.transcript("app");
    let hook = |event: &str, kind: &str| {
        sampler.hook(json!({
            "hook_event_name": event,
            "notification_type": kind,
            "pid": process.pid(),
            "session_id": log.id,
            "transcript_path": log.path,
        }))
    };
    hook("UserPromptSubmit", "");
    log.prompt();
    assert_eq!(hook("Notification", "agent_completed"), "thinking");
    assert_eq!(hook("Notification", "permission_prompt"), "needs_you");
    log.call("Bash", "rm -r build", 1000);
    assert_eq!(
        sampler
            .wait_for_session("the call", |session| session.context_tokens.is_some())
            .state,
        State::NeedsYou
    );
    log.write(user("[Request interrupted by user for tool use]".into()));
    let session = sampler.wait_for_state(process.pid(), State::Idle);
    assert_eq!(session.evidence, Evidence::Log);
    assert!(!session.is_unseen);
    assert_eq!(sampler.board().sessions.len(), 1);
}

#[test]
fn a_bad_post_is_refused_with_its_cause() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let deep = format!(
        r#"{{"event":"Stop","pid":1,"x":{}{}}}"#,
        "[".repeat(600),
        "]".repeat(600)
    );
    let cases = [
        ("{", "not a JSON object"),
        ("[]", "not a JSON object"),
        ("{}", "needs an \"event\""),
        (r#"{"event":"Stopp","pid":1}"#, "\"Stopp\" is not an event"),
        (r#"{"event":"Stop","pid":-4}"#, "\"pid\" must be"),
        (r#"{"event":"Stop","pid":1.5}"#, "\"pid\" must be"),
        (r#"{"event":"Stop"}"#, "needs a \"pid\""),
        (&deep, "nested more than 512"),
    ];
    for (body, cause) in cases {
        let answer = sampler.post("/api/hooks/event", body);
        assert!(
            answer.status == 400 && answer.json()["message"].as_str().unwrap().contains(cause),
            "{cause}: {}",
            answer.text()
        );
    }
    let mut connection = std::net::TcpStream::connect(&sampler.address).unwrap();
    write!(
        connection,
        "POST /api/hooks/event HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n\
         Content-Length: 40000000\r\n\r\n",
        sampler.token
    )
    .unwrap();
    let mut status = [0; 12];
    connection.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");
    assert_eq!(sampler.board().sessions.len(), 0);

    let process = lab.agent("worker", "app");
    assert_eq!(
        sampler.hook(json!({
            "event": "PreToolUse",
            "pid": process.pid(),
            "tool_response": "[".repeat(5 << 20),
        })),
        "working"
    );
}

#[test]
fn the_hook_is_silent_and_succeeds_whatever_happens() {
    let lab = Lab::default();
    let check = |arguments: &[&str], input: Option<&[u8]>| {
        let mut hook = Running::start(
            lab.pitlane(arguments)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped()),
        );
        // With no input given, the pipe stays open for good.
        if let Some(input) = input {
            // It may have exited without reading.
            let _ = hook.0.stdin.take().unwrap().write_all(input);
        }
        assert_eq!(hook.exit_code(), Some(0));
        let mut said = String::new();
        let out = hook.0.stdout.take().unwrap();
        let errors = hook.0.stderr.take().unwrap();
        out.chain(errors).read_to_string(&mut said).unwrap();
        assert_eq!(said, "");
    };
    let payload = Some(br#"{"event":"Stop"}"#.as_slice());
    check(&["hook"], payload);
    let sampler = lab.serve();
    check(&["hook"], Some(b"\xff not JSON"));
    check(&["hook", "--from-the-future"], Some(b""));
    check(&["hook"], None);
    #[cfg(unix)]
    {
        sampler.process.signal(Signal::STOP);
        check(&["hook"], payload);
    }
    drop(sampler);
    check(&["hook"], payload);
}

#[test]
fn a_hook_in_the_background_waits_for_a_busy_sender() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let agent = lab.agent("trainer", "app");
    let start = |arguments| Running::start(lab.pitlane(arguments).stdin(Stdio::piped()));
    let mut patient = start(&["hook", "--background"]);
    // Two in a row outlast the usual limit.
    for _ in 0..2 {
        assert_eq!(start(&["hook"]).exit_code(), Some(0));
    }
    patient.tell(&json!({"event": "Notification", "pid": agent.pid()}).to_string());
    patient.close_input();
    sampler.wait_for_state(agent.pid(), State::NeedsYou);
}
