//! What is particular to each agent: its processes, its files, its hooks and their dialect.
//! `docs/adding-an-agent.md` says what a new one takes.

pub mod agent;
pub mod all;
pub mod answering;
pub mod cast;
mod claude;
mod cline;
mod codex;
mod copilot;
mod gemini;
pub mod hooks;
mod kilo;
pub mod kit;
pub mod log;
mod opencode;
mod other;
mod pi;
mod qwen;
pub mod recognise;
pub mod redact;
mod vibe;

pub use claude::rehearsal::rehearse;
