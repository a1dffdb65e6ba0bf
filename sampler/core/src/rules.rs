//! The settings that the engine goes by.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::tz::TimeZone;
use pitlane_shared::Millis;

use crate::alerts::rules::Timing;
use crate::prices::UserPrices;
use crate::time;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    pub privacy: bool,
    pub hides_excerpts: bool,
    /// The ids of the agents that answering is on for.
    pub answered_agents: Vec<String>,
    pub monitor: Monitor,
    pub alert_timing: Timing,
    /// The user's own windows, by a model's name or the start of it.
    pub context_windows: BTreeMap<String, u64>,
    pub prices: UserPrices,
    /// The one that times are named in. Without it, that is UTC.
    pub zone: Option<TimeZone>,
}

impl Rules {
    pub fn name_time(&self, at: Millis, now: Millis) -> String {
        time::name(at, now, self.zone.as_ref().unwrap_or(&TimeZone::UTC))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Monitor {
    pub poll_interval: Duration,
    pub process_poll_interval: Duration,
    pub churning_cpu_threshold: f32,
    pub churning_requires_network: bool,
    pub stall_after: Duration,
}

impl Default for Monitor {
    fn default() -> Self {
        Self {
            poll_interval: Duration::from_secs(1),
            process_poll_interval: Duration::from_secs(1),
            churning_cpu_threshold: 15.0,
            churning_requires_network: false,
            stall_after: Duration::from_secs(120),
        }
    }
}
