//! Logs that grow while no known process writes them: an agent in a container, say.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use pitlane_shared::Millis;

use crate::agents::{Adapter, LogHead, LogRef};
use crate::files::modified_at;

/// Time for better evidence to claim the log first.
const WAIT_MS: Millis = 1500;
/// With no process to watch, silence is the only sign of an end.
const SILENCE_MS: Millis = 10 * 60_000;
/// An agent's last lines can land just after it is seen to move on or die.
const LAST_WORDS_MS: Millis = 500;
/// More strays than this are ignored, and the oldest retirements are forgotten.
const MAX_REMEMBERED: usize = 1024;

#[derive(Default)]
pub struct Strays {
    strays: HashMap<PathBuf, Stray>,
    /// Logs that had a car, and when they lost it.
    retired: HashMap<LogRef, Millis>,
}

struct Stray {
    noticed_at: Millis,
    /// Set once the log is known to hold a conversation that is going on.
    head: Option<LogHead>,
}

impl Strays {
    /// Returns whether the file is a log that was not known to be changing.
    pub fn notice(&mut self, adapter: &dyn Adapter, path: &Path, now: Millis) -> bool {
        let is_new = self.strays.len() < MAX_REMEMBERED
            && !self.strays.contains_key(path)
            && adapter.head(path).is_some();
        if is_new {
            self.strays.insert(
                path.to_owned(),
                Stray {
                    noticed_at: now,
                    head: None,
                },
            );
        }
        is_new
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.strays.keys().map(PathBuf::as_path)
    }

    pub fn retire(&mut self, log: LogRef, now: Millis) {
        if self.retired.len() >= MAX_REMEMBERED {
            let oldest = self.retired.values().copied().min();
            self.retired.retain(|_, at| Some(*at) != oldest);
        }
        self.retired.insert(log, now + LAST_WORDS_MS);
    }

    /// Whether a log has not changed since it lost its car.
    pub fn is_retired(&self, head: &LogHead) -> bool {
        self.retired
            .get(&head.log)
            .is_some_and(|&at| head.modified_at <= at)
    }

    /// The strays that deserve a car, and when to ask again.
    pub fn active(
        &mut self,
        adapter: &dyn Adapter,
        is_owned: impl Fn(&LogRef) -> bool,
        now: Millis,
    ) -> (Vec<LogHead>, Option<Millis>) {
        let mut due = Vec::new();
        self.strays.retain(|path, stray| {
            let Some(modified_at) = modified_at(path).filter(|_| !is_owned(&path.clone().into()))
            else {
                return false;
            };
            if now < stray.noticed_at + WAIT_MS {
                due.push(stray.noticed_at + WAIT_MS);
                return true;
            }
            if stray.head.is_none() {
                // A touched file, or the totals that an agent writes as it leaves, are no conversation.
                let is_in_use = |head: &LogHead| {
                    let mut feed = adapter.open(&head.log);
                    let since = self
                        .retired
                        .get(&head.log)
                        .copied()
                        .unwrap_or(0)
                        .max(now - SILENCE_MS);
                    feed.advance().is_ok()
                        && feed.reading().phase_at > since
                        && feed.reading().phase != crate::log::Phase::Ready
                };
                stray.head = adapter.head(path).filter(is_in_use);
            }
            let is_active = stray.head.is_some() && now < modified_at + SILENCE_MS;
            due.extend(is_active.then_some(modified_at + SILENCE_MS));
            is_active
        });
        (
            self.strays
                .values()
                .filter_map(|stray| stray.head.clone())
                .collect(),
            due.into_iter().min(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write_log(folder: &Path, number: usize) -> PathBuf {
        let path = folder.join(format!("{number}.jsonl"));
        let prompt =
            serde_json::json!({"type": "user", "sessionId": "s", "timestamp": crate::clock::now()});
        std::fs::write(&path, format!("{prompt}\n")).unwrap();
        path
    }

    #[test]
    fn a_stray_leaves_after_ten_minutes_of_silence() {
        let (folder, claude) = (
            tempfile::tempdir().unwrap(),
            crate::agents::of(pitlane_shared::Agent::Claude),
        );
        let (path, mut strays) = (write_log(folder.path(), 0), Strays::default());
        let written_at = modified_at(&path).unwrap();
        strays.notice(claude, &path, written_at);
        let shown = [0, 1500, 599_999, 600_000]
            .map(|later| strays.active(claude, |_| false, written_at + later).0.len());
        assert_eq!(shown, [0, 1, 1, 0]);
    }

    #[test]
    fn strays_past_the_limit_are_ignored() {
        let (folder, claude) = (
            tempfile::tempdir().unwrap(),
            crate::agents::of(pitlane_shared::Agent::Claude),
        );
        let mut strays = Strays::default();
        assert_eq!(
            (0..1030)
                .filter(|&number| strays.notice(claude, &write_log(folder.path(), number), 0))
                .count(),
            1024
        );
    }
}
