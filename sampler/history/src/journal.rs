//! The spans that the sampler sees for itself, until they are written.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use pitlane_shared::{Activity, Millis, Session, Span, State};

use super::store::{Profile, Store};

/// While the store cannot be written, so many spans wait, and then the oldest are lost.
const MAX_WAITING: usize = 10_000;
/// If the clock moves by so much more than really passed, the machine slept or it was set, and that time does not count.
const LONGEST_UNSEEN_MS: Millis = 5000;
/// On a busy machine a beat can be so late. On Windows only this tells of a sleep.
const LATEST_BEAT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Journal {
    /// By car.
    open: HashMap<String, (Profile, Span)>,
    closed: VecDeque<(Profile, Span)>,
    /// The store's key of each session that has been written since the spans were last filed.
    keys: HashMap<String, (Profile, i64)>,
    beat_at: Option<Instant>,
}

impl Journal {
    pub fn has_work(&self) -> bool {
        !self.open.is_empty() || !self.closed.is_empty()
    }

    pub fn has_open_spans(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn note(&mut self, session: Session, now: Millis) {
        let mut before = self.open.remove(&session.id);
        if let Some(interrupted) = before
            .as_mut()
            .and_then(|entry| lengthen(entry, now, self.longest_gap()))
        {
            self.close(interrupted);
        }
        let activity = match session.state {
            State::Thinking => Some(Activity::Thinking),
            State::Tool => Some(Activity::Tool),
            State::NeedsYou => Some(Activity::NeedsYou),
            State::Error if before.is_some() => Some(Activity::Error),
            State::Error | State::Idle | State::Ended => None,
        };
        before.into_iter().for_each(|entry| self.close(entry));
        let Some(activity) = activity else { return };
        let Session {
            id,
            agent,
            session_id,
            pid,
            cwd,
            title,
            branch,
            model,
            context_window,
            ..
        } = session;
        let session_id = session_id
            .unwrap_or_else(|| format!("pid-{}-day-{}", pid.unwrap_or(0), now / 86_400_000));
        let entry = (
            Profile {
                agent,
                session_id,
                cwd,
                title,
                branch,
                model,
                context_window,
                ..Profile::default()
            },
            Span(now, now, activity),
        );
        // An error is a moment: nothing is going on after it.
        if activity == Activity::Error {
            self.close(entry)
        } else {
            drop(self.open.insert(id, entry))
        }
    }

    fn close(&mut self, entry: (Profile, Span)) {
        if self.closed.len() == MAX_WAITING {
            self.closed.pop_front();
        }
        self.closed.push_back(entry);
    }

    fn longest_gap(&self) -> Millis {
        LONGEST_UNSEEN_MS
            + self
                .beat_at
                .map_or(0, |at| crate::clock::span(at.elapsed().min(LATEST_BEAT)))
    }

    pub fn beat(&mut self, now: Millis) {
        let longest_gap = self.longest_gap();
        self.beat_at = Some(Instant::now());
        let interrupted: Vec<_> = self
            .open
            .values_mut()
            .filter_map(|entry| lengthen(entry, now, longest_gap))
            .collect();
        interrupted.into_iter().for_each(|entry| self.close(entry));
    }

    pub fn write(&mut self, store: &Store) -> anyhow::Result<()> {
        // After a failure they may be those of rows that were never kept.
        let mut keys = std::mem::take(&mut self.keys);
        store.transact(|| {
            self.closed
                .iter()
                .chain(self.open.values())
                .try_for_each(|(profile, span)| {
                    let key = match keys
                        .get(&profile.session_id)
                        .filter(|(written, _)| written == profile)
                    {
                        Some(&(_, key)) => key,
                        None => {
                            let key = store.put_session(&Profile {
                                started_at: span.0,
                                ended_at: span.1,
                                ..profile.clone()
                            })?;
                            keys.insert(profile.session_id.clone(), (profile.clone(), key));
                            key
                        }
                    };
                    store.put_span(key, *span)
                })
        })?;
        self.keys = keys;
        // `clear` would keep the room that a full disk's backlog took.
        self.closed = VecDeque::new();
        Ok(())
    }

    /// For when the store has changed under it.
    pub fn forget_keys(&mut self) {
        self.keys.clear();
    }

    /// Forgets all before `now`.
    pub fn restart(&mut self, now: Millis) {
        self.closed = VecDeque::new();
        self.open
            .values_mut()
            .for_each(|(_, span)| (span.0, span.1) = (now, now));
    }
}

/// Returns the span so far if the clock has jumped, and a new one has begun.
fn lengthen(
    (profile, span): &mut (Profile, Span),
    now: Millis,
    longest_gap: Millis,
) -> Option<(Profile, Span)> {
    if (now - span.1).abs() > longest_gap {
        return Some((
            profile.clone(),
            std::mem::replace(span, Span(now, now, span.2)),
        ));
    }
    span.1 = span.1.max(now);
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_too_many_unwritten_spans_the_oldest_are_lost() {
        let mut journal = Journal::default();
        (0..=10_100).for_each(|at| {
            journal.note(
                Session {
                    state: State::Tool,
                    ..Session::default()
                },
                at,
            )
        });
        assert_eq!((journal.closed.len(), journal.closed[0].1.0), (10_000, 100));
    }

    #[test]
    fn a_backlog_gives_its_memory_back_once_it_is_written() {
        let (folder, mut journal) = (tempfile::tempdir().unwrap(), Journal::default());
        (0..1000).for_each(|at| {
            journal.note(
                Session {
                    state: State::Tool,
                    ..Session::default()
                },
                at,
            )
        });
        journal
            .write(&Store::open(&folder.path().join("history.db")).unwrap())
            .unwrap();
        assert_eq!(journal.closed.capacity(), 0);
    }
}
