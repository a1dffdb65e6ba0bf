//! The limits of one account.

use std::path::PathBuf;

use pitlane_shared::{Millis, Quota, RateLimit};
use serde::{Deserialize, Serialize};

use super::gauge::Gauge;

const MAX_GAUGES: usize = 8;
/// A reading may be dated so far ahead of this machine's clock.
const CLOCK_SLACK_MS: Millis = 60_000;

/// Each of an agent's folders holds one sign-in, so the folder stands for the account.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AccountKey {
    pub agent_id: String,
    pub home: PathBuf,
}

/// What an agent has said of its limits at one time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LimitsReport {
    /// Empty for the limits on all of an account's use.
    pub scope: String,
    pub limits: Vec<RateLimit>,
    pub seen_at: Millis,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    gauges: Vec<Gauge>,
    /// The latest time that any of its sessions has been told to wait for.
    limited_until: Option<Millis>,
}

impl Account {
    pub fn take(&mut self, report: &LimitsReport, now: Millis) {
        // One from the future would shut out all the true ones.
        if report.seen_at > now + CLOCK_SLACK_MS {
            return;
        }
        for &limit in &report.limits {
            let is_its = |gauge: &Gauge| {
                gauge.scope == report.scope && gauge.limit.window_minutes == limit.window_minutes
            };
            if let Some(gauge) = self.gauges.iter_mut().find(|gauge| is_its(gauge)) {
                gauge.take(limit, report.seen_at);
            } else if self.gauges.len() < MAX_GAUGES {
                let mut gauge = Gauge::new(&report.scope);
                gauge.take(limit, report.seen_at);
                self.gauges.push(gauge);
            }
        }
        self.gauges
            .sort_by_key(|gauge| (gauge.scope.clone(), gauge.limit.window_minutes));
    }

    pub fn note_limited(&mut self, until: Millis) {
        self.limited_until = self.limited_until.max(Some(until));
    }

    pub fn forget_the_past(&mut self, now: Millis) {
        self.gauges.retain(|gauge| now < gauge.expires_at());
        self.limited_until.take_if(|until| *until <= now);
    }

    pub fn is_empty(&self) -> bool {
        self.gauges.is_empty() && self.limited_until.is_none()
    }

    /// When the last of the limits that have been reached lifts.
    pub fn blocked_until(&self) -> Option<Millis> {
        let used_up = self.gauges.iter().filter(|gauge| gauge.is_used_up());
        used_up
            .map(Gauge::expires_at)
            .chain(self.limited_until)
            .max()
    }

    /// The place among its quotas of one that will not last, if it is the first time in its window.
    pub fn take_warning(&mut self, now: Millis) -> Option<usize> {
        let is_news = |gauge: &Gauge| !gauge.has_warned && gauge.runs_out_at(now).is_some();
        let place = self.gauges.iter().position(is_news)?;
        self.gauges[place].has_warned = true;
        Some(place)
    }

    /// When time alone next changes anything.
    pub fn deadline(&self, now: Millis) -> Option<Millis> {
        let times = self
            .gauges
            .iter()
            .flat_map(|gauge| [gauge.expires_at(), gauge.pace_ends_at()]);
        times.chain(self.limited_until).filter(|&at| at > now).min()
    }

    /// `owner` has the agent and the account that each is of.
    pub fn quotas(&self, owner: &Quota, now: Millis) -> Vec<Quota> {
        let quota_of = |gauge: &Gauge| Quota {
            scope: Some(gauge.scope.clone()).filter(|scope| !scope.is_empty()),
            window_minutes: gauge.limit.window_minutes,
            used_percent: gauge.limit.used_percent,
            resets_at: gauge.limit.resets_at,
            seen_at: gauge.seen_at,
            runs_out_at: gauge.runs_out_at(now),
            ..owner.clone()
        };
        self.gauges.iter().map(quota_of).collect()
    }
}
