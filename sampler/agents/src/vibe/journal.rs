//! Parses the records of a journal, and the snapshot that it goes on from.

use pitlane_core::event::{CopyDates, Detour, Event, Failure, Outcome, Sink, ToolKind, Usage};
use pitlane_shared::Tokens;

use super::older;
use crate::kit::content::{first_text, last_text};
use crate::kit::events::{set_model, set_time, start_subagent};
use crate::kit::{calls, usage};
use crate::log::Parser;
use crate::log::json::{Json, Object};

/// What a redacted log keeps whole. The names of other tools may be the user's own.
pub const OWN_WORDS: &[&str] = &[
    "agents.spawn",
    "ask_user_question",
    "bash",
    "file_system.bash",
    "file_system.edit",
    "file_system.read_file",
    "file_system.write_file",
    "ui.ask_user_question",
    "vibe.todo",
];
/// Kinds of record that are known but hold nothing that is shown.
const BOOKKEEPING: &[&str] = &[
    "action_intent",
    "action_result",
    "command_reserved",
    "core_input",
    "receipt_succeeded",
];
/// Past so many open requests, further ones are not remembered.
const MAX_REQUESTS: usize = 64;

#[derive(Default)]
pub struct Journal {
    latest_turn: String,
    is_in_turn: bool,
    is_question_open: bool,
    requests: Vec<OpenRequest>,
}

struct OpenRequest {
    callback_id: String,
    /// The call that it is about, or else its own id again.
    call_id: String,
}

pub fn is_telling(record: &Object) -> bool {
    !BOOKKEEPING.contains(&record.text("type").as_ref())
}

impl Parser for Journal {
    fn parse(&mut self, record: &Object, out: &mut dyn Sink) -> bool {
        let payload = record.object("payload");
        match record.text("type").as_ref() {
            "snapshot" if record.has("chunks") => self.read_snapshot(record, out),
            older::RECORD_TYPE => older::read(record, out),
            "projection_delta" => {
                for change in payload.get("delta").items().map(Json::object) {
                    self.read_entry(&change.object("entry"), out);
                    self.read_state(&change.object("state"), out);
                }
            }
            "callback_registered" => self.open_request(&payload, out),
            "callback_resolved" => self.close_request(&payload, out),
            _ => return record.has("recovery_journal_record_version") && !is_telling(record),
        }
        true
    }
}

impl Journal {
    fn read_snapshot(&mut self, snapshot: &Object, out: &mut dyn Sink) {
        let state = snapshot.object("state");
        read_identity(&state.object("session"), out);
        set_time(state.object("session").get("createdAt"), out);
        out.push(Event::Folder(&snapshot.text("cwd")));
        set_model(&snapshot.text("model"), out);
        out.push(Event::Window(snapshot.count("window")));
        out.push(Event::Ready);
        for chunk in snapshot.get("chunks").items() {
            for entry in chunk.items() {
                self.read_entry(&entry.object(), out);
            }
        }
        self.read_state(&state, out);
        for callback in snapshot.get("callbacks").items().map(Json::object) {
            if self.is_in_turn && !callback.has("result") {
                self.open_request(&callback, out);
            }
        }
        for record in snapshot.get("journal").items().map(Json::object) {
            // One inside another would recurse as deeply as the text nests.
            if !record.has("journal") {
                self.parse(&record, out);
            }
        }
    }

    /// An entry is given again whenever it changes.
    fn read_entry(&mut self, entry: &Object, out: &mut dyn Sink) {
        let kind = entry.text("type");
        let turn = entry.text("turnId");
        if kind.is_empty() {
            return;
        }
        // A snapshot tells how only its last turn ended.
        if turn != self.latest_turn && kind != "effect" {
            self.end_turn(Outcome::Finished, out);
        }
        set_time(entry.get("createdAt"), out);
        match (kind.as_ref(), entry.text("role").as_ref()) {
            ("message", "user") if !turn.is_empty() => {
                self.begin_turn(&turn, out);
                out.push_prompt(&|| first_text(entry.get("content")));
            }
            ("message", "assistant") if self.is_in_turn => {
                out.push(Event::Output);
                out.push_reply(&|| last_text(entry.get("content")));
            }
            // One with no turn is a command of the user's own.
            ("effect", _) if !turn.is_empty() => self.read_call(entry, out),
            ("checkpoint", _) if entry.text("kind") == "compaction" => {
                self.read_compaction(entry, out)
            }
            _ => {}
        }
    }

    fn read_call(&mut self, call: &Object, out: &mut dyn Sink) {
        let id = call.text("id");
        let detail = call.object("detail");
        let full_name = detail.text("toolName");
        let name = ["file_system.", "ui.", "vibe."]
            .iter()
            .find_map(|group| full_name.strip_prefix(group));
        let name = name.unwrap_or(&full_name);
        let input = detail.object("input");
        let is_question = name == "ask_user_question";
        let by_name = if is_question {
            ToolKind::Question
        } else {
            ToolKind::Plain
        };
        if self.is_in_turn {
            calls::start(&id, name, by_name, &input, out);
        }
        if let Some(subagent) = detail.get("childSessionId").text() {
            start_subagent(&subagent, &detail.text("agentName"), out);
        }
        let is_over = call.text("generationStatus") != "in_progress";
        if is_question {
            self.is_question_open = !is_over;
        }
        if is_over && self.is_in_turn {
            set_time(call.get("updatedAt"), out);
            let failed = call.object("state").text("status") != "completed";
            out.push(Event::ToolEnded { id: &id, failed });
        }
    }

    fn read_compaction(&self, entry: &Object, out: &mut dyn Sink) {
        if entry.text("generationStatus") == "in_progress" {
            out.push(Event::Retry);
            out.push(Event::Detour(Detour::Compacting));
            return;
        }
        out.push(Event::Compacted);
        out.push(Event::Context(None));
        if !self.is_in_turn {
            out.push(Event::Ready);
        }
    }

    /// Reads the envelope, which is all of the session's present but its conversation.
    fn read_state(&mut self, state: &Object, out: &mut dyn Sink) {
        let session = state.object("session");
        if !session.has("id") {
            return;
        }
        read_identity(&session, out);
        read_tokens(&session, out);
        let turn = state.object("latestTurn");
        let outcome = match turn.text("status").as_ref() {
            "" => return,
            "completed" => Outcome::Finished,
            "interrupted" => Outcome::Interrupted,
            "failed" => {
                let error = turn.object("error");
                let status = error.object("details").get("httpStatus").count();
                Outcome::Failed(Failure::of(status, &error.text("message")))
            }
            _ if turn.text("id") == self.latest_turn => return,
            // It has begun with no prompt, as at `/retry`.
            _ => {
                set_time(turn.get("startedAt"), out);
                return self.begin_turn(&turn.text("id"), out);
            }
        };
        if self.is_in_turn && turn.text("id") == self.latest_turn {
            set_time(turn.get("completedAt"), out);
            self.end_turn(outcome, out);
        }
    }

    fn open_request(&mut self, callback: &Object, out: &mut dyn Sink) {
        let id = callback.text("callback_id");
        let routing = callback.object("routing");
        let about = match callback.text("kind").as_ref() {
            "approval" => routing
                .get("relatedEntryId")
                .text()
                .unwrap_or_else(|| id.clone()),
            "user_input" if !self.is_question_open => id.clone(),
            _ => return,
        };
        set_time(routing.get("createdAt"), out);
        out.push(Event::Asked { id: &about });
        if self.requests.len() < MAX_REQUESTS {
            self.requests.push(OpenRequest {
                callback_id: id.into_owned(),
                call_id: about.into_owned(),
            });
        }
    }

    fn close_request(&mut self, callback: &Object, out: &mut dyn Sink) {
        let id = callback.text("callback_id");
        let is_it = |request: &mut OpenRequest| request.callback_id == id;
        for request in self.requests.extract_if(.., is_it) {
            out.push(Event::Answered {
                id: &request.call_id,
            });
        }
    }

    fn begin_turn(&mut self, id: &str, out: &mut dyn Sink) {
        if self.latest_turn != id {
            *self = Self {
                latest_turn: id.to_owned(),
                is_in_turn: true,
                ..Self::default()
            };
            out.push(Event::Prompt);
        }
    }

    fn end_turn(&mut self, outcome: Outcome, out: &mut dyn Sink) {
        if self.is_in_turn {
            self.is_in_turn = false;
            out.push(Event::ended(outcome));
        }
    }
}

fn read_identity(session: &Object, out: &mut dyn Sink) {
    out.push(Event::SessionId(&session.text("id")));
    if session.has("parentSessionId") {
        out.push(Event::SubagentOf(&session.text("rootSessionId")));
    }
    out.push(Event::Title {
        text: &session.text("title"),
        is_chosen: session.text("titleSource") == "manual",
    });
}

/// The store keeps no single call's tokens, so the history has one entry for all of them, which
/// grows.
fn read_tokens(session: &Object, out: &mut dyn Sink) {
    let context = session.object("contextUsage").get("totalTokens").count();
    if let Some(tokens) = context.filter(|&tokens| tokens > 0) {
        out.push(Event::Context(Some(tokens)));
    }
    let counts = session.object("tokenUsage");
    let tokens = Tokens {
        input: counts.count("inputTokens"),
        output: counts.count("outputTokens"),
        cache_read: counts.count("cachedInputTokens"),
        cache_write: 0,
    };
    out.push(Event::Usage(Usage {
        copies: CopyDates::Telling(session.get("createdAt").time().unwrap_or(0)),
        ..usage::running_total(&session.text("id"), tokens)
    }));
}
