//! What is particular to each agent: its processes, its files, its hooks and their dialect.
//! `docs/adding-an-agent.md` says what a new one takes.

pub mod agent;
pub mod all;
pub mod answering;
pub mod cast;
mod claude;
mod codex;
mod gemini;
pub mod hooks;
pub mod kit;
pub mod log;
mod opencode;
mod other;
mod pi;
pub mod recognise;
pub mod redact;

pub use claude::rehearsal::rehearse;
