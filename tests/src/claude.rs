//! The files of a Claude Code session, written for a stand-in process.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use crate::lab::{Lab, append};
use crate::process::{Running, start_time};
use crate::{now_ms, timestamp, with_fields};

pub struct Transcript {
    pub id: String,
    pub cwd: PathBuf,
    pub path: PathBuf,
    config: PathBuf,
    messages: Cell<u32>,
}

impl Transcript {
    /// Nothing is written yet.
    pub fn new(config: &Path, cwd: &Path) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let id = format!(
            "{:08x}-0000-4000-8000-{:012x}",
            std::process::id(),
            COUNT.fetch_add(1, Ordering::Relaxed)
        );

        Self {
            path: config
                .join("projects")
                .join(project_folder_name(cwd))
                .join(format!("{id}.jsonl")),
            id,
            cwd: cwd.into(),
            config: config.into(),
            messages: Cell::new(0),
        }
    }

    pub fn line(&self, record: Value) -> String {
        self.dated_line(record, &timestamp(now_ms()))
    }

    pub fn dated_line(&self, record: Value, date: &str) -> String {
        let common = json!({
            "sessionId": self.id,
            "cwd": self.cwd,
            "gitBranch": "main",
            "version": "2.1.358",
            "timestamp": date,
        });
        format!("{}\n", with_fields(record, common))
    }

    pub fn write(&self, record: Value) {
        append(&self.path, self.line(record));
    }

    pub fn prompt(&self) {
        self.write(user("a secret prompt".into()));
    }

    /// The record of a reply that leaves the context at `tokens`.
    pub fn assistant(&self, block: Value, tokens: u64) -> Value {
        self.messages.set(self.messages.get() + 1);
        let stop_reason = if block["type"] == "tool_use" {
            "tool_use"
        } else {
            "end_turn"
        };
        let usage =
            json!({"input_tokens": 5, "cache_read_input_tokens": tokens - 5, "output_tokens": 100});
        let id = format!("msg_{}_{}", self.id, self.messages.get());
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

    /// The record of a call with any id and input.
    pub fn tool_use(&self, id: &str, tool: &str, input: Value, tokens: u64) -> Value {
        let block = json!({"type": "tool_use", "id": id, "name": tool, "input": input});
        self.assistant(block, tokens)
    }

    pub fn call_record(&self, tool: &str, command: &str, tokens: u64) -> Value {
        let id = format!("call_{}", self.messages.get() + 1);
        self.tool_use(&id, tool, json!({"command": command}), tokens)
    }

    pub fn call(&self, tool: &str, command: &str, tokens: u64) {
        self.write(self.call_record(tool, command, tokens));
    }

    /// The result of the last call.
    pub fn result_record(&self, output: &str) -> Value {
        let id = format!("call_{}", self.messages.get());
        user(json!([{"type": "tool_result", "tool_use_id": id, "content": output}]))
    }

    pub fn result(&self) {
        self.write(self.result_record("a secret output"));
    }

    pub fn answer_record(&self, tokens: u64) -> Value {
        self.assistant(json!({"type": "text", "text": "a secret reply"}), tokens)
    }

    pub fn answer(&self, tokens: u64) {
        self.write(self.answer_record(tokens));
    }

    pub fn call_with(&self, id: &str, tool: &str, input: Value) {
        self.write(self.tool_use(id, tool, input, 1000));
    }

    pub fn say(&self, text: &str, tokens: u64) {
        self.write(self.assistant(json!({"type": "text", "text": text}), tokens));
    }

    /// A reply that costs so many dollars, at $3 for a million tokens of input.
    pub fn costly_record(&self, dollars: f64) -> Value {
        let mut reply = self.answer_record(5);
        reply["message"]["usage"] = json!({"input_tokens": (dollars / 3e-6).round() as u64});
        reply
    }

    pub fn costly_turn(&self, dollars: f64) {
        self.prompt();
        self.write(self.costly_record(dollars));
    }

    pub fn hit_limit(&self, resets_at: i64) {
        let limit = json!({
            "status": "rejected",
            "resetsAt": resets_at / 1000,
            "rateLimitType": "five_hour",
        });
        self.write(with_fields(
            rate_limit_error(),
            json!({"quotaLimits": limit}),
        ));
    }

    pub fn fail(&self) {
        self.write(rate_limit_error());
    }

    pub fn registry(&self, pid: u32) -> PathBuf {
        self.config.join(format!("sessions/{pid}.json"))
    }

    /// Writes the registry entry of `pid`. `status` is `idle`, `busy` or `waiting`.
    pub fn register(&self, pid: u32, status: &str) {
        let mut entry = self.entry(pid, status);
        entry["peerFeatures"] = json!([]);
        self.write_entry(pid, &entry);
    }

    /// The same, as a version writes it that goes on naming a session after `/clear`.
    pub fn register_as_old_version(&self, pid: u32, status: &str) {
        self.write_entry(pid, &self.entry(pid, status));
    }

    fn entry(&self, pid: u32, status: &str) -> Value {
        json!({
            "pid": pid,
            "sessionId": self.id,
            "cwd": self.cwd,
            "procStart": start_time(pid),
            "startedAt": now_ms(),
            "status": status,
            "waitingFor": "permission prompt",
            "statusUpdatedAt": now_ms(),
            "promptedAt": now_ms(),
        })
    }

    fn write_entry(&self, pid: u32, entry: &Value) {
        std::fs::create_dir_all(self.config.join("sessions")).unwrap();
        std::fs::write(self.registry(pid), entry.to_string()).unwrap();
    }

    /// A prompt, with the registry saying so.
    pub fn begin_turn(&self, pid: u32) {
        self.register(pid, "busy");
        self.prompt();
    }

    pub fn end_turn(&self, pid: u32, tokens: u64) {
        self.answer(tokens);
        self.register(pid, "idle");
    }
}

/// As Claude Code makes it: each UTF-16 unit that is no ASCII letter or digit becomes a dash.
fn project_folder_name(cwd: &Path) -> String {
    let letter = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii_alphanumeric() => char::from(byte),
        _ => '-',
    };
    cwd.to_string_lossy().encode_utf16().map(letter).collect()
}

/// The record of a prompt, or of a tool's result.
pub fn user(content: Value) -> Value {
    json!({"type": "user", "message": {"role": "user", "content": content}})
}

fn rate_limit_error() -> Value {
    json!({
        "type": "assistant",
        "isApiErrorMessage": true,
        "error": "rate_limit",
        "apiErrorStatus": 429,
        "message": {"model": "<synthetic>"},
    })
}

/// A stand-in with a registry entry, at its prompt.
pub struct Claude {
    pub process: Running,
    pub log: Transcript,
    pub pid: u32,
}

impl Lab {
    pub fn transcript(&self, project: &str) -> Transcript {
        Transcript::new(&self.path(".claude"), &self.folder(project))
    }

    pub fn claude(&self, project: &str) -> Claude {
        let process = self.agent("claude", project);
        let log = self.transcript(project);
        log.register(process.pid(), "idle");
        Claude {
            pid: process.pid(),
            process,
            log,
        }
    }
}

impl Claude {
    pub fn begin_turn(&self) {
        self.log.begin_turn(self.pid);
    }

    pub fn end_turn(&self, tokens: u64) {
        self.log.end_turn(self.pid, tokens);
    }

    /// In its registry entry: `idle`, `busy` or `waiting`.
    pub fn set_status(&self, status: &str) {
        self.log.register(self.pid, status);
    }

    pub fn set_title(&self, title: &str) {
        self.log
            .write(json!({"type": "custom-title", "customTitle": title}));
    }

    pub fn ask_to_run(&self, command: &str) {
        self.log.call("Bash", command, 20_000);
        self.set_status("waiting");
    }

    /// As on `/exit`.
    pub fn leave(self) {
        std::fs::remove_file(self.log.registry(self.pid)).unwrap();
    }
}
