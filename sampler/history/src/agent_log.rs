//! A log together with the agent that wrote it.

use std::path::Path;

use pitlane_core::session::LogRef;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct AgentLog {
    /// Its id.
    pub agent: &'static str,
    pub log: LogRef,
}

impl AgentLog {
    /// Whether it is a file of lines, which can be read in parts. Any other log is read whole.
    pub fn is_lines(&self) -> bool {
        let extension = self.log.path.extension();
        self.log.session.is_none() && extension.is_some_and(|extension| extension == "jsonl")
    }

    pub fn folder(&self) -> Option<&Path> {
        self.log.path.parent()
    }

    /// The name under which the store keeps how far it has been read.
    pub fn name(&self) -> String {
        let path = self.log.path.display();
        match &self.log.session {
            Some(session) => format!("{path}#{session}"),
            None => path.to_string(),
        }
    }
}
