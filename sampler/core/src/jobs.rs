//! Finds what a session has started and left running. No agent logs all of that, so the processes
//! themselves are looked at.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use pitlane_shared::{Job, Millis};

use crate::command_line;
use crate::host::{self, Host};
use crate::probe::{ThreadCheck, latest_start};
use crate::process::{Process, ProcessEntry, ProcessId};
use crate::text::{last_part, one_line};

/// Of more jobs, the oldest are listed.
const MAX_JOBS: usize = 32;
/// Besides the first process, these adopt one whose parent has gone.
const ADOPTERS: [&str; 3] = ["systemd", "init", "launchd"];

#[derive(Clone, Debug, PartialEq)]
pub struct JobSearch {
    /// The process that runs the session's commands, or ran them.
    pub runner: Arc<Process>,
    /// Where the runner serves other sessions too.
    pub threads: Option<ThreadCheck>,
    pub folder: Option<PathBuf>,
    /// What is older came with the agent itself, as its MCP servers do.
    pub since: Millis,
    /// When the session ended.
    pub until: Option<Millis>,
    /// The commands that it is known to have run, and whose calls have returned.
    pub commands: Vec<String>,
    /// Those that it is waiting for, which are no background jobs.
    pub open_commands: Vec<String>,
}

/// A process that the session may have started, with all that this has started in turn.
struct Family {
    top: ProcessEntry,
    members: Vec<u32>,
}

impl JobSearch {
    /// This reads the whole process table, and can block.
    pub fn find(&self, host: &dyn Host) -> Vec<Job> {
        let families = self.families(host);
        let mut jobs: Vec<Job> = families
            .filter_map(|family| self.job(&family, host))
            .collect();
        jobs.sort_by_key(|job| job.started_at);
        jobs.truncate(MAX_JOBS);
        jobs
    }

    fn families(&self, host: &dyn Host) -> impl Iterator<Item = Family> + use<> {
        let is_young = |entry: &ProcessEntry| {
            latest_start(entry, host) >= self.since && entry.id != self.runner.id
        };
        let entries = host.entries(&|_| true).into_iter().filter(is_young);
        let young: HashMap<u32, ProcessEntry> =
            entries.map(|entry| (entry.id.pid, entry)).collect();
        let mut families: BTreeMap<ProcessId, Family> = BTreeMap::new();
        for entry in young.values() {
            let ancestors = host::ancestors(entry, |pid| young.get(&pid).cloned());
            let top = ancestors.last().unwrap_or(entry).clone();
            let family = families.entry(top.id).or_insert(Family {
                top,
                members: Vec::new(),
            });
            family.members.push(entry.id.pid);
            family.members.sort_unstable();
        }
        families.into_values()
    }

    fn job(&self, family: &Family, host: &dyn Host) -> Option<Job> {
        let top = &family.top;
        let is_child = top.parent == Some(self.runner.id.pid);
        let is_too_late = self.until.is_some_and(|until| top.started_at > until);
        if is_too_late || !(is_child || is_orphan(top, host)) {
            return None;
        }
        let process = host.describe(top.id.pid)?;
        let is_waited_for = command_line::command_of(&process, &self.open_commands, true).is_some();
        if is_waited_for || !self.is_of_its_thread(&process) {
            return None;
        }
        if !is_child && !self.has_the_same_origin(&process) {
            return None;
        }
        let command = command_line::command_of(&process, &self.commands, true);
        let ports = host.listening_ports(&family.members);
        // Anything else is a helper of the agent's, such as a language server.
        if command.is_none() && ports.is_empty() {
            return None;
        }
        let is_listening = |pid: &&u32| !host.listening_ports(&[**pid]).is_empty();
        let server = || host.describe(*family.members.iter().find(is_listening)?);
        Some(Job {
            command: command
                .map(String::from)
                .or_else(|| Some(own_command(&server()?))),
            pid: top.id.pid,
            started_at: top.started_at,
            ports,
        })
    }

    fn is_of_its_thread(&self, process: &Process) -> bool {
        let threads = self.threads.as_ref();
        threads.is_none_or(|threads| threads.admits(process))
    }

    /// An orphan still has the folder and the terminal's variables of whoever started it.
    fn has_the_same_origin(&self, process: &Process) -> bool {
        let folders = process.cwd.as_ref().zip(self.folder.as_ref());
        let is_in_its_folder = folders.is_some_and(|(cwd, folder)| cwd.starts_with(folder));
        let own = &self.runner.environment;
        let agrees = |(name, value): &(&str, String)| {
            self.runner.variable(name).is_none_or(|own| own == value)
        };
        let has_inherited = own.is_empty()
            || process
                .environment
                .iter()
                .any(|variable| own.contains(variable));
        let is_of_its_terminal = has_inherited && process.environment.iter().all(agrees);
        is_in_its_folder && (self.threads.is_some() || is_of_its_terminal)
    }
}

fn is_orphan(process: &ProcessEntry, host: &dyn Host) -> bool {
    let parent = process.parent.and_then(|pid| host.entry(pid));
    parent.is_none_or(|parent| parent.id.pid == 1 || ADOPTERS.contains(&parent.name.as_str()))
}

fn own_command(process: &Process) -> String {
    let invocation = process.invocation();
    let arguments = invocation.arguments.join(" ");
    one_line(&format!("{} {arguments}", last_part(invocation.path)))
}

/// Each port once, in order.
pub fn ports_of(jobs: &[Job]) -> Vec<u16> {
    let mut ports: Vec<u16> = jobs.iter().flat_map(|job| job.ports.clone()).collect();
    ports.sort_unstable();
    ports.dedup();
    ports
}
