//! Reads one session's messages, from either kind of store.

use std::io::{self, ErrorKind};
use std::time::Duration;

use pitlane_shared::Millis;

use crate::agents::summarise_call;
use crate::files::Stamp;
use crate::log::json::Object;
use crate::log::{Event, Failure, Feed, Outcome, Progress, Reading, Sink, ToolKind, Usage};

pub trait Store: Send {
    /// Differs when anything of the session may have.
    fn stamps(&self, session: &str) -> [Option<Stamp>; 2];
    /// The sessions that have changed since `since`.
    fn sessions(&self, since: Millis) -> io::Result<Vec<SessionRow>>;
    /// A session, and its messages from the time `from` on, oldest first.
    fn read(
        &self,
        session: &str,
        from: Millis,
    ) -> io::Result<Option<(SessionRow, Vec<MessageRow>)>>;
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
    /// As JSON.
    pub data: String,
    /// Its tool parts, as JSON.
    pub calls: Vec<String>,
}

pub struct Conversation {
    store: Box<dyn Store>,
    session: String,
    stamps: Option<[Option<Stamp>; 2]>,
    /// A commit shows a moment after its last write, so each change is read once more.
    is_owed_a_read: bool,
    /// The reading before `from`. Those messages will not change, and are not read again.
    settled: Reading,
    from: Millis,
    reading: Reading,
}

impl Conversation {
    pub fn new(store: Box<dyn Store>, session: String) -> Self {
        Self {
            store,
            session,
            stamps: None,
            is_owed_a_read: false,
            settled: Reading::default(),
            from: 0,
            reading: Reading::default(),
        }
    }
}

impl Feed for Conversation {
    fn advance(&mut self) -> io::Result<Progress> {
        let stamps = Some(self.store.stamps(&self.session));
        let has_moved = stamps != self.stamps;
        if !has_moved && !self.is_owed_a_read && !self.reading.is_turn_open() {
            return Ok(Progress::default());
        }
        let (session, messages) = self
            .store
            .read(&self.session, self.from)?
            .ok_or(ErrorKind::NotFound)?;
        let is_history = std::mem::replace(&mut self.stamps, stamps).is_none();
        self.is_owed_a_read = has_moved;

        // Everything before the last reply is over.
        let last_reply = messages.iter().rev().find(|message| {
            Object::parse(&message.data).is_ok_and(|data| data.text("role") == "assistant")
        });
        self.from = last_reply.map_or(self.from, |reply| reply.created_at);
        let (over, live) =
            messages.split_at(messages.partition_point(|message| message.created_at < self.from));
        tell_messages(over, &mut self.settled);
        let mut reading = self.settled.clone();
        tell_messages(live, &mut reading);
        tell_session(&session, &mut reading);
        let has_changed = std::mem::replace(&mut self.reading, reading) != self.reading;
        Ok(Progress {
            has_changed,
            is_history,
            has_more: false,
        })
    }

    fn reading(&self) -> &Reading {
        &self.reading
    }

    fn settling_time(&self) -> Duration {
        Duration::from_millis(40)
    }
}

pub fn replay(store: &dyn Store, session: &str, out: &mut dyn Sink) -> io::Result<()> {
    let (session, messages) = store.read(session, 0)?.ok_or(ErrorKind::NotFound)?;
    tell_session(&session, out);
    tell_messages(&messages, out);
    Ok(())
}

/// Each line is a message, with its tool parts after it behind tabs.
#[cfg(any(test, fuzzing))]
pub fn read_rows(text: &str) -> Reading {
    let row = |(number, line): (Millis, &str)| {
        let mut cells = line.split('\t').map(String::from);
        MessageRow {
            id: number.to_string(),
            created_at: number,
            data: cells.next().unwrap_or_default(),
            calls: cells.collect(),
        }
    };
    let mut reading = Reading::default();
    tell_messages(
        &(1..).zip(text.lines()).map(row).collect::<Vec<_>>(),
        &mut reading,
    );
    reading
}

fn tell_session(session: &SessionRow, out: &mut dyn Sink) {
    out.push(Event::SessionId(&session.id));
    session
        .parent
        .iter()
        .for_each(|parent| out.push(Event::SubagentOf(parent)));
    out.push(Event::Folder(&session.directory));
    out.push(Event::Version(&session.version));
    if !session.title.starts_with("New session - ") {
        out.push(Event::Title {
            text: &session.title,
            is_chosen: false,
        });
    }
}

fn tell_messages(messages: &[MessageRow], out: &mut dyn Sink) {
    let mut is_reply_open = false;
    for message in messages {
        let data = Object::parse(&message.data).unwrap_or_default();
        match data.text("role").as_ref() {
            // A prompt typed during a reply waits for it.
            "user" if !is_reply_open => {
                out.set_time(message.created_at);
                out.push(Event::Prompt);
            }
            "assistant" => {
                out.set_time(message.created_at);
                // One that was never completed was left by a process that died.
                out.push(if is_reply_open {
                    Event::Prompt
                } else {
                    Event::Retry
                });
                is_reply_open = tell_reply(message, &data, out);
            }
            _ => {}
        }
    }
}

/// Returns whether it is still being written.
fn tell_reply(message: &MessageRow, data: &Object, out: &mut dyn Sink) -> bool {
    let (tokens, error) = (data.object("tokens"), data.object("error"));
    out.push(Event::Provider(&data.text("providerID")));
    out.push(Event::Model {
        name: &data.text("modelID"),
        is_requested: true,
    });
    let calls: Vec<Object> = message
        .calls
        .iter()
        .filter_map(|call| Object::parse(call).ok())
        .collect();
    calls.iter().for_each(|call| start_call(call, out));
    let is_refused = calls.iter().filter(|call| end_call(call, out)).count() > 0;

    let completed_at = data.object("time").get("completed").time();
    completed_at.into_iter().for_each(|at| out.set_time(at));
    let (cache, output) = (
        tokens.object("cache"),
        tokens.count("output") + tokens.count("reasoning"),
    );
    let usage = Usage {
        id: &message.id,
        input: tokens.count("input"),
        output,
        cache_read: cache.count("read"),
        cache_write: cache.count("write"),
        cost: data.get("cost").number(),
    };
    let context = tokens
        .get("total")
        .count()
        .unwrap_or(usage.input + usage.output + usage.cache_read + usage.cache_write);
    out.push(Event::Usage(usage));
    // Tokens are zero until a step ends, and a summary's are not those of the new context.
    if data.is_true("summary") && completed_at.is_some() {
        out.push(Event::Compacted);
        out.push(Event::Context(None));
    } else if context > 0 && !data.is_true("summary") {
        out.push(Event::Context(Some(context)));
    }

    let is_going_on = matches!(data.text("finish").as_ref(), "tool-calls" | "unknown")
        || (!data.has("finish") && !calls.is_empty());
    let outcome = match error.text("name").as_ref() {
        "MessageAbortedError" => Outcome::Interrupted,
        "" if completed_at.is_none() => return true,
        "" if is_refused || data.is_true("summary") => Outcome::Interrupted,
        "" if is_going_on => return false,
        "" => Outcome::Finished,
        name => Outcome::Failed(Failure::of(
            error.object("data").get("statusCode").count(),
            &format!("{name} {}", error.object("data").text("message")),
        )),
    };
    out.push(Event::ended(outcome));
    false
}

fn start_call(call: &Object, out: &mut dyn Sink) {
    let (name, state) = (call.text("tool"), call.object("state"));
    let kind = match (name.as_ref(), state.text("status").as_ref()) {
        // Its arguments are still arriving.
        (_, "pending") => return,
        ("question", _) => ToolKind::Question,
        ("task", _) => ToolKind::Subagent,
        // A command has no metadata until it really starts.
        ("bash", "running") if !state.has("metadata") => ToolKind::Unstarted,
        _ => ToolKind::Plain,
    };
    state
        .object("time")
        .get("start")
        .time()
        .into_iter()
        .for_each(|at| out.set_time(at));
    out.push(Event::ToolStarted {
        id: &call.text("callID"),
        name: &name,
        summary: summarise_call(&state.object("input")).as_deref(),
        kind,
    });
}

/// Returns whether the user refused it, which ends the turn.
fn end_call(call: &Object, out: &mut dyn Sink) -> bool {
    let state = call.object("state");
    if let status @ ("completed" | "error") = state.text("status").as_ref() {
        state
            .object("time")
            .get("end")
            .time()
            .into_iter()
            .for_each(|at| out.set_time(at));
        out.push(Event::ToolEnded {
            id: &call.text("callID"),
            failed: status == "error",
        });
    }
    let error = state.text("error");
    (error.contains("rejected permission") && !error.contains("feedback"))
        || error.contains("dismissed this question")
}
