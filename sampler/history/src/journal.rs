//! Holds the spans that the sampler sees for itself, until they are written.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::time::{Duration, Instant};

use pitlane_shared::{Activity, Millis, Session, Span, State};

use super::rows::{Look, Profile};
use super::store::Store;
use pitlane_core::time;

/// While the store cannot be written, so many spans wait, and then the oldest are lost.
const MAX_CLOSED_SPANS: usize = 10_000;
/// If the clock moves by this much more than the time that really passed, the machine slept or
/// the clock was set, and that time does not count.
const CLOCK_JUMP_MS: Millis = 5000;
/// On a busy machine a flush can be this late. On Windows, only a longer delay tells of a sleep.
const LONGEST_FLUSH_DELAY: Duration = Duration::from_secs(60);
const DAY_MS: Millis = 86_400_000;

#[derive(Default)]
pub struct Journal {
    /// By the session's id on the board.
    open: HashMap<String, SessionSpan>,
    closed: VecDeque<SessionSpan>,
    /// The last of each car on the board, by its id there, with the id of its session.
    last_looks: HashMap<String, (Option<String>, Look)>,
    unwritten_looks: VecDeque<SessionLook>,
    keys: SessionKeys,
    /// When the open spans were last extended.
    extended_at: Option<Instant>,
    /// No span reaches back before this.
    restarted_at: Millis,
}

/// A span, and the session that it belongs to.
struct SessionSpan {
    profile: Profile,
    span: Span,
}

struct SessionLook {
    profile: Profile,
    at: Millis,
    look: Look,
}

/// The sessions that have been written since the spans were last filed, by the agent's own id.
#[derive(Default)]
struct SessionKeys(HashMap<String, WrittenSession>);

struct WrittenSession {
    profile: Profile,
    /// Its key in the store.
    key: i64,
}

impl Journal {
    pub fn has_work(&self) -> bool {
        !self.open.is_empty() || !self.closed.is_empty() || !self.unwritten_looks.is_empty()
    }

    pub fn has_open_spans(&self) -> bool {
        !self.open.is_empty()
    }

    /// Closes the session's open span, and opens another if its new state is an activity.
    pub fn record(&mut self, mut session: Session, now: Millis) {
        let id = std::mem::take(&mut session.id);
        let had_open_span = self.close_span_of(&id, now);
        self.record_look(&id, &session, now);
        let activity = match session.state {
            State::Thinking => Activity::Thinking,
            State::Tool => Activity::Tool,
            State::NeedsYou => Activity::NeedsYou,
            State::Error if had_open_span => Activity::Error,
            State::Error | State::Idle | State::Ended => return,
        };
        // A wait can have begun before this run of the sampler, and is then the same span as before.
        let start = match activity {
            Activity::NeedsYou if session.state_since > 0 => {
                session.state_since.clamp(self.restarted_at.min(now), now)
            }
            _ => now,
        };
        let entry = SessionSpan {
            profile: profile_of(session, now),
            span: Span(start, now, activity),
        };
        // An error has no duration, since nothing is going on after it.
        if activity == Activity::Error {
            self.add_closed(entry);
        } else {
            self.open.insert(id, entry);
        }
    }

    pub fn extend_open_spans(&mut self, now: Millis) {
        let longest_gap = self.longest_gap();
        self.extended_at = Some(Instant::now());
        let mut interrupted = Vec::new();
        for entry in self.open.values_mut() {
            if let Some(before_jump) = entry.extend_to(now, longest_gap) {
                interrupted.push(before_jump);
            }
        }
        for entry in interrupted {
            self.add_closed(entry);
        }
    }

    /// Writes the closed spans, and the open ones as they stand.
    pub fn write(&mut self, store: &Store) -> anyhow::Result<()> {
        // The keys are put back only on success, because after a failure they may be those of rows
        // that were never kept.
        let mut keys = std::mem::take(&mut self.keys);
        store.transact(|| {
            for entry in self.closed.iter().chain(self.open.values()) {
                let Span(start, end, _) = entry.span;
                let key = keys.find_or_write(store, &entry.profile, start..end)?;
                store.put_span(key, entry.span)?;
            }
            for SessionLook { profile, at, look } in &self.unwritten_looks {
                let key = keys.find_or_write(store, profile, *at..*at)?;
                store.put_look(key, *at, look)?;
            }
            Ok(())
        })?;
        self.keys = keys;
        // `clear` would keep the memory that a backlog took while the disk was full.
        self.closed = VecDeque::new();
        self.unwritten_looks = VecDeque::new();
        Ok(())
    }

    /// Must be called when something else has changed the store.
    pub fn forget_keys(&mut self) {
        self.keys.0.clear();
    }

    /// Forgets all that was before `now`.
    pub fn restart(&mut self, now: Millis) {
        self.closed = VecDeque::new();
        self.unwritten_looks = VecDeque::new();
        self.last_looks.clear();
        self.restarted_at = now;
        for entry in self.open.values_mut() {
            entry.restart(now);
        }
    }

    /// A car has looks from its first turn on, so one that only idles leaves nothing in the store.
    fn record_look(&mut self, id: &str, session: &Session, now: Millis) {
        let look = Look::of(session);
        let last = self
            .last_looks
            .remove(id)
            .filter(|(session_id, _)| *session_id == session.session_id);
        if last.is_none() && !session.state.is_in_turn() {
            return;
        }
        if last.is_none_or(|(_, last)| last != look)
            && self.unwritten_looks.len() < MAX_CLOSED_SPANS
        {
            let profile = profile_of(session.clone(), now);
            self.unwritten_looks.push_back(SessionLook {
                profile,
                at: now,
                look: look.clone(),
            });
        }
        if session.state != State::Ended {
            self.last_looks
                .insert(id.to_owned(), (session.session_id.clone(), look));
        }
    }

    /// Returns whether the session had an open span.
    fn close_span_of(&mut self, id: &str, now: Millis) -> bool {
        let Some(mut entry) = self.open.remove(id) else {
            return false;
        };
        if let Some(before_jump) = entry.extend_to(now, self.longest_gap()) {
            self.add_closed(before_jump);
        }
        self.add_closed(entry);
        true
    }

    fn add_closed(&mut self, entry: SessionSpan) {
        if self.closed.len() == MAX_CLOSED_SPANS {
            self.closed.pop_front();
        }
        self.closed.push_back(entry);
    }

    /// How far the clock may be from an open span's end without having jumped.
    fn longest_gap(&self) -> Millis {
        let really_passed = match self.extended_at {
            Some(extended_at) => extended_at.elapsed().min(LONGEST_FLUSH_DELAY),
            None => Duration::ZERO,
        };
        CLOCK_JUMP_MS + time::span(really_passed)
    }
}

impl SessionSpan {
    /// If the clock has jumped, the span begins anew, and the part before the jump is returned.
    fn extend_to(&mut self, now: Millis, longest_gap: Millis) -> Option<Self> {
        let Span(start, end, activity) = self.span;
        if (now - end).abs() <= longest_gap {
            self.span = Span(start, end.max(now), activity);
            return None;
        }
        let before_jump = Self {
            profile: self.profile.clone(),
            span: self.span,
        };
        self.restart(now);
        Some(before_jump)
    }

    fn restart(&mut self, now: Millis) {
        let Span(_, _, activity) = self.span;
        self.span = Span(now, now, activity);
    }
}

impl SessionKeys {
    /// The key of a session, which is written first if it is new or has changed.
    fn find_or_write(
        &mut self,
        store: &Store,
        profile: &Profile,
        active: Range<Millis>,
    ) -> anyhow::Result<i64> {
        if let Some(written) = self.0.get(&profile.session_id)
            && written.profile == *profile
        {
            return Ok(written.key);
        }
        let key = store.put_session(&Profile {
            started_at: active.start,
            ended_at: active.end,
            ..profile.clone()
        })?;
        let written = WrittenSession {
            profile: profile.clone(),
            key,
        };
        self.0.insert(profile.session_id.clone(), written);
        Ok(key)
    }
}

/// A session whose own id is unknown is named after its process and the day.
fn profile_of(session: Session, now: Millis) -> Profile {
    let session_id = match session.session_id {
        Some(session_id) => session_id,
        None => format!("pid-{}-day-{}", session.pid.unwrap_or(0), now / DAY_MS),
    };
    Profile {
        agent: session.agent_id,
        session_id,
        cwd: session.cwd,
        title: session.title,
        branch: session.branch,
        model: session.model,
        context_window: session.context_window,
        ..Profile::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn running_a_tool() -> Session {
        Session {
            state: State::Tool,
            ..Session::default()
        }
    }

    #[test]
    fn of_too_many_unwritten_spans_the_oldest_are_lost() {
        let mut journal = Journal::default();
        for at in 0..=10_100 {
            journal.record(running_a_tool(), at);
        }
        let Span(oldest_start, ..) = journal.closed[0].span;
        assert_eq!(journal.closed.len(), 10_000);
        assert_eq!(oldest_start, 100);
    }

    #[test]
    fn a_backlog_gives_its_memory_back_once_it_is_written() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("history.db")).unwrap();
        let mut journal = Journal::default();
        for at in 0..1000 {
            journal.record(running_a_tool(), at);
        }
        journal.write(&store).unwrap();
        assert_eq!(journal.closed.capacity(), 0);
    }
}
