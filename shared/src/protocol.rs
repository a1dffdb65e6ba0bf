//! The units and constants of the wire.

/// Milliseconds: a moment since the Unix epoch, or a duration.
pub type Millis = i64;

/// Raised when a message changes in a way that an older page cannot read.
pub const PROTOCOL: u32 = 1;

/// The WebSocket subprotocol that the sampler answers with.
pub const SUBPROTOCOL: &str = "pitlane";

/// How often a quiet connection gets a keep-alive.
pub const KEEP_ALIVE_MS: Millis = 15_000;

/// The subprotocol that carries `token`. It is in hexadecimal because a subprotocol cannot hold
/// every character that a token can.
pub fn token_subprotocol(token: &str) -> String {
    token.bytes().fold(String::from("token."), |text, byte| {
        text + &format!("{byte:02x}")
    })
}
