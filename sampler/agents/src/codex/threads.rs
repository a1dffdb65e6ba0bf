//! What the daemon has said of its threads.

use std::collections::BTreeMap;

use pitlane_core::session::Status;
use pitlane_shared::RequestKind;

/// Subagents do not nest this deep. The limit ends a walk through ids that form a ring.
const MAX_NESTING: usize = 16;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DaemonThreads {
    pub by_id: BTreeMap<String, DaemonThread>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DaemonThread {
    pub parent: Option<String>,
    pub waits_for: Option<RequestKind>,
}

impl DaemonThreads {
    /// Whether a session, or a subagent of it, waits for its user. `is_session` says which
    /// threads have cars.
    pub fn status_of(&self, session: &str, is_session: impl Fn(&str) -> bool) -> Option<Status> {
        if !self.by_id.contains_key(session) {
            return None;
        }
        let mut status = Some(Status::NotWaiting);
        for (id, thread) in &self.by_id {
            let Some(kind) = thread.waits_for else {
                continue;
            };
            match self.lineage(id).find(|id| is_session(id)) {
                Some(owner) if owner == session => return Some(Status::Waiting(kind)),
                Some(_) => {}
                // It could be this session's subagent, so the hooks and the log must decide.
                None => status = None,
            }
        }
        status
    }

    /// A thread, and then its ancestors.
    pub fn lineage<'a>(&'a self, thread: &'a str) -> impl Iterator<Item = &'a str> {
        let parent_of = |id: &&str| self.by_id.get(*id)?.parent.as_deref();
        std::iter::successors(Some(thread), parent_of).take(MAX_NESTING)
    }
}
