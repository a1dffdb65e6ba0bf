//! The cars of this host: which session each is, and what has changed of it since the last step.

mod observations;
mod restarts;
mod set;
mod slot;
mod steps;

pub use set::Cars;
pub use steps::{Setting, waited_ms};
