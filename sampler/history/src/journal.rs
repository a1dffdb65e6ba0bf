//! Holds the spans that the sampler sees for itself, until they are written.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::time::{Duration, Instant};

use pitlane_core::time;
use pitlane_shared::{Activity, Evidence, Millis, Session, Span, State, Tally};

use super::recorder::LONGEST_CERTAIN_TOOL_MS;
use super::rows::{Look, Profile};
use super::store::Store;
use super::totals::tally_of_time;

/// While the store cannot be written, so many spans wait, and then the oldest are lost.
const MAX_CLOSED_SPANS: usize = 10_000;
/// If the clock moves by this much more than the time that really passed, the machine slept or
/// the clock was set, and that time does not count.
const CLOCK_JUMP_MS: Millis = 5000;
/// On a busy machine a flush can be this late. On Windows, only a longer delay tells of a sleep.
const LONGEST_FLUSH_DELAY: Duration = Duration::from_secs(60);
/// Spans that their logs could tell again are written this often. Each write takes a page of the disk or more.
const LOGGED_SPANS_INTERVAL: Duration = Duration::from_secs(60);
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
    written_at: Option<Instant>,
    /// That of the spans which reports do not show yet.
    pub unfiled_time: Tally,
}

/// A span, and the session that it belongs to.
#[derive(Clone)]
struct SessionSpan {
    profile: Profile,
    span: Span,
    /// It is thinking that its session's log tells of too. Such a span goes on through short tool
    /// calls, which reports take from the log.
    is_logged: bool,
    /// The start of an open tool call that is still short.
    call_since: Option<Millis>,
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

    /// Whether a kill would lose what no log could tell again, or the last write is long ago.
    pub fn needs_writing(&self) -> bool {
        let mut spans = self.closed.iter().chain(self.open.values());
        let is_recent = |at: Instant| at.elapsed() < LOGGED_SPANS_INTERVAL;
        let may_wait = self.written_at.is_some_and(is_recent)
            && self.unwritten_looks.is_empty()
            && spans.all(|entry| entry.is_logged);
        self.has_work() && !may_wait
    }

    /// `id` is the session's on the board.
    pub fn is_in_turn(&self, id: &str) -> bool {
        self.open.contains_key(id)
    }

    /// Closes the session's open span, and opens another if its new state is an activity.
    pub fn record(&mut self, session: &Session, has_log: bool, now: Millis) {
        self.record_look(session, now);
        let is_logged = has_log && matches!(session.evidence, Evidence::Log | Evidence::Registry);
        self.extend(&session.id, now);
        if let Some(entry) = self.open.get_mut(&session.id)
            && is_logged
            && entry.goes_on_through(session)
        {
            entry.call_since = (session.state == State::Tool).then_some(now);
            return;
        }
        let had_open_span = self.close_span_of(&session.id);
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
            is_logged: is_logged && activity == Activity::Thinking,
            call_since: None,
        };
        // An error has no duration, since nothing is going on after it.
        if activity == Activity::Error {
            self.add_closed(entry);
        } else {
            self.open.insert(session.id.clone(), entry);
        }
    }

    pub fn extend_open_spans(&mut self, now: Millis) {
        let ids: Vec<String> = self.open.keys().cloned().collect();
        for id in ids {
            self.extend(&id, now);
        }
        self.extended_at = Some(Instant::now());
    }

    /// Writes the spans, and moves them to where reports read them.
    pub fn file(&mut self, store: &Store) -> anyhow::Result<()> {
        if self.has_work() {
            self.write(store)?;
        }
        store.file_spans()?;
        self.unfiled_time = Tally::default();
        self.forget_keys();
        Ok(())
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
        self.written_at = Some(Instant::now());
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
        self.unfiled_time = Tally::default();
        for entry in self.open.values_mut() {
            entry.restart(now);
        }
    }

    /// A car has looks from its first turn on, so one that only idles leaves nothing in the store.
    fn record_look(&mut self, session: &Session, now: Millis) {
        let id = &session.id;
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
            let profile = profile_of(session, now);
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

    /// If the clock has jumped, the session's span is closed as it was, and another begins.
    fn extend(&mut self, id: &str, now: Millis) {
        let longest_gap = self.longest_gap();
        let Some(entry) = self.open.get_mut(id) else {
            return;
        };
        let Span(start, end, activity) = entry.span;
        let finished = if (now - end).abs() > longest_gap {
            let before_jump = entry.clone();
            entry.restart(now);
            Some(before_jump)
        } else {
            entry.span = Span(start, end.max(now), activity);
            self.unfiled_time
                .add(&tally_of_time(activity, (now - end).max(0)));
            let is_call_long = |since| now - since > LONGEST_CERTAIN_TOOL_MS;
            let has_long_call = entry.call_since.is_some_and(is_call_long);
            has_long_call.then(|| entry.split_at_call()).flatten()
        };
        if let Some(finished) = finished {
            self.add_closed(finished);
        }
    }

    /// Returns whether the session had an open span.
    fn close_span_of(&mut self, id: &str) -> bool {
        let Some(mut entry) = self.open.remove(id) else {
            return false;
        };
        if let Some(before_call) = entry.split_at_call() {
            self.add_closed(before_call);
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
    fn goes_on_through(&self, change: &Session) -> bool {
        let is_same_session = change.session_id.as_ref() == Some(&self.profile.session_id);
        self.is_logged && is_same_session && change.state.is_working()
    }

    /// Makes this the span of its open tool call, if it has one. Returns the part before that call.
    fn split_at_call(&mut self) -> Option<Self> {
        let since = self.call_since.take()?;
        let Span(start, end, _) = self.span;
        let mut before = self.clone();
        before.span = Span(start, since.max(start), Activity::Thinking);
        self.span = Span(since, end.max(since), Activity::Tool);
        self.is_logged = false;
        Some(before)
    }

    fn restart(&mut self, now: Millis) {
        let Span(_, _, activity) = self.span;
        self.span = Span(now, now, activity);
        self.call_since = self.call_since.map(|_| now);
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
fn profile_of(session: &Session, now: Millis) -> Profile {
    let session_id = match &session.session_id {
        Some(session_id) => session_id.clone(),
        None => format!("pid-{}-day-{}", session.pid.unwrap_or(0), now / DAY_MS),
    };
    Profile {
        agent: session.agent_id.clone(),
        session_id,
        cwd: session.cwd.clone(),
        title: session.title.clone(),
        branch: session.branch.clone(),
        model: session.model.clone(),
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

    fn spans_of(evidence: Evidence, changes: &[(Millis, State)]) -> Vec<Span> {
        let mut journal = Journal::default();
        for &(at, state) in changes {
            let session = Session {
                session_id: Some("s".into()),
                state,
                evidence,
                ..Session::default()
            };
            journal.record(&session, true, at);
        }
        let time = &journal.unfiled_time;
        assert_eq!(
            time.working_ms + time.waiting_ms,
            changes[changes.len() - 1].0
        );
        journal.closed.iter().map(|entry| entry.span).collect()
    }

    #[test]
    fn only_a_short_call_that_its_log_tells_of_is_left_out() {
        let changes = [
            (0, State::Thinking),
            (1000, State::Tool),
            (4000, State::Thinking),
            (5000, State::Tool),
            (8001, State::Thinking),
            (9000, State::Tool),
            (9100, State::NeedsYou),
            (9500, State::Idle),
        ];
        let expected = [
            Span(0, 5000, Activity::Thinking),
            Span(5000, 8001, Activity::Tool),
            Span(8001, 9000, Activity::Thinking),
            Span(9000, 9100, Activity::Tool),
            Span(9100, 9500, Activity::NeedsYou),
        ];
        assert_eq!(spans_of(Evidence::Registry, &changes), expected);
        assert_eq!(spans_of(Evidence::Hook, &changes).len(), 7);
    }

    #[test]
    fn of_too_many_unwritten_spans_the_oldest_are_lost() {
        let mut journal = Journal::default();
        for at in 0..=10_100 {
            journal.record(&running_a_tool(), false, at);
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
            journal.record(&running_a_tool(), false, at);
        }
        journal.write(&store).unwrap();
        assert_eq!(journal.closed.capacity(), 0);
    }
}
