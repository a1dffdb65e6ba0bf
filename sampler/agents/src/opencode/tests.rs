use pitlane_core::event::Outcome;
use pitlane_core::source::Feed;
use rusqlite::Connection;
use serde_json::{Value, json};

use super::conversation::Conversation;
use super::database::Database;

fn put_reply(writer: &Connection, finish: Value, time: Value) {
    let data = json!({
        "role": "assistant",
        "modelID": "m",
        "finish": finish,
        "time": time,
        "tokens": {"input": 900, "output": 100},
    });
    writer
        .execute(
            "REPLACE INTO message VALUES ('reply', 's', 2, ?)",
            [data.to_string()],
        )
        .unwrap();
}

#[test]
fn a_store_is_followed_while_its_writer_is_in_a_transaction() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("opencode.db");
    let writer = Connection::open(&path).unwrap();
    let store = r#"PRAGMA journal_mode = WAL;
        CREATE TABLE session (id, directory, title, version, time_created, time_updated, parent_id);
        CREATE TABLE message (id PRIMARY KEY, session_id, time_created, data);
        CREATE TABLE part (id, message_id, data);
        INSERT INTO session VALUES ('s', '/app', 'New session - today', '1', 1, 1, NULL);
        INSERT INTO message VALUES ('prompt', 's', 1, '{"role":"user"}');
        INSERT INTO part VALUES (1, 'reply', 'not JSON'),
            (2, 'reply',
                '{"type":"tool","tool":"read","callID":"c","state":{"status":"running"}}')"#;
    writer.execute_batch(store).unwrap();
    put_reply(&writer, Value::Null, json!({}));

    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    put_reply(&writer, "stop".into(), json!({"completed": 3}));
    let mut conversation = Conversation::new(Box::new(Database(path)), "s".into());
    conversation.advance().unwrap();
    let reading = conversation.reading();
    assert_eq!(
        (
            reading.is_turn_open(),
            reading.open_calls.len(),
            reading.title.as_deref()
        ),
        (true, 1, None)
    );

    writer.execute_batch("COMMIT").unwrap();
    conversation.advance().unwrap();
    let reading = conversation.reading();
    assert_eq!(
        (
            reading.outcome(),
            reading.context_tokens,
            reading.output_tokens
        ),
        (Some(Outcome::Finished), Some(1000), 100)
    );
}
