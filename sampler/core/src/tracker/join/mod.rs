//! Works out which sessions one agent has. It is a pure function of the facts and of what the last
//! join decided.
//!
//! The best evidence for each session wins: the agent's own claim, then its hooks' word, then a
//! guess by folder and time. A guess is made only where nothing exact speaks against it.

mod facts;
mod guesses;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use pitlane_shared::Millis;

pub use self::facts::{Facts, Folder};
pub use self::guesses::Guesses;
use self::guesses::Replacement;
use super::pairing::{self, EARLY_LOG_MS, Link, Links, START_UP_MS};
use super::viewers;
use crate::agent::Description;
use crate::process::{Process, ProcessId};
use crate::session::{LogRef, Report, SessionKey, SessionName, Sighting, Status, Viewer};
use crate::source::{Claim, LogHead};
use crate::time::earliest;

/// A process that nothing else vouches for is shown once this old. Younger ones are forks,
/// launchers and one-off subcommands as often as not.
pub const PROBATION_MS: Millis = 1000;
/// An agent that has begun to start up and has no session after so long is held up by a dialog.
const SETTING_UP_MS: Millis = 4000;

#[derive(Debug, Default)]
pub struct Joined {
    pub sightings: BTreeMap<SessionKey, Sighting>,
    pub guesses: Guesses,
    /// When the same facts would give another result.
    pub due_at: Option<Millis>,
}

struct Join<'a> {
    agent: &'static Description,
    facts: &'a Facts,
    guesses: Guesses,
    /// The sessions that have a process to themselves.
    by_process: BTreeMap<ProcessId, Sighting>,
    /// Those that share one, or have none.
    by_id: BTreeMap<String, Sighting>,
    /// Programs that are too young for a car, and may be writing a log all the same.
    on_probation: BTreeSet<ProcessId>,
    due_at: Option<Millis>,
}

pub fn join(agent: &'static Description, facts: &Facts, guesses: Guesses, now: Millis) -> Joined {
    let mut join = Join {
        agent,
        facts,
        guesses,
        by_process: BTreeMap::new(),
        by_id: BTreeMap::new(),
        on_probation: BTreeSet::new(),
        due_at: None,
    };
    join.add_claimed();
    let viewers = join.add_threads();
    join.add_posted();
    join.add_programs(&viewers, now);
    join.pair_by_folder();
    join.add_unowned();
    join.mark_setting_up(now);
    join.finish()
}

impl Join<'_> {
    /// What a process alone tells of its session.
    fn blank(&self, process: Option<&Arc<Process>>) -> Sighting {
        Sighting {
            home: self.facts.home_of(process.map(|process| process.id)),
            cwd: process.and_then(|process| folder_text(process)),
            process: process.cloned(),
            ..Sighting::of(self.agent)
        }
    }

    fn claimed(&self, claim: &Claim) -> Option<Sighting> {
        let blank = self.blank(Some(self.facts.processes.get(&claim.process)?));
        let is_process_shared = claim.shared_since.is_some();
        // A daemon's own folder is only that of whoever started it.
        let folder_of_process = blank.cwd.clone().filter(|_| !is_process_shared);
        Some(Sighting {
            is_process_shared,
            home: Some(claim.home.clone()),
            session_id: claim.session_id.clone(),
            cwd: claim.cwd.clone().or(folder_of_process),
            log: claim.log.clone(),
            title: claim.title.clone(),
            report: claim.report,
            job: claim.job.clone(),
            viewer: claim.job.as_ref().and_then(|job| self.viewer_of_job(job)),
            ..blank
        })
    }

    fn viewer_of_job(&self, job: &str) -> Option<Viewer> {
        let viewers = self.facts.viewers.iter();
        let mut viewers = viewers.filter_map(|id| self.facts.processes.get(id));
        let names_it = |word: &String| word.starts_with(job);
        let attached = viewers.find(|viewer| viewer.arguments.iter().any(names_it));
        let process = attached.or(self.facts.parked.get(job))?;
        Some(Viewer::certain(process))
    }

    fn mark_setting_up(&mut self, now: Millis) {
        for &(process, at) in &self.facts.starting {
            let has_no_session = |sighting: &&mut Sighting| !names_a_session(sighting);
            let Some(sighting) = self.by_process.get_mut(&process).filter(has_no_session) else {
                continue;
            };
            if now < at + SETTING_UP_MS {
                self.due_at = earliest(self.due_at, Some(at + SETTING_UP_MS));
            } else {
                let status = Status::SettingUp;
                sighting.report = Some(Report { status, at });
            }
        }
    }

    fn add_claimed(&mut self) {
        let mut replacements = std::mem::take(&mut self.guesses.replacements);
        let claims = self.facts.claims.iter();
        for claim in claims.filter(|claim| claim.shared_since.is_none()) {
            let Some(mut sighting) = self.claimed(claim) else {
                continue;
            };
            if let Some(mut replacement) = replacements.remove(&claim.process)
                && replacement.claimed == claim.log
                && let Some(&modified_at) = self.facts.modified_at.get(&replacement.head.log)
            {
                replacement.head.modified_at = modified_at;
                if self.may_be_replaced(claim, &replacement.head) {
                    replace_log(&mut sighting, &replacement.head);
                    self.guesses.replacements.insert(claim.process, replacement);
                }
            }
            self.by_process.insert(claim.process, sighting);
        }
    }

    /// Whether nothing exact speaks against a claim's process now writing another log.
    fn may_be_replaced(&self, claim: &Claim, other: &LogHead) -> bool {
        let is_at_rest = matches!(
            claim.report.map(|report| report.status),
            None | Some(Status::Idle { .. })
        );
        let claimed_log_changed_at = claim
            .log
            .as_ref()
            .and_then(|log| self.facts.modified_at.get(log));
        let has_gone_quiet = claimed_log_changed_at
            .is_none_or(|&at| at <= other.modified_at.min(other.started_at + EARLY_LOG_MS));
        let is_posted_otherwise = self.facts.posted.iter().any(|(_, posted)| {
            posted.process == Some(claim.process)
                && posted.session_id.is_some()
                && posted.session_id != other.session_id
        });
        let is_claimed_elsewhere = self
            .facts
            .claims
            .iter()
            .any(|claim| claim.log.as_ref() == Some(&other.log));
        claim.may_be_outdated
            && is_at_rest
            && has_gone_quiet
            && !is_posted_otherwise
            && !is_claimed_elsewhere
    }

    /// Adds the sessions of shared processes. Returns the programs that only show one of them.
    fn add_threads(&mut self) -> BTreeSet<ProcessId> {
        let facts = self.facts;
        let threads: Vec<&Claim> = facts
            .claims
            .iter()
            .filter(|claim| claim.shared_since.is_some())
            .collect();
        if threads.is_empty() {
            return BTreeSet::new();
        }
        // With a daemon, the ordinary program is the viewer.
        let has_daemon = self.agent.thread_variable.is_some();
        let ordinary = facts.programs.keys().filter(|_| has_daemon);
        let unclaimed = ordinary
            .chain(&facts.viewers)
            .filter(|id| !self.by_process.contains_key(id));
        let programs: Vec<Arc<Process>> = unclaimed
            .filter_map(|id| facts.processes.get(id).cloned())
            .collect();
        let mut with_own_terminal = threads.clone();
        with_own_terminal.retain(|thread| thread.shown_with.is_none());
        let viewers = viewers::find(&with_own_terminal, &programs, |folder, program| {
            facts.is_in(folder, program)
        });
        for thread in threads {
            let Some((id, mut sighting)) = thread.session_id.clone().zip(self.claimed(thread))
            else {
                continue;
            };
            sighting.viewer = match &sighting.process {
                Some(process) if thread.is_tab => Some(Viewer::certain(process)),
                _ => viewers
                    .get(thread.shown_with.as_ref().unwrap_or(&id))
                    .cloned(),
            };
            if sighting.cwd.is_none() {
                sighting.cwd = sighting
                    .viewer
                    .as_ref()
                    .and_then(|viewer| folder_text(&viewer.process));
            }
            // A thread with neither a prompt nor a terminal is nothing that its user knows of.
            if sighting.log.is_some() || sighting.viewer.is_some() {
                self.by_id.insert(id, sighting);
            }
        }
        let tabs = facts.claims.iter().filter(|claim| claim.is_tab);
        let viewers = viewers.values().map(|viewer| viewer.process.id);
        viewers.chain(tabs.map(|tab| tab.process)).collect()
    }

    fn add_posted(&mut self) {
        for (name, posted) in &self.facts.posted {
            let process = posted.process.and_then(|id| self.facts.processes.get(&id));
            if process.is_none() && posted.process.is_some() {
                continue;
            }
            let blank = self.blank(process);
            let cwd = posted.cwd.clone().or(blank.cwd.clone());
            let mut sighting = Sighting {
                guest: posted.guest.clone(),
                session_id: posted.session_id.clone(),
                cwd,
                log: posted.log.clone(),
                ..blank
            };
            match name {
                SessionName::Process(id) => {
                    self.by_process.entry(*id).or_insert(sighting);
                }
                SessionName::Id(id) => {
                    sighting.is_process_shared = process.is_some();
                    if self.agent.may_post_several_sessions {
                        sighting.viewer = process.map(Viewer::certain);
                    }
                    self.by_id.entry(id.to_string()).or_insert(sighting);
                }
            }
        }
    }

    fn add_programs(&mut self, viewers: &BTreeSet<ProcessId>, now: Millis) {
        let facts = self.facts;
        self.guesses
            .viewed_at
            .retain(|id, _| facts.programs.contains_key(id));
        for process in facts.program_processes() {
            if viewers.contains(&process.id) {
                self.guesses.viewed_at.insert(process.id, None);
                continue;
            }
            let viewed_at = self.guesses.viewed_at.get_mut(&process.id);
            let stopped_viewing_at = viewed_at.map(|at| *at.get_or_insert(now));
            if self.by_process.contains_key(&process.id) {
                continue;
            }
            // A session that is still starting up looks like a subcommand.
            if facts.likely_subcommands.contains(&process.id)
                && now < process.started_at + START_UP_MS
            {
                self.due_at = earliest(self.due_at, Some(now + PROBATION_MS));
            }
            let shows_at = stopped_viewing_at.unwrap_or(process.started_at) + PROBATION_MS;
            if now < shows_at && !self.guesses.heirs.contains(&process.id) {
                self.on_probation.insert(process.id);
                self.due_at = earliest(self.due_at, Some(shows_at));
            }
            self.by_process
                .insert(process.id, self.blank(Some(process)));
        }
    }

    fn pair_by_folder(&mut self) {
        let shared = self
            .by_id
            .values()
            .filter(|sighting| sighting.process.is_some());
        let named: Vec<&Sighting> = self.by_process.values().chain(shared).collect();
        let named_logs: HashSet<&LogRef> = named
            .iter()
            .filter_map(|sighting| sighting.log.as_ref())
            .collect();
        let named_ids: HashSet<&String> = named
            .iter()
            .filter_map(|sighting| sighting.session_id.as_ref())
            .collect();
        let is_free = |head: &&LogHead| {
            !named_logs.contains(&head.log)
                && head
                    .session_id
                    .as_ref()
                    .is_none_or(|id| !named_ids.contains(id))
        };
        let mut links = Links::new();
        for (folder, mut processes) in self.facts.unnamed_processes() {
            processes.retain(|process| self.by_process.contains_key(&process.id));
            for process in &processes {
                links.extend(self.guesses.links.remove_entry(&process.id));
            }
            let in_folder = self.facts.logs.get(&folder).into_iter().flatten();
            let logs = in_folder.filter(is_free).cloned().collect();
            pairing::pair(&processes, &self.facts.busy, logs, &mut links);
        }
        for (id, Link { head, is_certain }) in &links {
            if let Some(sighting) = self.by_process.get_mut(id) {
                set_log(sighting, head);
                sighting.is_join_in_doubt = !is_certain;
            }
        }
        self.guesses.links = links;
    }

    fn add_unowned(&mut self) {
        for head in &self.facts.unowned {
            let mut sightings = self.by_process.values().chain(self.by_id.values());
            if sightings.any(|sighting| sighting.log.as_ref() == Some(&head.log)) {
                continue;
            }
            if let Some(claim) = self.outdated_claim(head)
                && let Some(sighting) = self.by_process.get_mut(&claim.process)
            {
                replace_log(sighting, head);
                let replacement = Replacement {
                    claimed: claim.log.clone(),
                    head: head.clone(),
                };
                self.guesses.replacements.insert(claim.process, replacement);
                continue;
            }
            let id = head
                .session_id
                .clone()
                .unwrap_or_else(|| head.log.path.to_string_lossy().into_owned());
            let has_its_id = |sighting: &&mut Sighting| {
                sighting.log.is_none() && sighting.session_id.as_ref() == Some(&id)
            };
            let blank = self.blank(None);
            match self.by_process.values_mut().find(has_its_id) {
                Some(sighting) => set_log(sighting, head),
                None => set_log(self.by_id.entry(id).or_insert(blank), head),
            }
        }
    }

    /// The claim of the only process in a log's folder, if that process may have moved on to the
    /// log.
    fn outdated_claim(&self, head: &LogHead) -> Option<Claim> {
        let neighbours: Vec<&Sighting> = self
            .by_process
            .values()
            .filter(|sighting| sighting.cwd == head.cwd)
            .collect();
        let [only] = neighbours[..] else { return None };
        let claims: Vec<&Claim> = self
            .facts
            .claims
            .iter()
            .filter(|claim| Some(claim.process) == only.own_process())
            .collect();
        // A process with several claims has not fallen behind: it has opened another session.
        let [claim] = claims[..] else { return None };
        let is_busy = self.facts.busy.contains(&claim.process);
        (!is_busy && self.may_be_replaced(claim, head)).then(|| claim.clone())
    }

    fn finish(self) -> Joined {
        let agent = self.agent.id;
        let mut sightings = BTreeMap::new();
        let (shared, without_process): (Vec<_>, Vec<_>) = self
            .by_id
            .into_iter()
            .partition(|(_, sighting)| sighting.process.is_some());
        for (id, sighting) in shared {
            sightings.insert(SessionKey::with_id(agent, &id), sighting);
        }
        for (process, sighting) in self.by_process {
            let is_subcommand =
                self.facts.likely_subcommands.contains(&process) && !names_a_session(&sighting);
            if is_subcommand || self.on_probation.contains(&process) {
                continue;
            }
            // Two processes can have one session open, and either may come to wait.
            let by_id = sighting
                .session_id
                .as_deref()
                .map(|id| SessionKey::with_id(agent, id));
            let key = by_id.filter(|key| !sightings.contains_key(key));
            sightings.insert(
                key.unwrap_or(SessionKey::of_process(agent, process)),
                sighting,
            );
        }
        for (id, sighting) in without_process {
            sightings
                .entry(SessionKey::with_id(agent, &id))
                .or_insert(sighting);
        }
        Joined {
            sightings,
            guesses: self.guesses,
            due_at: self.due_at,
        }
    }
}

fn names_a_session(sighting: &Sighting) -> bool {
    sighting.session_id.is_some() || sighting.log.is_some()
}

fn folder_text(process: &Process) -> Option<String> {
    Some(process.cwd.as_ref()?.to_string_lossy().into_owned())
}

fn set_log(sighting: &mut Sighting, head: &LogHead) {
    sighting.log = Some(head.log.clone());
    sighting.session_id.clone_from(&head.session_id);
    if head.cwd.is_some() {
        sighting.cwd.clone_from(&head.cwd);
    }
}

/// A claim that has missed a new session says nothing of that one's title or status either.
fn replace_log(sighting: &mut Sighting, head: &LogHead) {
    set_log(sighting, head);
    sighting.title = None;
    sighting.report = None;
}

#[cfg(test)]
mod tests;
