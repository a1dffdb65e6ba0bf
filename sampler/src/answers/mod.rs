//! The lines to the agents that answering is on for. While it is off, nothing here runs.

mod daemons;
mod follow;
mod plugins;
mod switchboard;

pub use follow::follow_settings;
pub use switchboard::Switchboard;
