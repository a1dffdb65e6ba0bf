//! Everything that differs between operating systems: processes, file events, terminals, windows,
//! notifications and the service manager. Nothing here knows any agent.

#[cfg(target_env = "musl")]
mod allocator;
pub mod clock;
pub mod desktop;
pub mod environment;
#[cfg(feature = "fake")]
pub mod fake;
pub mod file_events;
pub mod folders;
pub mod git;
mod latest;
pub mod local_socket;
pub mod missing;
pub mod os;
pub mod process;
pub mod program;
pub mod projects;
pub mod service;
pub mod shell;
mod system;
pub mod tuning;

pub use system::System;
