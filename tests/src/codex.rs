//! The rollout of a Codex thread.

use std::cell::Cell;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::lab::{Lab, append};
use crate::{now_ms, timestamp};

pub struct Rollout {
    pub id: String,
    pub path: PathBuf,
    /// Of input and output.
    totals: Cell<[u64; 2]>,
}

impl Lab {
    /// `home` is Codex's folder. `header` is added to the first line.
    pub fn rollout(&self, home: &str, project: &str, header: Value) -> Rollout {
        let id = uuid();
        let path = self.path(format!(
            "{home}/sessions/2026/12/25/rollout-2026-12-25T09-00-00-{id}.jsonl"
        ));
        let rollout = Rollout {
            id,
            path,
            totals: Cell::default(),
        };
        let mut meta =
            json!({"id": rollout.id, "cwd": self.folder(project), "cli_version": "0.120.0"});
        meta.as_object_mut()
            .unwrap()
            .extend(header.as_object().unwrap().clone());
        rollout.write("session_meta", meta);
        rollout
    }
}

/// Of version 7, as Codex makes them.
fn uuid() -> String {
    let time = format!("{:012x}", now_ms());
    format!(
        "{}-{}-7000-8000-{:012x}",
        &time[..8],
        &time[8..],
        fastrand::u64(..1 << 48)
    )
}

impl Rollout {
    pub fn write(&self, kind: &str, payload: Value) {
        let record = json!({"timestamp": timestamp(now_ms()), "type": kind, "payload": payload});
        append(&self.path, format!("{record}\n"));
    }

    pub fn begin_turn(&self) {
        self.write(
            "event_msg",
            json!({"type": "task_started", "turn_id": uuid()}),
        );
        self.write("turn_context", json!({"model": "gpt-5.6-terra"}));
    }

    /// The report of a call. It costs $2 for a million tokens of input, and $12 for as much output.
    pub fn call(&self, input: u64, output: u64) {
        let [total_input, total_output] = self.totals.get();
        self.totals
            .set([total_input + input, total_output + output]);
        self.report(input, output);
    }

    pub fn report(&self, input: u64, output: u64) {
        let usage = |[input, output]: [u64; 2]| json!({"input_tokens": input, "output_tokens": output, "total_tokens": input + output});
        let info = json!({"last_token_usage": usage([input, output]), "total_token_usage": usage(self.totals.get())});
        self.write("event_msg", json!({"type": "token_count", "info": info}));
    }

    /// Of five hours.
    pub fn limit(&self, used_percent: f64, resets_at: i64) {
        let primary = json!({"used_percent": used_percent, "window_minutes": 300, "resets_at": resets_at / 1000});
        self.write("event_msg", json!({"type": "token_count", "rate_limits": {"limit_id": "codex", "primary": primary}}));
    }

    pub fn end_turn(&self) {
        self.write("event_msg", json!({"type": "task_complete"}));
    }

    pub fn turn(&self, input: u64, output: u64) {
        self.begin_turn();
        self.call(input, output);
        self.end_turn();
    }
}
