//! Parses pi's session log, `sessions/--<folder>--/<time>_<id>.jsonl`.

use pitlane_core::event::{Detour, Event, Failure, Outcome, Sink, ToolKind, Usage};
use pitlane_core::prices::Consumption;
use pitlane_shared::{Millis, Tokens};

use crate::kit::calls;
use crate::kit::content::{first_text, last_text};
use crate::kit::events::{set_model, set_time};
use crate::log::Parser;
use crate::log::json::{Json, Object};

/// If an error will be retried, a `context_edit` record removes it within 30 ms.
const RETRY_DOUBT_MS: Millis = 150;
/// Kinds of record that are known but hold nothing that is shown.
const BOOKKEEPING: &[&str] = &[
    "branch_summary",
    "custom",
    "custom_message",
    "label",
    "thinking_level_change",
];

#[derive(Default)]
pub struct SessionLog {
    /// The id of the last record, if that was an error.
    error_id: Option<String>,
}

impl Parser for SessionLog {
    fn parse(&mut self, record: &Object, out: &mut dyn Sink) -> bool {
        set_time(record.get("timestamp"), out);
        match record.text("type").as_ref() {
            "session" => {
                out.push(Event::SessionId(&record.text("id")));
                out.push(Event::Folder(&record.text("cwd")));
                out.push(Event::Ready);
            }
            "message" if record.has("message") => self.read_message(record, out),
            "model_change" => set_model(&record.text("modelId"), out),
            "session_info" => out.push(Event::Title {
                text: &record.text("name"),
                is_chosen: true,
            }),
            "context_edit" => self.read_context_edit(record, out),
            "compaction" => {
                // Its usage is the summary call's. The new size is unknown until the next reply.
                read_usage(record, &record.object("usage"), out);
                out.push(Event::Compacted);
                out.push(Event::Context(None));
            }
            "usage" => read_usage(record, &record.object("usage"), out),
            other => return BOOKKEEPING.contains(&other),
        }
        true
    }
}

impl SessionLog {
    fn read_context_edit(&mut self, record: &Object, out: &mut dyn Sink) {
        let Some(error_id) = self.error_id.take() else {
            return;
        };
        if error_id == record.text("targetId") {
            out.push(Event::Retry);
            out.push(Event::Detour(Detour::Retrying));
        }
    }

    fn read_message(&mut self, record: &Object, out: &mut dyn Sink) {
        let message = record.object("message");
        match message.text("role").as_ref() {
            "user" => {
                out.push(Event::Prompt);
                out.push_prompt(&|| first_text(message.get("content")));
            }
            "toolResult" => out.push(Event::ToolEnded {
                id: &message.text("toolCallId"),
                failed: message.is_true("isError"),
            }),
            "assistant" => self.read_reply(record, &message, out),
            _ => {}
        }
    }

    fn read_reply(&mut self, record: &Object, message: &Object, out: &mut dyn Sink) {
        set_model(&message.text("model"), out);
        let usage = message.object("usage");
        read_usage(record, &usage, out);
        // An aborted or failed reply counts no tokens, which says nothing about the context.
        let context = total_tokens(&usage);
        if context > 0 {
            out.push(Event::Context(Some(context)));
        }
        out.push(Event::Output);
        match message.text("stopReason").as_ref() {
            "toolUse" => start_calls(message, out),
            "aborted" => out.push(Event::ended(Outcome::Interrupted)),
            "error" => {
                self.error_id = Some(record.text("id").into_owned());
                let failure = Failure::of(None, &message.text("errorMessage"));
                out.push(Event::TurnEnded {
                    outcome: Outcome::Failed(failure),
                    doubt_ms: RETRY_DOUBT_MS,
                });
            }
            _ => {
                out.push_reply(&|| last_text(message.get("content")));
                out.push(Event::ended(Outcome::Finished));
            }
        }
    }
}

fn start_calls(message: &Object, out: &mut dyn Sink) {
    for block in message.get("content").items().map(Json::object) {
        if block.text("type") != "toolCall" {
            continue;
        }
        let arguments = block.object("arguments");
        calls::start(
            &block.text("id"),
            &block.text("name"),
            ToolKind::Plain,
            &arguments,
            out,
        );
    }
}

fn total_tokens(usage: &Object) -> u64 {
    if let Some(total) = usage.get("totalTokens").count() {
        return total;
    }
    // Early versions give no total.
    let parts = ["input", "output", "cacheRead", "cacheWrite"];
    parts.iter().map(|part| usage.count(part)).sum()
}

fn read_usage(record: &Object, usage: &Object, out: &mut dyn Sink) {
    // A fork copies the id and the time with the record, so together they identify the call.
    let id = format!("{}@{}", record.text("id"), record.text("timestamp"));
    let tokens = Tokens {
        input: usage.count("input"),
        output: usage.count("output"),
        cache_read: usage.count("cacheRead"),
        cache_write: usage.count("cacheWrite"),
    };
    out.push(Event::Usage(Usage {
        id: &id,
        used: Consumption {
            hour_cache_write: usage.count("cacheWrite1h"),
            ..Consumption::of(tokens)
        },
        cost: usage.object("cost").get("total").number(),
        ..Usage::default()
    }));
}
