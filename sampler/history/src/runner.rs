//! What the writer needs of the program that runs it.

use std::sync::mpsc::SyncSender;
use std::time::Duration;

use pitlane_shared::PastAnswer;

pub enum Job {
    /// Changes of state are waiting, or a client has come or gone.
    Wake,
    /// A query wants fresh data. The sender is dropped when the query need wait no longer.
    CatchUp(SyncSender<()>),
    Answered(PastAnswer),
    /// A query has found the store damaged. The sender is dropped as that of `CatchUp` is.
    Repair(SyncSender<()>),
    Clear(SyncSender<anyhow::Result<()>>),
}

pub trait Inbox {
    /// Waits up to `timeout` for a job, and takes all that are there. `None` once no more can come.
    fn take_all(&self, timeout: Duration) -> Option<Vec<Job>>;

    /// A job comes whenever this changes.
    fn client_count(&self) -> usize;
}

/// The calls to the OS.
#[derive(Clone, Copy)]
pub struct Machine {
    /// For a folder, a path that all its repository's worktrees share. It can block.
    pub repository_of: fn(&str) -> Option<String>,
    pub lower_thread_priority: fn(),
    pub give_memory_back: fn(),
}
