//! `tmp/<project>/chats/session-*.jsonl`, and the single JSON file of older versions.
//!
//! The file is a log of edits, and later ones delete the notice of a cancel or a failed prompt. So
//! lines are read in the order that they came, and the history is never replayed.

use pitlane_shared::Millis;

use crate::agents::summarise_call;
use crate::log::json::{Json, Object};
use crate::log::{Event, Failure, Outcome, Parser, Sink, ToolKind, Usage};

/// No record marks the end of a turn, and every tool call is preceded by a line that looks like one.
const END_DOUBT_MS: Millis = 150;

#[derive(Default)]
pub struct Chat {
    /// A line that repeats an id keeps its old time, and time must not run backwards.
    latest: Millis,
    /// The results of cancelled calls follow the notice.
    is_cancelled: bool,
    is_in_turn: bool,
    /// Set from a compaction or a resume until the next real reply, with whether a turn was open then.
    rewriting: Option<bool>,
    last_prompt: String,
}

impl Parser for Chat {
    fn parse(&mut self, record: &Object, out: &mut dyn Sink) -> bool {
        if record.has("sessionId") && record.has("projectHash") {
            self.date(record.get("startTime"), out);
            out.push(Event::SessionId(&record.text("sessionId")));
            if record.text("kind") == "subagent" {
                out.push(Event::SubagentOf(""));
            }
            out.push(Event::Ready);
            out.push(Event::Title {
                text: &record.text("summary"),
                is_chosen: false,
            });
            record
                .get("messages")
                .items()
                .for_each(|message| _ = self.message(&message.object(), out));
        } else if record.has("$set") {
            let set = record.object("$set");
            out.push(Event::Title {
                text: &set.text("summary"),
                is_chosen: false,
            });
            if set.has("sessionId") {
                self.rewriting = Some(self.is_in_turn);
            }
        } else if !record.has("$patch") && !record.has("$rewindTo") {
            return record.has("id") && record.has("content") && self.message(record, out);
        }
        true
    }
}

impl Chat {
    fn date(&mut self, time: Json, out: &mut dyn Sink) {
        if let Some(at) = time.time().filter(|&at| at > self.latest) {
            self.latest = at;
            out.set_time(at);
        }
    }

    fn close(&mut self, outcome: Outcome, doubt_ms: Millis, out: &mut dyn Sink) {
        self.is_in_turn = false;
        out.push(Event::TurnEnded { outcome, doubt_ms });
    }

    fn message(&mut self, message: &Object, out: &mut dyn Sink) -> bool {
        self.date(message.get("timestamp"), out);
        let content = message.get("content");
        let text = || {
            content
                .text()
                .or_else(|| content.items().next()?.object().get("text").text())
                .unwrap_or_default()
        };
        match message.text("type").as_ref() {
            "user" => {
                let is_result = content
                    .items()
                    .next()
                    .is_some_and(|part| part.object().has("functionResponse"));
                // Commands and the injected first line are no prompts.
                let is_aside = ["<session_context>", "/", "?"]
                    .iter()
                    .any(|start| text().starts_with(start));
                if !is_result
                    && !is_aside
                    && std::mem::replace(&mut self.last_prompt, message.text("id").into_owned())
                        != self.last_prompt
                {
                    (self.is_cancelled, self.is_in_turn) = (false, true);
                    out.push(Event::Prompt);
                }
            }
            "gemini" => self.reply(message, out),
            "info" if text().starts_with("Request cancelled") => {
                self.is_cancelled = true;
                self.close(Outcome::Interrupted, 0, out);
            }
            "error" if text().contains("API Error") => {
                self.close(Outcome::Failed(Failure::of(None, &text())), 0, out)
            }
            "info" | "error" | "warning" => {}
            _ => return false,
        }
        true
    }

    fn reply(&mut self, message: &Object, out: &mut dyn Sink) {
        let tokens = message.object("tokens");
        // A compaction adds its summary as a prompt, and a reply that no model gave.
        if let Some(was_in_turn) = self.rewriting.take().filter(|_| !message.has("tokens")) {
            (self.rewriting, self.is_in_turn) = (Some(was_in_turn), was_in_turn);
            out.push(Event::Compacted);
            out.push(Event::Context(None));
            return out.push(if was_in_turn {
                Event::Retry
            } else {
                Event::Ready
            });
        }
        out.push(Event::Model {
            name: &message.text("model"),
            is_requested: true,
        });
        if let Some(total) = tokens.get("total").count().filter(|&total| total > 0) {
            let (cache_read, output) = (
                tokens.count("cached"),
                tokens.count("output") + tokens.count("thoughts"),
            );
            out.push(Event::Context(Some(total)));
            let input = (tokens.count("input") + tokens.count("tool")).saturating_sub(cache_read);
            out.push(Event::Usage(Usage {
                id: &message.text("id"),
                input,
                output,
                cache_read,
                cache_write: 0,
                cost: None,
            }));
        }
        if self.is_cancelled {
            return;
        }
        let calls: Vec<Object> = message.get("toolCalls").items().map(Json::object).collect();
        if calls.is_empty() {
            out.push(Event::Output);
            return self.close(Outcome::Finished, END_DOUBT_MS, out);
        }
        self.is_in_turn = true;
        calls.iter().for_each(|call| self.call(call, out));
    }

    fn call(&mut self, call: &Object, out: &mut dyn Sink) {
        let (id, name, status) = (call.text("id"), call.text("name"), call.text("status"));
        let kind = match name.as_ref() {
            "ask_user" => ToolKind::Question,
            "invoke_agent" | "delegate_to_agent" => ToolKind::Subagent,
            _ => ToolKind::Plain,
        };
        out.push(Event::ToolStarted {
            id: &id,
            name: &name,
            summary: summarise_call(&call.object("args")).as_deref(),
            kind,
        });
        if matches!(status.as_ref(), "success" | "error" | "cancelled") {
            self.date(call.get("timestamp"), out);
            out.push(Event::ToolEnded {
                id: &id,
                failed: status != "success",
            });
        }
    }
}
