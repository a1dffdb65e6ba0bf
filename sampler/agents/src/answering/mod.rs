//! Answering an agent from outside its terminal: through a plugin in it, or through its daemon.

mod dialect;
mod install;
pub mod terms;
mod wire;

pub use dialect::{Answering, Dialogue, Plugin};
pub use install::{PluginInstaller, PluginStanding};
pub use wire::{Asked, Instruction, Outcome, Report, Task};
