//! Sends alerts on to an ntfy topic or a JSON webhook. Their addresses and tokens are secrets, and
//! stay out of the log and off the board.

mod request;
mod schedule;

pub use self::request::Failure;
pub use self::schedule::Pushes;
