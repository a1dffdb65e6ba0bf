//! Pitlane's sampler and command line. The program is the interface: see `docs/architecture.md` for the map.

mod agents;
mod alerts;
mod approvals;
mod cli;
mod client;
mod clock;
mod demo;
mod desktop;
mod engine;
mod files;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod history;
mod hooks;
mod hub;
mod instance;
mod log;
mod logging;
mod models;
mod orders;
mod outside;
mod paths;
mod process;
mod queue;
mod relay;
mod sampler;
mod server;
mod service;
mod settings;
mod shell;
mod sqlite;
mod text;
mod tuning;
mod watch;

pub use cli::main;
