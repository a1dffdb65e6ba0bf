//! Everything but hooks that bears on a session's requests, as it stands now.

use pitlane_shared::{Millis, RequestKind};

use crate::event::ToolKind;
use crate::probe::Findings;
use crate::reading::{OpenCall, Reading};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AgentSays {
    Waiting(RequestKind),
    NotWaiting,
    Nothing,
}

pub struct Situation<'a> {
    pub agent_says: AgentSays,
    /// The main thread's log, and those of its subagents at work.
    pub logs: Vec<&'a Reading>,
    /// Whether a call that is in none of those can be taken to be over.
    pub are_logs_whole: bool,
    /// When the main thread's log last moved on.
    pub log_moved_at: Millis,
    pub has_subagents: bool,
    /// A thread is at work and its log shows no open call, so it may be asking about a call that
    /// has not been written yet.
    pub has_silent_thread: bool,
    pub has_hooks: bool,
    /// Whether a probe can tell which commands run.
    pub can_see_commands: bool,
    /// Those of the present probe, once it has looked.
    pub findings: Option<&'a Findings>,
    /// When a request that is found now began.
    pub since: Millis,
}

impl<'a> Situation<'a> {
    /// The open calls that a request can be about. Waiting for a subagent is not one.
    pub fn calls(&self) -> impl Iterator<Item = &'a OpenCall> {
        let all = self.logs.iter().flat_map(|log| &log.open_calls);
        all.filter(|call| call.kind != ToolKind::Subagent || call.is_asked_about)
    }

    pub fn call(&self, id: &str) -> Option<&'a OpenCall> {
        self.calls().find(|call| call.id == id)
    }

    pub fn is_title_asking(&self) -> Option<bool> {
        self.findings?.is_title_asking
    }

    pub fn is_command_running(&self, command: Option<&str>) -> bool {
        let mut running = self.findings.iter().flat_map(|findings| &findings.running);
        running.any(|text| Some(text.as_str()) == command)
    }

    pub fn is_running(&self, call: &OpenCall) -> bool {
        call.is_running
            || (call.kind.is_command() && self.is_command_running(call.summary.as_deref()))
    }
}
