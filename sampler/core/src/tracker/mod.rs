//! Finds sessions and follows them, and turns what it finds into observations.
//!
//! It reads only through [`crate::host::Host`] and [`crate::source::Source`]. For each agent it
//! gathers facts, and [`join`] works out from those alone which sessions there are.

mod agent_tracker;
mod all_agents;
mod context;
mod follower;
mod followers;
mod gather;
mod join;
mod pairing;
mod posted;
mod served;
mod subagents;
mod succession;
mod unowned;
mod viewers;

pub use all_agents::{Addressee, AgentSource, Sender, Tracker};
pub use posted::SavedPost;
