//! This host's sessions, for other hosts. Only the latest of each is kept, so it cannot grow while the broker is away.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pitlane_shared::Session;
use tokio::sync::Notify;

use super::message::MAX_SESSIONS_A_HOST;

#[derive(Default)]
pub struct Outbox {
    board: Mutex<OwnBoard>,
    pub changed: Notify,
}

#[derive(Default)]
struct OwnBoard {
    sessions: BTreeMap<String, Arc<Session>>,
    unsent: BTreeSet<String>,
    has_one_left: bool,
    /// Those past the limit, which take the places that come free.
    queued: BTreeMap<String, Arc<Session>>,
}

impl Outbox {
    /// `None` takes it off the board.
    pub fn put(&self, id: String, session: Option<Arc<Session>>) {
        let board = &mut *self.lock();
        let has_place =
            board.sessions.len() < MAX_SESSIONS_A_HOST || board.sessions.contains_key(&id);
        let next = match session {
            Some(session) if has_place => Some((id, session)),
            Some(session) => return drop(board.queued.insert(id, session)),
            None if board.sessions.remove(&id).is_none() => return drop(board.queued.remove(&id)),
            None => {
                board.unsent.remove(&id);
                board.has_one_left = true;
                board.queued.pop_first()
            }
        };
        if let Some((id, session)) = next {
            board.unsent.insert(id.clone());
            board.sessions.insert(id, session);
        }
        self.changed.notify_one();
    }

    /// The sessions that have changed, and the ids of them all if one has left.
    pub fn take(
        &self,
        with_ids: bool,
        with_everything: bool,
    ) -> (Vec<Session>, Option<Vec<String>>) {
        let OwnBoard {
            sessions,
            unsent,
            has_one_left,
            ..
        } = &mut *self.lock();
        let unsent = std::mem::take(unsent);
        let due = sessions
            .values()
            .filter(|session| with_everything || unsent.contains(&session.id));
        (
            due.map(|session| Session::clone(session)).collect(),
            (std::mem::take(has_one_left) || with_ids).then(|| sessions.keys().cloned().collect()),
        )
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_past_the_limit_is_sent_once_another_has_left() {
        let outbox = Outbox::default();
        for id in (0..=MAX_SESSIONS_A_HOST).map(|number| number.to_string()) {
            outbox.put(
                id.clone(),
                Some(Arc::new(Session {
                    id,
                    ..Session::default()
                })),
            );
        }
        assert_eq!(
            (outbox.take(false, false).0.len(), outbox.is_overfull()),
            (MAX_SESSIONS_A_HOST, true)
        );
        outbox.put("0".into(), None);
        let (sessions, ids) = outbox.take(false, false);
        assert_eq!(
            (
                sessions[0].id.as_str(),
                ids.unwrap().len(),
                outbox.is_overfull()
            ),
            ("500", 500, false)
        );
    }
}
