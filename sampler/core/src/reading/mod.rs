//! What a run of events says about a session now.

mod fold;
mod state;

pub use state::{OpenCall, Phase, Reading, Task};
