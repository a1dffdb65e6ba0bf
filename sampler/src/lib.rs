//! Pitlane's sampler and command line. The program is the interface: see `docs/architecture.md` for the map.

#[path = "../agents/src/lib.rs"]
mod agents;
mod alerts;
#[path = "run/probes.rs"]
mod approvals;
mod cli;
#[path = "cli/client.rs"]
mod client;
#[path = "../host/src/clock.rs"]
mod clock;
#[path = "run/demo.rs"]
mod demo;
#[path = "../host/src/desktop/mod.rs"]
mod desktop;
#[path = "../core/src/engine/mod.rs"]
mod engine;
#[path = "../agents/src/files.rs"]
mod files;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
#[path = "../history/src/lib.rs"]
mod history;
#[path = "../agents/src/hooks/mod.rs"]
mod hooks;
mod hub;
#[path = "state/instance.rs"]
mod instance;
#[path = "../agents/src/log/mod.rs"]
mod log;
#[path = "state/logging.rs"]
mod logging;
#[path = "../agents/src/models.rs"]
mod models;
#[path = "../host/src/latest.rs"]
mod orders;
#[path = "../host/src/program.rs"]
mod outside;
#[path = "state/paths.rs"]
mod paths;
#[path = "../host/src/process/mod.rs"]
mod process;
#[path = "../core/src/queue.rs"]
mod queue;
mod relay;
#[path = "run/sampler.rs"]
mod sampler;
mod server;
mod service;
mod settings;
#[path = "../host/src/shell.rs"]
mod shell;
#[path = "../agents/src/sqlite.rs"]
mod sqlite;
#[path = "../core/src/text.rs"]
mod text;
#[path = "../host/src/tuning.rs"]
mod tuning;
#[path = "../core/src/tracker/mod.rs"]
mod watch;

pub use cli::main;
