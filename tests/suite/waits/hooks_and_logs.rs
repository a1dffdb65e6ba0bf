//! Requests where both hooks and a log tell of a session.

use pitlane_shared::State;
use pitlane_tests::claude::user;
use pitlane_tests::{HOUR_MS, now_ms, timestamp};
use serde_json::json;

use super::hooked::{Dialect, Hooked};
use super::{PUSH, ROLLOUT_WINDOW, THREAD, car_of, register, wait_for_alert, write_rollout};

/// Gives the agent a log whose one turn ended at `at`, and waits until that has been read.
fn log_a_finished_turn(agent: &mut Hooked, at: i64) {
    let lab = &agent.lab;
    let date = timestamp(at);
    let path = match agent.dialect {
        Dialect::Codex => write_rollout(lab, THREAD, "app", at, &["task_started", "task_complete"]),
        Dialect::Gemini => {
            let records = [
                json!({"sessionId": THREAD, "projectHash": "0", "startTime": date}),
                json!({"id": "1", "timestamp": date, "type": "user", "content": [{"text": "go"}]}),
                json!({
                    "id": "2",
                    "timestamp": date,
                    "type": "gemini",
                    "content": "done",
                    "tokens": {"input": 2000, "total": 2000},
                }),
            ];
            lab.write(
                ".gemini/tmp/app/.project_root",
                lab.path("app").to_str().unwrap(),
            );
            let text = records.map(|record| format!("{record}\n")).concat();
            lab.write(
                ".gemini/tmp/app/chats/session-2026-12-25T09-00-01a2ac73.jsonl",
                text,
            )
        }
        _ => {
            let log = lab.transcript("app");
            let prompt = log.dated_line(user("go".into()), &date);
            agent.session_id = log.id.clone();
            lab.write(
                &log.path,
                prompt + &log.dated_line(log.answer_record(2000), &date),
            )
        }
    };
    agent.log = Some(path);
    agent.post("SessionStart", json!({}));
    agent
        .sampler
        .wait_for_session("the log to be read", |session| {
            let is_read =
                session.context_tokens.is_some() || session.context_window == Some(ROLLOUT_WINDOW);
            is_read && session.state == State::Idle
        });
}

#[test]
fn a_request_is_shown_although_the_log_is_dated_an_hour_ahead() {
    for dialect in [Dialect::Claude, Dialect::Codex, Dialect::Gemini] {
        let mut agent = Hooked::start(dialect);
        log_a_finished_turn(&mut agent, now_ms() + HOUR_MS);
        assert_eq!(agent.ask_about(&agent.command("call_1", PUSH)), "needs_you");
        let request = agent.wait_for_approval(PUSH);
        assert!(request.since <= now_ms());
        assert!(wait_for_alert(&agent.sampler).ends_with(PUSH));
    }
}

#[test]
fn the_log_and_hooks_decide_where_a_registry_entry_has_no_status() {
    let mut claude = Hooked::start(Dialect::Claude);
    let log = claude.lab.transcript("app");
    claude.session_id = log.id.clone();
    claude.log = Some(log.path.clone());
    register(&log, &claude.process, None);
    claude
        .sampler
        .wait_for_board("the entry", |board| car_of(board, &log).is_some());
    claude.wait_for_state(State::Idle);

    log.prompt();
    claude.wait_for_state(State::Thinking);
    log.call("Bash", PUSH, 9000);
    claude.wait_for_state(State::Tool);
    claude.ask_about(&claude.command("call_1", PUSH));
    claude.wait_for_approval(PUSH);
    assert_eq!(
        wait_for_alert(&claude.sampler),
        format!("Allow Bash: {PUSH}")
    );

    log.result();
    assert_eq!(claude.wait_for_state(State::Thinking).requests, []);
    log.answer(9500);
    assert!(claude.wait_for_state(State::Idle).is_done());
}
