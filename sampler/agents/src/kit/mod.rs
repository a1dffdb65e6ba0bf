//! Tools that several agents' code shares. Nothing here reads any one agent's format.

pub mod calls;
pub mod content;
pub mod environment;
pub mod events;
pub mod files;
pub mod head;
pub mod jsonc;
pub mod markers;
pub mod plugin;
pub mod sqlite;
#[cfg(test)]
pub mod testing;
pub mod usage;
