//! What the history needs to know of the user's settings.

use std::path::PathBuf;
use std::time::Duration;

use pitlane_core::prices::UserPrices;

pub struct Policy {
    /// `None` if the settings say nothing of it.
    pub retention: Option<Duration>,
    pub prices: UserPrices,
    /// The agents' homes, whose logs are read. A demo has none.
    pub folders: Vec<(&'static str, PathBuf)>,
    /// This machine's name in a report.
    pub host: String,
    pub privacy: bool,
}

impl Policy {
    /// Without folders, not even the logs of live sessions are read.
    pub fn reads_logs(&self) -> bool {
        !self.folders.is_empty()
    }
}
