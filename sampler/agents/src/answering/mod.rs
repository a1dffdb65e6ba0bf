//! Answering an agent from outside its terminal: through a plugin in it, or through its daemon.

mod dialect;
pub mod terms;
mod wire;

pub use dialect::{Answering, Dialogue, prelude};
pub use wire::{Asked, Instruction, Outcome, Report, Task};
