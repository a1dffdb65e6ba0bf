//! What one sample reads of a process.

pub struct Footprint {
    /// Since its start.
    pub cpu_ms: u64,
    pub memory_bytes: u64,
    pub is_suspended: bool,
    /// `None` where we may not look.
    pub connections: Option<Vec<Connection>>,
    /// Whether a connection would have its bytes, so that having none means no traffic.
    pub counts_bytes: bool,
}

/// An established TCP connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Connection {
    pub id: u64,
    pub bytes: Option<ByteCounts>,
}

/// What a connection has carried so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ByteCounts {
    pub received: u64,
    pub sent: u64,
}
