//! The command that takes up a session of the past.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use pitlane_agents::agent::KnownAgent;
use pitlane_agents::all;
use pitlane_host::shell;
use pitlane_shared::PastSession;

pub struct ResumeCommands<'a> {
    user_home: &'a Path,
    /// By the folder of a log.
    moved_homes: HashMap<PathBuf, Option<String>>,
}

impl<'a> ResumeCommands<'a> {
    pub fn new(user_home: &'a Path) -> Self {
        Self {
            user_home,
            moved_homes: HashMap::new(),
        }
    }

    pub fn of(&mut self, session: &PastSession, log: &Path) -> Option<String> {
        let agent = all::by_id(&session.agent_id);
        let mut command = agent.description.resume_command(&session.session_id)?;
        if !log.exists() {
            return None;
        }
        let moved_home = self.moved_homes.entry(log.parent()?.to_owned());
        let moved_home = moved_home.or_insert_with(|| find_moved_home(agent, log, self.user_home));
        if let Some((name, value)) = agent.description.home_variable.zip(moved_home.as_ref()) {
            command = shell::with_variable(name, value, &command)?;
        }
        match &session.cwd {
            Some(cwd) => shell::in_folder(cwd, &command),
            None => Some(command),
        }
    }
}

/// The value that the variable for the agent's folder must have for it to find `log`, if it needs
/// one.
fn find_moved_home(agent: &KnownAgent, log: &Path, user_home: &Path) -> Option<String> {
    let holds_log = |home: &&Path| {
        let archive = agent.archive;
        let mut places = archive
            .log_folders(home)
            .into_iter()
            .chain(archive.stores(home));
        places.any(|place| place.starts_with(home) && log.starts_with(place))
    };
    let home = log.ancestors().skip(1).find(holds_log)?;
    agent.description.value_for(home, user_home)
}
