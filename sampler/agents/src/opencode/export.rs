//! A whole session as one JSON document, in the form that `opencode export` prints.

use std::ops::Range;

use pitlane_core::event::Sink;
use serde_json::{Value, json};

use super::messages::{read_messages, read_session};
use super::store::{MessageRow, StoredSession, is_tool_or_text, session_row};
use crate::log::Parser;
use crate::log::json::{Json, Object};

pub struct Export {
    /// The sessions of any others are not read.
    pub major_versions: Range<u32>,
}

impl Parser for Export {
    fn parse(&mut self, record: &Object, out: &mut dyn Sink) -> bool {
        let Some(session) = session_row(&record.object("info")).filter(|_| record.has("messages"))
        else {
            return false;
        };
        let (major, _) = session.version.split_once('.').unwrap_or_default();
        if !self.major_versions.contains(&major.parse().unwrap_or(0)) {
            return false;
        }
        let messages: Vec<MessageRow> = record.get("messages").items().map(message_row).collect();
        read_session(&session, out);
        read_messages(&messages, out);
        true
    }
}

fn message_row(message: Json) -> MessageRow {
    let message = message.object();
    let info = message.object("info");
    let parts = message.get("parts").items().map(|part| part.raw());
    MessageRow {
        id: info.text("id").into_owned(),
        created_at: info.object("time").get("created").time().unwrap_or(0),
        data: message.get("info").raw().to_owned(),
        parts: parts
            .filter(|part| is_tool_or_text(part))
            .map(String::from)
            .collect(),
    }
}

pub fn of(StoredSession { session, messages }: &StoredSession) -> Value {
    let info = json!({
        "id": session.id,
        "parentID": session.parent,
        "directory": session.directory,
        "title": session.title,
        "version": session.version,
        "time": {"created": session.created_at, "updated": session.updated_at},
    });
    let messages: Vec<Value> = messages.iter().map(exported_message).collect();
    json!({"info": info, "messages": messages})
}

fn exported_message(message: &MessageRow) -> Value {
    let mut info: serde_json::Map<String, Value> =
        serde_json::from_str(&message.data).unwrap_or_default();
    info.insert("id".into(), message.id.as_str().into());
    let parts = message.parts.iter();
    let parts: Vec<Value> = parts
        .filter_map(|part| serde_json::from_str(part).ok())
        .collect();
    json!({"info": info, "parts": parts})
}
