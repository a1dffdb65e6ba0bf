//! The sessions of one agent that hook posts have told of. Those with a process outlast a restart.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pitlane_shared::Millis;
use serde::{Deserialize, Serialize};

use crate::post::{HookEvent, Post};
use crate::process::ProcessId;
use crate::session::{LogRef, SessionName};

/// A session with no process is forgotten after this much silence.
const SILENCE_MS: Millis = 30 * 60_000;
/// Silence is what a wait looks like, so one that waits gets a day.
pub const WAITING_SILENCE_MS: Millis = 24 * 3_600_000;
/// For so long after a process has left a session, posts about that one are only late.
const LATE_MS: Millis = 10_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PostedSession {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guest: Option<String>,
    pub process: Option<ProcessId>,
    pub session_id: Option<String>,
    pub cwd: Option<String>,
    pub log: Option<LogRef>,
}

#[derive(Debug, Default)]
struct Entry {
    session: PostedSession,
    heard_at: Millis,
    is_in_turn: bool,
    /// Somebody has been asked something in this turn.
    may_be_waiting: bool,
    previous: Option<PreviousSession>,
}

/// The session that a process had before.
#[derive(Debug)]
struct PreviousSession {
    id: String,
    left_at: Millis,
}

#[derive(Debug, Default)]
pub struct PostedSessions(BTreeMap<SessionName, Entry>);

/// An item of `tracked.json`, whose field names are released.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedPost {
    pub agent: String,
    key: SavedKey,
    #[serde(rename = "hint")]
    pub session: PostedSession,
    /// The boot in which its process ran, where the OS names boots.
    #[serde(default)]
    pub boot: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum SavedKey {
    Process(ProcessId),
    /// An agent and an id.
    Session(String, String),
}

impl PostedSession {
    /// A session that the process shows from now on has a folder and a log of its own.
    fn switch_to(&mut self, session_id: &str) {
        self.session_id = Some(session_id.to_owned());
        self.cwd = None;
        self.log = None;
    }
}

impl Entry {
    fn silence_ends(&self) -> Option<Millis> {
        let limit = if self.may_be_waiting {
            WAITING_SILENCE_MS
        } else {
            SILENCE_MS
        };
        self.session
            .process
            .is_none()
            .then_some(self.heard_at + limit)
    }

    /// When its process left that session, if it was the previous one.
    fn left_at(&self, session_id: &str) -> Option<Millis> {
        let previous = self.previous.as_ref()?;
        (previous.id == session_id).then_some(previous.left_at)
    }
}

impl PostedSessions {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn contains(&self, name: &SessionName) -> bool {
        self.0.contains_key(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&SessionName, &PostedSession)> {
        self.0.iter().map(|(name, entry)| (name, &entry.session))
    }

    /// Whether a post is about a second session of a process, which goes on beside the first.
    pub fn is_beside_another(&self, process: ProcessId, post: &Post) -> bool {
        let Some(id) = post.session_id.as_deref() else {
            return false;
        };
        let own = self.0.get(&SessionName::Id(id.into()));
        if own.is_some_and(|entry| entry.session.process == Some(process)) {
            return true;
        }
        let Some(first) = self.0.get(&SessionName::Process(process)) else {
            return false;
        };
        let is_other = first
            .session
            .session_id
            .as_deref()
            .is_some_and(|other| other != id);
        is_other && (first.is_in_turn || first.left_at(id).is_some())
    }

    /// Whether a post is about the session that its process has just left.
    pub fn is_late(&self, name: &SessionName, post: &Post, now: Millis) -> bool {
        let comes_back = matches!(
            post.event,
            HookEvent::SessionStarted | HookEvent::SessionSwitched | HookEvent::Prompted
        );
        let left_at = self
            .0
            .get(name)
            .zip(post.session_id.as_deref())
            .and_then(|(entry, id)| entry.left_at(id));
        !comes_back && left_at.is_some_and(|at| now < at + LATE_MS)
    }

    /// Returns whether the post tells anything new of which session it is.
    pub fn hear(
        &mut self,
        name: SessionName,
        process: Option<ProcessId>,
        post: &Post,
        has_logs: bool,
        now: Millis,
    ) -> bool {
        let is_new = !self.0.contains_key(&name);
        let entry = self.0.entry(name).or_default();
        let before = entry.session.clone();
        let session = &mut entry.session;
        session.process = process.or(session.process);
        session.guest = post.guest.clone().or(session.guest.take());
        if let Some(id) = post.session_id.as_deref()
            && session.session_id.as_deref() != Some(id)
        {
            let left = session.session_id.take();
            entry.previous = left.map(|id| PreviousSession { id, left_at: now });
            session.switch_to(id);
        }
        // A subagent's own folder and log are not the session's.
        if post.subagent.is_none() {
            session.cwd = session.cwd.take().or_else(|| post.cwd.clone());
            if let Some(path) = &post.log
                && has_logs
                && Path::new(path).is_absolute()
            {
                session.log = Some(PathBuf::from(path).into());
            }
        }
        entry.heard_at = now;
        match post.event {
            HookEvent::Asked(_) => {
                entry.is_in_turn = true;
                entry.may_be_waiting = true;
            }
            _ if post.subagent.is_some() => {}
            HookEvent::Prompted | HookEvent::CallStarted(_) | HookEvent::CallAllowed(_) => {
                entry.is_in_turn = true
            }
            HookEvent::Stopped { .. }
            | HookEvent::Interrupted
            | HookEvent::BackAtPrompt
            | HookEvent::Failed(_)
            | HookEvent::SignedOff => {
                entry.is_in_turn = false;
                entry.may_be_waiting = false;
            }
            _ => {}
        }
        is_new || entry.session != before
    }

    pub fn was_any_heard_since(&self, since: Millis) -> bool {
        self.0.values().any(|entry| entry.heard_at >= since)
    }

    pub fn retain(&mut self, is_kept: impl Fn(&SessionName, &PostedSession) -> bool) {
        self.0.retain(|name, entry| is_kept(name, &entry.session));
    }

    /// Forgets those that have been silent for too long, and tells when the next will have been.
    pub fn forget_silent(&mut self, now: Millis) -> Option<Millis> {
        self.0
            .retain(|_, entry| entry.silence_ends().is_none_or(|at| now < at));
        self.0.values().filter_map(Entry::silence_ends).min()
    }

    pub fn shift(&mut self, by: Millis) {
        for entry in self.0.values_mut() {
            entry.heard_at += by;
            if let Some(previous) = &mut entry.previous {
                previous.left_at += by;
            }
        }
    }

    pub fn saved(&self, agent: &str) -> Vec<SavedPost> {
        let save = |(name, session): (&SessionName, &PostedSession)| SavedPost {
            agent: agent.to_owned(),
            key: match name {
                SessionName::Process(process) => SavedKey::Process(*process),
                SessionName::Id(id) => SavedKey::Session(agent.to_owned(), id.to_string()),
            },
            session: session.clone(),
            boot: None,
        };
        self.iter()
            .filter(|(_, session)| session.process.is_some())
            .map(save)
            .collect()
    }

    pub fn restore(&mut self, saved: SavedPost, now: Millis) {
        let name = match saved.key {
            SavedKey::Process(process) => SessionName::Process(process),
            SavedKey::Session(_, id) => SessionName::Id(id.into()),
        };
        self.restore_session(name, saved.session, false, now);
    }

    pub fn restore_session(
        &mut self,
        name: SessionName,
        session: PostedSession,
        is_waiting: bool,
        now: Millis,
    ) {
        let entry = self.0.entry(name).or_insert(Entry {
            session,
            heard_at: now,
            ..Entry::default()
        });
        entry.may_be_waiting = is_waiting;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::post::Ask;

    #[test]
    fn a_session_with_no_process_leaves_after_half_an_hour_of_silence_unless_it_waits() {
        for (event, limit) in [
            (HookEvent::Prompted, SILENCE_MS),
            (HookEvent::Asked(Ask::default()), WAITING_SILENCE_MS),
        ] {
            let mut sessions = PostedSessions::default();
            sessions.hear(
                SessionName::Id("s".into()),
                None,
                &Post::of(event),
                false,
                1000,
            );
            assert_eq!(sessions.forget_silent(1000 + limit - 1), Some(1000 + limit));
            assert_eq!(sessions.forget_silent(1000 + limit), None);
            assert_eq!(sessions.len(), 0);
        }
    }
}
