//! Works out which agent, process and session a hook post is about.

use pitlane_shared::Millis;

use super::agent_tracker::AgentTracker;
use super::all_agents::Tracker;
use crate::agent::{Description, Role};
use crate::post::{HookEvent, Post};
use crate::process::{ProcessEntry, ProcessId};
use crate::session::{SessionKey, SessionName};

/// Posts about further sessions are refused until some of these have exited.
const MAX_POSTED: usize = 1024;
const NAMES_NOBODY: &str = "the body needs a \"pid\", or a \"session_id\" of up to 128 letters, \
                            digits, dashes and underscores";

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
        if let Some(reply) = &mut post.reply
            && !self.context.keeps_excerpts
        {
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
        if !agent.is_other() {
            post.guest = None;
        }
        let is_shared = |process| {
            addressee.is_daemon
                || (agent.may_post_several_sessions
                    && tracker.posted.is_beside_another(process, &post))
        };
        let mut name = match (addressee.process, post.session_id.as_deref()) {
            (Some(process), Some(id)) if is_shared(process) => SessionName::Id(id.into()),
            (Some(process), _) => SessionName::Process(process),
            (None, Some(id)) => SessionName::Id(id.into()),
            (None, None) => return Err(NAMES_NOBODY.into()),
        };
        let follower = tracker
            .key_of(&name)
            .and_then(|key| tracker.followers.get(&key));
        if post.event == HookEvent::SignedOff && follower.is_none() {
            return Ok(());
        }
        // A post with no PID must not keep alive a session that has a process.
        let mut process = addressee.process;
        if process.is_none()
            && let Some(follower) = follower
        {
            process = follower.sighting.process_id();
            if let Some(own) = follower.sighting.unshared_process() {
                name = SessionName::Process(own);
            }
        }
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
            // Where the agent is named, the first program above the shells is it, whatever it is
            // called.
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
