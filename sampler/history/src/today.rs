//! The day's total, which is worked out only while a client is there to be told.

use std::time::Duration;

use jiff::tz::TimeZone;
use pitlane_core::observation::Observation;
use pitlane_core::time;
use pitlane_shared::Millis;

use super::policy::Policy;
use super::query::Query;
use super::store::Store;
use super::{clock, report};

/// Midnight can come while the machine sleeps, and no timer counts that time.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Today {
    clients: usize,
    /// When the board's total ends with its day. It is `None` if that total is out of date already.
    good_until: Option<Millis>,
}

impl Today {
    /// With the last client, the total goes too, as it would soon be out of date.
    pub fn set_clients(&mut self, clients: usize) -> Option<Observation> {
        let had_any = std::mem::replace(&mut self.clients, clients) > 0;
        if clients == 0 {
            self.good_until = None;
        }
        (had_any && clients == 0).then_some(Observation::Today(None))
    }

    pub fn clients(&self) -> usize {
        self.clients
    }

    pub fn store_changed(&mut self) {
        self.good_until = None;
    }

    pub fn due_in(&self) -> Option<Duration> {
        Some(time::duration(self.good_until? - clock::now()).min(LONGEST_WAIT))
    }

    /// Returns what the board must be told.
    pub fn update(
        &mut self,
        store: &Store,
        policy: &Policy,
    ) -> anyhow::Result<Option<Observation>> {
        if self.clients == 0 || self.due_in().is_some_and(|rest| !rest.is_zero()) {
            return Ok(None);
        }
        let (now, zone) = (clock::now(), TimeZone::system());
        let midnight = clock::zoned(now, &zone)?.start_of_day()?;
        let query = Query {
            from: midnight.timestamp().as_millisecond(),
            to: midnight
                .tomorrow()?
                .start_of_day()?
                .timestamp()
                .as_millisecond(),
            zone,
            with_timeline: false,
            search: String::new(),
        };
        let history = report::read_from(&store.connection, &query, policy, &mut |_, _| None)?;
        self.good_until = Some(query.to);
        Ok(Some(Observation::Today(Some(history.total))))
    }
}
