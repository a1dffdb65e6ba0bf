//! Finds sessions and follows them, and turns what it finds into observations.
//!
//! It reads only through [`crate::host::Host`] and [`crate::source::Source`]. For each agent it
//! gathers facts, and [`join`] works out from those alone which sessions there are.

mod addressing;
mod agent_tracker;
mod all_agents;
mod context;
mod follower;
mod followers;
mod gather;
mod join;
mod pairing;
mod posted;
mod restarts;
mod served;
mod subagents;
mod succession;
mod unowned;
mod viewers;

pub use addressing::{Addressee, Sender};
pub use all_agents::{AgentSource, Tracker};
pub use posted::SavedPost;
