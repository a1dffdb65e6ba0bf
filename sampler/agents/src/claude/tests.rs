use pitlane_core::event::{Failure, Outcome};
use pitlane_core::reading::Phase;
use pitlane_host::fake::FakeHost;
use serde_json::{Value, json};

use super::folders::project_folder;
use super::*;
use crate::kit::testing::{assert_any_chunking_reads_the_same, read};

fn user(content: Value) -> Value {
    json!({"type": "user", "message": {"content": content}})
}

fn assistant(id: &str, block: Value, stop_reason: Value, context: u64, output: u64) -> Value {
    let usage = json!({
        "input_tokens": 10,
        "cache_creation_input_tokens": 90,
        "cache_read_input_tokens": context - 100,
        "output_tokens": output,
    });
    json!({
        "type": "assistant",
        "message": {
            "id": id,
            "model": "claude-sonnet-4-5",
            "content": [block],
            "stop_reason": stop_reason,
            "usage": usage,
        },
    })
}

fn text(id: &str, context: u64, output: u64) -> Value {
    assistant(
        id,
        json!({"type": "text", "text": "é🏁"}),
        "end_turn".into(),
        context,
        output,
    )
}

fn call(id: &str, name: &str) -> Value {
    assistant(
        id,
        json!({"type": "tool_use", "id": id, "name": name, "input": {"description": "Look"}}),
        "tool_use".into(),
        1000,
        1,
    )
}

fn result(id: &str, details: Value) -> Value {
    with(
        user(json!([{"type": "tool_result", "tool_use_id": id}])),
        "toolUseResult",
        details,
    )
}

fn with(mut record: Value, key: &str, value: Value) -> Value {
    record[key] = value;
    record
}

#[test]
fn a_message_s_lines_count_once_at_their_largest() {
    let reading = read(
        &Claude,
        &[
            text("m", 5000, 9),
            text("m", 5000, 9),
            text("m", 5000, 159),
            call("c", "Bash"),
            call("c", "Bash"),
        ],
    );
    assert_eq!((reading.output_tokens, reading.tool_calls), (160, 1));
}

#[test]
fn the_fill_shrinks_on_compaction_and_outlives_an_error() {
    let compaction = json!({
        "type": "system",
        "subtype": "compact_boundary",
        "compactMetadata": {"preTokens": 150_000, "postTokens": 2965},
    });
    let error = json!({
        "type": "assistant",
        "isApiErrorMessage": true,
        "error": "server_error",
        "apiErrorStatus": 529,
        "message": {"model": "<synthetic>", "usage": {}},
    });
    let reading = read(
        &Claude,
        &[
            text("m", 150_000, 1),
            compaction,
            user("go on".into()),
            error,
        ],
    );
    assert_eq!(
        (
            reading.context_tokens,
            reading.peak_tokens,
            reading.compactions
        ),
        (Some(2965), 150_000, 1)
    );
    assert_eq!(
        (reading.outcome(), reading.model.as_deref()),
        (
            Some(Outcome::Failed(Failure::Overloaded)),
            Some("claude-sonnet-4-5")
        )
    );
}

#[test]
fn many_user_lines_are_not_prompts() {
    let asides = [
        user("<command-name>/clear</command-name>".into()),
        user("<local-command-stdout>ok</local-command-stdout>".into()),
        user("<bash-input>ls</bash-input>".into()),
        with(user("reminder".into()), "isMeta", true.into()),
        with(user("summary".into()), "isCompactSummary", true.into()),
        with(user("from a hook".into()), "rowSource", "hook".into()),
        with(user("a subagent's task".into()), "isSidechain", true.into()),
    ];
    for aside in asides {
        assert_eq!(
            read(&Claude, &[text("m", 1000, 1), aside.clone()]).outcome(),
            Some(Outcome::Finished),
            "{aside}"
        );
    }
    assert_eq!(
        read(
            &Claude,
            &[text("m", 1000, 1), user(json!([{"type": "image"}]))]
        )
        .phase,
        Phase::Awaiting
    );
}

#[test]
fn escape_closes_the_turn_and_its_calls() {
    let escape =
        user(json!([{"type": "text", "text": "[Request interrupted by user for tool use]"}]));
    let reading = read(
        &Claude,
        &[
            user("go".into()),
            call("a", "Bash"),
            call("b", "Read"),
            result("a", Value::Null),
            escape,
        ],
    );
    assert_eq!(
        (reading.outcome(), reading.open_calls.len()),
        (Some(Outcome::Interrupted), 0)
    );
}

#[test]
fn background_work_lasts_until_its_notice() {
    let notice = |id: &str| {
        json!({
            "type": "queue-operation",
            "content": format!("<task-notification>\n<task-id>{id}</task-id>"),
        })
    };
    let mut log = vec![
        call("a", "Agent"),
        result(
            "a",
            json!({"isAsync": true, "agentId": "a1", "description": "Find callers"}),
        ),
        call("b", "Bash"),
        result("b", json!({"backgroundTaskId": "b1"})),
        text("m", 1000, 1),
    ];
    let reading = read(&Claude, &log);
    assert_eq!(
        (
            reading
                .subagents()
                .map(|task| task.title)
                .collect::<Vec<_>>(),
            reading.tasks.len()
        ),
        (vec!["Find callers".to_owned()], 2)
    );
    log.extend([notice("a1"), notice("b1")]);
    assert_eq!(read(&Claude, &log).tasks, []);
}

#[test]
fn a_chosen_title_outranks_a_later_made_one_and_the_requested_model_keeps_its_suffix() {
    let titles = [
        json!({"type": "custom-title", "customTitle": "Mine"}),
        json!({"type": "ai-title", "aiTitle": "Made"}),
    ];
    assert_eq!(read(&Claude, &titles).title.as_deref(), Some("Mine"));
    let reading = read(
        &Claude,
        &[
            with(
                text("m", 1000, 1),
                "requestedModel",
                "claude-sonnet-4-5[1m]".into(),
            ),
            text("n", 1000, 1),
        ],
    );
    let window = Claude.assumed_window(&reading, &Sighting::of(&DESCRIPTION), FakeHost::leaked());
    assert_eq!(window, Some(1_000_000));
}

#[test]
fn an_old_version_s_text_with_no_stop_reason_ends_the_turn_only_in_doubt() {
    let old = assistant(
        "m",
        json!({"type": "text", "text": "Let me look."}),
        Value::Null,
        1000,
        1,
    );
    assert!(matches!(
        read(&Claude, std::slice::from_ref(&old)).phase,
        Phase::Closed { doubt_ms: 3000, .. }
    ));
    assert_eq!(
        read(&Claude, &[old, call("c", "Read")]).phase,
        Phase::Replying
    );
}

#[test]
fn a_field_that_has_changed_type_costs_one_reading() {
    let mut drifted = with(text("m", 1000, 1), "gitBranch", json!({"name": "main"}));
    drifted["message"]["usage"] = json!([1]);
    let reading = read(&Claude, &[user("go".into()), drifted]);
    assert_eq!(
        (
            reading.outcome(),
            reading.context_tokens,
            reading.skipped_lines
        ),
        (Some(Outcome::Finished), None, 0)
    );
}

#[test]
fn project_folders_are_named_by_utf16_units() {
    assert_eq!(
        project_folder(Path::new("/c"), "/a/my_proj.🏁"),
        Path::new("/c/projects/-a-my-proj---")
    );
}

#[test]
fn any_chunking_gives_the_same_reading() {
    let log = [
        user("é🏁".into()),
        call("a", "Bash"),
        json!("noise"),
        result("a", json!({"backgroundTaskId": "b"})),
        text("m", 7000, 5),
        call("q", "AskUserQuestion"),
    ];
    assert_any_chunking_reads_the_same(&Claude, &log);
}

#[test]
fn a_session_that_goes_on_in_the_background_takes_its_subagents_with_it() {
    let mut records = vec![
        call("a", "Agent"),
        result("a", json!({"isAsync": true, "agentId": "x"})),
    ];
    assert_eq!(read(&Claude, &records).subagents().count(), 1);
    records.push(json!({"type": "continued-in"}));
    assert_eq!(read(&Claude, &records).subagents().count(), 0);
}
