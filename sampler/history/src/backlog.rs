//! Chooses the logs that the store reads next, and counts what it has yet to read of them.

use std::collections::HashSet;

use super::live_logs::{LiveLogs, Scope};
use super::policy::Policy;
use super::retention::Reach;
use super::scan::{self, FoundLog};
use super::store::Store;
use super::unread::Unread;

#[derive(Default)]
pub struct Backlog {
    pub live_logs: LiveLogs,
    pub unread: Unread,
}

impl Backlog {
    /// The changed logs in all the agents' folders.
    pub fn scan(
        &self,
        store: &Store,
        policy: &Policy,
        reach: Reach,
    ) -> anyhow::Result<Vec<FoundLog>> {
        let mut changed = scan::in_folders(store, &policy.folders, reach.logs_from)?;
        let left_to_a_refresh = self.live_logs.left_to_a_refresh();
        changed.retain(|found| !left_to_a_refresh.contains(&found.agent_log));
        Ok(changed)
    }

    /// The changed logs of live sessions.
    pub fn refresh(
        &mut self,
        store: &Store,
        scope: Scope,
        reach: Reach,
    ) -> anyhow::Result<Vec<FoundLog>> {
        let logs = self.live_logs.take(scope);
        logs.iter().for_each(|log| self.unread.restart(log));
        scan::among_live_logs(store, logs.iter(), reach.logs_from)
    }

    /// Returns `changed` with the logs that must be read along with them. The caller reads all now.
    pub fn hand_over(
        &mut self,
        store: &Store,
        mut changed: Vec<FoundLog>,
        reach: Reach,
    ) -> anyhow::Result<Vec<FoundLog>> {
        // A new log may be a fork of a live one beside it. The calls that both have go to the one
        // that is read first, which must be the parent.
        let new_logs = changed.iter().filter(|found| found.is_new);
        let folders: HashSet<_> = new_logs.map(|found| found.agent_log.folder()).collect();
        let live_logs = self.live_logs.all();
        let neighbours = live_logs.filter(|log| folders.contains(&log.folder()));
        let parents = scan::among_live_logs(store, neighbours, reach.logs_from)?;
        changed.extend(parents);
        for found in &changed {
            self.unread.restart(&found.agent_log);
        }
        self.unread.keep_only(self.live_logs.all().collect());
        Ok(changed)
    }
}
