//! Hooks are optional. They make an agent's state exact, and put any other program on the track.

pub mod common;
mod dialect;
mod install;
mod payload;
mod setup;
pub mod short_form;

pub use dialect::{Hooks, NoHooks};
pub use install::{Installation, Installer, SWITCHED_OFF, Standing};
pub use payload::Payload;
pub use setup::{Setup, Version, version_in};
