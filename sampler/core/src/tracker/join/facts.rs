//! What a join goes by.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pitlane_shared::Millis;

use crate::process::{Process, ProcessId};
use crate::session::{LogRef, SessionName};
use crate::source::{Claim, LogHead};
use crate::tracker::posted::PostedSession;

/// All that has been read, of processes and files alike.
#[derive(Debug, Default)]
pub struct Facts {
    /// Of one process's claims, the last is the session that it shows.
    pub claims: Vec<Claim>,
    pub posted: Vec<(SessionName, PostedSession)>,
    /// The processes whose command line starts a session, each with its agent's folder.
    pub programs: BTreeMap<ProcessId, PathBuf>,
    /// Those of them that get a car only with a log or a post.
    pub likely_subcommands: BTreeSet<ProcessId>,
    /// The processes whose command line attaches to another's session.
    pub viewers: BTreeSet<ProcessId>,
    /// By its job, the process that has sent its session to the background and still shows it.
    pub parked: HashMap<String, Arc<Process>>,
    /// The processes that have begun to start up and have no session yet, each with since when.
    pub starting: Vec<(ProcessId, Millis)>,
    /// Every living process that the above name.
    pub processes: HashMap<ProcessId, Arc<Process>>,
    pub usual_home: Option<PathBuf>,
    /// For each folder with a process that nothing names a log for, the logs that could be of
    /// there.
    pub logs: BTreeMap<Folder, Vec<LogHead>>,
    /// The logs that grow, and may have no known process.
    pub unowned: Vec<LogHead>,
    /// When the logs that claims name last changed, where that matters.
    pub modified_at: HashMap<LogRef, Millis>,
    /// The real path of each folder that a claim names otherwise.
    pub real_folders: HashMap<String, PathBuf>,
    /// The processes whose log shows an open call, or a subagent at work.
    pub busy: Vec<ProcessId>,
}

/// A project's folder, under one of an agent's own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Folder {
    pub home: PathBuf,
    pub project: PathBuf,
}

impl Facts {
    /// The processes that neither a claim nor a post names a session for, by their folder.
    pub fn unnamed_processes(&self) -> BTreeMap<Folder, Vec<&Process>> {
        let mut is_named: BTreeMap<ProcessId, bool> =
            self.programs.keys().map(|&id| (id, false)).collect();
        for claim in &self.claims {
            if claim.shared_since.is_none() || claim.is_tab {
                let names_it = claim.session_id.is_some() || claim.log.is_some();
                *is_named.entry(claim.process).or_default() |= names_it;
            }
        }
        for (name, session) in &self.posted {
            if let SessionName::Process(process) = name {
                let names_it = session.session_id.is_some() || session.log.is_some();
                *is_named.entry(*process).or_default() |= names_it;
            }
        }
        let mut folders: BTreeMap<Folder, Vec<&Process>> = BTreeMap::new();
        for (id, _) in is_named.into_iter().filter(|(_, is_named)| !is_named) {
            if let Some(process) = self.processes.get(&id)
                && let Some((home, project)) = self.home_of(Some(id)).zip(process.cwd.clone())
            {
                folders
                    .entry(Folder { home, project })
                    .or_default()
                    .push(process);
            }
        }
        folders
    }

    /// Those of `programs` that are alive.
    pub fn program_processes(&self) -> impl Iterator<Item = &Arc<Process>> {
        self.programs.keys().filter_map(|id| self.processes.get(id))
    }

    pub fn home_of(&self, process: Option<ProcessId>) -> Option<PathBuf> {
        process
            .and_then(|id| self.programs.get(&id))
            .or(self.usual_home.as_ref())
            .cloned()
    }

    pub(super) fn is_in(&self, folder: &str, process: &Process) -> bool {
        let real = self
            .real_folders
            .get(folder)
            .map_or(Path::new(folder), PathBuf::as_path);
        process
            .cwd
            .as_deref()
            .is_some_and(|cwd| cwd == real || cwd == Path::new(folder))
    }
}
