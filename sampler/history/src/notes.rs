//! Changes of state on their way to the history. They are collected at each beat, so that they do not each wake its thread.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pitlane_shared::{Millis, Session};

use crate::agents::LogRef;

/// Past this, a session's newest note replaces its last. Its log still tells of what was left out.
const MAX_NOTES: usize = 4096;

pub struct Note {
    pub session: Arc<Session>,
    pub log: Option<LogRef>,
    pub at: Millis,
}

#[derive(Default)]
pub struct Notes(Mutex<Tray>);

#[derive(Default)]
struct Tray {
    notes: Vec<Note>,
    will_be_collected: bool,
}

impl Notes {
    /// Returns whether the keeper must be woken.
    pub fn put(&self, note: Note) -> bool {
        let Tray {
            notes,
            will_be_collected,
        } = &mut *self.lock();
        // The newest is never the one to go: it may end a span, which would otherwise grow for good.
        let is_full = notes.len() >= MAX_NOTES;
        match notes
            .iter_mut()
            .rev()
            .take_while(|_| is_full)
            .find(|last| last.session.id == note.session.id)
        {
            Some(last) => *last = note,
            None => notes.push(note),
        }
        !std::mem::replace(will_be_collected, true) || notes.len() == MAX_NOTES / 2
    }

    pub fn take(&self) -> Vec<Note> {
        std::mem::take(&mut self.lock().notes)
    }

    /// Says whether the keeper `will_return` by itself. Returns whether it must, for those or for notes that have come.
    pub fn leave(&self, will_return: bool) -> bool {
        let tray = &mut *self.lock();
        tray.will_be_collected = will_return || !tray.notes.is_empty();
        tray.will_be_collected
    }

    fn lock(&self) -> MutexGuard<'_, Tray> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_limit_each_session_s_newest_note_is_kept() {
        let notes = Notes::default();
        for (id, at) in (0..5000).map(|at| ("a", at)).chain([("b", 1), ("b", 2)]) {
            notes.put(Note {
                session: Arc::new(Session {
                    id: id.into(),
                    ..Session::default()
                }),
                log: None,
                at,
            });
        }
        let times: Vec<Millis> = notes.take().iter().map(|note| note.at).collect();
        assert_eq!(times[4094..], [4094, 4999, 2]);
    }
}
