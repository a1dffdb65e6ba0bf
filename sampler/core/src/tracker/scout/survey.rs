//! Works out which sessions one agent has, from the best evidence that there is for each.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use pitlane_shared::Millis;

use super::Scout;
use crate::agents::{Claim, LogRef};
use crate::engine::{CarKey, Sighting};
use crate::files::modified_at;
use crate::paths;
use crate::process::{Process, ProcessId};
use crate::watch::pairing::{self, EARLY_LOG_MS, Link};
use crate::watch::roster::Roster;
use crate::watch::threads;

/// A process that nothing else vouches for is shown once this old. Younger ones are forks, launchers
/// and one-off subcommands as often as not.
const PROBATION_MS: Millis = 1000;
/// A session that hooks speak of with no PID is forgotten after this much silence.
const HEARSAY_MS: Millis = 30 * 60_000;

type Sightings = BTreeMap<CarKey, Sighting>;

impl Scout {
    pub fn survey(&mut self, roster: &mut Roster, now: Millis) -> Sightings {
        self.due_at = None;
        let mut sightings = Sightings::new();
        self.let_launchers_go();
        let (threads, claims): (Vec<_>, Vec<_>) = self
            .registry
            .iter()
            .flat_map(|registry| registry.claims())
            .partition(|claim| claim.shared_since.is_some());
        self.add_claimed(claims, &mut sightings, roster);
        let viewers = self.add_threads(threads, &mut sightings, roster);
        self.add_hinted(&mut sightings, roster, now);
        let waiting = self.add_found(&viewers, &mut sightings, now);
        self.pair_by_folder(waiting, &mut sightings);
        self.add_strays(&mut sightings, now);
        sightings
    }

    fn blank(&self, process: Option<Arc<Process>>) -> Sighting {
        let cwd = process
            .as_ref()
            .and_then(|process| process.cwd.as_ref())
            .map(|cwd| cwd.to_string_lossy().into_owned());
        let home = process
            .as_ref()
            .and_then(|process| self.found.get(&process.id))
            .map(|(_, home)| home)
            .or(self.homes.first());
        Sighting {
            agent: self.adapter.agent(),
            home: home.cloned(),
            process,
            cwd,
            ..Sighting::default()
        }
    }

    fn claimed(&self, claim: Claim, roster: &mut Roster) -> Option<Sighting> {
        let (blank, is_process_shared) = (
            self.blank(Some(roster.get(claim.process)?)),
            claim.shared_since.is_some(),
        );
        let Claim {
            home,
            session_id,
            cwd,
            log,
            title,
            report,
            ..
        } = claim;
        // A daemon's own folder is only that of whoever started it.
        let cwd = cwd.or(blank.cwd.clone().filter(|_| !is_process_shared));
        Some(Sighting {
            home: Some(home),
            is_process_shared,
            session_id,
            cwd,
            log,
            title,
            report,
            ..blank
        })
    }

    /// Returns the processes that only show one of them.
    fn add_threads(
        &self,
        threads: Vec<Claim>,
        sightings: &mut Sightings,
        roster: &mut Roster,
    ) -> Vec<ProcessId> {
        if threads.is_empty() {
            return Vec::new();
        }
        let programs: Vec<_> = self
            .found
            .values()
            .map(|(process, _)| process.clone())
            .filter(|process| !sightings.contains_key(&CarKey::Process(process.id)))
            .collect();
        let terminals = threads::terminals(&threads, &programs);
        for thread in threads {
            let Some((id, mut sighting)) =
                thread.session_id.clone().zip(self.claimed(thread, roster))
            else {
                continue;
            };
            sighting.viewer = terminals
                .get(&id)
                .and_then(|&(process, is_certain)| Some((roster.get(process)?, is_certain)));
            sighting.cwd = sighting
                .cwd
                .or_else(|| self.blank(Some(sighting.viewer.clone()?.0)).cwd);
            // A thread with neither a prompt nor a terminal is nothing that its user knows of.
            if sighting.log.is_some() || sighting.viewer.is_some() {
                sightings.insert(CarKey::Session(self.adapter.agent(), id), sighting);
            }
        }
        terminals
            .into_values()
            .map(|(process, _)| process)
            .collect()
    }

    fn add_claimed(&mut self, claims: Vec<Claim>, sightings: &mut Sightings, roster: &mut Roster) {
        for claim in claims {
            let process = claim.process;
            let Some(mut sighting) = self.claimed(claim, roster) else {
                continue;
            };
            match self.takeovers.get(&process) {
                Some((named, link))
                    if *named == sighting.log
                        && !has_grown_since(named.as_ref(), &link.head.log) =>
                {
                    follow(&mut sighting, link);
                    // An entry that misses a new session may have stopped telling the status too.
                    sighting.report = sighting
                        .report
                        .filter(|report| report.at >= link.head.started_at);
                    sighting.title = None;
                }
                _ => drop(self.takeovers.remove(&process)),
            }
            sightings.insert(CarKey::Process(process), sighting);
        }
    }

    fn add_hinted(&mut self, sightings: &mut Sightings, roster: &mut Roster, now: Millis) {
        // Of a shared process's sessions, only the registry tells which are still loaded.
        self.hints.retain(|key, hint| {
            hint.process.is_none()
                || matches!(key, CarKey::Process(_))
                || sightings.contains_key(key)
        });
        self.hints
            .retain(|_, hint| hint.process.is_some() || now - hint.heard_at < HEARSAY_MS);
        for (key, hint) in &self.hints {
            let process = hint.process.and_then(|process| roster.get(process));
            if sightings.contains_key(key) || process.is_some() != hint.process.is_some() {
                continue;
            }
            let blank = self.blank(process);
            let cwd = hint.cwd.clone().or(blank.cwd.clone());
            let in_store = || {
                let (home, process) = blank
                    .home
                    .as_ref()
                    .zip(blank.process.as_ref())
                    .filter(|(home, _)| !self.adapter.stores(home).is_empty())?;
                let mut heads = self
                    .adapter
                    .logs_in(home, process, process.started_at - EARLY_LOG_MS)
                    .into_iter();
                heads
                    .find(|head| head.session_id == hint.session_id)
                    .map(|head| head.log)
            };
            let log = hint.log.clone().or_else(in_store);
            sightings.insert(
                key.clone(),
                Sighting {
                    session_id: hint.session_id.clone(),
                    cwd,
                    log,
                    ..blank
                },
            );
        }
        if let Some(heard_at) = self
            .hints
            .values()
            .filter(|hint| hint.process.is_none())
            .map(|hint| hint.heard_at)
            .min()
        {
            self.wake_at(heard_at + HEARSAY_MS);
        }
    }

    fn let_launchers_go(&mut self) {
        // A script that has started the real program is not a second session.
        let parents: HashSet<ProcessId> = self
            .found
            .values()
            .filter_map(|(process, _)| Some(process.ancestors.first()?.id))
            .collect();
        let is_launcher =
            |process: &Process| parents.contains(&process.id) && process.invocation().is_script;
        let launchers: Vec<ProcessId> = self
            .found
            .values()
            .filter(|(process, _)| is_launcher(process))
            .map(|(process, _)| process.id)
            .collect();
        // It is let go, or it would become a car when its child exits first.
        for launcher in launchers {
            self.found.remove(&launcher);
        }
    }

    /// Returns those that are too young to show.
    fn add_found(
        &mut self,
        viewers: &[ProcessId],
        sightings: &mut Sightings,
        now: Millis,
    ) -> Vec<Sighting> {
        let mut waiting = Vec::new();
        self.viewers
            .values_mut()
            .for_each(|stopped_at| _ = stopped_at.get_or_insert(now));
        self.viewers
            .extend(viewers.iter().map(|&viewer| (viewer, None)));
        for (process, _) in self
            .found
            .values()
            .filter(|(process, _)| !viewers.contains(&process.id))
            .cloned()
            .collect::<Vec<_>>()
        {
            let shows_at = self
                .viewers
                .get(&process.id)
                .copied()
                .flatten()
                .unwrap_or(process.started_at)
                + PROBATION_MS;
            match sightings.entry(CarKey::Process(process.id)) {
                Entry::Occupied(_) => {}
                Entry::Vacant(place) if now >= shows_at => {
                    place.insert(self.blank(Some(process)));
                }
                Entry::Vacant(_) => {
                    self.wake_at(shows_at);
                    waiting.push(self.blank(Some(process)));
                }
            }
        }
        waiting
    }

    /// Those that are `waiting` get no car yet, but may be writing a log all the same.
    fn pair_by_folder(&mut self, waiting: Vec<Sighting>, sightings: &mut Sightings) {
        let taken: HashSet<LogRef> = sightings
            .values()
            .filter_map(|sighting| sighting.log.clone())
            .collect();
        let mut folders: HashMap<(&Path, &Path), Vec<&Process>> = HashMap::new();
        for sighting in sightings
            .values()
            .chain(&waiting)
            .filter(|sighting| sighting.log.is_none() && sighting.session_id.is_none())
        {
            if let (Some(process), Some(home)) = (&sighting.process, &sighting.home)
                && let Some(cwd) = &process.cwd
            {
                folders.entry((home, cwd)).or_default().push(process);
            }
        }
        self.has_unclaimed = !folders.is_empty();
        self.links
            .retain(|id, _| folders.values().flatten().any(|process| process.id == *id));
        for ((home, cwd), processes) in folders {
            let since = processes
                .iter()
                .map(|process| process.started_at - EARLY_LOG_MS)
                .min()
                .unwrap_or(0);
            let is_here = |other: &String| paths::is_same(Path::new(other), cwd);
            let mut logs = self.adapter.logs_in(home, processes[0], since);
            // A resumed log can be somewhere that is not searched.
            let linked = processes
                .iter()
                .filter_map(|process| Some(self.links.get(&process.id)?.head.log.path.as_path()));
            for path in linked.chain(self.strays.paths()) {
                let is_listed = logs.iter().any(|head| head.log.path == path);
                logs.extend(
                    (!is_listed)
                        .then(|| self.adapter.head(path))
                        .flatten()
                        .filter(|head| head.cwd.as_ref().is_some_and(is_here)),
                );
            }
            logs.retain(|head| {
                head.cwd.as_ref().is_none_or(is_here)
                    && !taken.contains(&head.log)
                    && !self.strays.is_retired(head)
            });
            pairing::pair(
                &processes
                    .iter()
                    .map(|process| (process.id, process.started_at))
                    .collect::<Vec<_>>(),
                logs,
                &mut self.links,
            );
        }
        for (&id, link) in &self.links {
            sightings
                .entry(CarKey::Process(id))
                .and_modify(|sighting| follow(sighting, link));
        }
    }

    /// A process with several has not fallen behind: it has opened another.
    fn only_claim_of(&self, process: ProcessId) -> Option<Claim> {
        let mut claims = self
            .registry
            .iter()
            .flat_map(|registry| registry.claims())
            .filter(|claim| claim.process == process);
        claims.next().filter(|_| claims.next().is_none())
    }

    fn add_strays(&mut self, sightings: &mut Sightings, now: Millis) {
        let is_owned = |log: &LogRef| {
            sightings
                .values()
                .any(|sighting| sighting.log.as_ref() == Some(log))
        };
        let (active, due_at) = self.strays.active(self.adapter, is_owned, now);
        self.due_at = self.due_at.into_iter().chain(due_at).min();
        for head in active {
            let mut neighbours = sightings
                .values()
                .filter(|sighting| sighting.process.is_some() && sighting.cwd == head.cwd);
            let has_gone_quiet = |sighting: &&Sighting| {
                sighting
                    .log
                    .as_ref()
                    .and_then(|log| modified_at(&log.path))
                    .is_none_or(|at| at <= head.started_at + EARLY_LOG_MS)
                    && !has_grown_since(sighting.log.as_ref(), &head.log)
            };
            let sole = neighbours
                .next()
                .filter(|_| neighbours.next().is_none())
                .filter(has_gone_quiet);
            let link = Link {
                head,
                is_certain: true,
            };
            // The one process of the folder has stopped writing the log that its entry names, and this one grows.
            if let Some(process) = sole.and_then(Sighting::own_process)
                && let Some(claim) = self.only_claim_of(process)
            {
                self.takeovers.insert(process, (claim.log, link));
                self.wake();
                continue;
            }
            let id = link
                .head
                .session_id
                .clone()
                .unwrap_or_else(|| link.head.log.path.to_string_lossy().into_owned());
            follow(
                sightings
                    .entry(CarKey::Session(self.adapter.agent(), id))
                    .or_insert_with(|| self.blank(None)),
                &link,
            );
        }
    }
}

/// If the log that an entry names is written again, the entry was right, and the other log was another's.
fn has_grown_since(named: Option<&LogRef>, other: &LogRef) -> bool {
    named.and_then(|log| modified_at(&log.path)) > modified_at(&other.path)
}

fn follow(sighting: &mut Sighting, link: &Link) {
    sighting.log = Some(link.head.log.clone());
    sighting.session_id.clone_from(&link.head.session_id);
    sighting.cwd = link.head.cwd.clone().or(sighting.cwd.take());
    sighting.is_join_in_doubt = !link.is_certain;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_known_only_from_posts_leaves_after_half_an_hour_of_silence() {
        let (mut scout, agent) = (
            Scout::new(crate::agents::of(pitlane_shared::Agent::Other)),
            pitlane_shared::Agent::Other,
        );
        scout
            .hints
            .entry(CarKey::Session(agent, "s".into()))
            .or_default()
            .heard_at = 1000;
        let mut roster = Roster::new(|_| {});
        assert_eq!(
            (scout.survey(&mut roster, 1_800_999).len(), scout.due_at),
            (1, Some(1_801_000))
        );
        assert_eq!(scout.survey(&mut roster, 1_801_000).len(), 0);
    }
}
