//! Reads one session's messages, from either kind of store.

use std::io::{self, ErrorKind};

use pitlane_core::event::{Event, Failure, Outcome, Sink, ToolKind, Usage};
use pitlane_core::reading::Reading;
use pitlane_core::source::{Feed, Progress};
use pitlane_shared::Millis;

use super::tools;
use crate::kit::calls;
use crate::kit::files::Stamp;
use crate::log::json::Object;

/// Where opencode keeps its sessions: a database, or in older versions a tree of files.
pub trait Store: Send {
    /// These differ whenever anything of the session may have changed.
    fn stamps(&self, session: &str) -> Stamps;

    /// The sessions that have changed since `since`.
    fn sessions(&self, since: Millis) -> io::Result<Vec<SessionRow>>;

    /// A session with its messages from the time `from` on, or `None` if there is no such session.
    fn read(&self, session: &str, from: Millis) -> io::Result<Option<StoredSession>>;
}

/// The stamps of up to two files that a store writes to.
pub type Stamps = [Option<Stamp>; 2];

pub struct StoredSession {
    pub session: SessionRow,
    /// The oldest comes first.
    pub messages: Vec<MessageRow>,
}

#[derive(Default)]
pub struct SessionRow {
    pub id: String,
    pub parent: Option<String>,
    pub directory: String,
    pub title: String,
    pub version: String,
    pub created_at: Millis,
    pub updated_at: Millis,
}

pub struct MessageRow {
    pub id: String,
    pub created_at: Millis,
    /// The message, as JSON.
    pub data: String,
    /// Its tool parts, as JSON.
    pub calls: Vec<String>,
}

/// The feed of one session in a store.
pub struct Conversation {
    store: Box<dyn Store>,
    session_id: String,
    /// The store's stamps at the last read.
    stamps: Option<Stamps>,
    /// A commit shows a moment after its last write, so each change is read once more.
    needs_second_read: bool,
    /// Messages from before this time will not change, and are not read again.
    settled_until: Millis,
    /// The reading of those messages alone.
    settled: Reading,
    reading: Reading,
}

impl Conversation {
    pub fn new(store: Box<dyn Store>, session_id: String) -> Self {
        Self {
            store,
            session_id,
            stamps: None,
            needs_second_read: false,
            settled_until: 0,
            settled: Reading::default(),
            reading: Reading::default(),
        }
    }

    /// Adds the messages before the last reply, which are over, to `settled`. Returns the rest.
    fn settle<'a>(&mut self, messages: &'a [MessageRow]) -> &'a [MessageRow] {
        if let Some(last_reply) = messages.iter().rfind(|message| is_reply(message)) {
            self.settled_until = last_reply.created_at;
        }
        let count = messages.partition_point(|message| message.created_at < self.settled_until);
        let (settled, unsettled) = messages.split_at(count);
        read_messages(settled, &mut self.settled);
        unsettled
    }
}

impl Feed for Conversation {
    fn advance(&mut self) -> io::Result<Progress> {
        let stamps = self.store.stamps(&self.session_id);
        let has_store_changed = self.stamps != Some(stamps);
        if !has_store_changed && !self.needs_second_read && !self.reading.is_turn_open() {
            return Ok(Progress::default());
        }
        let stored = self
            .store
            .read(&self.session_id, self.settled_until)?
            .ok_or(ErrorKind::NotFound)?;
        let is_first_read = self.stamps.is_none();
        self.stamps = Some(stamps);
        self.needs_second_read = has_store_changed;

        let unsettled = self.settle(&stored.messages);
        let mut reading = self.settled.clone();
        read_messages(unsettled, &mut reading);
        read_session(&stored.session, &mut reading);
        let has_changed = reading != self.reading;
        self.reading = reading;
        Ok(Progress {
            has_changed,
            is_history: is_first_read,
            has_more: false,
        })
    }

    fn reading(&self) -> &Reading {
        &self.reading
    }

    fn settling_ms(&self) -> Millis {
        40
    }
}

/// Sends the events of a whole session to `out`.
pub fn replay(store: &dyn Store, session: &str, out: &mut dyn Sink) -> io::Result<()> {
    let stored = store.read(session, 0)?.ok_or(ErrorKind::NotFound)?;
    read_session(&stored.session, out);
    read_messages(&stored.messages, out);
    Ok(())
}

/// Reads messages from text, for fuzzing. Each line is a message and then its tool parts, separated
/// by tabs.
pub fn read_rows(text: &str) -> Reading {
    let mut messages = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let mut cells = line.split('\t').map(String::from);
        messages.push(MessageRow {
            created_at: number,
            id: number.to_string(),
            data: cells.next().unwrap_or_default(),
            calls: cells.collect(),
        });
    }
    let mut reading = Reading::default();
    read_messages(&messages, &mut reading);
    reading
}

fn is_reply(message: &MessageRow) -> bool {
    Object::parse(&message.data).is_ok_and(|data| data.text("role") == "assistant")
}

fn read_session(session: &SessionRow, out: &mut dyn Sink) {
    out.push(Event::SessionId(&session.id));
    if let Some(parent) = &session.parent {
        out.push(Event::SubagentOf(parent));
    }
    out.push(Event::Folder(&session.directory));
    out.push(Event::Version(&session.version));
    let is_placeholder_title = session.title.starts_with("New session - ");
    if !is_placeholder_title {
        out.push(Event::Title {
            text: &session.title,
            is_chosen: false,
        });
    }
}

fn read_messages(messages: &[MessageRow], out: &mut dyn Sink) {
    let mut is_reply_open = false;
    for message in messages {
        let data = Object::parse(&message.data).unwrap_or_default();
        match data.text("role").as_ref() {
            // A prompt that is typed during a reply waits for that reply.
            "user" if !is_reply_open => {
                out.set_time(message.created_at);
                out.push(Event::Prompt);
            }
            "assistant" => {
                out.set_time(message.created_at);
                if is_reply_open {
                    // The reply that was never completed was left by a process that died.
                    out.push(Event::Prompt);
                } else {
                    out.push(Event::Retry);
                }
                let state = read_reply(message, &data, out);
                if let ReplyState::EndsTurn(outcome) = state {
                    out.push(Event::ended(outcome));
                }
                is_reply_open = state == ReplyState::Open;
            }
            _ => {}
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum ReplyState {
    /// It is still being written.
    Open,
    /// It is complete, and the model will be called again.
    ContinuesTurn,
    EndsTurn(Outcome),
}

fn read_reply(message: &MessageRow, reply: &Object, out: &mut dyn Sink) -> ReplyState {
    out.push(Event::Provider(&reply.text("providerID")));
    out.push(Event::Model {
        name: &reply.text("modelID"),
        is_requested: true,
    });
    let calls: Vec<Object> = message
        .calls
        .iter()
        .filter_map(|call| Object::parse(call).ok())
        .collect();
    for call in &calls {
        start_call(call, out);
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
    reply_state(reply, &calls, is_complete)
}

fn read_usage(id: &str, reply: &Object, is_complete: bool, out: &mut dyn Sink) {
    let tokens = reply.object("tokens");
    let cache = tokens.object("cache");
    let usage = Usage {
        id,
        input: tokens.count("input"),
        output: tokens.count("output") + tokens.count("reasoning"),
        cache_read: cache.count("read"),
        cache_write: cache.count("write"),
        cost: reply.get("cost").number(),
    };
    let sum = usage.input + usage.output + usage.cache_read + usage.cache_write;
    let context = tokens.get("total").count().unwrap_or(sum);
    out.push(Event::Usage(usage));

    // Tokens are zero until a step ends, and a summary's are not those of the new context.
    let is_summary = reply.is_true("summary");
    if is_summary && is_complete {
        out.push(Event::Compacted);
        out.push(Event::Context(None));
    } else if !is_summary && context > 0 {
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

fn start_call(call: &Object, out: &mut dyn Sink) {
    let state = call.object("state");
    let status = state.text("status");
    // The arguments of a pending call are still arriving.
    if status == "pending" {
        return;
    }
    let name = call.text("tool");
    let id = call.text("callID");
    let arguments = state.object("input");
    let mut kind = calls::kind(tools::kind(&name), &arguments);
    // A command has no metadata until it really starts.
    let is_running_command = name == "bash" && status == "running";
    let has_started = state.has("metadata");
    if is_running_command && !has_started {
        kind = ToolKind::Unstarted;
    }
    if let Some(at) = state.object("time").get("start").time() {
        out.set_time(at);
    }
    out.push(Event::ToolStarted {
        id: &id,
        name: &name,
        summary: calls::summary(&arguments).as_deref(),
        kind,
    });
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
    if let Some(at) = state.object("time").get("end").time() {
        out.set_time(at);
    }
    out.push(Event::ToolEnded {
        id: &call.text("callID"),
        failed,
    });
}

/// Whether the user refused a call, which ends the turn.
fn was_refused(call: &Object) -> bool {
    let error = call.object("state").text("error");
    let was_rejected = error.contains("rejected permission") && !error.contains("feedback");
    was_rejected || error.contains("dismissed this question")
}
