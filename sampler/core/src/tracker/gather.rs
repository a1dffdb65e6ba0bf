//! Reads the facts that a join needs: of registries, posts, processes and logs.

use std::path::Path;
use std::sync::Arc;

use pitlane_shared::Millis;

use super::agent_tracker::{AgentTracker, is_same_folder};
use super::context::Context;
use super::join::{Facts, Folder, PROBATION_MS};
use super::pairing::{EARLY_LOG_MS, Link, START_UP_MS};
use super::served;
use crate::agent::Role;
use crate::host::Host;
use crate::process::{Process, ProcessId};
use crate::reading::Reading;
use crate::session::{LogRef, SessionKey, SessionName};
use crate::source::{Claim, LogHead};
use crate::time::earliest;

impl AgentTracker {
    pub(super) fn gather(&mut self, context: &mut Context, now: Millis) -> Facts {
        let host = context.host;
        self.drop_forks(context);
        self.drop_launchers(context, now);
        self.follow_moves(context, now);
        let mut facts = Facts {
            claims: self
                .registry
                .iter()
                .flat_map(|registry| registry.claims())
                .collect(),
            starting: self
                .registry
                .iter()
                .flat_map(|registry| registry.starting())
                .collect(),
            programs: self.programs.clone(),
            usual_home: self.homes.first().cloned(),
            ..Facts::default()
        };
        if self.agent.thread_variable.is_some() {
            self.forget_unloaded_threads(&facts.claims);
        }
        facts.posted = self
            .posted
            .iter()
            .map(|(name, session)| (name.clone(), session.clone()))
            .collect();
        let claimed = facts.claims.iter().map(|claim| claim.process);
        let posted = facts
            .posted
            .iter()
            .filter_map(|(_, session)| session.process);
        for id in claimed.chain(posted).chain(self.adopted()) {
            if let Some(process) = context.process(id) {
                facts.processes.insert(id, process);
            }
        }
        self.sort_by_role(&mut facts, host);
        let has_server = self.add_served(&mut facts, host, now);
        self.find_posted_logs(&mut facts, host);
        let busy = self
            .followers
            .iter()
            .filter(|follower| follower.reading().is_some_and(is_in_call));
        facts.busy = busy
            .filter_map(|follower| follower.sighting.unshared_process())
            .collect();

        let folders = facts.unnamed_processes();
        self.is_seeking_logs = has_server || !folders.is_empty();
        let logs = folders.into_iter().map(|(folder, processes)| {
            let logs = self.logs_in(&folder, &processes, host);
            (folder, logs)
        });
        facts.logs = logs.collect();
        let (unowned, due_at) = self.unowned.active(self.source, host, now);
        facts.unowned = unowned;
        self.join_at = earliest(self.join_at, due_at);
        self.add_details_of_claims(&mut facts, host);
        facts
    }

    /// The processes of this agent, whatever their role.
    fn adopted(&self) -> impl Iterator<Item = ProcessId> {
        self.programs.keys().chain(self.companions.keys()).copied()
    }

    fn disown(&mut self, process: ProcessId) {
        self.programs.remove(&process);
        self.companions.remove(&process);
    }

    /// Of a daemon's sessions, only the registry tells which are still loaded.
    fn forget_unloaded_threads(&mut self, claims: &[Claim]) {
        let is_claimed = |id: &str| {
            claims
                .iter()
                .any(|claim| claim.session_id.as_deref() == Some(id))
        };
        self.posted.retain(|name, session| match name {
            SessionName::Id(id) => session.process.is_none() || is_claimed(id),
            SessionName::Process(_) => true,
        });
    }

    /// An agent that is given a folder or a worktree moves there as it starts up.
    fn follow_moves(&self, context: &mut Context, now: Millis) {
        for id in self.adopted() {
            let has_log = self
                .followers
                .of_process(id)
                .is_some_and(|follower| follower.sighting.log.is_some());
            let is_young = context
                .process(id)
                .is_some_and(|process| now < process.started_at + START_UP_MS);
            if is_young && !has_log {
                context.refresh_folder(id);
            }
        }
    }

    /// Notes the viewers and the likely subcommands, and takes out the processes that have no
    /// session.
    fn sort_by_role(&self, facts: &mut Facts, host: &dyn Host) {
        let mut vacant = Vec::new();
        for (&id, process) in &facts.processes {
            let claim = facts.claims.iter().find(|claim| claim.process == id);
            match (self.agent.role)(&process.invocation()) {
                _ if claim.is_some_and(|claim| claim.is_vacant) => {
                    let job = claim.and_then(|claim| claim.job.clone());
                    facts.parked.extend(job.map(|job| (job, process.clone())));
                    vacant.push(id);
                }
                _ if claim.is_some() => {}
                Some(Role::Helper | Role::Standby) => vacant.push(id),
                Some(Role::Viewer) => {
                    facts.viewers.insert(id);
                }
                Some(Role::Session) if self.seems_a_subcommand(process, host) => {
                    facts.likely_subcommands.insert(id);
                }
                _ => {}
            }
        }
        for id in vacant {
            facts.processes.remove(&id);
            facts.programs.remove(&id);
        }
    }

    /// A session draws a screen and takes single keys, and a subcommand prints and reads lines.
    fn seems_a_subcommand(&self, process: &Process, host: &dyn Host) -> bool {
        self.agent.hides_its_arguments
            && self.followers.of_process(process.id).is_none()
            && host.takes_single_keys(process) == Some(false)
    }

    /// Adds a claim for each session that a server runs. Returns whether there is a server.
    fn add_served(&mut self, facts: &mut Facts, host: &dyn Host, now: Millis) -> bool {
        self.served.watch_from(now);
        let mut servers = Vec::new();
        for (id, home) in &self.companions {
            let Some(process) = facts.processes.get(id).cloned() else {
                continue;
            };
            if (self.agent.role)(&process.invocation()) != Some(Role::Server) {
                continue;
            }
            servers.push(*id);
            let mut heads = self
                .source
                .logs_of(&process, home, process.started_at, host);
            heads.retain(|head| !self.unowned.is_retired(head));
            for head in heads {
                let session_id = head.session_id.as_deref().unwrap_or_default();
                let key = SessionKey::with_id(self.agent.id, session_id);
                let follower = self.followers.get(&key);
                if served::is_run_by(*id, &head, follower, facts)
                    && self.served.is_in_use(&head, follower, self.source, now)
                {
                    facts.claims.push(Claim {
                        process: *id,
                        shared_since: Some(head.started_at),
                        home: home.clone(),
                        session_id: head.session_id,
                        cwd: head.cwd,
                        log: Some(head.log),
                        ..Claim::default()
                    });
                }
            }
        }
        // A server's posts keep no session on the board.
        let is_posted_by_server =
            |process: Option<ProcessId>| process.is_some_and(|id| servers.contains(&id));
        facts
            .posted
            .retain(|(_, posted)| !is_posted_by_server(posted.process));
        self.posted.retain(|_, posted| {
            let mut claims = facts.claims.iter();
            !is_posted_by_server(posted.process)
                || claims.any(|claim| claim.session_id == posted.session_id)
        });
        !servers.is_empty()
    }

    /// A child that was found between its fork and its `exec` only looked like the agent.
    fn drop_forks(&mut self, context: &mut Context) {
        let host = context.host;
        let has_become_another = |id: ProcessId| {
            let found = context.known(id)?;
            let parent = context.known(found.ancestors.first()?.id)?;
            if found.arguments != parent.arguments {
                return None;
            }
            let current = host.describe(id.pid)?;
            (current.arguments != found.arguments).then_some(current)
        };
        let changed: Vec<Process> = self.adopted().filter_map(has_become_another).collect();
        for process in changed {
            if (self.agent.role)(&process.invocation()).is_none() {
                self.disown(process.id);
            }
        }
    }

    /// A script that has started the real program is not a second session. It is dropped, or it
    /// would become one when its child exits first.
    fn drop_launchers(&mut self, context: &mut Context, now: Millis) {
        let ids = self.adopted();
        let adopted: Vec<Arc<Process>> = ids.filter_map(|id| context.process(id)).collect();
        for child in &adopted {
            let parent = child.ancestors.first().map(|parent| parent.id);
            let is_its_launcher =
                |other: &&Arc<Process>| Some(other.id) == parent && other.invocation().is_script;
            let Some(launcher) = adopted.iter().find(is_its_launcher) else {
                continue;
            };
            // Until it has become another program, any child looks just like its parent.
            if child.arguments == launcher.arguments && now < child.started_at + PROBATION_MS {
                continue;
            }
            self.disown(launcher.id);
            if self.followers.of_process(launcher.id).is_some() {
                self.guesses.heirs.insert(child.id);
            }
        }
    }

    /// A post about a session in a store gives its id and no log, and one about a resumed session
    /// can name a file that is then deleted.
    fn find_posted_logs(&self, facts: &mut Facts, host: &dyn Host) {
        for index in 0..facts.posted.len() {
            let (name, session) = &facts.posted[index];
            let is_claimed = facts
                .claims
                .iter()
                .any(|claim| Some(claim.process) == session.process);
            let has_log =
                |log: &LogRef| log.session.is_some() || host.modified_at(&log.path).is_some();
            if is_claimed
                || session.session_id.is_none()
                || session.log.as_ref().is_some_and(has_log)
            {
                continue;
            }
            let follower = self.key_of(name).and_then(|key| self.followers.get(&key));
            let followed =
                follower.filter(|follower| follower.sighting.session_id == session.session_id);
            let search = || {
                let process = facts.processes.get(&session.process?)?;
                let home = facts.home_of(session.process)?;
                let since = process.started_at - EARLY_LOG_MS;
                let heads = self.source.logs_of(process, &home, since, host);
                heads
                    .into_iter()
                    .find(|head| head.session_id == session.session_id)
                    .map(|head| head.log)
            };
            let log = followed
                .and_then(|follower| follower.sighting.log.clone())
                .filter(has_log)
                .or_else(search)
                .or_else(|| session.log.clone());
            facts.posted[index].1.log = log;
        }
    }

    /// The logs that the processes of one folder could be writing.
    fn logs_in(&self, folder: &Folder, processes: &[&Process], host: &dyn Host) -> Vec<LogHead> {
        let since = processes
            .iter()
            .map(|process| process.started_at - EARLY_LOG_MS)
            .min()
            .unwrap_or(0);
        let links: Vec<&Link> = processes
            .iter()
            .filter_map(|process| self.guesses.links.get(&process.id))
            .collect();
        let is_here = |cwd: &String| is_same_folder(Path::new(cwd), &folder.project, host);
        let mut logs = self.source.logs_of(processes[0], &folder.home, since, host);
        logs.retain(|head| head.cwd.as_ref().is_none_or(is_here));
        // A resumed log can be somewhere that is not searched.
        for path in self.unowned.paths() {
            if logs.iter().all(|head| head.log.path != path) {
                let head = self.source.head(path);
                logs.extend(head.filter(|head| head.cwd.as_ref().is_some_and(is_here)));
            }
        }
        logs.retain(|head| !self.unowned.is_retired(head));
        // So can one that is paired already, or it can look too old once the clock has been set.
        for link in links {
            let log = &link.head.log;
            if logs.iter().all(|head| head.log != *log) {
                let in_store = || {
                    Some(link.head.clone())
                        .filter(|head| log.session.is_some() && head.session_id.is_some())
                };
                logs.extend(self.source.head(&log.path).or_else(in_store));
            }
        }
        logs
    }

    /// What a join needs to know of a claim only now and then.
    fn add_details_of_claims(&self, facts: &mut Facts, host: &dyn Host) {
        let replacements = self
            .guesses
            .replacements
            .values()
            .map(|replacement| &replacement.head.log);
        let may_need_times = !facts.unowned.is_empty() || !self.guesses.replacements.is_empty();
        let doubted = facts
            .claims
            .iter()
            .filter(|claim| may_need_times && claim.may_be_outdated);
        let claimed_logs = doubted.filter_map(|claim| claim.log.as_ref());
        for log in claimed_logs.chain(replacements) {
            if let Some(at) = host.modified_at(&log.path) {
                facts.modified_at.insert(log.clone(), at);
            }
        }
        let threads = facts
            .claims
            .iter()
            .filter(|claim| claim.shared_since.is_some());
        for cwd in threads.filter_map(|thread| thread.cwd.as_ref()) {
            let has_process_there = facts
                .processes
                .values()
                .any(|process| process.cwd.as_deref() == Some(Path::new(cwd)));
            if !has_process_there && let Some(real) = host.real_folder(Path::new(cwd)) {
                facts.real_folders.insert(cwd.clone(), real);
            }
        }
    }
}

/// A turn that is only open may have been left by Esc, which some agents do not log.
fn is_in_call(reading: &Reading) -> bool {
    !reading.open_calls.is_empty() || reading.subagents().next().is_some()
}
