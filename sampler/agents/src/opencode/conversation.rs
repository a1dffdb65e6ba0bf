//! Follows one session, in either kind of store.

use std::io::{self, ErrorKind};

use pitlane_core::event::Sink;
use pitlane_core::reading::Reading;
use pitlane_core::source::{Feed, Progress};
use pitlane_shared::Millis;

use super::messages::{is_reply, read_messages, read_session};
use super::store::{MessageRow, Stamps, Store};

/// A commit can be read about this long after the file event of its last write.
const COMMIT_DELAY_MS: Millis = 40;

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
        if let Some(last_reply) = messages.iter().rposition(is_reply) {
            // A reply is read together with its prompt, which may say that the user ran it.
            let earlier = messages[..last_reply].last();
            let prompt = earlier.filter(|message| !is_reply(message));
            self.settled_until = prompt.unwrap_or(&messages[last_reply]).created_at;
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

    fn keep_excerpts(&mut self) {
        self.settled.keeps_excerpts = true;
    }

    fn settling_ms(&self) -> Millis {
        COMMIT_DELAY_MS
    }
}

/// Sends the events of a whole session to `out`.
pub fn replay(store: &dyn Store, session: &str, out: &mut dyn Sink) -> io::Result<()> {
    let stored = store.read(session, 0)?.ok_or(ErrorKind::NotFound)?;
    read_session(&stored.session, out);
    read_messages(&stored.messages, out);
    Ok(())
}

/// Reads messages from text, for fuzzing. Each line is a message and then its parts, separated
/// by tabs.
pub fn read_rows(text: &str) -> Reading {
    let mut messages = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let mut cells = line.split('\t').map(String::from);
        messages.push(MessageRow {
            created_at: number,
            id: number.to_string(),
            data: cells.next().unwrap_or_default(),
            parts: cells.collect(),
        });
    }
    let mut reading = Reading::default();
    read_messages(&messages, &mut reading);
    reading
}
