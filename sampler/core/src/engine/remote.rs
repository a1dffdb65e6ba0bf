//! The sessions of other hosts. Those hosts have judged them; here they are only marked and
//! announced.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use pitlane_shared::{AlertKind, Exit, Millis, Request, RequestKind, Session, State};
use serde::{Deserialize, Serialize};

use super::effect::Saving;
use super::ledger::CarStep;
use super::news::News;
use super::places::{Places, public_id};
use crate::alerts::Origin;
use crate::observation::{CarId, RemoteKey};
use crate::privacy;

/// Another host's times are converted to our clock anew after a restart, and differ by up to this.
const CONVERSION_SLACK_MS: Millis = 2000;
/// Saved marks wait for their sessions for as long as the broker remembers those.
const EXPECTED_FOR_MS: Millis = 3_600_000;

#[derive(Default)]
pub struct Remotes {
    all: BTreeMap<CarId, Remote>,
    by_key: HashMap<RemoteKey, CarId>,
    dirty: BTreeSet<CarId>,
    /// Saved marks whose sessions have not been heard of yet.
    expected: HashMap<RemoteKey, RemoteMarks>,
    expected_until: Option<Millis>,
}

struct Remote {
    /// As it was last heard. `None` once it has left.
    heard: Option<Session>,
    marks: RemoteMarks,
    news: Vec<News>,
}

/// What this host adds to another's session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RemoteMarks {
    id: CarId,
    /// Zero while it is off the board.
    number: u32,
    /// Until the user chooses here, it is muted if it is on its own host.
    is_muted_here: Option<bool>,
    seen: Option<Seen>,
    /// When the latest state began that its host marked as unseen.
    unseen_since: Option<Millis>,
}

/// The state that the user has seen to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Seen {
    state_since: Millis,
    is_unreachable: bool,
    is_dismissed: bool,
}

impl Remotes {
    /// `None` takes the session off the board.
    pub fn hear(&mut self, key: RemoteKey, session: Option<Session>, places: &mut Places) {
        let Some(&id) = self.by_key.get(&key) else {
            if let Some(session) = session {
                self.add(key, session, places);
            }
            return;
        };
        let Some(remote) = self.all.get_mut(&id) else {
            return;
        };
        let session = session.map(|session| with_own_requests(session, id));
        let was_dismissed = remote.marks.number == 0 && !self.dirty.contains(&id);
        match session {
            // One that was dismissed for good arrives anew, and so at the end of the board.
            Some(session) if was_dismissed && remote.heard.as_ref() != Some(&session) => {
                self.all.remove(&id);
                return self.add(key, session, places);
            }
            Some(session) => remote.hear(session),
            None => {
                remote.heard = None;
                self.by_key.remove(&key);
            }
        }
        self.dirty.insert(id);
    }

    fn add(&mut self, key: RemoteKey, session: Session, places: &mut Places) {
        let saved = self.expected.remove(&key);
        let is_new = saved.is_none();
        let mut marks = saved.unwrap_or_else(|| RemoteMarks {
            id: places.new_id(),
            ..RemoteMarks::default()
        });
        let id = marks.id;
        let session = with_own_requests(session, id);
        let seen_since = marks.seen.as_mut().map(|seen| &mut seen.state_since);
        for since in seen_since.into_iter().chain(&mut marks.unseen_since) {
            if (*since - session.state_since).abs() < CONVERSION_SLACK_MS {
                *since = session.state_since;
            }
        }
        // A turn that had ended when its session was first heard of is no news.
        if is_new && session.is_unseen {
            marks.unseen_since = Some(session.state_since);
        }
        let mut remote = Remote {
            heard: None,
            marks,
            news: Vec::new(),
        };
        remote.hear(session);
        self.all.insert(id, remote);
        self.by_key.insert(key, id);
        self.dirty.insert(id);
    }

    pub fn remove_all(&mut self) {
        self.by_key.clear();
        for remote in self.all.values_mut() {
            remote.heard = None;
        }
        self.touch_all();
    }

    pub fn touch_all(&mut self) {
        self.dirty.extend(self.all.keys());
    }

    pub fn contains(&self, id: CarId) -> bool {
        self.all.contains_key(&id)
    }

    /// Returns false if there is no such session.
    pub fn visit(&mut self, id: CarId) -> bool {
        self.mark_seen(id, false)
    }

    /// Returns false if there is no such session.
    pub fn dismiss(&mut self, id: CarId) -> bool {
        self.mark_seen(id, true)
    }

    fn mark_seen(&mut self, id: CarId, is_dismissed: bool) -> bool {
        let Some(remote) = self.all.get_mut(&id) else {
            return false;
        };
        let seen = |heard: &Session| Seen {
            state_since: heard.state_since,
            is_unreachable: heard.is_unreachable,
            is_dismissed,
        };
        remote.marks.seen = remote.heard.as_ref().map(seen);
        self.dirty.insert(id);
        true
    }

    /// Returns false if there is no such session, or it was not dismissed.
    pub fn undo_dismissal(&mut self, id: CarId) -> bool {
        self.dirty.insert(id);
        let Some(remote) = self.all.get_mut(&id) else {
            return false;
        };
        let dismissal = remote.marks.seen.take_if(|seen| seen.is_dismissed);
        dismissal.is_some()
    }

    /// Returns false if there is no such session.
    pub fn mute(&mut self, id: CarId, is_muted: bool) -> bool {
        let Some(remote) = self.all.get_mut(&id) else {
            return false;
        };
        remote.marks.is_muted_here = Some(is_muted);
        self.dirty.insert(id);
        true
    }

    pub fn saved(&self) -> Vec<(RemoteKey, RemoteMarks)> {
        let heard = self
            .by_key
            .iter()
            .filter_map(|(key, id)| Some((key, &self.all.get(id)?.marks)));
        heard
            .chain(&self.expected)
            .map(|(key, marks)| (key.clone(), marks.clone()))
            .collect()
    }

    pub fn expect(
        &mut self,
        saved: Vec<(RemoteKey, RemoteMarks)>,
        places: &mut Places,
        now: Millis,
    ) {
        for (key, marks) in saved {
            let was_id_issued = marks.id <= places.last_id;
            if was_id_issued && (marks.number == 0 || places.keep_number(marks.number)) {
                self.expected.insert(key, marks);
                self.expected_until = Some(now + EXPECTED_FOR_MS);
            }
        }
    }

    pub fn shift(&mut self, by: Millis) {
        self.expected_until = self.expected_until.map(|until| until + by);
    }

    pub fn step(&mut self, places: &mut Places, has_privacy: bool, now: Millis) {
        if self.expected_until.take_if(|until| *until <= now).is_some() {
            for (_, marks) in self.expected.drain() {
                places.free_number(marks.number);
            }
        }
        while let Some(id) = self.dirty.pop_first() {
            let Some(remote) = self.all.get_mut(&id) else {
                continue;
            };
            remote.show(places, has_privacy, now);
            if remote.heard.is_none() {
                self.all.remove(&id);
            }
        }
    }
}

impl Remote {
    /// A message that is heard again after a reconnection is no news.
    fn hear(&mut self, after: Session) {
        if after.is_unseen && self.marks.unseen_since != Some(after.state_since) {
            self.marks.unseen_since = Some(after.state_since);
            let kind = match after.state {
                State::Error => Some(AlertKind::Error),
                State::Ended if after.exit == Some(Exit::Crashed) => Some(AlertKind::Crash),
                State::Idle => Some(AlertKind::Done),
                _ => None,
            };
            self.news
                .extend(kind.map(|kind| News::of(kind, after.turn_ms)));
        }
        self.heard = Some(after);
    }

    /// `None` if it has left, or was dismissed for good.
    fn marked(&self) -> Option<Session> {
        let mut session = self.heard.clone()?;
        session.id = public_id(self.marks.id);
        session.is_muted = self.marks.is_muted_here.unwrap_or(session.is_muted);
        let is_of_this_state = |seen: &Seen| {
            seen.state_since == session.state_since && seen.is_unreachable == session.is_unreachable
        };
        let Some(seen) = self.marks.seen.filter(is_of_this_state) else {
            return Some(session);
        };
        if seen.is_dismissed && !session.is_live() {
            return None;
        }
        if seen.is_dismissed && session.state == State::Error {
            session.state = State::Idle;
            session.reason = None;
        }
        session.is_unseen = false;
        session.is_asking = false;
        Some(session)
    }

    fn show(&mut self, places: &mut Places, has_privacy: bool, now: Millis) {
        let id = self.marks.id;
        let number_before = self.marks.number;
        let mut session = self.marked();
        match &mut session {
            Some(session) => {
                if self.marks.number == 0 {
                    self.marks.number = places.take_number();
                }
                session.number = self.marks.number;
                if has_privacy {
                    privacy::hide_in_session(session);
                }
            }
            None => places.free_number(std::mem::take(&mut self.marks.number)),
        }
        let session = session.map(Arc::new);
        let before = places.show(id, session.clone());
        let gone = || {
            Arc::new(Session {
                id: public_id(id),
                state: State::Ended,
                ..Session::default()
            })
        };
        let origin = || Origin {
            is_remote: true,
            ..Origin::default()
        };
        let has_left = session.is_none();
        let session = session.unwrap_or_else(gone);
        let mut news = std::mem::take(&mut self.news);
        if let Some(request) = session.requests.first()
            && !places.ledger.has_wait(id, request.lasting_id())
        {
            news.push(News::of_wait(request.lasting_id().into(), session.turn_ms));
        }
        let step = CarStep {
            car: id,
            before: before.as_deref(),
            session: &session,
            has_left,
            news: if has_left { Vec::new() } else { news },
        };
        places.ledger.follow(step, origin, now);
        if self.marks.number != number_before {
            places.needs_saving(Saving::Later);
        }
    }
}

/// Request ids are made unique on this board. A host of an earlier version lists no requests, and
/// gets the one that its state implies.
fn with_own_requests(mut session: Session, id: CarId) -> Session {
    if session.state != State::NeedsYou {
        session.requests.clear();
    } else if session.requests.is_empty() {
        session.requests.push(Request {
            id: format!("at{}", session.state_since),
            kind: RequestKind::Dialog,
            tool: session.current_tool.clone(),
            summary: session.tool_summary.clone(),
            since: session.state_since,
            ..Request::default()
        });
    }
    for request in &mut session.requests {
        let their_id = request.id.rsplit(':').next().unwrap_or_default();
        request.id = format!("{}:{their_id}", public_id(id));
    }
    session
}
