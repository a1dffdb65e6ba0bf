//! The whole board, and the one `diff`/`apply` pair that keeps copies of it equal.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::alerts::{AlertSettings, Notice};
use crate::history::Tally;
use crate::livery::Livery;
use crate::protocol::Millis;
use crate::quota::Quota;
use crate::session::{Agent, Session, SessionPatch, State};

/// What `GET /api/state` returns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Board {
    /// In order of arrival.
    pub sessions: Vec<Session>,
    pub mascot: Mascot,
    /// Old logs are being read.
    pub importing: bool,
    pub import_percent: Option<u8>,
    pub health: Health,
    pub alerts: AlertSettings,
    /// The latest alert, for as long as its cause lasts.
    pub notice: Option<Notice>,
    /// Each alert that has been given and whose cause still holds, in order of `id`.
    pub notices: Vec<Notice>,
    /// The name of the sampler's own machine.
    pub host: String,
    pub is_demo: bool,
    /// Titles, commands and paths are being hidden.
    pub privacy: bool,
    /// Answering is on for at least one agent.
    pub is_answering: bool,
    /// Each limit of each account on this machine.
    pub quotas: Vec<Quota>,
    /// When this sampler last erased the history. Any copy from before is out of date.
    pub history_cleared_at: Option<Millis>,
    /// The history's total since this machine's midnight. It is kept only while a client is
    /// connected.
    pub today: Option<Tally>,
}

/// One step of a board. An absent field is unchanged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Delta {
    pub seq: u64,
    /// When the step was made.
    pub now: Millis,
    pub changed: Vec<SessionPatch>,
    pub removed: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mascot: Option<Mascot>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub importing: Option<bool>,
    #[serde(
        skip_serializing_if = "Option::is_none",
        deserialize_with = "crate::patch::present"
    )]
    pub import_percent: Option<Option<u8>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health: Option<Health>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alerts: Option<AlertSettings>,
    #[serde(
        skip_serializing_if = "Option::is_none",
        deserialize_with = "crate::patch::present"
    )]
    pub notice: Option<Option<Notice>>,
    /// Those of `notices` that are new or reworded, each whole.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed_notices: Vec<Notice>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub removed_notices: Vec<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub privacy: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_answering: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quotas: Option<Vec<Quota>>,
    #[serde(
        skip_serializing_if = "Option::is_none",
        deserialize_with = "crate::patch::present"
    )]
    pub history_cleared_at: Option<Option<Millis>>,
    #[serde(
        skip_serializing_if = "Option::is_none",
        deserialize_with = "crate::patch::present"
    )]
    pub today: Option<Option<Tally>>,
}

impl Board {
    pub fn session(&self, id: &str) -> Option<&Session> {
        self.sessions.iter().find(|session| session.id == id)
    }

    /// The session that most wants the user.
    pub fn most_urgent(&self) -> Option<&Session> {
        self.sessions
            .iter()
            .filter(|session| session.urgency().is_some())
            .min_by_key(|session| session.urgency())
    }

    /// The step from this board to `next`. The caller numbers and dates it.
    pub fn diff(&self, next: &Self) -> Delta {
        fn if_changed<T: Clone + PartialEq>(before: &T, after: &T) -> Option<T> {
            (before != after).then(|| after.clone())
        }
        let before: HashMap<&str, &Session> = self
            .sessions
            .iter()
            .map(|old| (old.id.as_str(), old))
            .collect();
        let kept: HashSet<&str> = next
            .sessions
            .iter()
            .map(|session| session.id.as_str())
            .collect();
        let patch = |session: &Session| {
            let old = before.get(session.id.as_str()).copied();
            (old != Some(session)).then(|| session.patch_from(old))
        };
        Delta {
            changed: next.sessions.iter().filter_map(patch).collect(),
            removed: self
                .sessions
                .iter()
                .map(|old| &old.id)
                .filter(|id| !kept.contains(id.as_str()))
                .cloned()
                .collect(),
            mascot: if_changed(&self.mascot, &next.mascot),
            importing: if_changed(&self.importing, &next.importing),
            import_percent: if_changed(&self.import_percent, &next.import_percent),
            health: if_changed(&self.health, &next.health),
            alerts: if_changed(&self.alerts, &next.alerts),
            notice: if_changed(&self.notice, &next.notice),
            changed_notices: next
                .notices
                .iter()
                .filter(|notice| !self.notices.contains(notice))
                .cloned()
                .collect(),
            removed_notices: self
                .notices
                .iter()
                .map(|old| old.id)
                .filter(|&id| next.notices.iter().all(|notice| notice.id != id))
                .collect(),
            privacy: if_changed(&self.privacy, &next.privacy),
            is_answering: if_changed(&self.is_answering, &next.is_answering),
            quotas: if_changed(&self.quotas, &next.quotas),
            history_cleared_at: if_changed(&self.history_cleared_at, &next.history_cleared_at),
            today: if_changed(&self.today, &next.today),
            ..Delta::default()
        }
    }

    pub fn apply(&mut self, delta: Delta) {
        fn replace<T>(value: &mut T, with: Option<T>) {
            if let Some(new) = with {
                *value = new;
            }
        }
        self.sessions
            .retain(|session| !delta.removed.contains(&session.id));
        for patch in delta.changed {
            let place = self
                .sessions
                .iter()
                .position(|session| session.id == patch.id)
                .unwrap_or_else(|| {
                    self.sessions.push(Session::default());
                    self.sessions.len() - 1
                });
            self.sessions[place].apply(patch);
        }
        self.notices
            .retain(|notice| !delta.removed_notices.contains(&notice.id));
        for notice in delta.changed_notices {
            match self.notices.binary_search_by_key(&notice.id, |old| old.id) {
                Ok(place) => self.notices[place] = notice,
                Err(place) => self.notices.insert(place, notice),
            }
        }
        replace(&mut self.mascot, delta.mascot);
        replace(&mut self.importing, delta.importing);
        replace(&mut self.import_percent, delta.import_percent);
        replace(&mut self.health, delta.health);
        replace(&mut self.alerts, delta.alerts);
        replace(&mut self.notice, delta.notice);
        replace(&mut self.privacy, delta.privacy);
        replace(&mut self.is_answering, delta.is_answering);
        replace(&mut self.quotas, delta.quotas);
        replace(&mut self.history_cleared_at, delta.history_cleared_at);
        replace(&mut self.today, delta.today);
    }
}

impl Delta {
    pub fn is_empty(&self) -> bool {
        *self
            == Self {
                seq: self.seq,
                now: self.now,
                ..Self::default()
            }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mascot {
    pub state: MascotState,
}

/// In rising order of precedence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MascotState {
    #[default]
    Sleeping,
    Idle,
    Thinking,
    Working,
    Error,
    NeedsYou,
}

impl Mascot {
    pub fn of<'a>(sessions: impl IntoIterator<Item = &'a Session>) -> Self {
        let mood = |session: &Session| match session.state {
            _ if session.is_unreachable => MascotState::Sleeping,
            State::Ended => MascotState::Sleeping,
            State::Idle if session.is_asking => MascotState::NeedsYou,
            State::Idle => MascotState::Idle,
            State::Thinking => MascotState::Thinking,
            State::Tool => MascotState::Working,
            State::Error => MascotState::Error,
            State::NeedsYou => MascotState::NeedsYou,
        };
        Self {
            state: sessions.into_iter().map(mood).max().unwrap_or_default(),
        }
    }
}

/// What the sampler watches, and what it cannot.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Health {
    pub folders: Vec<WatchedFolder>,
    /// A sentence for each thing that is wrong.
    pub problems: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WatchedFolder {
    pub agent: Agent,
    #[serde(default)]
    pub agent_id: String,
    #[serde(default)]
    pub agent_title: String,
    #[serde(default)]
    pub livery: Livery,
    pub path: String,
    pub exists: bool,
}
