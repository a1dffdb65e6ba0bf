//! A log with its structure, times and counts, and a stand-in such as `t7` for every text.
//!
//! Nothing is looked for and removed. A text stays only if it is one word under a key that names a
//! kind of thing, so whatever a later version adds is replaced too.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use anyhow::{bail, ensure};
use pitlane_core::event::Failure;
use pitlane_core::session::LogRef;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::agent::{Archive, KnownAgent};
use crate::log;
use crate::recognise::{is_multiline_document, read_any, replay};

/// The longest record that is redacted. It has to be held whole.
const MAX_RECORD_BYTES: u64 = 64 << 20;
const MAX_WORD_BYTES: usize = 64;
const DAMAGED_LINE: &str = "(a line that is not a JSON object)";

/// The keys whose values are the agent's own words: kinds, states, times, models and versions.
const STRUCTURAL_KEYS: &[&str] = &[
    "approval_policy",
    "approvals_reviewer",
    "cli_version",
    "finish",
    "inference_geo",
    "kind",
    "lastUpdated",
    "limit_id",
    "limit_name",
    "model",
    "modelID",
    "modelId",
    "operation",
    "promptSource",
    "querySource",
    "rateLimitType",
    "record_type",
    "requestedModel",
    "role",
    "rowSource",
    "service_tier",
    "speed",
    "startTime",
    "status",
    "stopReason",
    "stop_reason",
    "subtype",
    "timestamp",
    "trigger",
    "type",
    "version",
];
/// Under these keys is what a tool was given or gave back, where any key or number can be the
/// user's.
const TOOL_DATA_KEYS: &[&str] = &[
    "action",
    "args",
    "arguments",
    "details",
    "input",
    "metadata",
    "output",
    "response",
    "result",
    "resultDisplay",
    "structuredContent",
    "toolUseResult",
    "trackedFileBackups",
    "wireToolInputs",
];
/// The keys that the parsers read there.
const PARSED_KEYS: &[&str] = &[
    "agentId",
    "agent_id",
    "agent_name",
    "backgroundTaskId",
    "cmd",
    "command",
    "description",
    "filePath",
    "file_path",
    "isAsync",
    "is_splitpane",
    "name",
    "path",
    "pattern",
    "query",
    "runId",
    "shell_id",
    "skill",
    "status",
    "summary",
    "taskId",
    "taskType",
    "task_id",
    "url",
];

/// Writes the redacted log as JSON lines. Of a store, that is its latest session.
pub fn write(path: &Path, out: &mut dyn Write) -> anyhow::Result<()> {
    ensure!(
        !path.exists() || path.is_file() || path.is_dir(),
        "it has to be read twice, so it must be a file"
    );
    ensure!(!log::is_packed(path), "it is compressed; unpack it first");
    let (agent, _) = read_any(path)?;
    let mut redactor = Redactor {
        archive: agent.archive,
        stand_ins: HashMap::new(),
    };
    if let Some(session) = stored_session(agent, path)? {
        let record = agent.archive.export(&session)?;
        return Ok(writeln!(out, "{}", redactor.record(record))?);
    }
    // A document that is spread over lines holds no zero byte, so all of it is one record.
    let separator = if is_multiline_document(path) {
        0
    } else {
        b'\n'
    };
    let mut file = BufReader::new(File::open(path)?);
    while let Some(bytes) = next_record(&mut file, separator)? {
        let text = String::from_utf8_lossy(&bytes);
        let text = log::without_padding(&text);
        match serde_json::from_str(text) {
            Ok(record @ Value::Object(_)) => writeln!(out, "{}", redactor.record(record))?,
            // A last line that is still being written is no damage.
            _ if text.is_empty() || bytes.last() != Some(&separator) => {}
            _ => writeln!(out, "{DAMAGED_LINE}")?,
        }
    }
    Ok(())
}

fn stored_session(agent: &KnownAgent, path: &Path) -> anyhow::Result<Option<LogRef>> {
    if let Some(session) = agent.archive.session_at(path) {
        return Ok(Some(session));
    }
    let Some(mut sessions) = agent.archive.sessions_in(path, 0).transpose()? else {
        return Ok(None);
    };
    sessions.sort_by_key(|head| head.modified_at);
    for head in sessions.into_iter().rev() {
        if !replay(agent, &head.log)?.is_subagent {
            return Ok(Some(head.log));
        }
    }
    bail!("it holds no session")
}

fn next_record(file: &mut BufReader<File>, separator: u8) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    file.by_ref()
        .take(MAX_RECORD_BYTES)
        .read_until(separator, &mut bytes)?;
    if bytes.len() as u64 == MAX_RECORD_BYTES && bytes.last() != Some(&separator) {
        let limit = MAX_RECORD_BYTES >> 20;
        return Err(io::Error::other(format!(
            "a record is over {limit} MiB, which is the limit"
        )));
    }
    Ok(Some(bytes).filter(|bytes| !bytes.is_empty()))
}

struct Redactor {
    archive: &'static dyn Archive,
    /// The same text gets the same number, so that ids still join records.
    stand_ins: HashMap<[u8; 32], usize>,
}

/// What a value is inside of.
#[derive(Clone, Copy, Default)]
struct Place {
    is_in_tool_data: bool,
    is_in_error: bool,
    is_under_own_key: bool,
}

impl Redactor {
    fn record(&mut self, record: Value) -> Value {
        self.value(record, Place::default())
    }

    fn value(&mut self, value: Value, place: Place) -> Value {
        match value {
            Value::String(text) => self.text(&text, place).into(),
            Value::Array(items) => items
                .into_iter()
                .map(|item| self.value(item, place))
                .collect(),
            Value::Object(members) => self.object(members, place).into(),
            Value::Number(_) if place.is_in_tool_data => 0.into(),
            other => other,
        }
    }

    fn object(&mut self, members: Map<String, Value>, mut place: Place) -> Map<String, Value> {
        let kind = members
            .get("type")
            .and_then(Value::as_str)
            .unwrap_or_default();
        place.is_in_error |=
            kind == "error" || members.get("isApiErrorMessage") == Some(&true.into());
        let mut redacted = Map::new();
        for (key, value) in members {
            let is_own_key = self.archive.own_keys().contains(&key.as_str());
            let is_structural = STRUCTURAL_KEYS.contains(&key.as_str())
                || is_own_key
                || place.is_under_own_key
                || (key == "name" && place.is_in_error);
            let inner = Place {
                // A number under `input` or `output` is a count of tokens.
                is_in_tool_data: place.is_in_tool_data
                    || (TOOL_DATA_KEYS.contains(&key.as_str()) && !value.is_number()),
                is_under_own_key: is_own_key,
                is_in_error: place.is_in_error || matches!(key.as_str(), "error" | "errorMessage"),
            };
            let value = match value {
                Value::String(word)
                    if is_structural && !place.is_in_tool_data && is_word(&word) =>
                {
                    word.into()
                }
                Value::String(text) if key == "arguments" => self.json_in_text(&text, inner).into(),
                // A state such as `"running"` is read under its thread's id.
                Value::Object(states) if key == "agents_states" => {
                    self.thread_states(states).into()
                }
                other => self.value(other, inner),
            };
            redacted.insert(self.key(key, place), value);
        }
        redacted
    }

    fn thread_states(&mut self, states: Map<String, Value>) -> Map<String, Value> {
        let mut redacted = Map::new();
        for (id, state) in states {
            let word = state.as_str().filter(|word| is_word(word));
            redacted.insert(self.stand_in(&id), word.into());
        }
        redacted
    }

    /// A key can be the user's too, such as a file's name or a question.
    fn key(&mut self, key: String, place: Place) -> String {
        let is_name = key
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_$".contains(&byte));
        let is_kept = if place.is_in_tool_data {
            PARSED_KEYS.contains(&key.as_str())
        } else {
            is_name && key.len() <= MAX_WORD_BYTES
        };
        if is_kept || self.archive.own_words().contains(&key.as_str()) {
            key
        } else {
            self.stand_in(&key)
        }
    }

    fn json_in_text(&mut self, text: &str, place: Place) -> String {
        match serde_json::from_str(text) {
            Ok(value) => self.value(value, place).to_string(),
            Err(_) => self.stand_in(text),
        }
    }

    fn text(&mut self, text: &str, place: Place) -> String {
        if text.is_empty() {
            return String::new();
        }
        let archive = self.archive;
        if archive.own_words().contains(&text) {
            return text.to_owned();
        }
        let kept = archive.redact(text, &mut |text| self.stand_in(text));
        let redacted = kept.unwrap_or_else(|| self.stand_in(text));
        match Failure::of(None, text)
            .sample()
            .filter(|_| place.is_in_error)
        {
            Some(cause) => format!("{redacted} {cause}"),
            None => redacted,
        }
    }

    fn stand_in(&mut self, text: &str) -> String {
        let next = self.stand_ins.len() + 1;
        let number = self
            .stand_ins
            .entry(Sha256::digest(text).into())
            .or_insert(next);
        format!("t{number}")
    }
}

/// Such as `tool_use`, `claude-opus-4-7[1m]` or a time.
fn is_word(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.:+<>[]".contains(&byte);
    text.len() <= MAX_WORD_BYTES && text.bytes().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use ruzstd::encoding::{CompressionLevel, compress_to_vec};

    use super::*;

    #[test]
    fn a_packed_log_is_refused_and_not_taken_for_damaged_lines() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("rollout.jsonl.zst");
        let header = br#"{"type":"session_meta","payload":{"id":"s","cwd":"/app"}}"#;
        let packed = compress_to_vec(&header[..], CompressionLevel::Fastest);
        std::fs::write(&path, packed).unwrap();
        assert!(read_any(&path).is_ok());
        let error = write(&path, &mut Vec::new()).unwrap_err();
        assert!(error.to_string().contains("unpack it first"), "{error}");
    }
}
