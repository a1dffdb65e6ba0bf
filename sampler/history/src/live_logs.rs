//! The logs that the next refresh reads.

use std::collections::{HashMap, HashSet};

use pitlane_shared::Session;

use super::agent_log::AgentLog;

#[derive(Default)]
pub struct LiveLogs {
    /// The logs of the sessions that are in a turn, by the session's id on the board.
    in_turn: HashMap<String, AgentLog>,
    /// Other logs that may have grown since they were last read.
    pub unread: HashSet<AgentLog>,
    /// The ids of the sessions that have subagents at work.
    pub with_subagents: HashSet<String>,
}

impl LiveLogs {
    pub fn update(&mut self, session: &Session, log: Option<AgentLog>) {
        if session.subagents > 0 && session.state.is_in_turn() {
            self.with_subagents.insert(session.id.clone());
        } else {
            self.with_subagents.remove(&session.id);
        }
        if let Some(previous) = self.in_turn.remove(&session.id)
            && log.as_ref() != Some(&previous)
        {
            self.unread.insert(previous);
        }
        let Some(log) = log else {
            return;
        };
        if session.state.is_in_turn() {
            self.in_turn.insert(session.id.clone(), log);
        } else {
            self.unread.insert(log);
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &AgentLog> {
        self.in_turn.values().chain(&self.unread)
    }
}
