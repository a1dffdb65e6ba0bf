//! The logs that a refresh reads.

use std::collections::{HashMap, HashSet};

use pitlane_shared::{Session, State};

use super::agent_log::AgentLog;

/// Which logs a refresh reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Those that their sessions have left, which may be deleted next, and those of sessions that
    /// have had subagents, whose cost the board has only from the store.
    Pressing,
    All,
}

#[derive(Default)]
pub struct LiveLogs {
    /// The logs that may have grown since they were last read, by the session's id on the board.
    growing: HashMap<String, LiveLog>,
    pressing: HashSet<AgentLog>,
}

struct LiveLog {
    log: AgentLog,
    is_in_turn: bool,
    has_subagents: bool,
}

impl LiveLogs {
    /// Returns whether the session has left a log, by its end or for another.
    pub fn update(&mut self, session: &Session, log: Option<&AgentLog>) -> bool {
        let mut has_left_a_log = false;
        if let Some(previous) = self.growing.remove(&session.id) {
            has_left_a_log = log != Some(&previous.log);
            if has_left_a_log || previous.has_subagents {
                self.pressing.insert(previous.log);
            }
        }
        let Some(log) = log.cloned() else {
            return has_left_a_log;
        };
        if session.state == State::Ended {
            self.pressing.insert(log);
            return true;
        }
        let is_in_turn = session.state.is_in_turn();
        let live = LiveLog {
            log,
            is_in_turn,
            has_subagents: is_in_turn && session.subagents > 0,
        };
        self.growing.insert(session.id.clone(), live);
        has_left_a_log
    }

    pub fn has_pressing(&self) -> bool {
        !self.pressing.is_empty() || self.growing.values().any(|live| live.has_subagents)
    }

    /// Whether every session that has ended has had its log taken.
    pub fn has_taken_the_ended(&self) -> bool {
        self.pressing.is_empty()
    }

    /// Those that a scan leaves to a refresh, which is sure to come for them.
    pub fn left_to_a_refresh(&self) -> HashSet<&AgentLog> {
        let in_turn = self.growing.values().filter(|live| live.is_in_turn);
        in_turn
            .map(|live| &live.log)
            .chain(&self.pressing)
            .collect()
    }

    pub fn all(&self) -> impl Iterator<Item = &AgentLog> {
        let growing = self.growing.values().map(|live| &live.log);
        growing.chain(&self.pressing)
    }

    /// The caller reads them now.
    pub fn take(&mut self, scope: Scope) -> HashSet<AgentLog> {
        let mut logs = std::mem::take(&mut self.pressing);
        self.growing.retain(|_, live| {
            let is_taken = scope == Scope::All || live.has_subagents;
            if is_taken {
                logs.insert(live.log.clone());
            }
            live.is_in_turn || !is_taken
        });
        logs
    }
}
