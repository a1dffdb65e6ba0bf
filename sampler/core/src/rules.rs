//! The settings that the engine goes by.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::alerts::rules::Timing;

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

/// The entry of the longest name that `model` starts with.
pub fn by_start_of_name<T: Copy>(table: &BTreeMap<String, T>, model: &str) -> Option<T> {
    let (_, value) = table
        .iter()
        .rev()
        .find(|(name, _)| model.starts_with(name.as_str()))?;
    Some(*value)
}
