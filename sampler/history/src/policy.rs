//! What the history needs to know of the user's settings.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use pitlane_core::rules::by_start_of_name;
use pitlane_shared::Agent;

use super::prices::{self, Price};

pub struct Policy {
    /// Anything older than this is deleted.
    pub retention: Duration,
    /// The user's own prices, by a model's name or the start of it.
    pub prices: BTreeMap<String, Price>,
    /// The agents' homes, whose logs are read. A demo has none.
    pub folders: Vec<(Agent, PathBuf)>,
    /// This machine's name in a report.
    pub host: String,
}

impl Policy {
    /// Without folders, not even the logs of live sessions are read.
    pub fn reads_logs(&self) -> bool {
        !self.folders.is_empty()
    }

    /// The user's price under the longest name that `model` starts with, or else the listed price.
    pub fn price(&self, model: &str) -> Option<Price> {
        by_start_of_name(&self.prices, model).or_else(|| prices::listed(model))
    }
}
