//! Logs that grow while no known process writes them: those of an agent in a container, say.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use pitlane_shared::Millis;

use super::posted::WAITING_SILENCE_MS;
use crate::host::Host;
use crate::reading::{Phase, Reading};
use crate::session::LogRef;
use crate::source::{LogHead, Source};
use crate::time::earliest;

/// Time for better evidence to claim the log first.
const CLAIM_WAIT_MS: Millis = 1500;
/// With no process to watch, silence is the only sign of an end.
pub const SILENCE_MS: Millis = 10 * 60_000;
/// An agent's last lines can land just after it is seen to move on or die.
const LAST_LINES_MS: Millis = 500;
/// More logs than this are ignored, and the oldest of those that lost their car are forgotten.
const MAX_REMEMBERED: usize = 1024;

#[derive(Default)]
pub struct UnownedLogs {
    logs: BTreeMap<PathBuf, Unowned>,
    /// Logs that had a car, and when the last of that car's lines can have come.
    retired: HashMap<LogRef, Millis>,
}

struct Unowned {
    /// It gets no car before this.
    waits_until: Millis,
    /// Set once the log is known to hold a conversation that is going on.
    head: Option<LogHead>,
}

impl UnownedLogs {
    /// Returns whether the file is a log that was not known to be changing.
    pub fn file_changed(&mut self, source: &dyn Source, path: &Path, now: Millis) -> bool {
        let is_new = self.logs.len() < MAX_REMEMBERED
            && !self.logs.contains_key(path)
            && source.head(path).is_some();
        if is_new {
            self.logs.insert(
                path.to_owned(),
                Unowned {
                    waits_until: now + CLAIM_WAIT_MS,
                    head: None,
                },
            );
        }
        is_new
    }

    /// Takes up a log that had a car before a restart.
    pub fn restore(&mut self, head: LogHead) {
        self.logs.insert(
            head.log.path.clone(),
            Unowned {
                waits_until: 0,
                head: Some(head),
            },
        );
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.logs.keys().map(PathBuf::as_path)
    }

    /// A log has lost its car, so what it gains from now on is another run's.
    pub fn retire(&mut self, log: LogRef, now: Millis) {
        if self.retired.len() >= MAX_REMEMBERED {
            let oldest = self.retired.values().copied().min();
            self.retired.retain(|_, at| Some(*at) != oldest);
        }
        self.logs.remove(&log.path);
        self.retired.insert(log, now + LAST_LINES_MS);
    }

    /// Whether a log has not changed since it lost its car.
    pub fn is_retired(&self, head: &LogHead) -> bool {
        self.retired
            .get(&head.log)
            .is_some_and(|&at| head.modified_at <= at)
    }

    /// Forgets those that have been found an owner.
    pub fn remove_owned(&mut self, is_owned: impl Fn(&Path) -> bool) {
        self.logs.retain(|path, _| !is_owned(path));
    }

    pub fn shift(&mut self, by: Millis) {
        for unowned in self.logs.values_mut() {
            unowned.waits_until += by;
        }
        // A file's time does not move with the clock, but one that lies ahead would hide new lines.
        for time in self.retired.values_mut() {
            *time += by.min(0);
        }
    }

    /// Those that deserve a car, and when to ask again.
    pub fn active(
        &mut self,
        source: &dyn Source,
        host: &dyn Host,
        now: Millis,
    ) -> (Vec<LogHead>, Option<Millis>) {
        let mut due_at = None;
        self.logs.retain(|path, unowned| {
            let Some(modified_at) = host.modified_at(path) else {
                return false;
            };
            if now < unowned.waits_until {
                due_at = earliest(due_at, Some(unowned.waits_until));
                return true;
            }
            if unowned.head.is_none() {
                let since = |head: &LogHead| {
                    let retired_at = self.retired.get(&head.log).copied().unwrap_or(0);
                    retired_at.max(now - SILENCE_MS)
                };
                unowned.head = source
                    .head(path)
                    .filter(|head| is_in_use(source, head, since(head), modified_at));
            }
            let Some(head) = &mut unowned.head else {
                return false;
            };
            head.modified_at = modified_at;
            let mut leaves_at = modified_at + SILENCE_MS;
            if now >= leaves_at && read(source, &head.log, Reading::has_open_question) {
                leaves_at = (modified_at + WAITING_SILENCE_MS).min(now + SILENCE_MS);
            }
            if now < leaves_at {
                due_at = earliest(due_at, Some(leaves_at));
            }
            now < leaves_at
        });
        let heads = self
            .logs
            .values()
            .filter_map(|unowned| unowned.head.clone());
        (heads.collect(), due_at)
    }
}

/// A touched file, or the totals that an agent writes as it leaves, are no conversation.
fn is_in_use(source: &dyn Source, head: &LogHead, since: Millis, modified_at: Millis) -> bool {
    read(source, &head.log, |reading| {
        let has_moved = reading.phase_at > since && reading.phase != Phase::Ready;
        // A wait counts whatever clock its writer dates it by.
        has_moved || (reading.has_open_question() && modified_at > since)
    })
}

/// What `ask` says of a log's end. False if the log cannot be read.
pub fn read(source: &dyn Source, log: &LogRef, ask: impl Fn(&Reading) -> bool) -> bool {
    let mut feed = source.open(log);
    feed.advance().is_ok() && ask(feed.reading())
}
