//! Pitlane's sampler and command line: the wiring of the other crates, and all that speaks to the
//! network. The program is the interface. `docs/architecture.md` has the map.

mod alerts;
mod answers;
mod cli;
mod client;
mod errands;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod history;
mod hub;
mod relay;
mod run;
mod server;
mod service;
mod settings;
mod state;
mod tls;
mod watcher;

pub use cli::main;
