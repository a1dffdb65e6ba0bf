//! The greeting that a client of the daemon begins with, and how it keeps track of the threads.

use pitlane_shared::RequestKind;
use serde_json::{Value, json};

use super::threads::{DaemonThread, DaemonThreads};

pub fn hello() -> Value {
    let client = json!({"name": "pitlane", "version": env!("CARGO_PKG_VERSION")});
    json!({"id": "hello", "method": "initialize", "params": {"clientInfo": client}})
}

/// Notes what a message says of threads, and returns the requests that it calls for.
pub fn take_in(message: &Value, threads: &mut DaemonThreads) -> Vec<Value> {
    let result = &message["result"];
    let pushed = &message["params"];
    if message["id"] == "hello" {
        let list = json!({"id": "list", "method": "thread/loaded/list", "params": {}});
        return vec![json!({"method": "initialized"}), list];
    }
    if message["id"] == "list" {
        let ids = result["data"].as_array().into_iter().flatten();
        return ids.filter_map(Value::as_str).map(read_request).collect();
    }
    note_thread(&result["thread"], threads);
    note_thread(&pushed["thread"], threads);

    let Some(id) = pushed["threadId"].as_str() else {
        return Vec::new();
    };
    let status = &pushed["status"];
    if message["method"] == "thread/closed" || status["type"] == "notLoaded" {
        threads.by_id.remove(id);
    } else if status.is_object() {
        let is_new = !threads.by_id.contains_key(id);
        threads.by_id.entry(id.to_owned()).or_default().waits_for = waits_for(status);
        // A change of status does not name the thread's parent.
        if is_new {
            return vec![read_request(id)];
        }
    }
    Vec::new()
}

fn read_request(thread: &str) -> Value {
    json!({"id": thread, "method": "thread/read", "params": {"threadId": thread}})
}

fn note_thread(thread: &Value, threads: &mut DaemonThreads) {
    if let Some(id) = thread["id"].as_str() {
        let parent = thread["parentThreadId"].as_str().map(String::from);
        threads.by_id.insert(
            id.to_owned(),
            DaemonThread {
                parent,
                waits_for: waits_for(&thread["status"]),
            },
        );
    }
}

fn waits_for(status: &Value) -> Option<RequestKind> {
    let mut flags = status["activeFlags"].as_array()?.iter();
    flags.find_map(|flag| match flag.as_str()? {
        "waitingOnApproval" => Some(RequestKind::Approval),
        "waitingOnUserInput" => Some(RequestKind::Question),
        _ => None,
    })
}
