//! The rollout of a Codex thread.

use std::cell::Cell;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::lab::{Lab, append};
use crate::{now_ms, timestamp, with_fields};

pub struct Rollout {
    pub id: String,
    pub path: PathBuf,
    totals: Cell<Usage>,
}

/// In tokens.
#[derive(Clone, Copy, Default)]
struct Usage {
    input: u64,
    output: u64,
}

impl Usage {
    fn to_json(self) -> Value {
        let Self { input, output } = self;
        json!({"input_tokens": input, "output_tokens": output, "total_tokens": input + output})
    }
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
        let meta = json!({"id": rollout.id, "cwd": self.folder(project), "cli_version": "0.120.0"});
        rollout.write("session_meta", with_fields(meta, header));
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
        let before = self.totals.get();
        self.totals.set(Usage {
            input: before.input + input,
            output: before.output + output,
        });
        self.report(input, output);
    }

    /// The same report with the totals left as they are, as when Codex repeats one.
    pub fn report(&self, input: u64, output: u64) {
        let info = json!({
            "last_token_usage": Usage { input, output }.to_json(),
            "total_token_usage": self.totals.get().to_json(),
        });
        self.write("event_msg", json!({"type": "token_count", "info": info}));
    }

    /// Tells how much of the five-hour limit is used.
    pub fn limit(&self, used_percent: f64, resets_at: i64) {
        let primary = json!({
            "used_percent": used_percent,
            "window_minutes": 300,
            "resets_at": resets_at / 1000,
        });
        self.write(
            "event_msg",
            json!({
                "type": "token_count",
                "rate_limits": {"limit_id": "codex", "primary": primary},
            }),
        );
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
