use pitlane_core::event::Outcome;
use serde_json::{Value, json};

use super::Pi;
use crate::kit::testing::{assert_any_chunking_reads_the_same, read};

fn reply(id: &str, stop_reason: &str, content: Value) -> Value {
    let usage = json!({"input": 500, "cacheRead": 400, "output": 100, "totalTokens": 1000});
    json!({
        "type": "message",
        "id": id,
        "message": {
            "role": "assistant",
            "model": "m",
            "content": content,
            "stopReason": stop_reason,
            "usage": usage,
        },
    })
}

fn turn() -> Vec<Value> {
    vec![
        json!({"type": "session", "version": 3, "id": "s", "cwd": "/é"}),
        json!({"type": "message", "id": "p", "message": {"role": "user", "content": "go"}}),
        reply(
            "a",
            "toolUse",
            json!([{
                "type": "toolCall",
                "id": "c",
                "name": "bash",
                "arguments": {"command": "ls"},
            }]),
        ),
    ]
}

#[test]
fn a_turn_gives_its_tool_and_fill() {
    let reading = read(&Pi, &turn());
    assert_eq!(
        (
            reading.cwd.as_deref(),
            reading.context_tokens,
            reading.open_calls.len()
        ),
        (Some("/é"), Some(1000), 1)
    );
    assert_any_chunking_reads_the_same(&Pi, &turn());
}

#[test]
fn a_turn_ends_in_one_of_three_ways() {
    let outcome =
        |reason| read(&Pi, &[turn(), vec![reply("b", reason, json!([]))]].concat()).outcome();
    assert_eq!(
        [outcome("stop"), outcome("aborted")],
        [Some(Outcome::Finished), Some(Outcome::Interrupted)]
    );
    assert!(matches!(outcome("error"), Some(Outcome::Failed(_))));
}
