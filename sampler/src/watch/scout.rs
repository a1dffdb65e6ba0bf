//! Works out which sessions one agent has, from the best evidence that there is for each.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pitlane_shared::{Exit, Millis};
use serde::{Deserialize, Serialize};

use super::pairing::{self, Link, START_SLACK_MS};
use super::roster::Roster;
use super::strays::Strays;
use crate::agents::{Adapter, LogRef, Registry};
use crate::engine::{CarKey, Sighting};
use crate::paths;
use crate::process::{Process, ProcessId};

/// A process that nothing else vouches for is shown once this old. Younger ones are forks, launchers
/// and one-off subcommands as often as not.
const PROBATION_MS: Millis = 1000;
/// A session that hooks speak of with no PID is forgotten after this much silence.
const HEARSAY_MS: Millis = 30 * 60_000;

pub type Sightings = BTreeMap<CarKey, Sighting>;

/// What hook posts have said of a session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hint {
    pub process: Option<ProcessId>,
    pub session_id: Option<String>,
    pub cwd: Option<String>,
    pub log: Option<LogRef>,
    #[serde(skip)]
    pub heard_at: Millis,
}

pub struct Scout {
    pub adapter: &'static dyn Adapter,
    pub homes: Vec<PathBuf>,
    pub hints: HashMap<CarKey, Hint>,
    /// When the sightings may next differ from the last ones.
    pub due_at: Option<Millis>,
    registry: Option<Box<dyn Registry>>,
    /// Processes found by their command line, each with its home.
    found: BTreeMap<ProcessId, (Arc<Process>, PathBuf)>,
    links: HashMap<ProcessId, Link>,
    /// For a process whose registry entry fell behind: the log that it names, and the one being written.
    takeovers: HashMap<ProcessId, (Option<LogRef>, Link)>,
    strays: Strays,
    has_unclaimed: bool,
}

impl Scout {
    pub fn new(adapter: &'static dyn Adapter) -> Self {
        Self {
            adapter,
            homes: Vec::new(),
            hints: HashMap::new(),
            due_at: Some(0),
            registry: adapter.registry(),
            found: BTreeMap::new(),
            links: HashMap::new(),
            takeovers: HashMap::new(),
            strays: Strays::default(),
            has_unclaimed: false,
        }
    }

    pub fn wake(&mut self) {
        self.due_at = Some(0);
    }

    fn wake_at(&mut self, at: Millis) {
        self.due_at = Some(self.due_at.map_or(at, |due| due.min(at)));
    }

    /// `configured`, and the homes that running processes have chosen for themselves.
    pub fn set_homes(&mut self, configured: Vec<PathBuf>) {
        self.homes = configured;
        self.homes.extend(self.found.values().map(|(_, home)| home.clone()));
        let mut seen = HashSet::new();
        self.homes.retain(|home| seen.insert(home.canonicalize().unwrap_or_else(|_| home.clone())));
        self.wake();
    }

    /// Takes on a process of this agent, unless it lives in another user home. Returns whether it did.
    pub fn adopt(&mut self, process: Process, user_home: &Path, roster: &mut Roster) -> bool {
        if self.found.get(&process.id).is_some_and(|(known, _)| known.arguments == process.arguments) {
            return false;
        }
        let its_user_home = process.variable(paths::HOME_VARIABLE).map_or(user_home, Path::new);
        let Some(home) = self.adapter.home(its_user_home, &|name| process.variable(name).map(String::from)) else { return false };
        let home = process.cwd.as_deref().unwrap_or(user_home).join(home);
        let watched = self.homes.iter().find(|watched| paths::is_same(watched, &home)).cloned();
        let Some(home) = watched.or_else(|| paths::is_same(its_user_home, user_home).then_some(home)) else { return false };
        self.found.insert(process.id, (roster.add(process), home));
        true
    }

    pub fn bury(&mut self, process: ProcessId) -> Option<Exit> {
        self.found.remove(&process);
        self.links.remove(&process);
        self.takeovers.remove(&process);
        self.hints.retain(|_, hint| hint.process != Some(process));
        self.wake();
        self.registry.as_mut()?.bury(process)
    }

    /// A log has lost its car: what it gains from now on is another run's.
    pub fn retire(&mut self, log: LogRef, now: Millis) {
        self.strays.retire(log, now);
    }

    /// Takes in a changed file that no car follows. Returns whether it is a log that nobody is known to write.
    pub fn notice(&mut self, path: &Path, now: Millis) -> bool {
        if !self.homes.iter().any(|home| path.starts_with(home)) {
            return false;
        }
        let is_registry = self.registry.as_mut().is_some_and(|registry| registry.notice(path));
        let is_new_stray = !is_registry && self.strays.notice(self.adapter, path, now);
        if is_registry || is_new_stray {
            self.wake();
        }
        is_new_stray
    }

    /// The safety net. `is_slow_beat` is true on every few polls, for the checks that list folders.
    pub fn poll(&mut self, is_thorough: bool, is_slow_beat: bool) {
        let has_changed = self.registry.as_mut().is_some_and(|registry| registry.poll(&self.homes, is_thorough));
        if has_changed || is_thorough || (is_slow_beat && self.has_unclaimed) {
            self.wake();
        }
    }

    pub fn survey(&mut self, roster: &mut Roster, now: Millis) -> Sightings {
        self.due_at = None;
        let mut sightings = Sightings::new();
        self.add_claimed(&mut sightings, roster);
        self.add_hinted(&mut sightings, roster, now);
        self.add_found(&mut sightings, now);
        self.pair_by_folder(&mut sightings);
        self.add_strays(&mut sightings, now);
        sightings
    }

    fn blank(&self, process: Option<Arc<Process>>) -> Sighting {
        let cwd = process.as_ref().and_then(|process| process.cwd.as_ref()).map(|cwd| cwd.to_string_lossy().into_owned());
        let home = process.as_ref().and_then(|process| self.found.get(&process.id)).map(|(_, home)| home).or(self.homes.first());
        Sighting { agent: self.adapter.agent(), home: home.cloned(), process, cwd, ..Sighting::default() }
    }

    fn add_claimed(&mut self, sightings: &mut Sightings, roster: &mut Roster) {
        for claim in self.registry.iter().flat_map(|registry| registry.claims()) {
            let Some(process) = roster.get(claim.process) else { continue };
            let blank = self.blank(Some(process));
            let mut sighting = Sighting {
                home: Some(claim.home),
                session_id: claim.session_id,
                cwd: claim.cwd.or(blank.cwd.clone()),
                log: claim.log,
                title: claim.title,
                report: claim.report,
                ..blank
            };
            match self.takeovers.get(&claim.process) {
                Some((named, link)) if *named == sighting.log => {
                    follow(&mut sighting, link);
                    // An entry that misses a new session may have stopped telling the status too.
                    sighting.report = sighting.report.filter(|report| report.at >= link.head.started_at);
                    sighting.title = None;
                }
                _ => drop(self.takeovers.remove(&claim.process)),
            }
            sightings.insert(CarKey::Process(claim.process), sighting);
        }
    }

    fn add_hinted(&mut self, sightings: &mut Sightings, roster: &mut Roster, now: Millis) {
        self.hints.retain(|_, hint| hint.process.is_some() || now - hint.heard_at < HEARSAY_MS);
        for (key, hint) in &self.hints {
            let process = hint.process.and_then(|process| roster.get(process));
            if sightings.contains_key(key) || process.is_some() != hint.process.is_some() {
                continue;
            }
            let blank = self.blank(process);
            let cwd = hint.cwd.clone().or(blank.cwd.clone());
            sightings.insert(key.clone(), Sighting { session_id: hint.session_id.clone(), cwd, log: hint.log.clone(), ..blank });
        }
        if let Some(heard_at) = self.hints.values().filter(|hint| hint.process.is_none()).map(|hint| hint.heard_at).min() {
            self.wake_at(heard_at + HEARSAY_MS);
        }
    }

    fn add_found(&mut self, sightings: &mut Sightings, now: Millis) {
        // A script that has started the real program is not a second session.
        let parents: HashSet<ProcessId> = self.found.values().filter_map(|(process, _)| Some(process.ancestors.first()?.id)).collect();
        let is_launcher = |process: &Process| parents.contains(&process.id) && process.invocation().is_script;
        let launchers: Vec<ProcessId> = self.found.values().filter(|(process, _)| is_launcher(process)).map(|(process, _)| process.id).collect();
        // It is let go, or it would become a car when its child exits first.
        for launcher in launchers {
            self.found.remove(&launcher);
        }
        for (process, _) in self.found.values().cloned().collect::<Vec<_>>() {
            if now < process.started_at + PROBATION_MS {
                self.wake_at(process.started_at + PROBATION_MS);
            } else {
                sightings.entry(CarKey::Process(process.id)).or_insert_with(|| self.blank(Some(process)));
            }
        }
    }

    fn pair_by_folder(&mut self, sightings: &mut Sightings) {
        let taken: HashSet<LogRef> = sightings.values().filter_map(|sighting| sighting.log.clone()).collect();
        let mut folders: HashMap<(&Path, &Path), Vec<(ProcessId, Millis)>> = HashMap::new();
        for sighting in sightings.values().filter(|sighting| sighting.log.is_none()) {
            if let (Some(process), Some(home)) = (&sighting.process, &sighting.home)
                && let Some(cwd) = &process.cwd
            {
                folders.entry((home, cwd)).or_default().push((process.id, process.started_at));
            }
        }
        self.has_unclaimed = !folders.is_empty();
        let unclaimed: Vec<ProcessId> = folders.values().flatten().map(|&(id, _)| id).collect();
        self.links.retain(|id, _| unclaimed.contains(id));
        for ((home, cwd), processes) in folders {
            let since = processes.iter().map(|(_, started_at)| started_at - START_SLACK_MS).min().unwrap_or(0);
            let mut logs = self.adapter.logs_in(home, cwd, since);
            logs.retain(|head| {
                let is_here = head.cwd.as_ref().is_none_or(|other| paths::is_same(Path::new(other), cwd));
                is_here && !taken.contains(&head.log) && !self.strays.is_retired(head)
            });
            pairing::pair(&processes, logs, &mut self.links);
        }
        for (&id, link) in &self.links {
            sightings.entry(CarKey::Process(id)).and_modify(|sighting| follow(sighting, link));
        }
    }

    fn add_strays(&mut self, sightings: &mut Sightings, now: Millis) {
        let is_owned = |log: &LogRef| sightings.values().any(|sighting| sighting.log.as_ref() == Some(log));
        let (active, due_at) = self.strays.active(self.adapter, is_owned, now);
        self.due_at = self.due_at.into_iter().chain(due_at).min();
        for head in active {
            let mut neighbours = sightings.values().filter(|sighting| sighting.process.is_some() && sighting.cwd == head.cwd);
            let has_gone_quiet = |sighting: &&Sighting| {
                sighting.log.as_ref().and_then(|log| crate::agents::modified_at(&log.path)).is_none_or(|at| at <= head.started_at + START_SLACK_MS)
            };
            let sole = neighbours.next().filter(|_| neighbours.next().is_none()).filter(has_gone_quiet);
            let link = Link { head, is_certain: true };
            // The one process of the folder has stopped writing the log that its entry names, and this one grows.
            if let Some(process) = sole.and_then(Sighting::own_process)
                && let Some(claim) = self.registry.iter().flat_map(|registry| registry.claims()).find(|claim| claim.process == process)
            {
                self.takeovers.insert(process, (claim.log, link));
                self.wake();
                continue;
            }
            let id = link.head.session_id.clone().unwrap_or_else(|| link.head.log.path.to_string_lossy().into_owned());
            follow(sightings.entry(CarKey::Session(self.adapter.agent(), id)).or_insert_with(|| self.blank(None)), &link);
        }
    }
}

fn follow(sighting: &mut Sighting, link: &Link) {
    sighting.log = Some(link.head.log.clone());
    sighting.session_id.clone_from(&link.head.session_id);
    sighting.cwd = link.head.cwd.clone().or(sighting.cwd.take());
    sighting.is_join_in_doubt = !link.is_certain;
}
