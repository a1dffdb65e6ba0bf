//! The spans that the sampler sees for itself, until they are written.

use std::collections::HashMap;

use pitlane_shared::{Activity, Millis, Session, Span, State};

use super::store::{Profile, Store};

/// While the store cannot be written, so many spans wait, and then the oldest are lost.
const MAX_WAITING: usize = 10_000;
/// Beats come each second. After a longer gap the machine slept or its clock was set, and that time does not count.
const LONGEST_GAP_MS: Millis = 5000;

#[derive(Default)]
pub struct Journal {
    /// By car.
    open: HashMap<String, (Profile, Span)>,
    closed: std::collections::VecDeque<(Profile, Span)>,
}

impl Journal {
    pub fn has_work(&self) -> bool {
        !self.open.is_empty() || !self.closed.is_empty()
    }

    pub fn note(&mut self, session: Session, now: Millis) {
        self.beat(Some(&session.id), now);
        let before = self.open.remove(&session.id);
        let activity = match session.state {
            State::Thinking => Some(Activity::Thinking),
            State::Tool => Some(Activity::Tool),
            State::NeedsYou => Some(Activity::NeedsYou),
            State::Error if before.is_some() => Some(Activity::Error),
            State::Error | State::Idle | State::Ended => None,
        };
        before.into_iter().for_each(|entry| self.close(entry));
        let Some(activity) = activity else { return };
        let Session { id, agent, session_id, pid, cwd, title, branch, model, context_window, .. } = session;
        let session_id = session_id.unwrap_or_else(|| format!("pid-{}-day-{}", pid.unwrap_or(0), now / 86_400_000));
        let entry = (
            Profile { agent, session_id, cwd, title, branch, model, context_window, ..Profile::default() },
            Span(now, now, activity),
        );
        // An error is a moment: nothing is going on after it.
        if activity == Activity::Error { self.close(entry) } else { drop(self.open.insert(id, entry)) }
    }

    fn close(&mut self, entry: (Profile, Span)) {
        if self.closed.len() == MAX_WAITING {
            self.closed.pop_front();
        }
        self.closed.push_back(entry);
    }

    /// Lengthens the open spans of one car, or of all.
    pub fn beat(&mut self, car: Option<&str>, now: Millis) {
        let mut interrupted = Vec::new();
        for (profile, span) in
            self.open.iter_mut().filter(|(id, _)| car.is_none_or(|car| car == *id)).map(|(_, entry)| entry)
        {
            if (now - span.1).abs() > LONGEST_GAP_MS {
                interrupted.push((profile.clone(), std::mem::replace(span, Span(now, now, span.2))));
            }
            span.1 = span.1.max(now);
        }
        interrupted.into_iter().for_each(|entry| self.close(entry));
    }

    pub fn write(&mut self, store: &Store) -> anyhow::Result<()> {
        store.transact(|| {
            self.closed.iter().chain(self.open.values()).try_for_each(|(profile, span)| {
                store.put_span(
                    store.put_session(&Profile { started_at: span.0, ended_at: span.1, ..profile.clone() })?,
                    *span,
                )
            })
        })?;
        self.closed.clear();
        Ok(())
    }

    /// Forgets all before `now`.
    pub fn restart(&mut self, now: Millis) {
        self.closed.clear();
        self.open.values_mut().for_each(|(_, span)| (span.0, span.1) = (now, now));
    }
}
