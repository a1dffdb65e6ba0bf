//! Tells the user, on threads of its own, so that no slow desktop can hold up the engine.

mod handle;
mod preferences;
mod push;
mod worker;

pub use self::handle::Alerts;
pub use self::preferences::{Preferences, merge};
pub use self::push::Pusher;
pub use self::worker::Outlets;
