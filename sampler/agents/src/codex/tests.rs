use pitlane_core::event::Outcome;
use serde_json::{Value, json};

use super::Codex;
use crate::kit::testing::{assert_any_chunking_reads_the_same, read};

fn event(payload: Value) -> Value {
    json!({"type": "event_msg", "payload": payload})
}

fn turn() -> Vec<Value> {
    let usage = json!({
        "input_tokens": 900,
        "cached_input_tokens": 400,
        "output_tokens": 100,
        "total_tokens": 1000,
    });
    let count = event(json!({
        "type": "token_count",
        "info": {"last_token_usage": usage, "total_token_usage": usage},
        "rate_limits": {"primary": {"used_percent": 41.5, "window_minutes": 300, "resets_at": 7}},
    }));
    vec![
        json!({"type": "session_meta", "payload": {"id": "own", "cwd": "/é"}}),
        json!({"type": "session_meta", "payload": {"id": "forked-from", "cwd": "/other"}}),
        event(json!({"type": "task_started", "turn_id": "t", "model_context_window": 258_400})),
        count.clone(),
        count,
        json!({
            "type": "response_item",
            "payload": {
                "type": "function_call",
                "call_id": "c",
                "name": "exec_command",
                "arguments": "{\"cmd\":\"ls\"}",
            },
        }),
    ]
}

#[test]
fn a_turn_gives_its_window_tool_and_limits_and_counts_each_call_once() {
    let reading = read(&Codex, &turn());
    assert_eq!(
        (reading.session_id.as_deref(), reading.cwd.as_deref()),
        (Some("own"), Some("/é"))
    );
    assert_eq!(
        (
            reading.context_tokens,
            reading.window,
            reading.output_tokens
        ),
        (Some(1000), Some(258_400), 100)
    );
    assert_eq!(
        (
            reading.open_calls.len(),
            reading.rate_limits[0].limits[0].resets_at
        ),
        (1, Some(7000))
    );
    assert_any_chunking_reads_the_same(&Codex, &turn());
}

#[test]
fn a_turn_ends_in_one_of_three_ways() {
    let outcome = |end| read(&Codex, &[turn(), vec![event(end)]].concat()).outcome();
    assert_eq!(
        outcome(json!({"type": "task_complete"})),
        Some(Outcome::Finished)
    );
    assert_eq!(
        outcome(json!({"type": "turn_aborted"})),
        Some(Outcome::Interrupted)
    );
    assert!(matches!(
        outcome(json!({"type": "task_complete", "error": {"message": "no"}})),
        Some(Outcome::Failed(_))
    ));
}

#[test]
fn the_first_form_has_no_wrapping() {
    let message =
        |role, text| json!({"type": "message", "role": role, "content": [{"text": text}]});
    let header = json!({"id": "old", "timestamp": "2025-07-01T00:00:00Z", "instructions": null});
    let reading = read(
        &Codex,
        &[
            header,
            message("user", "<cwd>/app</cwd>"),
            message("user", "go"),
            message("assistant", "done"),
        ],
    );
    assert_eq!(
        (
            reading.cwd.as_deref(),
            reading.outcome(),
            reading.skipped_lines
        ),
        (Some("/app"), Some(Outcome::Finished), 0)
    );
}

#[test]
fn the_automatic_reviewer_stands_in_for_the_user_only_on_request() {
    let has_reviewer = |policy| {
        let settings = json!({"approvals_reviewer": "auto_review", "approval_policy": policy});
        read(
            &Codex,
            &[json!({"type": "turn_context", "payload": settings})],
        )
        .has_automatic_reviewer
    };
    assert_eq!(["on-request", "untrusted"].map(has_reviewer), [true, false]);
}
