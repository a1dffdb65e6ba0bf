//! Parses a session's messages.

use std::borrow::Cow;

use pitlane_core::event::{CopyDates, Detour, Event, Failure, Outcome, Sink, ToolKind, Usage};
use pitlane_core::prices::Consumption;
use pitlane_shared::Tokens;

use super::store::{MessageRow, SessionRow};
use super::tools;
use crate::kit::calls;
use crate::kit::events::{set_model, set_time, start_subagent};
use crate::log::json::Object;

/// The text of the part that comes before a command that the user ran with `!`.
const RUN_BY_USER: &str = "The following tool was executed by the user";
const PLACEHOLDER_TITLE: &str = "New session - ";
const REJECTED: &str = "rejected permission";
const WITH_FEEDBACK: &str = "feedback";
const DISMISSED: &str = "dismissed this question";

/// What must be left of a text for it to be parsed in the same way.
pub fn redact(text: &str) -> Option<String> {
    if text.contains(REJECTED) && text.contains(WITH_FEEDBACK) {
        return Some(format!("{REJECTED}, with {WITH_FEEDBACK}"));
    }
    let mut phrases = [PLACEHOLDER_TITLE, REJECTED, DISMISSED, RUN_BY_USER].into_iter();
    phrases
        .find(|phrase| text.contains(phrase))
        .map(String::from)
}

pub fn is_reply(message: &MessageRow) -> bool {
    Object::parse(&message.data).is_ok_and(|data| data.text("role") == "assistant")
}

pub fn read_session(session: &SessionRow, out: &mut dyn Sink) {
    out.push(Event::SessionId(&session.id));
    if let Some(parent) = &session.parent {
        out.push(Event::SubagentOf(parent));
    }
    out.push(Event::Folder(&session.directory));
    out.push(Event::Version(&session.version));
    let is_placeholder_title = session.title.starts_with(PLACEHOLDER_TITLE);
    if !is_placeholder_title {
        out.push(Event::Title {
            text: &session.title,
            is_chosen: false,
        });
    }
}

pub fn read_messages(messages: &[MessageRow], out: &mut dyn Sink) {
    let mut is_reply_open = false;
    let mut is_run_by_user = false;
    for message in messages {
        let data = Object::parse(&message.data).unwrap_or_default();
        match data.text("role").as_ref() {
            // A prompt that is typed during a reply waits for that reply.
            "user" if !is_reply_open => {
                out.set_time(message.created_at);
                out.push(Event::Prompt);
                is_run_by_user = message.parts.iter().any(|part| part.contains(RUN_BY_USER));
                read_prompt(message, out);
            }
            "user" => read_prompt(message, out),
            "assistant" => {
                out.set_time(message.created_at);
                if is_reply_open {
                    // The reply that was never completed was left by a process that died.
                    out.push(Event::Prompt);
                } else {
                    out.push(Event::Retry);
                }
                let state = read_reply(message, &data, is_run_by_user, out);
                if let ReplyState::EndsTurn(outcome) = state {
                    out.push_reply(&|| own_texts(message).last().unwrap_or_default());
                    out.push(Event::ended(outcome));
                }
                is_reply_open = state == ReplyState::Open;
            }
            _ => out.push(Event::UnknownRecord),
        }
    }
}

fn read_prompt(message: &MessageRow, out: &mut dyn Sink) {
    if let Some(text) = own_texts(message).next() {
        out.push_prompt(&|| Cow::Borrowed(&text));
    }
}

/// What the user or the model wrote, without what opencode adds.
fn own_texts(message: &MessageRow) -> impl Iterator<Item = Cow<'_, str>> {
    let parts = message
        .parts
        .iter()
        .filter_map(|part| Object::parse(part).ok());
    parts
        .filter(|part| part.text("type") == "text" && !part.is_true("synthetic"))
        .map(|part| part.text("text"))
}

#[derive(Clone, Copy, PartialEq)]
enum ReplyState {
    /// It is still being written.
    Open,
    /// It is complete, and the model will be called again.
    ContinuesTurn,
    EndsTurn(Outcome),
}

fn read_reply(
    message: &MessageRow,
    reply: &Object,
    is_run_by_user: bool,
    out: &mut dyn Sink,
) -> ReplyState {
    out.push(Event::Provider(&reply.text("providerID")));
    set_model(&reply.text("modelID"), out);
    let calls: Vec<Object> = message
        .parts
        .iter()
        .filter_map(|part| Object::parse(part).ok())
        .filter(|part| part.text("type") == "tool")
        .collect();
    for call in &calls {
        start_call(call, is_run_by_user, out);
    }
    for call in &calls {
        end_call(call, out);
    }

    let completed_at = reply.object("time").get("completed").time();
    if let Some(at) = completed_at {
        out.set_time(at);
    }
    let is_complete = completed_at.is_some();
    read_usage(&message.id, reply, is_complete, out);
    match reply_state(reply, &calls, is_complete) {
        // No model is called after the user's own command.
        ReplyState::ContinuesTurn if is_run_by_user => ReplyState::EndsTurn(Outcome::Finished),
        state => state,
    }
}

fn read_usage(id: &str, reply: &Object, is_complete: bool, out: &mut dyn Sink) {
    let tokens = reply.object("tokens");
    let cache = tokens.object("cache");
    let counts = Tokens {
        input: tokens.count("input"),
        output: tokens.count("output") + tokens.count("reasoning"),
        cache_read: cache.count("read"),
        cache_write: cache.count("write"),
    };
    // A fork gives each copy a new id, and keeps the rest.
    let created_at = reply.object("time").get("created").time();
    let mark = created_at.map(|at| format!("{at} {:?}", counts.parts()));
    out.push(Event::Usage(Usage {
        id,
        mark: mark.as_deref(),
        copies: created_at.map_or(CopyDates::Kept, CopyDates::Telling),
        used: Consumption::of(counts),
        cost: reply.get("cost").number(),
        ..Usage::default()
    }));
    let context = tokens.get("total").count().unwrap_or(counts.total());

    // Tokens are zero until a step ends, and a summary's are not those of the new context.
    let is_summary = reply.is_true("summary");
    if is_summary && is_complete {
        out.push(Event::Compacted);
        out.push(Event::Context(None));
    } else if is_summary {
        out.push(Event::Detour(Detour::Compacting));
    } else if context > 0 {
        out.push(Event::Context(Some(context)));
    }
}

fn reply_state(reply: &Object, calls: &[Object], is_complete: bool) -> ReplyState {
    if let Some(outcome) = error_outcome(&reply.object("error")) {
        return ReplyState::EndsTurn(outcome);
    }
    if !is_complete {
        return ReplyState::Open;
    }
    if calls.iter().any(was_refused) || reply.is_true("summary") {
        return ReplyState::EndsTurn(Outcome::Interrupted);
    }
    let continues = if reply.has("finish") {
        matches!(reply.text("finish").as_ref(), "tool-calls" | "unknown")
    } else {
        !calls.is_empty()
    };
    if continues {
        ReplyState::ContinuesTurn
    } else {
        ReplyState::EndsTurn(Outcome::Finished)
    }
}

/// How a reply's error ends the turn, if it has one.
fn error_outcome(error: &Object) -> Option<Outcome> {
    let name = error.get("name").text()?;
    if name == "MessageAbortedError" {
        return Some(Outcome::Interrupted);
    }
    let details = error.object("data");
    let status = details.get("statusCode").count();
    let wording = format!("{name} {}", details.text("message"));
    Some(Outcome::Failed(Failure::of(status, &wording)))
}

fn start_call(call: &Object, is_run_by_user: bool, out: &mut dyn Sink) {
    let state = call.object("state");
    let status = state.text("status");
    // The arguments of a pending call are still arriving.
    if status == "pending" {
        return;
    }
    let name = call.text("tool");
    let id = call.text("callID");
    let arguments = state.object("input");

    // A command has no metadata until it really starts.
    let is_running_command = name == "bash" && status == "running";
    let has_started = state.has("metadata") || is_run_by_user;
    let kind = if is_running_command && !has_started {
        ToolKind::Unstarted
    } else {
        tools::kind(&name)
    };
    set_time(state.object("time").get("start"), out);
    calls::start(&id, &name, kind, &arguments, out);
    if is_running_command && has_started {
        out.push(Event::ToolRunning { id: &id });
    }
}

fn end_call(call: &Object, out: &mut dyn Sink) {
    let state = call.object("state");
    let failed = match state.text("status").as_ref() {
        "completed" => false,
        "error" => true,
        _ => return,
    };
    set_time(state.object("time").get("end"), out);
    out.push(Event::ToolEnded {
        id: &call.text("callID"),
        failed,
    });
    let arguments = state.object("input");
    if !failed && call.text("tool") == "task" && arguments.is_true("background") {
        let title = arguments.text("description");
        start_subagent(&call.text("callID"), &title, out);
    }
}

/// Whether the user refused a call, which ends the turn.
fn was_refused(call: &Object) -> bool {
    let error = call.object("state").text("error");
    let was_rejected = error.contains(REJECTED) && !error.contains(WITH_FEEDBACK);
    was_rejected || error.contains(DISMISSED)
}
