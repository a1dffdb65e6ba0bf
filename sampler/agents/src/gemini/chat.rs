//! Parses Gemini CLI's log, `tmp/<project>/chats/session-*.jsonl`, and the single JSON file of
//! older versions.
//!
//! The file is a log of edits, and later ones delete the notice of a cancel or a failed prompt. So
//! lines are read in the order that they came, and the history is never replayed.

use pitlane_core::event::{Event, Failure, Outcome, Sink};
use pitlane_shared::{Millis, Tokens};

use super::tools;
use crate::agent::StandIn;
use crate::kit::content::{first_text, last_text};
use crate::kit::events::set_model;
use crate::kit::{calls, usage};
use crate::log::Parser;
use crate::log::json::{Json, Object};

/// No record marks the end of a turn, and a line that looks like one precedes every tool call.
const END_DOUBT_MS: Millis = 150;
/// How the injected first line, commands and the output of `!` start. They are `user` messages too.
const NOT_PROMPTS: &[&str] = &[
    "<session_context>",
    "/",
    "?",
    "I ran the following shell command",
];
const CANCELLED: &str = "Request cancelled";
const API_ERROR: &str = "API Error";

#[derive(Default)]
pub struct Chat {
    /// A line that repeats an id keeps its old time, and time must not run backwards.
    latest_time: Millis,
    /// This is kept because the results of cancelled calls follow the notice of the cancel.
    is_cancelled: bool,
    is_in_turn: bool,
    rewrite: Option<Rewrite>,
    last_prompt_id: String,
    last_reply_id: String,
}

/// The time from a compaction or a resume until the next real reply.
#[derive(Clone, Copy)]
struct Rewrite {
    began_in_turn: bool,
    /// A compaction adds the replies that it keeps again, after its own.
    is_counted: bool,
}

impl Parser for Chat {
    fn parse(&mut self, record: &Object, out: &mut dyn Sink) -> bool {
        if record.has("sessionId") && record.has("projectHash") {
            self.read_header(record, out);
            true
        } else if record.has("$set") {
            self.read_update(&record.object("$set"), out);
            true
        } else if record.has("$patch") || record.has("$rewindTo") {
            true
        } else if record.has("id") && record.has("content") {
            self.read_message(record, out)
        } else {
            false
        }
    }
}

impl Chat {
    /// Reads the first line of a log, or the whole of an older file, which holds the messages too.
    fn read_header(&mut self, header: &Object, out: &mut dyn Sink) {
        self.advance_time(header.get("startTime"), out);
        out.push(Event::SessionId(&header.text("sessionId")));
        if header.text("kind") == "subagent" {
            out.push(Event::SubagentOf(""));
        }
        out.push(Event::Ready);
        out.push(Event::Title {
            text: &header.text("summary"),
            is_chosen: false,
        });
        for message in header.get("messages").items() {
            self.read_message(&message.object(), out);
        }
    }

    fn read_update(&mut self, fields: &Object, out: &mut dyn Sink) {
        out.push(Event::Title {
            text: &fields.text("summary"),
            is_chosen: false,
        });
        if fields.has("sessionId") {
            self.rewrite = Some(Rewrite {
                began_in_turn: self.is_in_turn,
                is_counted: false,
            });
        }
    }

    /// Returns whether the message is of a known kind.
    fn read_message(&mut self, message: &Object, out: &mut dyn Sink) -> bool {
        self.advance_time(message.get("timestamp"), out);
        let text = || first_text(message.get("content"));
        match message.text("type").as_ref() {
            "user" if is_prompt(message) => self.read_prompt(message, out),
            "gemini" => self.read_reply(message, out),
            "info" if text().starts_with(CANCELLED) => {
                self.is_cancelled = true;
                self.end_turn(Outcome::Interrupted, 0, out);
            }
            "error" if text().contains(API_ERROR) => {
                let failure = Failure::of(None, &text());
                self.end_turn(Outcome::Failed(failure), 0, out);
            }
            "user" | "info" | "error" | "warning" => {}
            _ => return false,
        }
        true
    }

    fn read_prompt(&mut self, message: &Object, out: &mut dyn Sink) {
        let id = message.text("id");
        if id == self.last_prompt_id {
            return;
        }
        self.last_prompt_id = id.into_owned();
        self.take_new_time(message, out);
        self.is_cancelled = false;
        self.is_in_turn = true;
        out.push(Event::Prompt);
        out.push_prompt(&|| first_text(message.get("content")));
    }

    fn read_reply(&mut self, message: &Object, out: &mut dyn Sink) {
        // A compaction adds its summary as a prompt, and then a reply that no model gave.
        if let Some(rewrite) = self.rewrite
            && !message.has("tokens")
        {
            self.note_compaction(rewrite, out);
            return;
        }
        self.rewrite = None;
        let id = message.text("id");
        if id != self.last_reply_id {
            self.last_reply_id = id.into_owned();
            self.take_new_time(message, out);
        }
        set_model(&message.text("model"), out);
        read_usage(message, out);
        if self.is_cancelled {
            return;
        }

        let mut has_calls = false;
        for call in message.get("toolCalls").items() {
            has_calls = true;
            self.read_call(&call.object(), out);
        }
        if has_calls {
            self.is_in_turn = true;
        } else {
            out.push(Event::Output);
            out.push_reply(&|| last_text(message.get("content")));
            self.end_turn(Outcome::Finished, END_DOUBT_MS, out);
        }
    }

    /// Puts the turn back as it was before the compaction's summary was read as a prompt.
    fn note_compaction(&mut self, rewrite: Rewrite, out: &mut dyn Sink) {
        self.is_in_turn = rewrite.began_in_turn;
        self.rewrite = Some(Rewrite {
            is_counted: true,
            ..rewrite
        });
        if !rewrite.is_counted {
            out.push(Event::Compacted);
        }
        out.push(Event::Context(None));
        if rewrite.began_in_turn {
            out.push(Event::Retry);
        } else {
            out.push(Event::Ready);
        }
    }

    fn read_call(&mut self, call: &Object, out: &mut dyn Sink) {
        let id = call.text("id");
        let name = call.text("name");
        let arguments = call.object("args");
        calls::start(&id, &name, tools::kind(&name), &arguments, out);
        let status = call.text("status");
        if matches!(status.as_ref(), "success" | "error" | "cancelled") {
            self.advance_time(call.get("timestamp"), out);
            out.push(Event::ToolEnded {
                id: &id,
                failed: status != "success",
            });
        }
    }

    /// A new message has the time of day, even if the clock has been set back.
    fn take_new_time(&mut self, message: &Object, out: &mut dyn Sink) {
        if self.rewrite.is_none() {
            self.latest_time = 0;
            self.advance_time(message.get("timestamp"), out);
        }
    }

    fn advance_time(&mut self, time: Json, out: &mut dyn Sink) {
        if let Some(at) = time.time()
            && at > self.latest_time
        {
            self.latest_time = at;
            out.set_time(at);
        }
    }

    fn end_turn(&mut self, outcome: Outcome, doubt_ms: Millis, out: &mut dyn Sink) {
        self.is_in_turn = false;
        out.push(Event::TurnEnded { outcome, doubt_ms });
    }
}

/// What must be left of a text for it to be parsed in the same way.
pub fn redact(text: &str, stand_in: StandIn) -> Option<String> {
    let mut starts = NOT_PROMPTS.iter().chain([&CANCELLED]);
    let start = starts.find(|start| text.starts_with(**start));
    let kept = start.or(text.contains(API_ERROR).then_some(&API_ERROR))?;
    Some(format!("{kept}{}", stand_in(text)))
}

fn is_prompt(message: &Object) -> bool {
    let first_part = message.get("content").items().next().unwrap_or_default();
    if first_part.object().has("functionResponse") {
        return false;
    }
    let text = first_text(message.get("content"));
    !NOT_PROMPTS.iter().any(|start| text.starts_with(start))
}

fn read_usage(message: &Object, out: &mut dyn Sink) {
    let tokens = message.object("tokens");
    let total = tokens.count("total");
    if total == 0 {
        return;
    }
    out.push(Event::Context(Some(total)));
    let counts = Tokens {
        input: tokens.count("input") + tokens.count("tool"),
        output: tokens.count("output") + tokens.count("thoughts"),
        cache_read: tokens.count("cached"),
        cache_write: 0,
    };
    let id = message.text("id");
    out.push(Event::Usage(usage::with_cache_in_input(&id, counts)));
}
