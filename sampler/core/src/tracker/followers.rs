//! All the followers: which one a changed file is for, and which have reading to do.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::follower::Follower;
use crate::agents::LogRef;
use crate::engine::{CarKey, Observation, Sighting};

#[derive(Default)]
pub struct Followers {
    all: BTreeMap<CarKey, Follower>,
    keys_by_path: HashMap<PathBuf, Vec<CarKey>>,
    /// Those that may have news or a backfill waiting.
    unfinished: BTreeSet<CarKey>,
}

impl Followers {
    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn sighting(&self, key: &CarKey) -> Option<&Sighting> {
        self.all.get(key).map(|follower| &follower.sighting)
    }

    pub fn keys_where(&self, is_wanted: impl Fn(&CarKey, &Sighting) -> bool) -> Vec<CarKey> {
        self.all
            .iter()
            .filter(|(key, follower)| is_wanted(key, &follower.sighting))
            .map(|(key, _)| key.clone())
            .collect()
    }

    /// Why logs cannot be read.
    pub fn problems(&self) -> impl Iterator<Item = String> {
        self.all
            .values()
            .filter_map(|follower| follower.problem.clone())
    }

    /// Begins to follow a car, or takes in new facts about it. Returns the log that it has left, if it has.
    pub fn sight(
        &mut self,
        key: CarKey,
        sighting: Sighting,
        out: &mut Vec<Observation>,
    ) -> Option<LogRef> {
        let before = self.sighting(&key);
        if before == Some(&sighting) {
            return None;
        }
        let old_log = before.and_then(|before| before.log.clone());
        let has_moved = old_log != sighting.log;
        if has_moved {
            self.unlist(&key, old_log.as_ref());
            sighting.log.iter().for_each(|log| {
                self.keys_by_path
                    .entry(log.path.clone())
                    .or_default()
                    .push(key.clone())
            });
        }
        self.all
            .entry(key.clone())
            .or_insert_with(|| Follower::new(key.clone()))
            .sight(sighting, out);
        self.unfinished.insert(key);
        old_log.filter(|_| has_moved)
    }

    /// Its last lines are read first: they tell whether it finished its turn.
    pub fn remove(&mut self, key: &CarKey, out: &mut Vec<Observation>) -> Option<Sighting> {
        let mut follower = self.all.remove(key)?;
        follower.advance(out);
        self.unlist(key, follower.sighting.log.as_ref());
        Some(follower.sighting)
    }

    fn unlist(&mut self, key: &CarKey, log: Option<&LogRef>) {
        if let Some(LogRef { path, .. }) = log
            && let Some(keys) = self.keys_by_path.get_mut(path)
        {
            keys.retain(|other| other != key);
            if keys.is_empty() {
                self.keys_by_path.remove(path);
            }
        }
    }

    /// One follower, with its log read up to now.
    pub fn caught_up(&mut self, key: &CarKey, out: &mut Vec<Observation>) -> Option<&mut Follower> {
        let follower = self.all.get_mut(key)?;
        follower.advance(out);
        self.unfinished.insert(key.clone());
        Some(follower)
    }

    /// Returns whether any follows the changed file.
    pub fn notice(&mut self, path: &Path) -> bool {
        let Some(keys) = self.keys_by_path.get(path) else {
            return false;
        };
        for key in keys {
            self.all
                .get_mut(key)
                .into_iter()
                .for_each(Follower::notice_change);
            self.unfinished.insert(key.clone());
        }
        true
    }

    /// The safety net behind `notice`, for those that have had no event `since`.
    pub fn poll(&mut self, since: Instant, out: &mut Vec<Observation>) {
        for (key, follower) in &mut self.all {
            follower.poll(since, out);
            self.unfinished
                .extend(follower.due_at().map(|_| key.clone()));
        }
    }

    /// The present of every session comes before the totals of any.
    pub fn read_on(&mut self, mut may_backfill: bool, out: &mut Vec<Observation>) {
        self.unfinished.retain(|key| {
            let Some(follower) = self.all.get_mut(key) else {
                return false;
            };
            if follower.news_at.is_some_and(|at| at <= Instant::now()) {
                follower.advance(out);
            }
            if follower.has_backfill_waiting && std::mem::take(&mut may_backfill) {
                follower.backfill(out);
            }
            follower.due_at().is_some()
        });
    }

    /// When `read_on` next has something to do.
    pub fn due_at(&self) -> Option<Instant> {
        self.unfinished
            .iter()
            .filter_map(|key| self.all.get(key)?.due_at())
            .min()
    }
}
