//! What there is to say of an agent without reading any of its files.

use std::path::{Path, PathBuf};

use pitlane_shared::Agent;

use crate::process::Invocation;

/// Looks up a variable in the environment of the sampler, or of an agent's process.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Debug)]
pub struct Description {
    /// Its `agentId`, and its name in the settings and on the command line.
    pub id: &'static str,
    pub title: &'static str,
    /// Whether a command line starts a session, and not a helper or a one-off subcommand.
    pub is_session: fn(&Invocation) -> bool,
    /// The words that take up a session again, before its id.
    pub resume: Option<&'static str>,
    /// Its folder, for a user with this home folder and environment.
    pub home: fn(&Path, Variables) -> Option<PathBuf>,
    /// The folders in that one to watch, each with how many levels of subfolders.
    pub watched: &'static [(&'static str, usize)],
    /// The variables that are read from its processes.
    pub variables: &'static [&'static str],
    /// What its terminal's title holds while it waits for approval.
    pub asking_title: Option<&'static str>,
    /// For an agent with a daemon: the variable that names the session which started a command.
    pub thread_variable: Option<&'static str>,
    /// Whether posts can show one of its processes to hold several sessions at once.
    pub may_post_several_sessions: bool,
}

impl Description {
    /// Any program that posts its own events. It has no files, and is never found by itself.
    pub const OTHER: Self = Self {
        id: "other",
        title: "Other",
        is_session: |_| false,
        resume: None,
        home: |_, _| None,
        watched: &[],
        variables: &[],
        asking_title: None,
        thread_variable: None,
        may_post_several_sessions: true,
    };

    /// Its value in the closed set that released clients know.
    pub fn released_name(&self) -> Agent {
        Agent::from_key(self.id).unwrap_or(Agent::Other)
    }

    pub fn is_other(&self) -> bool {
        self.id == Self::OTHER.id
    }

    pub fn watched_folders(&self, home: &Path) -> Vec<(PathBuf, usize)> {
        let in_home = |&(name, depth): &(&str, usize)| match name {
            "" => (home.to_owned(), depth),
            _ => (home.join(name), depth),
        };
        self.watched.iter().map(in_home).collect()
    }
}

impl PartialEq for Description {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}
