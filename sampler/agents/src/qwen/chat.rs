//! Parses Qwen Code's log, `projects/<folder>/chats/<id>.jsonl`, and its subagents' logs.
//! Each line has an envelope like Claude Code's around a message like Gemini's.

use std::borrow::Cow;

use pitlane_core::event::{Detour, Event, Failure, Outcome, Sink};
use pitlane_shared::{Millis, Tokens};

use super::tools;
use crate::agent::StandIn;
use crate::kit::events::{set_model, set_time, start_subagent};
use crate::kit::{calls, usage};
use crate::log::Parser;
use crate::log::json::{Json, Object};

/// It waits up to 30 s before it calls a busy API again, and logs nothing of that.
const RETRY_DOUBT_MS: Millis = 35_000;
/// A call for the conversation has this in its `prompt_id`. One for a memory or a suggestion has
/// not.
const MAIN_CALL_MARK: &str = "########";

#[derive(Default)]
pub struct Chat {
    /// The model's call has come to its end since the last line of the conversation.
    has_response_ended: bool,
    is_cancelled: bool,
}

impl Parser for Chat {
    fn parse(&mut self, record: &Object, out: &mut dyn Sink) -> bool {
        let parts = record.object("message").get("parts");
        if !parts.is_present() && !record.has("systemPayload") {
            return false;
        }
        read_envelope(record, out);
        match record.text("type").as_ref() {
            "user" => self.read_prompt(record, parts, out),
            "assistant" => self.read_reply(record, parts, out),
            "tool_result" => self.read_result(record, parts, out),
            "system" => self.read_system(record, out),
            _ => return false,
        }
        true
    }
}

impl Chat {
    fn read_prompt(&mut self, record: &Object, parts: Json, out: &mut dyn Sink) {
        *self = Self::default();
        out.push(Event::Prompt);
        // Otherwise it is word from a task in the background, which wakes the agent.
        if record.text("subtype") != "notification" {
            out.push_prompt(&|| texts(parts.clone()).next().unwrap_or_default());
        }
    }

    fn read_reply(&mut self, record: &Object, parts: Json, out: &mut dyn Sink) {
        set_model(&record.text("model"), out);
        out.push(Event::Window(record.count("contextWindowSize")));
        read_usage(record, out);
        let is_whole = self.has_response_ended || record.has("usageMetadata");
        self.has_response_ended = false;
        self.is_cancelled = false;

        let mut has_calls = false;
        for part in parts.items().map(Json::object) {
            if part.has("functionCall") {
                has_calls = true;
                start_call(&part.object("functionCall"), out);
            }
        }
        // A subagent's log gives a reply's tokens in one line, and its calls in the next.
        if has_calls || (record.is_true("isSidechain") && !parts.has_items()) {
            return;
        }
        out.push(Event::Output);
        if is_whole {
            out.push_reply(&|| texts(parts.clone()).last().unwrap_or_default());
            out.push(Event::ended(Outcome::Finished));
        } else {
            out.push(Event::ended(Outcome::Interrupted));
        }
    }

    fn read_result(&mut self, record: &Object, parts: Json, out: &mut dyn Sink) {
        let result = record.object("toolCallResult");
        let id = result.text("callId");
        let status = result.text("status");
        let has_error = |part: Json| {
            part.object()
                .object("functionResponse")
                .object("response")
                .has("error")
        };
        out.push(Event::ToolEnded {
            id: &id,
            failed: parts.items().any(has_error),
        });
        let shown = result.object("resultDisplay");
        if shown.text("status") == "background" {
            start_subagent(&id, &shown.text("taskDescription"), out);
        }
        if status == "cancelled" && !self.is_cancelled {
            self.is_cancelled = true;
            out.push(Event::ended(Outcome::Interrupted));
        }
    }

    fn read_system(&mut self, record: &Object, out: &mut dyn Sink) {
        let payload = record.object("systemPayload");
        match record.text("subtype").as_ref() {
            "custom_title" => out.push(Event::Title {
                text: &payload.text("customTitle"),
                is_chosen: payload.text("titleSource") != "auto",
            }),
            "chat_compression" => {
                out.push(Event::Compacted);
                let context = payload.object("info").get("newTokenCount").count();
                out.push(Event::Context(context));
            }
            "ui_telemetry" => self.read_telemetry(record, &payload.object("uiEvent"), out),
            _ => {}
        }
    }

    fn read_telemetry(&mut self, record: &Object, event: &Object, out: &mut dyn Sink) {
        let is_main =
            !event.has("subagent_name") && event.text("prompt_id").contains(MAIN_CALL_MARK);
        match event.text("event.name").as_ref() {
            "qwen-code.api_response" if is_main => self.has_response_ended = true,
            "qwen-code.api_response" => read_side_usage(record, event, out),
            "qwen-code.api_error" if is_main => read_error(event, out),
            _ => {}
        }
    }
}

fn read_envelope(record: &Object, out: &mut dyn Sink) {
    set_time(record.get("timestamp"), out);
    if record.is_true("isSidechain") {
        out.push(Event::SessionId(&record.text("agentId")));
        out.push(Event::SubagentOf(&record.text("sessionId")));
    } else {
        out.push(Event::SessionId(&record.text("sessionId")));
    }
    out.push(Event::Folder(&record.text("cwd")));
    out.push(Event::Branch(&record.text("gitBranch")));
    out.push(Event::Version(&record.text("version")));
}

/// What was said, without the model's thoughts.
fn texts(parts: Json<'_>) -> impl Iterator<Item = Cow<'_, str>> {
    let spoken = parts
        .items()
        .map(Json::object)
        .filter(|part| !part.is_true("thought"));
    spoken.filter_map(|part| part.get("text").text())
}

fn start_call(call: &Object, out: &mut dyn Sink) {
    let mut name = call.text("name");
    let mut arguments = call.object("args");
    // A tool that is loaded on demand is called through this one.
    if name == "tool_call" {
        name = arguments.text("name");
        arguments = arguments.object("arguments");
    }
    calls::start(&call.text("id"), &name, tools::kind(&name), &arguments, out);
}

fn read_usage(reply: &Object, out: &mut dyn Sink) {
    let counts = reply.object("usageMetadata");
    let total = counts.count("totalTokenCount");
    // A subagent's calls are in its session's log too, with their model.
    if total == 0 || reply.is_true("isSidechain") {
        return;
    }
    let input = counts.count("promptTokenCount");
    let tokens = Tokens {
        input,
        // Some providers count thoughts among the candidates, and some beside them.
        output: total.saturating_sub(input),
        cache_read: counts.count("cachedContentTokenCount"),
        cache_write: 0,
    };
    out.push(Event::Context(Some(total)));
    let id = reply.text("uuid");
    out.push(Event::Usage(usage::with_cache_in_input(&id, tokens)));
}

fn read_side_usage(record: &Object, event: &Object, out: &mut dyn Sink) {
    let input = event.count("input_token_count");
    let tokens = Tokens {
        input,
        output: event.count("total_token_count").saturating_sub(input),
        cache_read: event.count("cached_content_token_count"),
        cache_write: 0,
    };
    let id = record.text("uuid");
    out.push(Event::SubagentUsage(
        usage::with_cache_in_input(&id, tokens),
        &event.text("model"),
    ));
}

fn read_error(event: &Object, out: &mut dyn Sink) {
    let status = event.get("status_code").count();
    let outcome = Outcome::Failed(Failure::of(status, &event.text("error_message")));
    if matches!(status, Some(429 | 500..)) {
        out.push(Event::Retry);
        out.push(Event::TurnEnded {
            outcome,
            doubt_ms: RETRY_DOUBT_MS,
        });
        out.push(Event::Detour(Detour::Retrying));
    } else {
        out.push(Event::ended(outcome));
    }
}

/// What must be left of a text for it to be parsed in the same way.
pub fn redact(text: &str, stand_in: StandIn) -> Option<String> {
    text.contains(MAIN_CALL_MARK)
        .then(|| format!("{}{MAIN_CALL_MARK}", stand_in(text)))
}
