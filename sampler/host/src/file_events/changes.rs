//! What a wait for file events asks for, and its result.

use std::path::PathBuf;

#[derive(Default)]
pub struct Changes {
    pub paths: Vec<PathBuf>,
    /// Events were lost, so anything may have changed.
    pub are_incomplete: bool,
    /// An urgent change has ended the wait, and any in unhurried folders are left for a later one.
    pub are_only_urgent: bool,
}

/// The changes that end a wait. The others are collected when it times out or is woken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Heed {
    All,
    /// Those outside of the unhurried folders.
    Urgent,
    None,
}
