//! Changes of state on their way to the history. The writer collects them at each flush, so that
//! they do not each wake its thread.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pitlane_core::engine::Record;
use pitlane_shared::{Millis, State};

/// Past this, a session's newest change replaces its last. What is left out is still in its log.
const MAX_CHANGES: usize = 4096;
/// Each holds a whole session, so the writer is woken for so many.
const MANY_CHANGES: usize = 256;

pub struct StateChange {
    pub record: Record,
    pub at: Millis,
}

impl StateChange {
    /// Whether a kill would lose it for good, since no log could tell of it again.
    pub fn is_urgent(&self) -> bool {
        let Record { session, log, .. } = &self.record;
        let is_unlogged = log.is_none() || matches!(session.state, State::NeedsYou | State::Ended);
        self.record.is_new_state && is_unlogged
    }
}

/// The changes that the writer has yet to collect.
#[derive(Default)]
pub struct PendingChanges(Mutex<Inner>);

#[derive(Default)]
struct Inner {
    changes: Vec<StateChange>,
    /// The writer is sure to come for them, so a new change need not wake it.
    will_be_collected: bool,
}

impl PendingChanges {
    /// Returns whether the writer must be woken.
    pub fn put(&self, change: StateChange) -> bool {
        let mut inner = self.lock();
        let is_urgent = change.is_urgent();
        inner.add(change);
        let are_many = inner.changes.len() == MANY_CHANGES;
        let must_wake_writer = !inner.will_be_collected || are_many || is_urgent;
        inner.will_be_collected = true;
        must_wake_writer
    }

    pub fn take(&self) -> Vec<StateChange> {
        std::mem::take(&mut self.lock().changes)
    }

    /// The writer calls this before it sleeps. Returns whether it must wake by itself for the next
    /// flush, which is so if it has work of its own or if changes have come in meanwhile.
    pub fn plan_collection(&self, writer_has_work: bool) -> bool {
        let mut inner = self.lock();
        inner.will_be_collected = writer_has_work || !inner.changes.is_empty();
        inner.will_be_collected
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Inner {
    fn add(&mut self, mut change: StateChange) {
        // The newest change is always kept: it may end a span, which would otherwise grow for good.
        if self.changes.len() >= MAX_CHANGES
            && let Some(last) = self.last_of(&change.record.session.id)
        {
            change.record.is_new_state |= last.record.is_new_state;
            *last = change;
        } else {
            self.changes.push(change);
        }
    }

    fn last_of(&mut self, id: &str) -> Option<&mut StateChange> {
        self.changes
            .iter_mut()
            .rfind(|change| change.record.session.id == id)
    }
}

#[cfg(test)]
mod tests {
    use pitlane_shared::Session;

    use super::*;

    fn change(id: &str, at: Millis) -> StateChange {
        let session = Session {
            id: id.into(),
            ..Session::default()
        };
        StateChange {
            record: Record {
                session: session.into(),
                ..Record::default()
            },
            at,
        }
    }

    #[test]
    fn past_the_limit_each_session_s_newest_change_is_kept() {
        let pending = PendingChanges::default();
        for at in 0..5000 {
            pending.put(change("a", at));
        }
        pending.put(change("b", 1));
        pending.put(change("b", 2));
        let times: Vec<Millis> = pending.take().iter().map(|change| change.at).collect();
        assert_eq!(times[4094..], [4094, 4999, 2]);
    }
}
