//! Looks up what the engine asks about beyond an agent's files, on threads that may block.

mod checkouts;
mod ports;
mod visits;

pub use self::checkouts::Checkouts;
pub use self::ports::Ports;
pub use self::visits::Visits;
