//! Tells the user, on threads of its own, so that no slow desktop can hold up the engine.

mod checks;
mod handle;
mod job;
mod notifications;
mod onlookers;
mod preferences;
mod push;
mod raising;
mod worker;

pub use self::handle::Alerts;
pub use self::notifications::Notifications;
pub use self::preferences::{Preferences, merge};
