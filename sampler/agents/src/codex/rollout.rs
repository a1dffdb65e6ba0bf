//! Parses Codex's log, `sessions/YYYY/MM/DD/rollout-<time>-<thread>.jsonl`, in each of its forms
//! since mid-2025.

use std::borrow::Cow;

use pitlane_core::event::{Event, Failure, Outcome, Sink};
use pitlane_shared::Millis;
use serde_json::Value;

use super::items::{command_in_script, read_item, read_subagent_activity, read_subagent_states};
use super::usage::UsageReader;
use crate::agent::StandIn;
use crate::kit::calls;
use crate::kit::content::first_text;
use crate::kit::events::set_model;
use crate::log::Parser;
use crate::log::json::Object;

/// In logs that do not mark turns, a reply is the end of one only if no tool call follows.
const UNMARKED_DOUBT_MS: Millis = 3000;
/// Kinds of record that are known but hold nothing that is shown.
const BOOKKEEPING: &[&str] = &[
    "world_state",
    "inter_agent_communication",
    "inter_agent_communication_metadata",
];

#[derive(Default)]
pub struct Rollout {
    /// Only the first header counts, since a fork or a subagent repeats its parent's further down.
    has_header: bool,
    /// Whether this log has records for the start and the end of a turn.
    marks_turns: bool,
    turn_has_compaction: bool,
    turn_has_reply: bool,
    /// The time of the latest dated record.
    at: Millis,
    usage: UsageReader,
}

impl Parser for Rollout {
    fn parse(&mut self, record: &Object, out: &mut dyn Sink) -> bool {
        if let Some(at) = record.get("timestamp").time() {
            self.at = at;
            out.set_time(at);
        }
        let payload = record.object("payload");
        match record.text("type").as_ref() {
            "session_meta" => self.read_header(&payload, out),
            "turn_context" => {
                out.push(Event::Folder(&payload.text("cwd")));
                self.usage.read_tier(&payload);
                read_settings(&payload, out);
            }
            "event_msg" => return self.read_event(&payload, out),
            "response_item" => read_item(&payload, out),
            "token_usage_record" => {
                let call = payload.object("usage");
                let totals = payload.object("thread_token_usage");
                self.usage.read_tier(&payload);
                self.usage.read_call(&call, &totals, out);
            }
            "compacted" => {
                self.turn_has_compaction = true;
                out.push(Event::Compacted);
                out.push(Event::Context(None));
            }
            // The earliest form wraps nothing in a payload. It has a header, and then bare items.
            "" if is_bare_header(record) => self.read_header(record, out),
            "" => return record.has("record_type"),
            "message" if record.has("role") => self.read_bare_message(record, out),
            "reasoning" | "function_call" | "function_call_output" | "local_shell_call" => {
                read_item(record, out)
            }
            other => return BOOKKEEPING.contains(&other),
        }
        true
    }

    fn memo(&self) -> Value {
        self.usage.memo()
    }

    fn recall(&mut self, memo: &Value) {
        // A parent's header may follow, which is not this log's.
        self.has_header = true;
        self.usage.recall(memo);
    }
}

impl Rollout {
    fn read_header(&mut self, header: &Object, out: &mut dyn Sink) {
        if self.has_header {
            return;
        }
        self.has_header = true;
        // This is `id` because a subagent's `session_id` is its parent's.
        out.push(Event::SessionId(&header.text("id")));
        out.push(Event::Folder(&header.text("cwd")));
        out.push(Event::Version(&header.text("cli_version")));
        out.push(Event::Branch(&header.object("git").text("branch")));
        if header.has("parent_thread_id") || header.object("source").has("subagent") {
            out.push(Event::SubagentOf(&parent_session(header)));
        }
        if header.has("history_base") {
            out.push(Event::Continues);
        }
        if header.is_true("attached_thread") {
            out.push(Event::ShownWith(&header.text("forked_from_id")));
        }
        out.push(Event::Ready);
    }

    /// Returns whether the event is of a known kind.
    fn read_event(&mut self, event: &Object, out: &mut dyn Sink) -> bool {
        match event.text("type").as_ref() {
            "task_started" | "turn_started" => self.start_turn(event, out),
            "task_complete" | "turn_complete" => self.end_turn(event, out),
            "turn_aborted" => out.push(Event::ended(Outcome::Interrupted)),
            "user_message" => {
                if !self.marks_turns {
                    out.push(Event::Prompt);
                }
                out.push_prompt(&|| event.text("message"));
            }
            "agent_message" => {
                out.push_reply(&|| event.text("message"));
                self.note_reply(out);
            }
            "token_count" => self.read_token_count(event, out),
            "thread_settings_applied" => {
                let settings = event.object("thread_settings");
                self.usage.read_tier(&settings);
                read_settings(&settings, out);
            }
            "item_completed" => self.read_completed_item(&event.object("item"), out),
            _ => return false,
        }
        true
    }

    fn start_turn(&mut self, event: &Object, out: &mut dyn Sink) {
        self.marks_turns = true;
        self.turn_has_compaction = false;
        self.turn_has_reply = false;
        self.usage.start_turn(&event.text("turn_id"));
        out.push(Event::Window(event.count("model_context_window")));
        out.push(Event::Prompt);
    }

    fn turn_outcome(&self, event: &Object) -> Outcome {
        let error = event.get("error");
        if error.is_present() {
            Outcome::Failed(Failure::of(None, error.raw()))
        } else if self.turn_has_compaction && !self.turn_has_reply {
            // A manual compaction is a turn of its own, whose end is not worth announcing.
            Outcome::Interrupted
        } else {
            Outcome::Finished
        }
    }

    fn note_reply(&mut self, out: &mut dyn Sink) {
        self.turn_has_reply = true;
        out.push(Event::Output);
        if !self.marks_turns {
            out.push(Event::TurnEnded {
                outcome: Outcome::Finished,
                doubt_ms: UNMARKED_DOUBT_MS,
            });
        }
    }

    fn read_completed_item(&mut self, item: &Object, out: &mut dyn Sink) {
        match item.text("type").as_ref() {
            "AgentMessage" => {
                self.marks_turns = true;
                self.note_reply(out);
            }
            "UserMessage" => out.push_prompt(&|| first_text(item.get("content"))),
            "SubAgentActivity" => read_subagent_activity(item, out),
            "CollabAgentToolCall" => read_subagent_states(item, out),
            _ => {}
        }
    }

    fn read_bare_message(&mut self, message: &Object, out: &mut dyn Sink) {
        match message.text("role").as_ref() {
            "assistant" => self.note_reply(out),
            "user" => read_bare_user_message(message, out),
            _ => {}
        }
    }

    fn read_token_count(&mut self, event: &Object, out: &mut dyn Sink) {
        let info = event.object("info");
        out.push(Event::Window(info.count("model_context_window")));
        let call = info.object("last_token_usage");
        let totals = info.object("total_token_usage");
        self.usage.read_tier(event);
        self.usage.read_call(&call, &totals, out);
        self.usage
            .read_limits(&event.object("rate_limits"), self.at, out);
    }

    fn end_turn(&self, event: &Object, out: &mut dyn Sink) {
        let outcome = self.turn_outcome(event);
        if outcome == Outcome::Failed(Failure::RateLimit)
            && let Some(until) = self.usage.used_up_until()
        {
            out.push(Event::LimitedUntil(until));
        }
        out.push_reply(&|| event.text("last_agent_message"));
        out.push(Event::ended(outcome));
    }
}

fn read_settings(settings: &Object, out: &mut dyn Sink) {
    set_model(&settings.text("model"), out);
    let reviewer = settings.text("approvals_reviewer");
    let is_automatic = matches!(reviewer.as_ref(), "auto_review" | "guardian_subagent");
    // Under any other policy it is the user who is asked.
    let is_used = settings.text("approval_policy") == "on-request";
    out.push(Event::AutomaticReviewer(is_automatic && is_used));
}

fn is_bare_header(record: &Object) -> bool {
    // The instructions may be `null`, which `has` takes for absent.
    record.has("id")
        && record.has("timestamp")
        && record.members().any(|(key, _)| key == "instructions")
}

/// The session that a subagent belongs to.
fn parent_session<'a>(header: &Object<'a>) -> Cow<'a, str> {
    let spawn = header
        .object("source")
        .object("subagent")
        .object("thread_spawn");
    let root = header
        .get("session_id")
        .text()
        .filter(|id| *id != header.text("id"));
    root.or_else(|| header.get("parent_thread_id").text())
        .unwrap_or_else(|| spawn.text("parent_thread_id"))
}

fn read_bare_user_message(message: &Object, out: &mut dyn Sink) {
    let text = first_text(message.get("content"));
    if let Some(cwd) = folder_in(&text) {
        out.push(Event::Folder(cwd));
    } else if !text.starts_with('<') {
        out.push(Event::Prompt);
    }
}

fn folder_in(text: &str) -> Option<&str> {
    let (_, after_tag) = text.split_once("<cwd>")?;
    Some(after_tag.split_once("</cwd>")?.0)
}

/// What must be left of a text for it to be parsed in the same way.
pub fn redact(text: &str, stand_in: StandIn) -> Option<String> {
    if let Some(cwd) = folder_in(text) {
        Some(format!("<cwd>{}</cwd>", stand_in(cwd)))
    } else if let Some(command) = command_in_script(text) {
        Some(format!("cmd: \"{}\"", stand_in(&command)))
    } else if let Some(files) = calls::patched_files(text) {
        Some(calls::empty_patch(&stand_in(&files)))
    } else {
        text.starts_with('<')
            .then(|| format!("<{}", stand_in(text)))
    }
}
