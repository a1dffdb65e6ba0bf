//! What a hook post says. Claude Code, Codex and Gemini CLI send the same shape under different
//! event names, and Pitlane's own short form is a part of it.

use pitlane_shared::{Agent, Millis};

use crate::agents::{is_plain_id, summarise_call};
use crate::log::json::Object;
use crate::log::{
    Event, Failure, Outcome, Phase, Reading, Sink, TaskKind, ToolKind, reason_to_wait,
};

const MAX_DEPTH: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    SessionStart,
    Prompt,
    ToolStart,
    ToolEnd,
    ToolFailure,
    PermissionRequest,
    Notification,
    Answered,
    Stop,
    Interrupt,
    Error,
    SubagentStart,
    SubagentStop,
    SessionEnd,
    /// One of an agent's own events that says nothing of its state.
    Other,
}

const EVENTS: &[(&str, Kind)] = &[
    ("SessionStart", Kind::SessionStart),
    ("UserPromptSubmit", Kind::Prompt),
    ("PreToolUse", Kind::ToolStart),
    ("PostToolUse", Kind::ToolEnd),
    ("Notification", Kind::Notification),
    ("Stop", Kind::Stop),
    ("Error", Kind::Error),
    ("SessionEnd", Kind::SessionEnd),
    ("PostToolUseFailure", Kind::ToolFailure),
    ("PermissionRequest", Kind::PermissionRequest),
    ("Answered", Kind::Answered),
    ("Interrupt", Kind::Interrupt),
    ("StopFailure", Kind::Error),
    ("SubagentStart", Kind::SubagentStart),
    ("SubagentStop", Kind::SubagentStop),
    ("BeforeAgent", Kind::Prompt),
    ("BeforeTool", Kind::ToolStart),
    ("AfterTool", Kind::ToolEnd),
    ("AfterAgent", Kind::Stop),
];
/// The first so many of [`EVENTS`] are the ones to suggest.
const BASIC_EVENTS: usize = 8;
/// A `Stop` may be followed at once by word that the turn failed, or that a hook resumed it.
const STOP_DOUBT_MS: Millis = 100;

pub struct Payload<'a> {
    record: Object<'a>,
    kind: Kind,
    /// It is an agent's own payload, not Pitlane's short form.
    pub is_native: bool,
    pub agent: Option<Agent>,
    pub pid: Option<u32>,
    pub session_id: Option<String>,
    pub cwd: Option<String>,
    pub log: Option<String>,
}

impl<'a> Payload<'a> {
    pub fn read(body: &'a str) -> Result<Self, String> {
        check_depth(body.as_bytes())?;
        let record = Object::parse(body)
            .map_err(|error| format!("the body is not a JSON object: {error}"))?;
        let is_native = !record.has("event") && record.has("hook_event_name");
        let name = record
            .get(if is_native {
                "hook_event_name"
            } else {
                "event"
            })
            .text()
            .ok_or("the body needs an \"event\" that is a string")?;
        // Agents add events in every release, so theirs are never refused.
        let kind = EVENTS
            .iter()
            .find(|(known, _)| *known == name)
            .map(|&(_, kind)| kind)
            .or(is_native.then_some(Kind::Other));
        let kind = kind.ok_or_else(|| {
            let known: Vec<&str> = EVENTS[..BASIC_EVENTS]
                .iter()
                .map(|&(name, _)| name)
                .collect();
            format!(
                "\"{}\" is not an event; use one of {}",
                crate::text::one_line(&name),
                known.join(", ")
            )
        })?;
        let pid = record
            .get("pid")
            .raw()
            .trim_matches('"')
            .parse()
            .ok()
            .filter(|&pid: &u32| (1..=i32::MAX.unsigned_abs()).contains(&pid));
        if pid.is_none() && record.has("pid") {
            return Err("\"pid\" must be a process id: a whole number above zero".into());
        }
        let path = |key| {
            record
                .get(key)
                .text()
                .filter(|path| path.len() <= 4096)
                .map(String::from)
        };
        Ok(Self {
            kind,
            is_native,
            agent: Agent::from_key(&record.text("agent")),
            pid,
            session_id: record
                .get("session_id")
                .text()
                .filter(|id| is_plain_id(id))
                .map(String::from),
            // A subagent's own folder and log are not the session's.
            cwd: path("cwd").filter(|_| !record.has("agent_id")),
            log: path("transcript_path").filter(|_| !record.has("agent_id")),
            record,
        })
    }

    /// `/clear` and `/resume` end a session too, but the agent stays.
    pub fn is_sign_off(&self) -> bool {
        self.kind == Kind::SessionEnd
            && !matches!(self.record.text("reason").as_ref(), "clear" | "resume")
    }

    pub fn apply(&self, reading: &mut Reading, now: Millis) {
        let record = &self.record;
        // Strictly later, so that two posts in one millisecond are still two steps.
        reading.set_time(now.max(reading.at + 1));
        let is_from_subagent = record.has("agent_id");
        if !is_from_subagent {
            reading.push(Event::Model {
                name: &record.text("model"),
                is_requested: true,
            });
            reading.push(Event::Window(
                record.object("context_window").count("context_window_size"),
            ));
        }
        let tool = record
            .get("tool_name")
            .text()
            .or_else(|| record.get("tool").text());
        let call_id = record.get("tool_use_id").text().unwrap_or_default();
        let kind = if is_question(tool.as_deref()) {
            ToolKind::Question
        } else {
            ToolKind::Plain
        };
        match self.kind {
            Kind::PermissionRequest => reading.push(Event::Blocked {
                reason: &reason_to_wait(tool.as_deref().map(|name| (name, kind))),
            }),
            Kind::Notification => self.notify(reading),
            Kind::SubagentStart => {
                let (id, title) = (record.text("agent_id"), record.text("agent_type"));
                reading.push(Event::TaskStarted {
                    id: &id,
                    alias: "",
                    kind: TaskKind::Subagent,
                    title: &title,
                });
            }
            Kind::SubagentStop => reading.push(Event::TaskEnded {
                id: &record.text("agent_id"),
            }),
            Kind::Answered => reading.push(Event::Unblocked),
            Kind::ToolEnd | Kind::ToolFailure if is_from_subagent => reading.push(Event::Unblocked),
            _ if is_from_subagent => {}
            // Compaction restarts the session in the middle of a turn.
            Kind::SessionStart if record.text("source") == "compact" => {}
            Kind::SessionStart => reading.push(Event::Ready),
            Kind::Prompt => reading.push(Event::Prompt),
            Kind::ToolStart => {
                let summary = summarise_call(&record.object("tool_input"));
                reading.push(Event::ToolStarted {
                    id: &call_id,
                    name: tool.as_deref().unwrap_or("Tool"),
                    summary: summary.as_deref(),
                    kind,
                });
            }
            Kind::ToolEnd | Kind::ToolFailure => {
                if !self.is_native && !reading.is_turn_open() {
                    reading.push(Event::Retry);
                }
                reading.push(Event::ToolEnded {
                    id: &call_id,
                    failed: self.kind == Kind::ToolFailure,
                });
            }
            Kind::Stop if matches!(reading.outcome(), Some(Outcome::Failed(_))) => {
                reading.push(Event::Ready)
            }
            Kind::Stop => {
                let doubt_ms = if self.is_native { STOP_DOUBT_MS } else { 0 };
                reading.push(Event::TurnEnded {
                    outcome: Outcome::Finished,
                    doubt_ms,
                });
            }
            Kind::Interrupt => reading.push(Event::ended(Outcome::Interrupted)),
            Kind::Error => {
                let failure = record
                    .get("error")
                    .text()
                    .map_or(Failure::Unexplained, |wording| Failure::of(None, &wording));
                reading.push(Event::Retry);
                reading.push(Event::ended(Outcome::Failed(failure)));
            }
            Kind::SessionEnd | Kind::Other => {}
        }
    }

    fn notify(&self, reading: &mut Reading) {
        let kind = self.record.text("notification_type");
        // Early versions give no type, only the words.
        let is_idle_reminder = kind == "idle_prompt"
            || (self.is_native
                && self
                    .record
                    .text("message")
                    .contains("waiting for your input"));
        let reason = match kind.as_ref() {
            _ if is_idle_reminder || matches!(reading.phase, Phase::Blocked(_)) => return,
            "permission_prompt" | "ToolPermission" => reason_to_wait(
                reading
                    .open_calls
                    .first()
                    .map(|call| (call.name.as_str(), call.kind)),
            ),
            "" | "agent_needs_input" | "elicitation_dialog" => "Waiting for you".into(),
            // A finished background agent, a sign-in: nothing waits on the user.
            _ => return,
        };
        reading.push(Event::Blocked { reason: &reason });
    }
}

fn is_question(tool: Option<&str>) -> bool {
    matches!(
        tool,
        Some("AskUserQuestion" | "request_user_input" | "ask_user" | "question")
    )
}

fn check_depth(json: &[u8]) -> Result<(), String> {
    let (mut depth, mut is_in_string, mut bytes) = (0_usize, false, json.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' => drop(bytes.next()),
            b'{' | b'[' if !is_in_string => depth += 1,
            b'}' | b']' if !is_in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Err(format!(
                "the body is nested more than {MAX_DEPTH} deep, which is the limit"
            ));
        }
    }
    Ok(())
}
