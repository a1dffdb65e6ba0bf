//! Takes up the sessions that were on the board when the sampler last stopped.

use std::sync::Arc;

use pitlane_shared::Millis;

use super::agent_tracker::AgentTracker;
use super::all_agents::Tracker;
use super::context::Context;
use super::pairing::Link;
use super::posted::{PostedSession, SavedPost};
use crate::observation::Observation;
use crate::process::{Process, ProcessId};
use crate::session::{KnownSession, SessionKey, SessionName, Sighting};
use crate::source::LogHead;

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
            let process = post.session.process;
            if process.is_some_and(|process| host.is_alive(process))
                && let Some(tracker) = self.tracker_mut(&post.agent)
            {
                tracker.posted.restore(post, now);
            }
        }
        for session in sessions {
            let mut trackers = self.agents.iter_mut();
            if let Some(tracker) = trackers.find(|tracker| tracker.agent.id == session.agent) {
                tracker.restore(session, &mut self.context, now);
            }
        }
    }
}

impl AgentTracker {
    /// Takes up a session from before a restart. One whose process has gone meanwhile is ended.
    fn restore(&mut self, known: KnownSession, context: &mut Context, now: Millis) {
        let head = known
            .log
            .as_ref()
            .and_then(|log| self.source.head(&log.path));
        match known.process {
            _ if known.has_ended => {
                if let Some(log) = known.log {
                    self.unowned.retire(log, now);
                }
            }
            Some(process) if !context.host.is_alive(process) => {
                self.end_unseen(process, known, context, now)
            }
            Some(process) => {
                for (id, started_at) in known.process_starts {
                    context.keep_earlier_start(id, started_at);
                }
                if known.is_process_shared {
                    self.served.expect(known.log.clone());
                }
                // A store's session has no head of its own, and the next join gives the link its
                // times.
                let stored = |log| LogHead {
                    log,
                    session_id: None,
                    cwd: None,
                    started_at: 0,
                    modified_at: Millis::MAX,
                };
                if !known.is_process_shared
                    && let Some(head) = head.or(known.log.map(stored))
                {
                    let is_certain = !known.is_join_in_doubt;
                    self.guesses
                        .links
                        .insert(process, Link { head, is_certain });
                }
            }
            None => match (head, known.session_id.clone()) {
                (Some(head), _) => self.unowned.restore(head),
                (None, Some(id)) => {
                    let session = PostedSession {
                        guest: known.guest,
                        process: None,
                        session_id: known.session_id,
                        cwd: known.cwd,
                        log: known.log,
                    };
                    let name = SessionName::Id(id.into());
                    self.posted
                        .restore_session(name, session, known.is_waiting, now);
                }
                (None, None) => {}
            },
        }
    }

    /// Shows the engine a session's last lines, and then its end.
    fn end_unseen(
        &mut self,
        process: ProcessId,
        known: KnownSession,
        context: &mut Context,
        now: Millis,
    ) {
        let key = SessionKey::of_process(self.agent.id, process);
        let sighting = Sighting {
            process: Some(Arc::new(Process {
                id: process,
                ..Process::default()
            })),
            guest: known.guest,
            is_process_shared: known.is_process_shared,
            is_join_in_doubt: known.is_join_in_doubt,
            session_id: known.session_id,
            cwd: known.cwd,
            home: known.home,
            log: known.log,
            ..Sighting::of(self.agent)
        };
        let exit = self
            .registry
            .as_ref()
            .zip(sighting.home.as_ref())
            .and_then(|(registry, home)| registry.past_exit(process, home));
        self.followers
            .sight(key.clone(), sighting, self.source, context, now);
        self.stop_following(&key, context, now);
        context.out.push(Observation::Exited(key, exit));
    }
}
