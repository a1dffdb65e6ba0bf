//! HTTP and the WebSocket.

mod access;
mod assets;
mod caller;
mod clicks;
mod commands;
mod connections;
mod context;
mod focus;
mod intake;
mod invitation;
mod keyring;
mod listen;
mod metrics;
mod orders;
mod pairing;
mod posts;
mod refusal;
mod reports;
mod response;
mod round;
mod routes;
mod socket;

pub use self::clicks::follow_clicks;
pub use self::context::{Context, Parts};
pub use self::intake::MAX_BODY_BYTES;
pub use self::listen::listen;
pub use self::posts::{AGENT_HEADER, PID_HEADER};
pub use self::routes::serve;
