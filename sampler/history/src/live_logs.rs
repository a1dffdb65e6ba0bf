//! The logs that a refresh reads.

use std::collections::{HashMap, HashSet};

use pitlane_shared::{Session, State};

use super::agent_log::AgentLog;

/// Which logs a refresh reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Those of sessions that have ended, which may be deleted next, and of those that have had
    /// subagents, whose cost the board has only from the store.
    Pressing,
    All,
}

#[derive(Default)]
pub struct LiveLogs {
    /// The logs of the sessions that are in a turn, by the session's id on the board.
    in_turn: HashMap<String, AgentLog>,
    /// Those of them whose sessions have subagents at work.
    with_subagents: HashMap<String, AgentLog>,
    /// Other logs that may have grown since they were last read.
    unread: HashSet<AgentLog>,
    pressing: HashSet<AgentLog>,
}

impl LiveLogs {
    pub fn update(&mut self, session: &Session, log: Option<&AgentLog>) {
        self.pressing
            .extend(self.with_subagents.remove(&session.id));
        if let Some(previous) = self.in_turn.remove(&session.id)
            && log != Some(&previous)
        {
            self.unread.insert(previous);
        }
        let Some(log) = log.cloned() else {
            return;
        };
        if session.state == State::Ended {
            self.pressing.insert(log);
        } else if !session.state.is_in_turn() {
            self.unread.insert(log);
        } else {
            if session.subagents > 0 {
                self.with_subagents.insert(session.id.clone(), log.clone());
            }
            self.in_turn.insert(session.id.clone(), log);
        }
    }

    pub fn has_pressing(&self) -> bool {
        !self.pressing.is_empty() || !self.with_subagents.is_empty()
    }

    /// Whether every session that has ended has had its log taken.
    pub fn has_taken_the_ended(&self) -> bool {
        self.pressing.is_empty()
    }

    /// Those that a refresh is sure to come for.
    pub fn all(&self) -> HashSet<&AgentLog> {
        let at_rest = self.unread.iter().chain(&self.pressing);
        self.in_turn.values().chain(at_rest).collect()
    }

    /// The caller reads them now.
    pub fn take(&mut self, scope: Scope) -> HashSet<AgentLog> {
        let mut logs = std::mem::take(&mut self.pressing);
        logs.extend(self.with_subagents.values().cloned());
        if scope == Scope::All {
            logs.extend(self.in_turn.values().cloned());
            logs.extend(std::mem::take(&mut self.unread));
        }
        self.unread.retain(|log| !logs.contains(log));
        logs
    }
}
