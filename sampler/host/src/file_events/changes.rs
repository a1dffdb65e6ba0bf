//! What a wait for file events asks for, and its result.

use std::path::PathBuf;

#[derive(Default)]
pub struct Changes {
    pub paths: Vec<PathBuf>,
    /// Events were lost, so anything may have changed.
    pub are_incomplete: bool,
}

/// The changes that end a wait. The others are collected at its end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Heed {
    All,
    /// Those outside of the unhurried folders.
    Urgent,
    None,
}
