//! Tells the user, on threads of its own, so that no slow desktop can hold up the engine.

mod checks;
mod handle;
mod job;
mod preferences;
mod push;
mod raising;
mod screen;
mod worker;

pub use self::handle::Alerts;
pub use self::preferences::{Preferences, merge};
pub use self::screen::Screen;
