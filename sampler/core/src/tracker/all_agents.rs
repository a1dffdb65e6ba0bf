//! The tracker of all agents, which hands each event to the agent that it is about.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use pitlane_shared::Millis;

use super::agent_tracker::AgentTracker;
use super::context::Context;
use super::posted::SavedPost;
use super::unowned;
use crate::agent::{Description, Role};
use crate::host::Host;
use crate::observation::Observation;
use crate::post::{HookEvent, Post};
use crate::process::{Process, ProcessEntry, ProcessId};
use crate::session::{KnownSession, SessionKey, SessionName};
use crate::source::{Source, Wake};

/// Posts about further sessions are refused until some of these have exited.
const MAX_POSTED: usize = 1024;
/// A join's cost grows with the number of sessions, so each millisecond between joins pays for so many.
const SESSIONS_A_MS_OF_JOIN_GAP: usize = 5;

#[derive(Clone, Copy)]
pub struct AgentSource {
    pub agent: &'static Description,
    pub source: &'static dyn Source,
}

/// What a post says of who sent it.
#[derive(Clone, Copy, Debug)]
pub struct Sender<'a> {
    pub pid: Option<u32>,
    pub session_id: Option<&'a str>,
    pub named_agent: Option<&'a str>,
    /// `pid` is that of a shell in which an agent with no description runs its hooks.
    pub is_guest_s_hook: bool,
    /// The agent to take it for if nothing else tells.
    pub likely_agent: &'a str,
}

/// Who a post is about.
#[derive(Clone, Copy, Debug)]
pub struct Addressee {
    pub agent: &'static Description,
    process: Option<ProcessId>,
    /// The process runs many sessions, so each post is about the one that it names.
    is_daemon: bool,
}

pub struct Tracker {
    agents: Vec<AgentTracker>,
    context: Context,
    user_home: PathBuf,
    next_join_at: Millis,
}

impl Tracker {
    /// A log that has not changed for this long has no car without a process.
    pub const SILENCE_MS: Millis = unowned::SILENCE_MS;

    pub fn new(
        agents: &[AgentSource],
        host: &'static dyn Host,
        user_home: PathBuf,
        wake: &Wake,
    ) -> Self {
        let track = |&AgentSource { agent, source }| {
            AgentTracker::new(agent, source, source.registry(host, wake.clone()))
        };
        Self {
            agents: agents.iter().map(track).collect(),
            context: Context::new(host),
            user_home,
            next_join_at: 0,
        }
    }

    pub fn configure(&mut self, agent: &str, homes: Vec<PathBuf>, may_ask_daemon: bool) {
        let host = self.context.host;
        if let Some(tracker) = self.tracker_mut(agent) {
            tracker.configure(homes, may_ask_daemon, host);
        }
    }

    pub fn keep_excerpts(&mut self, keeps_them: bool, now: Millis) {
        if std::mem::replace(&mut self.context.keeps_excerpts, keeps_them) == keeps_them {
            return;
        }
        for tracker in &mut self.agents {
            tracker
                .followers
                .read_each(|follower| follower.reopen(&mut self.context, now));
        }
    }

    /// Each agent's folders.
    pub fn homes(&self) -> impl Iterator<Item = (&'static Description, &Path)> {
        self.agents.iter().flat_map(|tracker| {
            tracker
                .homes
                .iter()
                .map(|home| (tracker.agent, home.as_path()))
        })
    }

    /// The folders that need a watch for as long as their sessions are followed.
    pub fn followed_folders(&self) -> BTreeSet<PathBuf> {
        let mut folders = BTreeSet::new();
        for tracker in &self.agents {
            for name in tracker.agent.watched_with_log {
                let of_logs = tracker.followers.paths().filter_map(Path::parent);
                folders.extend(
                    of_logs.map(|folder| folder.join(name).components().collect::<PathBuf>()),
                );
            }
        }
        folders
    }

    pub fn followed_files(&self) -> impl Iterator<Item = &Path> {
        self.agents
            .iter()
            .flat_map(|tracker| tracker.followers.paths())
    }

    /// Why logs cannot be read.
    pub fn problems(&self) -> impl Iterator<Item = &String> {
        self.agents
            .iter()
            .flat_map(|tracker| tracker.followers.iter())
            .filter_map(|follower| follower.problem())
    }

    pub fn take_observations(&mut self) -> Vec<Observation> {
        std::mem::take(&mut self.context.out)
    }

    /// The caller is to report the exit of each of these.
    pub fn take_new_processes(&mut self) -> Vec<ProcessId> {
        std::mem::take(&mut self.context.new_processes)
    }

    /// Takes on a process whose command line is an agent's. Returns whether it did.
    pub fn adopt(&mut self, process: Process) -> bool {
        let tracker = self
            .agents
            .iter_mut()
            .find(|tracker| (tracker.agent.role)(&process.invocation()).is_some());
        tracker.is_some_and(|tracker| tracker.adopt(process, &self.user_home, &mut self.context))
    }

    pub fn remove_exited(&mut self, process: ProcessId, now: Millis) {
        self.context.remove_exited(process);
        for tracker in &mut self.agents {
            tracker.remove_exited(process, &mut self.context, now);
        }
    }

    /// Returns whether the file is one that is being followed, and needs nothing more done.
    pub fn followed_file_changed(&mut self, path: &Path, now: Millis) -> bool {
        self.agents
            .iter_mut()
            .any(|tracker| tracker.followed_file_changed(path, now))
    }

    /// Returns whether the file is a log that nobody is known to write, which calls for a look at the processes.
    pub fn other_file_changed(&mut self, path: &Path, now: Millis) -> bool {
        self.agents
            .iter_mut()
            .any(|tracker| tracker.other_file_changed(path, &mut self.context, now))
    }

    /// For a file that changed shortly before the start: gives it a car if it ends in a wait.
    pub fn check_for_wait(&mut self, path: &Path, now: Millis) {
        for tracker in &mut self.agents {
            tracker.check_for_wait(path, now);
        }
    }

    /// `may_list_folders` allows the checks that cost most.
    pub fn poll_registries(&mut self, is_thorough: bool, may_list_folders: bool) {
        for tracker in &mut self.agents {
            tracker.poll_registry(is_thorough, may_list_folders);
        }
    }

    /// Reads the logs that no file event has led to `since`.
    pub fn poll_logs(&mut self, since: Millis, now: Millis) {
        for tracker in &mut self.agents {
            tracker
                .followers
                .read_each(|follower| follower.poll(since, &mut self.context, now));
        }
    }

    /// Asks again what was asked of projects' folders, since one that was slow has now answered.
    pub fn reread_projects(&mut self, now: Millis) {
        for tracker in &mut self.agents {
            tracker
                .followers
                .read_each(|follower| follower.reread(&mut self.context, now));
            tracker.join_soon();
        }
    }

    pub fn clock_jumped(&mut self, by: Millis, now: Millis) {
        self.next_join_at = 0;
        self.context.refresh_start_times();
        for tracker in &mut self.agents {
            tracker.shift(by);
            tracker
                .followers
                .read_each(|follower| follower.file_changed(now));
        }
    }

    /// Joins and reads what is due. With `may_backfill`, it also reads a little of one long log's past.
    pub fn advance(&mut self, mut may_backfill: bool, now: Millis) {
        if now >= self.next_join_at {
            let sessions: usize = self
                .agents
                .iter()
                .map(|tracker| tracker.followers.len())
                .sum();
            for tracker in self
                .agents
                .iter_mut()
                .filter(|tracker| tracker.join_at.is_some_and(|at| at <= now))
            {
                tracker.join(&mut self.context, now);
                self.next_join_at = now + (sessions / SESSIONS_A_MS_OF_JOIN_GAP) as Millis;
            }
        }
        for tracker in &mut self.agents {
            tracker
                .followers
                .read_on(&mut may_backfill, &mut self.context, now);
        }
    }

    /// When `advance` next has something to do.
    pub fn due_at(&self) -> Option<Millis> {
        let joins = self
            .agents
            .iter()
            .filter_map(|tracker| Some(tracker.join_at?.max(self.next_join_at)));
        joins
            .chain(
                self.agents
                    .iter()
                    .filter_map(|tracker| tracker.followers.due_at()),
            )
            .min()
    }

    fn tracker(&self, agent: &str) -> Option<&AgentTracker> {
        self.agents.iter().find(|tracker| tracker.agent.id == agent)
    }

    fn tracker_mut(&mut self, agent: &str) -> Option<&mut AgentTracker> {
        self.agents
            .iter_mut()
            .find(|tracker| tracker.agent.id == agent)
    }
}

/// Hook posts.
impl Tracker {
    /// `None` if the post names a PID that no process has. A last hook can outlive its process.
    pub fn addressee(&self, sender: Sender) -> Option<Addressee> {
        let named = sender
            .named_agent
            .and_then(|id| self.tracker(id))
            .map(|tracker| tracker.agent);
        let (process, recognised) = match sender.pid {
            Some(pid) => {
                let is_agent_named =
                    sender.is_guest_s_hook || named.is_some_and(|agent| !agent.is_other());
                let posted = self.context.host.entry(pid)?;
                let (process, recognised) = self.owner_of(posted, is_agent_named);
                (Some(process), recognised)
            }
            None => (None, None),
        };
        let followed = match process {
            Some(process) => self.agent_following(process),
            None => sender
                .session_id
                .and_then(|id| self.agent_with_session(id, named)),
        };
        let likely = self
            .tracker(sender.likely_agent)
            .map_or(&Description::OTHER, |tracker| tracker.agent);
        let agent = followed.or(recognised).or(named).unwrap_or(likely);
        let is_server = |id| {
            let process = self.context.known(id);
            process.is_some_and(|process| (agent.role)(&process.invocation()) == Some(Role::Server))
        };
        Some(Addressee {
            agent,
            process,
            is_daemon: (agent.thread_variable.is_some() && recognised.is_none())
                || process.is_some_and(is_server),
        })
    }

    /// An error is the sender's fault, and says why.
    pub fn take_post(
        &mut self,
        addressee: Addressee,
        mut post: Post,
        now: Millis,
    ) -> Result<(), String> {
        if let Some(reply) = post.reply.as_mut().filter(|_| !self.context.keeps_excerpts) {
            reply.excerpt = None;
        }
        let posted_count: usize = self.agents.iter().map(|tracker| tracker.posted.len()).sum();
        let Some(tracker) = self
            .agents
            .iter_mut()
            .find(|tracker| tracker.agent == addressee.agent)
        else {
            return Ok(());
        };
        let agent = addressee.agent;
        post.guest.take_if(|_| !agent.is_other());
        let is_shared = |process| {
            addressee.is_daemon
                || (agent.may_post_several_sessions
                    && tracker.posted.is_beside_another(process, &post))
        };
        let name = match (addressee.process, post.session_id.as_deref()) {
            (Some(process), Some(id)) if is_shared(process) => SessionName::Id(id.into()),
            (Some(process), _) => SessionName::Process(process),
            (None, Some(id)) => SessionName::Id(id.into()),
            (None, None) => {
                return Err(
                    "the body needs a \"pid\", or a \"session_id\" of up to 128 letters, digits, \
                            dashes and underscores"
                        .into(),
                );
            }
        };
        let follower = tracker
            .key_of(&name)
            .and_then(|key| tracker.followers.get(&key));
        if post.event == HookEvent::SignedOff && follower.is_none() {
            return Ok(());
        }
        // A post with no PID must not keep alive a session that has a process.
        let (name, process) = match (
            addressee.process,
            follower.map(|follower| &follower.sighting),
        ) {
            (None, Some(sighting)) => (
                sighting
                    .unshared_process()
                    .map_or(name, SessionName::Process),
                sighting.process_id(),
            ),
            _ => (name, addressee.process),
        };
        if posted_count >= MAX_POSTED && !tracker.posted.contains(&name) {
            return Err(format!(
                "{MAX_POSTED} posted sessions are tracked already, which is the limit"
            ));
        }
        tracker.take_post(name, process, post, &mut self.context, now);
        Ok(())
    }

    /// The process that a posted PID stands for, and its agent if that is known. A hook usually
    /// runs in a shell that its agent started.
    fn owner_of(
        &self,
        posted: ProcessEntry,
        is_agent_named: bool,
    ) -> (ProcessId, Option<&'static Description>) {
        let ancestors = if posted.is_shell() {
            self.context.host.ancestors(&posted)
        } else {
            Vec::new()
        };
        for entry in std::iter::once(&posted).chain(&ancestors) {
            let agent = self.recognise(entry.id);
            // Where the agent is named, the first program above the shells is it, whatever it is called.
            if agent.is_some() || (is_agent_named && !entry.is_shell()) {
                return (entry.id, agent);
            }
            if !entry.is_shell() {
                break;
            }
        }
        (posted.id, None)
    }

    fn recognise(&self, process: ProcessId) -> Option<&'static Description> {
        if let Some(agent) = self
            .agent_following(process)
            .filter(|agent| !agent.is_other())
        {
            return Some(agent);
        }
        let process = self.context.host.describe(process.pid)?;
        self.agents
            .iter()
            .map(|tracker| tracker.agent)
            .find(|agent| (agent.role)(&process.invocation()).is_some())
    }

    fn agent_following(&self, process: ProcessId) -> Option<&'static Description> {
        let tracker = self
            .agents
            .iter()
            .find(|tracker| tracker.followers.of_process(process).is_some())?;
        Some(tracker.agent)
    }

    fn agent_with_session(
        &self,
        id: &str,
        named: Option<&Description>,
    ) -> Option<&'static Description> {
        let has_it = |tracker: &&AgentTracker| {
            tracker
                .followers
                .get(&SessionKey::with_id(tracker.agent.id, id))
                .is_some()
        };
        // Two agents can use one id.
        let may_be_meant = |tracker: &&AgentTracker| {
            named.is_none_or(|named| named.is_other() || named == tracker.agent)
        };
        Some(self.agents.iter().filter(may_be_meant).find(has_it)?.agent)
    }
}

/// Restarts.
impl Tracker {
    pub fn saved_posts(&self) -> Vec<SavedPost> {
        self.agents
            .iter()
            .flat_map(|tracker| tracker.posted.saved(tracker.agent.id))
            .collect()
    }

    /// Call it once the agents are configured, and before the first join.
    pub fn restore(&mut self, posts: Vec<SavedPost>, sessions: Vec<KnownSession>, now: Millis) {
        let host = self.context.host;
        for post in posts {
            if post
                .session
                .process
                .is_some_and(|process| host.is_alive(process))
                && let Some(tracker) = self.tracker_mut(&post.agent)
            {
                tracker.posted.restore(post, now);
            }
        }
        for session in sessions {
            if let Some(tracker) = self
                .agents
                .iter_mut()
                .find(|tracker| tracker.agent.id == session.agent)
            {
                tracker.restore(session, &mut self.context, now);
            }
        }
    }
}
