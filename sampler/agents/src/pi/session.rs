//! `sessions/--<folder>--/<time>_<id>.jsonl`.

use pitlane_shared::Millis;

use crate::agents::summarise_call;
use crate::log::json::{Json, Object};
use crate::log::{Event, Failure, Outcome, Parser, Sink, ToolKind, Usage};

/// An error that will be retried is struck out within 30 ms.
const RETRY_DOUBT_MS: Millis = 150;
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
    failed: Option<String>,
}

impl Parser for SessionLog {
    fn parse(&mut self, record: &Object, out: &mut dyn Sink) -> bool {
        if let Some(at) = record.get("timestamp").time() {
            out.set_time(at);
        }
        match record.text("type").as_ref() {
            "session" => {
                out.push(Event::SessionId(&record.text("id")));
                out.push(Event::Folder(&record.text("cwd")));
                out.push(Event::Ready);
            }
            "message" if record.has("message") => self.message(record, out),
            "model_change" => out.push(Event::Model {
                name: &record.text("modelId"),
                is_requested: true,
            }),
            "session_info" => out.push(Event::Title {
                text: &record.text("name"),
                is_chosen: true,
            }),
            "context_edit" => {
                if self
                    .failed
                    .take()
                    .is_some_and(|failed| failed == record.text("targetId"))
                {
                    out.push(Event::Retry);
                }
            }
            "compaction" => {
                // Its usage is the summary call's. The new size is unknown until the next reply.
                count(record, &record.object("usage"), out);
                out.push(Event::Compacted);
                out.push(Event::Context(None));
            }
            "usage" => count(record, &record.object("usage"), out),
            other => return BOOKKEEPING.contains(&other),
        }
        true
    }
}

impl SessionLog {
    fn message(&mut self, record: &Object, out: &mut dyn Sink) {
        let message = record.object("message");
        match message.text("role").as_ref() {
            "user" => out.push(Event::Prompt),
            "toolResult" => out.push(Event::ToolEnded {
                id: &message.text("toolCallId"),
                failed: message.is_true("isError"),
            }),
            "assistant" => self.reply(record, &message, out),
            _ => {}
        }
    }

    fn reply(&mut self, record: &Object, message: &Object, out: &mut dyn Sink) {
        let usage = message.object("usage");
        out.push(Event::Model {
            name: &message.text("model"),
            is_requested: true,
        });
        count(record, &usage, out);
        // An aborted or failed reply counts nothing. Early versions give no total.
        let parts = || {
            ["input", "output", "cacheRead", "cacheWrite"]
                .iter()
                .map(|part| usage.count(part))
                .sum()
        };
        if let context @ 1.. = usage.get("totalTokens").count().unwrap_or_else(parts) {
            out.push(Event::Context(Some(context)));
        }
        out.push(Event::Output);
        match message.text("stopReason").as_ref() {
            "toolUse" => {
                for call in message
                    .get("content")
                    .items()
                    .map(Json::object)
                    .filter(|block| block.text("type") == "toolCall")
                {
                    let summary = summarise_call(&call.object("arguments"));
                    out.push(Event::ToolStarted {
                        id: &call.text("id"),
                        name: &call.text("name"),
                        summary: summary.as_deref(),
                        kind: ToolKind::Plain,
                    });
                }
            }
            "aborted" => out.push(Event::ended(Outcome::Interrupted)),
            "error" => {
                self.failed = Some(record.text("id").into_owned());
                out.push(Event::TurnEnded {
                    outcome: Outcome::Failed(Failure::of(None, &message.text("errorMessage"))),
                    doubt_ms: RETRY_DOUBT_MS,
                });
            }
            _ => out.push(Event::ended(Outcome::Finished)),
        }
    }
}

fn count(record: &Object, usage: &Object, out: &mut dyn Sink) {
    // A fork copies both of these with the record.
    let id = format!("{}@{}", record.text("id"), record.text("timestamp"));
    out.push(Event::Usage(Usage {
        id: &id,
        input: usage.count("input"),
        output: usage.count("output"),
        cache_read: usage.count("cacheRead"),
        cache_write: usage.count("cacheWrite"),
        cost: usage.object("cost").get("total").number(),
    }));
}
