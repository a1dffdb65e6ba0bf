//! Puts the parts together: as the sampler, as the demo, or for one look at the machine.

pub mod demo;
pub mod one_look;
pub mod runtime;
pub mod sampler;
pub mod upgrade;
mod upkeep;
