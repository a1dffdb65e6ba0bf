//! What either kind of store gives.

use std::io;

use pitlane_shared::Millis;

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
    /// Its tool and text parts, as JSON.
    pub parts: Vec<String>,
}

/// Reads a session in the form that its own file and an export share.
pub fn session_row(session: &Object) -> Option<SessionRow> {
    let id = session.get("id").plain_id()?.into_owned();
    let times = session.object("time");
    Some(SessionRow {
        id,
        parent: session.get("parentID").text().map(String::from),
        directory: session.text("directory").into_owned(),
        title: session.text("title").into_owned(),
        version: session.text("version").into_owned(),
        created_at: times.get("created").time().unwrap_or(0),
        updated_at: times.get("updated").time().unwrap_or(0),
    })
}

pub fn is_tool_or_text(part: &str) -> bool {
    Object::parse(part).is_ok_and(|part| matches!(part.text("type").as_ref(), "tool" | "text"))
}
