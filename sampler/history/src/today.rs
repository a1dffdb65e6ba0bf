//! The day's total, which is worked out only while a client is there to be told.

use std::time::Duration;

use jiff::tz::TimeZone;
use pitlane_core::observation::Observation;
use pitlane_core::time;
use pitlane_shared::{Millis, Tally};

use super::policy::Policy;
use super::query::Query;
use super::store::Store;
use super::{clock, report};

/// Midnight can come while the machine sleeps, and no timer counts that time.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Today {
    clients: usize,
    /// The store's part. It is `None` once that is out of date.
    stored: Option<Tally>,
    /// When the day of the last total ends.
    ends_at: Option<Millis>,
}

impl Today {
    /// With the last client, the total goes too, as it would soon be out of date.
    pub fn set_clients(&mut self, clients: usize) -> Option<Observation> {
        let had_any = std::mem::replace(&mut self.clients, clients) > 0;
        if clients == 0 {
            *self = Self::default();
        }
        (had_any && clients == 0).then_some(Observation::Today(None))
    }

    pub fn clients(&self) -> usize {
        self.clients
    }

    pub fn store_changed(&mut self) {
        self.stored = None;
    }

    pub fn due_in(&self) -> Option<Duration> {
        Some(time::duration(self.ends_at? - clock::now()).min(LONGEST_WAIT))
    }

    /// Returns true once for each day that ends.
    pub fn take_midnight(&mut self) -> bool {
        self.ends_at.take_if(|end| *end <= clock::now()).is_some()
    }

    /// Returns what the board must be told. `unstored` gives what the store does not have yet.
    pub fn update(
        &mut self,
        store: &Store,
        policy: &Policy,
        unstored: impl FnOnce() -> Tally,
    ) -> anyhow::Result<Option<Observation>> {
        if self.clients == 0 {
            return Ok(None);
        }
        let stored = match self.stored.take() {
            Some(stored) => stored,
            None => self.read(store, policy)?,
        };
        let mut total = self.stored.insert(stored).clone();
        total.add(&unstored());
        Ok(Some(Observation::Today(Some(total))))
    }

    fn read(&mut self, store: &Store, policy: &Policy) -> anyhow::Result<Tally> {
        let zone = TimeZone::system();
        let day = clock::day_around(clock::now(), &zone)?;
        let query = Query {
            from: day.start,
            to: day.end,
            zone,
            with_timeline: false,
            search: String::new(),
        };
        let history = report::read_from(&store.connection, &query, policy, &mut |_, _| None)?;
        self.ends_at = Some(day.end);
        Ok(history.total)
    }
}
