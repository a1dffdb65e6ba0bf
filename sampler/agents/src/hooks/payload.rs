//! The parts of a hook post that are the same in every dialect.

use pitlane_core::event::ToolKind;
use pitlane_core::excerpt::LastReply;
use pitlane_core::post::{HookEvent, Post, PostedCall};
use pitlane_core::text::{one_line, whole, whole_if_longer};

use crate::kit::calls;
use crate::log::json::{Malformed, Object};

/// A post that nests deeper is refused.
const MAX_DEPTH: usize = 512;
const MAX_PATH_BYTES: usize = 4096;
const REPLY_KEYS: [&str; 2] = ["last_assistant_message", "prompt_response"];

pub struct Payload<'a> {
    pub record: Object<'a>,
    /// The event's name.
    pub name: String,
    /// It is an agent's own payload, not Pitlane's short form.
    pub is_native: bool,
    pub agent: Option<String>,
    pub pid: Option<u32>,
    pub session_id: Option<String>,
    pub cwd: Option<String>,
}

impl<'a> Payload<'a> {
    /// An error is the sender's fault, and says why.
    pub fn read(body: &'a str) -> Result<Self, String> {
        let record = Object::parse_within(body, MAX_DEPTH).map_err(|error| match error {
            Malformed::TooDeep => {
                format!("the body is nested more than {MAX_DEPTH} deep, which is the limit")
            }
            _ => format!("the body is not a JSON object: {error}"),
        })?;
        let is_native = !record.has("event") && record.has("hook_event_name");
        let name_key = if is_native {
            "hook_event_name"
        } else {
            "event"
        };
        let name = record
            .get(name_key)
            .line()
            .ok_or("the body needs an \"event\" that is a string")?;
        let session_id = record.get("session_id").plain_id();
        Ok(Self {
            name,
            is_native,
            agent: record.get("agent").line(),
            pid: read_pid(&record)?,
            session_id: session_id.map(String::from),
            cwd: record.get("cwd").text().map(String::from),
            record,
        })
    }

    /// A member as one short line, unless it is absent or empty.
    pub fn line(&self, key: &str) -> Option<String> {
        self.record.get(key).line().filter(|text| !text.is_empty())
    }

    /// The tool call that it is about. `kind_by_name` is the dialect's.
    pub fn call(&self, kind_by_name: impl Fn(&str) -> ToolKind) -> PostedCall {
        let tool = self.line("tool_name").or_else(|| self.line("tool"));
        let arguments = self.record.object("tool_input");
        let by_name = tool.as_deref().map(kind_by_name).unwrap_or_default();
        let summary = calls::summary(tool.as_deref().unwrap_or_default(), &arguments);
        let input = if by_name.is_for_the_user() {
            calls::question(&arguments).map(|question| whole(&question).into())
        } else {
            summary.as_deref().and_then(whole_if_longer)
        };
        PostedCall {
            id: self.line("tool_use_id"),
            tool,
            summary: summary.as_deref().map(one_line),
            input,
            kind: calls::kind(by_name, &arguments),
        }
    }

    /// The whole post, once a dialect has read its event.
    pub fn post(&self, event: HookEvent) -> Post {
        let subagent = self.line("agent_id");
        // A subagent's own folder and log are not the session's.
        let is_main_thread = subagent.is_none();
        let is_kept = |path: &String| is_main_thread && (1..=MAX_PATH_BYTES).contains(&path.len());
        let log = self.record.get("transcript_path").text();
        let reply = match event {
            HookEvent::Stopped { .. } => REPLY_KEYS
                .iter()
                .find_map(|key| self.record.get(key).text()),
            _ => None,
        };
        Post {
            event,
            reply: reply.map(|text| LastReply::of(&text, true)),
            session_id: self.session_id.clone(),
            guest: None,
            cwd: self.cwd.clone().filter(is_kept),
            log: log.map(String::from).filter(is_kept),
            model: self.line("model"),
            context_window: self.context_window(),
            subagent,
        }
    }

    fn context_window(&self) -> Option<u64> {
        let window = self.record.object("context_window");
        let size = window.get("context_window_size").count();
        size.or_else(|| self.record.get("context_limit").count())
    }
}

/// A shell script may well quote the number.
fn read_pid(record: &Object) -> Result<Option<u32>, &'static str> {
    if !record.has("pid") {
        return Ok(None);
    }
    match record.get("pid").raw().trim_matches('"').parse::<i32>() {
        Ok(pid) if pid > 0 => Ok(Some(pid.unsigned_abs())),
        _ => Err("\"pid\" must be a process id: a whole number above zero"),
    }
}
