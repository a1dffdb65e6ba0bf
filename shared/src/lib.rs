//! What Pitlane's sampler and its clients agree on: the board, the messages that keep a copy of it
//! current, and the words that describe it. Nothing here does I/O.
//!
//! On the wire, `null` means unknown. Times are milliseconds since the Unix epoch on the sampler's clock.

mod alerts;
mod board;
mod detail;
mod history;
mod message;
mod patch;
mod session;
pub mod words;

pub use alerts::{AlertKind, AlertSettings, Notice, Switch};
pub use board::{Board, Delta, Health, Mascot, MascotState, WatchedFolder};
pub use detail::{ContextSample, Detail, RateLimit, Subagent, ToolRun};
pub use history::{Activity, History, PastSession, Span, Tally, Tokens, Wait};
pub use message::{ClientMessage, Command, Reply, ServerMessage};
pub use session::{Agent, Evidence, Exit, Pace, Session, SessionPatch, State};

/// Milliseconds: a moment since the Unix epoch, or a duration.
pub type Millis = i64;

/// Raised when a message changes in a way that an older page cannot read.
pub const PROTOCOL: u32 = 1;

/// The WebSocket subprotocol that the sampler answers with.
pub const SUBPROTOCOL: &str = "pitlane";

/// How often a quiet connection gets a keep-alive.
pub const KEEP_ALIVE_MS: Millis = 15_000;

/// The subprotocol that carries `token`. It is in hexadecimal because a subprotocol cannot hold
/// every character that a token can.
pub fn token_subprotocol(token: &str) -> String {
    token.bytes().fold(String::from("token."), |text, byte| {
        text + &format!("{byte:02x}")
    })
}
