//! Shares boards between samplers through a NATS server with JetStream.
//! Nothing local waits for it.

mod broker;
mod connection;
mod follow;
pub mod message;
mod outbox;
mod peers;
mod state;

pub use follow::follow;
pub use outbox::Outbox;
#[cfg(any(test, fuzzing))]
pub use peers::Peers;
pub use state::Identity;
