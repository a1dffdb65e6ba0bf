use pitlane_core::event::Outcome;
use serde_json::{Value, json};

use super::Gemini;
use crate::kit::testing::{assert_any_chunking_reads_the_same, read};

fn reply(id: &str, calls: Value) -> Value {
    json!({
        "id": id,
        "type": "gemini",
        "content": "é",
        "model": "gemini-2.5-pro",
        "toolCalls": calls,
        "tokens": {"input": 900, "output": 60, "thoughts": 40, "total": 1000},
    })
}

/// A message is written again when its calls are known.
fn messages() -> Vec<Value> {
    let call = json!([{"id": "c", "name": "read_file", "status": "success"}]);
    vec![
        json!({"id": "p", "type": "user", "content": [{"text": "go"}]}),
        reply("m", json!([])),
        reply("m", call),
    ]
}

fn log(ending: &[Value]) -> Vec<Value> {
    [
        &[json!({"sessionId": "s", "projectHash": "h"})],
        messages().as_slice(),
        ending,
    ]
    .concat()
}

#[test]
fn a_rewritten_message_counts_once_and_reopens_the_turn() {
    let reading = read(&Gemini, &log(&[]));
    assert_eq!(
        (
            reading.context_tokens,
            reading.output_tokens,
            reading.tool_calls
        ),
        (Some(1000), 100, 1)
    );
    assert!(reading.is_turn_open());
    assert_any_chunking_reads_the_same(&Gemini, &log(&[]));
}

#[test]
fn a_cancel_outlasts_the_results_that_follow_it() {
    let notice = json!({"id": "i", "type": "info", "content": "Request cancelled."});
    let late = reply(
        "n",
        json!([{"id": "d", "name": "glob", "status": "cancelled"}]),
    );
    assert_eq!(
        read(&Gemini, &log(&[notice, late, json!({"$rewindTo": "p"})])).outcome(),
        Some(Outcome::Interrupted)
    );
}

#[test]
fn the_single_file_of_older_versions_reads_like_the_edit_log() {
    assert_eq!(
        read(
            &Gemini,
            &[json!({"sessionId": "s", "projectHash": "h", "messages": messages()})]
        ),
        read(&Gemini, &log(&[]))
    );
}
