//! A session of another host. That host has judged it; here it is only marked and announced.

use std::sync::Arc;

use pitlane_shared::{AlertKind, Exit, Millis, Session, State};

use super::announce::{Whereabouts, announce, warnings};
use super::car::News;
use super::step::lowest_free;
use super::{CarId, Engine, RemoteKey, private};

pub struct Remote {
    /// As it was last heard. `None` once it has left.
    pub heard: Option<Session>,
    pub shown: Option<Arc<Session>>,
    pub is_muted: bool,
    pub raised: Vec<AlertKind>,
    /// The state that the user has seen to, by when it began and whether its host was silent, and whether they dismissed it.
    seen: Option<((Millis, bool), bool)>,
}

impl Remote {
    pub fn new(session: Session) -> Self {
        Self {
            heard: Some(session),
            shown: None,
            is_muted: false,
            raised: Vec::new(),
            seen: None,
        }
    }

    /// Only a change is news, so a message that is heard again after a reconnection is none.
    pub fn hear(&mut self, session: Option<Session>) -> Vec<News> {
        let before = std::mem::replace(&mut self.heard, session);
        let Some((before, after)) = before.as_ref().zip(self.heard.as_ref()) else {
            return Vec::new();
        };
        let is_new_state = (before.state, before.state_since) != (after.state, after.state_since);
        let is_newly_unseen = after.is_unseen && (is_new_state || !before.is_unseen);
        let causes = [
            (
                AlertKind::NeedsYou,
                is_new_state && after.state == State::NeedsYou,
            ),
            (
                AlertKind::Error,
                is_newly_unseen && after.state == State::Error,
            ),
            (
                AlertKind::Crash,
                is_newly_unseen && after.exit == Some(Exit::Crashed),
            ),
            (
                AlertKind::Done,
                is_newly_unseen && after.state == State::Idle,
            ),
        ];
        causes
            .into_iter()
            .filter(|(_, holds)| *holds)
            .map(|(kind, _)| (kind, after.turn_ms))
            .collect()
    }

    pub fn see_to(&mut self, is_dismissed: bool) {
        self.seen = self
            .heard
            .as_ref()
            .map(|heard| ((heard.state_since, heard.is_unreachable), is_dismissed));
    }

    /// `None` if it has left, or was dismissed for good.
    pub fn session(&self, id: String, number: u32) -> Option<Session> {
        let heard = Session {
            id,
            number,
            is_muted: self.is_muted,
            ..self.heard.clone()?
        };
        match self
            .seen
            .filter(|(state, _)| *state == (heard.state_since, heard.is_unreachable))
        {
            Some((_, true)) if !heard.is_live() => None,
            Some((_, true)) if heard.state == State::Error => Some(Session {
                state: State::Idle,
                reason: None,
                is_unseen: false,
                ..heard
            }),
            Some(_) => Some(Session {
                is_unseen: false,
                ..heard
            }),
            None => Some(heard),
        }
    }
}

impl Engine {
    pub(super) fn hear(&mut self, key: RemoteKey, session: Option<Session>) {
        let known = if session.is_some() {
            self.remote_ids.get(&key).copied()
        } else {
            self.remote_ids.remove(&key)
        };
        match (
            known.and_then(|id| Some((id, self.remotes.get_mut(&id)?))),
            session,
        ) {
            // One that was dismissed for good arrives anew, and so at the end of the board.
            (Some((id, remote)), Some(session))
                if remote.shown.is_none()
                    && !self.dirty.contains(&id)
                    && remote.heard.as_ref() != Some(&session) =>
            {
                self.remotes.remove(&id);
                self.hear(key, Some(session));
            }
            (Some((id, remote)), session) => {
                self.news
                    .extend(remote.hear(session).into_iter().map(|news| (id, news)));
                self.dirty.insert(id);
            }
            (None, Some(session)) => {
                self.remote_ids.insert(key, self.next_id);
                self.remotes.insert(self.next_id, Remote::new(session));
                self.dirty.insert(self.next_id);
                self.next_id += 1;
            }
            (None, None) => {}
        }
    }

    /// Returns the session as it was shown and as it now is.
    pub(super) fn update_remote(&mut self, id: CarId) -> [Option<Arc<Session>>; 2] {
        let Some(remote) = self.remotes.get_mut(&id) else {
            return [None, None];
        };
        let number = remote
            .shown
            .as_ref()
            .map_or_else(|| lowest_free(&self.numbers), |shown| shown.number);
        let new = remote.session(format!("c{id}"), number).map(|session| {
            Arc::new(if self.settings.privacy {
                private(session)
            } else {
                session
            })
        });
        let old = std::mem::replace(&mut remote.shown, new.clone());
        let gone = || {
            Arc::new(Session {
                id: format!("c{id}"),
                state: State::Ended,
                ..Session::default()
            })
        };
        let session = new.clone().unwrap_or_else(gone);
        let news = self
            .news
            .extract_if(.., |(about, _)| *about == id)
            .map(|(_, news)| news)
            .chain(old.iter().flat_map(|old| warnings(old, &session)));
        let whereabouts = Whereabouts {
            is_remote: true,
            ..Whereabouts::default()
        };
        announce(
            &mut remote.raised,
            (&*session, whereabouts),
            news,
            &mut self.frame,
            &mut self.effects,
        );
        if remote.heard.is_none() {
            self.remotes.remove(&id);
        }
        [old, new]
    }
}
