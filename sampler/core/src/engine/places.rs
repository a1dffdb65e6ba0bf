//! What the cars of this host and of others share: ids, numbers, the order on the board, the
//! alerts, and the changes that a step collects.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use pitlane_shared::{Mascot, MascotState, Session, SessionPatch};

use super::effect::{Effect, Saving};
use super::ledger::Ledger;
use crate::observation::CarId;

#[derive(Default)]
pub struct Places {
    pub last_id: CarId,
    /// The numbers on the doors of the cars that are shown, or kept for those that are expected
    /// back.
    numbers: BTreeSet<u32>,
    shown: BTreeMap<CarId, Shown>,
    arrivals: u64,
    /// How many of the cars that are shown would put the mascot in each state.
    moods: BTreeMap<MascotState, usize>,
    pub changed: Vec<SessionPatch>,
    pub removed: Vec<String>,
    pub effects: Vec<Effect>,
    pub ledger: Ledger,
    /// Set when what a restart must keep has changed.
    pub unsaved: Option<Saving>,
}

struct Shown {
    session: Arc<Session>,
    arrival: u64,
}

pub fn public_id(id: CarId) -> String {
    format!("c{id}")
}

pub fn parse_id(id: &str) -> Option<CarId> {
    id.strip_prefix('c')?.parse().ok()
}

impl Places {
    pub fn new_id(&mut self) -> CarId {
        self.last_id += 1;
        self.last_id
    }

    /// Takes the lowest that is free.
    pub fn take_number(&mut self) -> u32 {
        let next = self.numbers.len() as u32 + 1;
        // With no gap, which is usual, there is nothing to search for.
        let has_gap = self.numbers.last().is_some_and(|&last| last >= next);
        let gap = if has_gap {
            (1..next).find(|number| !self.numbers.contains(number))
        } else {
            None
        };
        let number = gap.unwrap_or(next);
        self.numbers.insert(number);
        number
    }

    /// Returns false if it is taken.
    pub fn keep_number(&mut self, number: u32) -> bool {
        number > 0 && self.numbers.insert(number)
    }

    pub fn free_number(&mut self, number: u32) {
        self.numbers.remove(&number);
    }

    pub fn session(&self, id: CarId) -> Option<&Arc<Session>> {
        self.shown.get(&id).map(|shown| &shown.session)
    }

    /// In order of arrival.
    pub fn sessions(&self) -> Vec<&Arc<Session>> {
        let mut all: Vec<&Shown> = self.shown.values().collect();
        all.sort_by_key(|shown| shown.arrival);
        all.into_iter().map(|shown| &shown.session).collect()
    }

    /// Puts a car on the board as `session`, or with `None` takes it off. Returns what it was
    /// before.
    pub fn show(&mut self, id: CarId, session: Option<Arc<Session>>) -> Option<Arc<Session>> {
        let before = self.session(id).cloned();
        if before == session {
            return before;
        }
        if let Some(before) = &before {
            *self.moods.entry(mood(before)).or_default() -= 1;
        }
        let Some(session) = session else {
            self.shown.remove(&id);
            self.removed.push(public_id(id));
            return before;
        };
        *self.moods.entry(mood(&session)).or_default() += 1;
        self.changed.push(session.patch_from(before.as_deref()));
        match self.shown.get_mut(&id) {
            Some(shown) => shown.session = session,
            None => {
                self.arrivals += 1;
                let arrival = self.arrivals;
                self.shown.insert(id, Shown { session, arrival });
            }
        }
        before
    }

    pub fn mascot(&self) -> Mascot {
        let highest = self.moods.iter().rfind(|(_, count)| **count > 0);
        Mascot {
            state: highest.map(|(mood, _)| *mood).unwrap_or_default(),
        }
    }

    pub fn needs_saving(&mut self, saving: Saving) {
        self.unsaved = self.unsaved.max(Some(saving));
    }
}

fn mood(session: &Session) -> MascotState {
    Mascot::of([session]).state
}
