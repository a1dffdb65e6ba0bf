//! Which commands a probe should look for among the agent's processes.

use std::collections::BTreeSet;

use super::posted_calls::Call;
use super::request::{OpenRequest, Origin};
use super::set::Requests;
use super::situation::Situation;
use crate::probe::SoughtCommand;

impl Requests {
    /// Whether a process that starts could change what is shown.
    pub fn depends_on_commands(&self) -> bool {
        match &self.open[..] {
            [] => false,
            [only] if only.origin == Origin::Hook => {
                // With another call open, the agent's wait could outlast this request.
                let will_agent_tell = self.does_agent_wait && !self.has_several_calls;
                !will_agent_tell && only.command().is_some()
            }
            _ => true,
        }
    }

    /// The commands whose start would be news. One that is open twice is left out, since a process
    /// would not tell which of the two has started.
    pub fn commands_to_seek(&self, situation: &Situation) -> Vec<SoughtCommand> {
        let logged: Vec<_> = situation
            .calls()
            .filter(|call| call.kind.is_command() && !self.settled.contains(&call.id))
            .filter_map(|call| Some((call.summary.as_deref()?, call.started_at)))
            .collect();
        let asked: Vec<_> = self
            .open
            .iter()
            .filter_map(|request| Some((request.command()?, request.call_started_at)))
            .collect();
        let mut sought: Vec<SoughtCommand> = Vec::new();
        for &(text, not_before) in asked.iter().chain(&logged) {
            let has_it = |summary: &Option<String>| summary.as_deref() == Some(text);
            let in_logs = situation.calls().filter(|call| has_it(&call.summary));
            let in_posts = self.posted_calls.iter().filter(|call| {
                has_it(&call.summary)
                    && (call.started_at >= not_before || !is_over(call, situation))
            });
            let in_requests = asked.iter().filter(|(other, _)| *other == text);
            let is_open_twice =
                in_logs.count() > 1 || in_posts.count() > 1 || in_requests.count() > 1;
            if !is_open_twice && sought.iter().all(|other| other.text != text) {
                sought.push(SoughtCommand {
                    text: text.to_owned(),
                    not_before,
                });
            }
        }
        sought
    }

    /// The text of each command that a log, a post or a request shows to be open, once.
    pub fn open_commands(&self, situation: &Situation) -> Vec<String> {
        let logged = situation
            .calls()
            .filter(|call| call.kind.is_command())
            .filter_map(|call| call.summary.as_deref());
        let posted = self
            .posted_calls
            .iter()
            .filter(|call| call.kind.is_command())
            .filter_map(|call| call.summary.as_deref());
        let asked = self.open.iter().filter_map(OpenRequest::command);
        let distinct: BTreeSet<&str> = logged.chain(posted).chain(asked).collect();
        distinct.into_iter().map(String::from).collect()
    }
}

/// No hook tells of the end of a call that was refused or interrupted, but the logs do.
fn is_over(call: &Call, situation: &Situation) -> bool {
    let would_be_logged = call.has_id && situation.are_logs_whole && !situation.has_silent_thread;
    would_be_logged && situation.call(&call.key).is_none()
}
