//! `pitlane inspect` on the stores and look-alikes of logs, and `--redact`.

use pitlane_shared::{Agent, Session, State};
use pitlane_tests::lab::{Lab, append};
use serde_json::json;

fn inspect(lab: &Lab, file: &str) -> Session {
    let mut sessions: Vec<Session> =
        serde_json::from_str(&lab.cli(&["inspect", file, "--json"]).succeeded()).unwrap();
    assert_eq!(sessions.len(), 1);
    sessions.remove(0)
}

/// Checks that the redacted file has none of the `secrets`, and returns what it reads as.
fn inspect_redacted(lab: &Lab, file: &str, secrets: &[&str]) -> Session {
    let redacted = lab.cli(&["inspect", "--redact", file]).succeeded();
    for secret in secrets {
        assert!(!redacted.contains(secret), "{secret} is in {redacted}");
    }
    lab.write("redacted", redacted);
    inspect(lab, "redacted")
}

#[test]
fn a_log_with_claude_s_types_and_gemini_s_parts_is_qwen_s() {
    let lab = Lab::default();
    let records = [
        json!({
            "sessionId": "s",
            "type": "user",
            "message": {"role": "user", "parts": [{"text": "Go"}]},
        }),
        json!({"sessionId": "s", "type": "system", "subtype": "ui_telemetry", "systemPayload": {}}),
        json!({"sessionId": "s", "type": "assistant", "message": {"role": "model", "parts": []}}),
    ];
    lab.write(
        "chat.jsonl",
        records.map(|record| format!("{record}\n")).concat(),
    );
    lab.cli(&["inspect", "chat.jsonl"])
        .succeeded_with("Qwen Code");
}

#[test]
fn a_session_of_opencode_s_older_store_is_read_and_redacted() {
    let lab = Lab::default();
    let file = "storage/session/project/ses_1.json";
    let time = json!({"created": 1_790_000_000_000_u64});
    let session =
        json!({"id": "ses_1", "directory": "/payroll", "title": "Raise salaries", "time": time});
    let reply = json!({"id": "msg_1", "role": "assistant", "modelID": "gpt-5", "time": time});
    let state = json!({"status": "running", "metadata": {}, "input": {"command": "cat wages"}});
    lab.write(file, format!("{session:#}"));
    lab.write("storage/message/ses_1/msg_1.json", reply.to_string());
    lab.write(
        "storage/part/msg_1/prt_1.json",
        json!({"type": "tool", "tool": "bash", "callID": "c", "state": state}).to_string(),
    );
    for session in [
        inspect(&lab, file),
        inspect_redacted(&lab, file, &["payroll", "salaries", "wages"]),
    ] {
        assert_eq!(session.agent, Agent::Opencode);
        assert_eq!(session.state, State::Tool);
        assert_eq!(session.current_tool.as_deref(), Some("bash"));
    }
}

#[test]
fn redacting_leaves_no_text_wherever_it_is_and_keeps_the_damage_and_the_cause_of_a_failure() {
    let lab = Lab::default();
    let log = lab.transcript("payroll");
    log.prompt();
    let input = json!({
        "command": "cat wages",
        "type": "hush",
        "ALICE": [555_0100],
        "env": {"name": "hunter2"},
    });
    log.write(log.tool_use("a", "mcp__acme__pay", input, 9000));
    log.write(
        json!({"type": "next-year", "files": {"/etc/wages": "rate limit"}, "status": "two words"}),
    );
    log.write(json!({
        "type": "next-year",
        "toolUseResult": {"answers": {"ALICE": 555_0100}, "role": "hush"},
    }));
    log.write(
        json!({"type": "next-year", "name": "hunter2", "arguments": "{}", "tool": "hunter2"}),
    );
    append(&log.path, "torn wages\n");
    log.fail();
    let file = log.path.to_str().unwrap();
    let secrets = [
        "payroll", "wages", "hush", "ALICE", "5550100", "hunter2", "acme", "words", "secret",
        &log.id,
    ];
    let outline = |session: Session| {
        let counts = (
            session.context_tokens,
            session.tool_calls,
            session.skipped_lines,
        );
        (session.state, session.reason, session.model, counts)
    };
    let original = inspect(&lab, file);
    assert_eq!(original.state, State::Error);
    assert_eq!(original.context_tokens, Some(9000));
    assert_eq!(original.tool_calls, Some(1));
    assert_eq!(original.skipped_lines, 1);
    let redacted = inspect_redacted(&lab, file, &secrets);
    assert_eq!(outline(redacted), outline(original));
}
