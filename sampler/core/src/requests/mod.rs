//! What a session is blocked on.
//!
//! Hooks, logs, registries, titles and processes each tell a part of it. Two rules hold
//! throughout: a request closes only on evidence about that request, and it names a command only
//! when it is known which call is asked about.

mod from_offers;
mod from_posts;
mod from_situation;
mod naming;
mod posted_calls;
mod request;
mod set;
mod situation;
mod sought_commands;

pub use request::OpenRequest;
pub use set::Requests;
pub use situation::{AgentSays, Situation};
