//! Finds the car that a hook post is about.

use std::path::{Path, PathBuf};

use pitlane_shared::{Agent, Exit};

use super::Watcher;
use crate::engine::{CarKey, Observation};
use crate::hooks::Payload;
use crate::process::{self, Glance, Process, ProcessId};
use crate::{agents, clock};

/// Posts about further sessions are refused until some of these have exited.
const MAX_POSTED: usize = 1024;

pub struct Post {
    pub body: Vec<u8>,
    /// From `pitlane hook`, which leaves the body as the agent wrote it.
    pub agent: Option<Agent>,
    pub pid: Option<u32>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Posted {
    Taken,
    /// No fault of the poster's: a last hook can outlive its process.
    ProcessGone(u32),
}

impl Watcher {
    pub(super) fn take_post(&mut self, post: &Post) -> Result<Posted, String> {
        let text = crate::text::decode(&post.body);
        let payload = Payload::read(&text)?;
        let named_agent = post.agent.or(payload.agent);
        let owner = match payload
            .pid
            .or(post.pid)
            .map(|pid| process::glance(pid).ok_or(pid))
        {
            Some(Err(pid)) => return Ok(Posted::ProcessGone(pid)),
            Some(Ok(glance)) => Some(self.owner_of(glance, named_agent)),
            None => None,
        };
        let (key, agent) = self.car_for(&payload, owner, named_agent).ok_or(
            "the body needs a \"pid\", or a \"session_id\" of up to 128 letters, digits, dashes and underscores",
        )?;
        if payload.is_sign_off() && self.followers.sighting(&key).is_none() {
            return Ok(Posted::Taken);
        }

        let posted: usize = self.scouts.iter().map(|scout| scout.hints.len()).sum();
        let Some(scout) = self
            .scouts
            .iter_mut()
            .find(|scout| scout.adapter.agent() == agent)
        else {
            return Ok(Posted::Taken);
        };
        if posted >= MAX_POSTED && !scout.hints.contains_key(&key) {
            return Err(format!(
                "{MAX_POSTED} posted sessions are tracked already, which is the limit"
            ));
        }
        let hint = scout.hints.entry(key.clone()).or_default();
        let before = hint.clone();
        hint.process = owner.map(|(process, _)| process).or(hint.process);
        if payload.session_id.is_some() && payload.session_id != hint.session_id {
            (hint.session_id, hint.log, hint.cwd) = (payload.session_id.clone(), None, None);
        }
        hint.cwd = hint.cwd.take().or_else(|| payload.cwd.clone());
        let is_log = |path: &&String| agent != Agent::Other && Path::new(path).is_absolute();
        hint.log = payload
            .log
            .as_ref()
            .filter(is_log)
            .map(|path| PathBuf::from(path).into())
            .or(hint.log.take());
        let is_news = *hint != before;
        hint.heard_at = clock::now();
        if is_news {
            scout.wake();
            self.survey();
            self.save_hints();
        }

        if let Some(follower) = self.followers.caught_up(&key, &mut self.out) {
            payload.apply(&mut follower.hooks, clock::now());
            self.out.push(Observation::Hooks(
                key.clone(),
                Box::new(follower.hooks.clone()),
            ));
            if payload.is_sign_off() {
                self.out.push(Observation::SignedOff(key, Exit::Clean));
            }
        }
        Ok(Posted::Taken)
    }

    /// The process that a posted PID stands for. A hook usually runs in a shell that its agent started.
    fn owner_of(&self, posted: Glance, named_agent: Option<Agent>) -> (ProcessId, Option<Agent>) {
        let agent_of = |glance: &Glance| {
            let followed = self
                .followers
                .sighting(&CarKey::Process(glance.id))
                .map(|sighting| sighting.agent);
            followed.filter(|&agent| agent != Agent::Other).or_else(|| {
                let process = Process::describe(glance.id.pid)?;
                agents::ALL
                    .iter()
                    .find(|adapter| adapter.is_session(&process.invocation()))
                    .map(|adapter| adapter.agent())
            })
        };
        for glance in std::iter::once(posted.clone()).chain(posted.ancestors()) {
            let agent = agent_of(&glance);
            // Where the agent is named, the first program above the shells is it, whatever it is called.
            if agent.is_some()
                || (!glance.is_shell() && named_agent.is_some_and(|agent| agent != Agent::Other))
            {
                return (glance.id, agent);
            }
            if !glance.is_shell() {
                break;
            }
        }
        (posted.id, None)
    }

    fn car_for(
        &self,
        payload: &Payload,
        owner: Option<(ProcessId, Option<Agent>)>,
        named_agent: Option<Agent>,
    ) -> Option<(CarKey, Agent)> {
        let followed = |key: &CarKey| self.followers.sighting(key).map(|sighting| sighting.agent);
        let with_this_session = || {
            let id = payload.session_id.as_ref()?;
            self.followers
                .keys_where(|_, sighting| sighting.session_id.as_ref() == Some(id))
                .into_iter()
                .next()
        };
        let guessed = if payload.is_native {
            Agent::Claude
        } else {
            Agent::Other
        };
        let agent = owner
            .and_then(|(_, agent)| agent)
            .or(named_agent)
            .unwrap_or(guessed);
        let by_session = || {
            with_this_session()
                .or_else(|| Some(CarKey::Session(agent, payload.session_id.clone()?)))
        };
        // A daemon is recognised as no session, and its hooks speak of one of its threads.
        let is_daemon = owner.is_some_and(|(_, recognised)| recognised.is_none())
            && agents::of(agent).thread_variable().is_some();
        let key = owner
            .filter(|_| !is_daemon || payload.session_id.is_none())
            .map(|(process, _)| CarKey::Process(process))
            .or_else(by_session)?;
        Some((key.clone(), followed(&key).unwrap_or(agent)))
    }
}
