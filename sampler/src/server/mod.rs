//! HTTP and the WebSocket.

mod access;
mod assets;
mod commands;
mod connections;
mod context;
mod intake;
mod listen;
mod metrics;
mod refusal;
mod routes;
mod socket;

pub use self::commands::run as run_command;
pub use self::context::{Context, Parts};
pub use self::intake::MAX_BODY_BYTES;
pub use self::listen::listen;
pub use self::routes::{AGENT_HEADER, PID_HEADER, serve};
