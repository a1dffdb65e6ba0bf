//! The followers of one agent's sessions: which one a file or a process is for, and which have
//! reading to do.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use pitlane_shared::Millis;

use super::context::Context;
use super::follower::Follower;
use crate::observation::{Observation, Rename};
use crate::process::ProcessId;
use crate::session::{SessionKey, Sighting};
use crate::source::Source;

#[derive(Default)]
pub struct Followers {
    all: BTreeMap<SessionKey, Follower>,
    by_path: HashMap<PathBuf, Vec<SessionKey>>,
    /// By the process that holds no other session.
    by_process: HashMap<ProcessId, SessionKey>,
    /// Those that may have news or a backfill waiting.
    unfinished: BTreeSet<SessionKey>,
}

impl Followers {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Follower> {
        self.all.values()
    }

    pub fn get(&self, key: &SessionKey) -> Option<&Follower> {
        self.all.get(key)
    }

    pub fn of_process(&self, process: ProcessId) -> Option<&Follower> {
        self.all.get(self.by_process.get(&process)?)
    }

    /// Begins to follow a session, or takes in new facts about it.
    pub fn sight(
        &mut self,
        key: SessionKey,
        sighting: Sighting,
        source: &'static dyn Source,
        context: &mut Context,
        now: Millis,
    ) {
        let follower = match self.all.get_mut(&key) {
            Some(follower) if follower.sighting == sighting => return,
            // A change of status is frequent, and leaves the indexes as they are.
            Some(follower)
                if follower.sighting.log == sighting.log
                    && follower.sighting.unshared_process() == sighting.unshared_process() =>
            {
                follower.set_sighting(sighting, context, now);
                self.unfinished.insert(key);
                return;
            }
            _ => match self.take(&key) {
                Some(mut follower) => {
                    follower.set_sighting(sighting, context, now);
                    follower
                }
                None => Follower::new(key, sighting, source, context, now),
            },
        };
        self.put(follower);
    }

    pub fn rename(&mut self, renames: Vec<Rename>, context: &mut Context) {
        // Two processes can swap sessions, so all the old keys go before any new one comes.
        let moved: Vec<_> = renames
            .iter()
            .filter_map(|rename| Some((self.take(&rename.from)?, &rename.to)))
            .collect();
        for (mut follower, key) in moved {
            follower.key = key.clone();
            self.put(follower);
        }
        if !renames.is_empty() {
            context.out.push(Observation::Renamed(renames));
        }
    }

    /// Its last lines are read first: they tell whether it finished its turn.
    pub fn remove(
        &mut self,
        key: &SessionKey,
        context: &mut Context,
        now: Millis,
    ) -> Option<Sighting> {
        let mut follower = self.take(key)?;
        follower.advance(context, now);
        Some(follower.sighting)
    }

    /// Reads one session's logs up to now.
    pub fn catch_up(&mut self, key: &SessionKey, context: &mut Context, now: Millis) {
        if let Some(follower) = self.all.get_mut(key) {
            follower.advance(context, now);
            self.unfinished.insert(key.clone());
        }
    }

    /// Returns whether any follows the file.
    pub fn file_changed(&mut self, path: &Path, now: Millis) -> bool {
        let Some(keys) = self.by_path.get(path) else {
            return false;
        };
        for key in keys {
            if let Some(follower) = self.all.get_mut(key) {
                follower.file_changed(now);
                self.unfinished.insert(key.clone());
            }
        }
        true
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.by_path.keys().map(PathBuf::as_path)
    }

    pub fn is_following(&self, path: &Path) -> bool {
        self.by_path.contains_key(path)
    }

    /// Has each of them `read`, and notes those that are then left with more to do.
    pub fn read_each(&mut self, mut read: impl FnMut(&mut Follower)) {
        for (key, follower) in &mut self.all {
            read(follower);
            if follower.due_at().is_some() {
                self.unfinished.insert(key.clone());
            }
        }
    }

    /// The present of every session comes before the totals of any, so only one gets to backfill.
    pub fn read_on(&mut self, may_backfill: &mut bool, context: &mut Context, now: Millis) {
        self.unfinished.retain(|key| {
            let Some(follower) = self.all.get_mut(key) else {
                return false;
            };
            if follower.read_on(*may_backfill, context, now) {
                *may_backfill = false;
            }
            follower.due_at().is_some()
        });
    }

    /// When `read_on` next has something to do.
    pub fn due_at(&self) -> Option<Millis> {
        self.unfinished
            .iter()
            .filter_map(|key| self.all.get(key)?.due_at())
            .min()
    }

    fn put(&mut self, follower: Follower) {
        let key = follower.key.clone();
        if let Some(log) = &follower.sighting.log {
            self.by_path
                .entry(log.path.clone())
                .or_default()
                .push(key.clone());
        }
        if let Some(process) = follower.sighting.unshared_process() {
            self.by_process.insert(process, key.clone());
        }
        self.unfinished.insert(key.clone());
        self.all.insert(key, follower);
    }

    fn take(&mut self, key: &SessionKey) -> Option<Follower> {
        let follower = self.all.remove(key)?;
        if let Some(log) = &follower.sighting.log
            && let Some(keys) = self.by_path.get_mut(&log.path)
        {
            keys.retain(|other| other != key);
            if keys.is_empty() {
                self.by_path.remove(&log.path);
            }
        }
        if let Some(process) = follower.sighting.unshared_process()
            && self.by_process.get(&process) == Some(key)
        {
            self.by_process.remove(&process);
        }
        Some(follower)
    }
}
