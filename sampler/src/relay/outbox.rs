//! This host's sessions, for other hosts.
//! Only the latest of each is kept, so it cannot grow while the broker is away.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pitlane_shared::Session;
use tokio::sync::Notify;

use super::message::MAX_SESSIONS_A_HOST;

#[derive(Default)]
pub struct Outbox {
    board: Mutex<OwnBoard>,
    /// Notified when there is something to send.
    pub changed: Notify,
}

/// How much to take from the outbox.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// The sessions that have changed, and the ids of them all only if one has left.
    Changes,
    /// The sessions that have changed, and the ids of them all.
    ChangesAndIds,
    /// Every session, and the ids.
    Everything,
}

/// What is to be sent.
pub struct Due {
    pub sessions: Vec<Session>,
    /// The ids of all the sessions on the board.
    pub ids: Option<Vec<String>>,
}

#[derive(Default)]
struct OwnBoard {
    sessions: BTreeMap<String, Arc<Session>>,
    /// The ids of the sessions that have changed since they were last taken.
    unsent: BTreeSet<String>,
    has_unsent_removal: bool,
    /// The sessions past the limit, which take the places that come free.
    queued: BTreeMap<String, Arc<Session>>,
}

impl Outbox {
    /// Adds or replaces a session. `None` takes it off the board.
    pub fn put(&self, id: String, session: Option<Arc<Session>>) {
        let mut board = self.lock();
        let has_news = match session {
            Some(session) => board.insert(id, session),
            None => board.remove(&id),
        };
        if has_news {
            self.changed.notify_one();
        }
    }

    /// Returns what is to be sent, and counts it as sent.
    pub fn take(&self, scope: Scope) -> Due {
        let mut board = self.lock();
        let mut sessions = Vec::new();
        for session in board.sessions.values() {
            if scope == Scope::Everything || board.unsent.contains(&session.id) {
                sessions.push(Session::clone(session));
            }
        }
        let needs_ids = board.has_unsent_removal || scope != Scope::Changes;
        let ids = needs_ids.then(|| board.sessions.keys().cloned().collect());
        board.unsent.clear();
        board.has_unsent_removal = false;
        Due { sessions, ids }
    }

    pub fn is_overfull(&self) -> bool {
        !self.lock().queued.is_empty()
    }

    pub fn clear(&self) {
        *self.lock() = OwnBoard::default();
    }

    fn lock(&self) -> MutexGuard<'_, OwnBoard> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl OwnBoard {
    /// Returns whether there is something new to send, which there is not if it had to be queued.
    fn insert(&mut self, id: String, session: Arc<Session>) -> bool {
        let has_place =
            self.sessions.len() < MAX_SESSIONS_A_HOST || self.sessions.contains_key(&id);
        if has_place {
            self.place(id, session);
        } else {
            self.queued.insert(id, session);
        }
        has_place
    }

    /// Returns whether there is something new to send, which there is only if it had a place.
    fn remove(&mut self, id: &str) -> bool {
        let had_place = self.sessions.remove(id).is_some();
        if !had_place {
            self.queued.remove(id);
            return false;
        }
        self.unsent.remove(id);
        self.has_unsent_removal = true;
        if let Some((next_id, next_session)) = self.queued.pop_first() {
            self.place(next_id, next_session);
        }
        true
    }

    fn place(&mut self, id: String, session: Arc<Session>) {
        self.unsent.insert(id.clone());
        self.sessions.insert(id, session);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_past_the_limit_is_sent_once_another_has_left() {
        let outbox = Outbox::default();
        for number in 0..=MAX_SESSIONS_A_HOST {
            let session = Session {
                id: number.to_string(),
                ..Session::default()
            };
            outbox.put(session.id.clone(), Some(Arc::new(session)));
        }
        let due = outbox.take(Scope::Changes);
        assert_eq!(due.sessions.len(), MAX_SESSIONS_A_HOST);
        assert!(outbox.is_overfull());

        outbox.put("0".into(), None);
        let due = outbox.take(Scope::Changes);
        assert_eq!(due.sessions[0].id, "500");
        assert_eq!(due.ids.unwrap().len(), 500);
        assert!(!outbox.is_overfull());
    }
}
