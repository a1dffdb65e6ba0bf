//! The result of a wait for file events.

use std::path::PathBuf;

#[derive(Default)]
pub struct Changes {
    pub paths: Vec<PathBuf>,
    /// Events were lost, so anything may have changed.
    pub are_incomplete: bool,
}
