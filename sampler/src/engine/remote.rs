//! A session of another host. That host has judged it; here it is only marked and announced.

use pitlane_shared::{AlertKind, Exit, Millis, Session, State};

use super::car::News;

pub struct Remote {
    /// As it was last heard. `None` once it has left.
    pub heard: Option<Session>,
    pub shown: Option<Session>,
    pub is_muted: bool,
    pub raised: Vec<AlertKind>,
    /// The state that the user has seen to, by when it began and whether its host was silent, and whether they dismissed it.
    seen: Option<((Millis, bool), bool)>,
}

impl Remote {
    pub fn new(session: Session) -> Self {
        Self { heard: Some(session), shown: None, is_muted: false, raised: Vec::new(), seen: None }
    }

    /// Only a change is news, so a message that is heard again after a reconnection is none.
    pub fn hear(&mut self, session: Option<Session>) -> Vec<News> {
        let before = std::mem::replace(&mut self.heard, session);
        let Some((before, after)) = before.as_ref().zip(self.heard.as_ref()) else { return Vec::new() };
        let is_new_state = (before.state, before.state_since) != (after.state, after.state_since);
        let is_newly_unseen = after.is_unseen && (is_new_state || !before.is_unseen);
        let causes = [
            (AlertKind::NeedsYou, is_new_state && after.state == State::NeedsYou),
            (AlertKind::Error, is_newly_unseen && after.state == State::Error),
            (AlertKind::Crash, is_newly_unseen && after.exit == Some(Exit::Crashed)),
            (AlertKind::Done, is_newly_unseen && after.state == State::Idle),
        ];
        causes.into_iter().filter(|(_, holds)| *holds).map(|(kind, _)| (kind, after.turn_ms)).collect()
    }

    pub fn see_to(&mut self, is_dismissed: bool) {
        self.seen = self.heard.as_ref().map(|heard| ((heard.state_since, heard.is_unreachable), is_dismissed));
    }

    /// `None` if it has left, or was dismissed for good.
    pub fn session(&self, id: String, number: u32) -> Option<Session> {
        let heard = Session { id, number, is_muted: self.is_muted, ..self.heard.clone()? };
        match self.seen.filter(|(state, _)| *state == (heard.state_since, heard.is_unreachable)) {
            Some((_, true)) if !heard.is_live() => None,
            Some((_, true)) if heard.state == State::Error => {
                Some(Session { state: State::Idle, reason: None, is_unseen: false, ..heard })
            }
            Some(_) => Some(Session { is_unseen: false, ..heard }),
            None => Some(heard),
        }
    }
}
