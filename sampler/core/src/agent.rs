//! What there is to say of an agent without reading any of its files.

use std::path::{Path, PathBuf};

use pitlane_shared::{Agent, Livery, Millis};

use crate::process::Invocation;
use crate::text::is_plain_id;

/// Looks up a variable in the environment of the sampler, or of an agent's process.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// What one of an agent's processes is for, as far as its command line tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It starts a session.
    Session,
    /// It runs the sessions in its store that no other process does.
    Server,
    /// It shows a session that another process runs.
    Viewer,
    /// It waits to be given a session, and only the registry tells when it has one.
    Standby,
    /// It works for another session, whose logs tell of it.
    Helper,
}

#[derive(Debug)]
pub struct Description {
    /// Its `agentId`, and its name in the settings and on the command line.
    pub id: &'static str,
    pub title: &'static str,
    pub livery: Livery,
    /// The latest version that was run against the tests.
    pub tested_version: &'static str,
    /// `None` for another program, or a one-off subcommand.
    pub role: fn(&Invocation) -> Option<Role>,
    /// Its process replaces its command line with its name, which hides any subcommand.
    pub hides_its_arguments: bool,
    /// The words that take up a session again, before its id. After an `=` there is no space.
    pub resume: Option<&'static str>,
    /// The words that show a background session in a terminal, before its job's id.
    pub attach: Option<&'static str>,
    /// The variable that moves its folder.
    pub home_variable: Option<&'static str>,
    /// Its folder, for a user with this home folder and environment.
    pub home: fn(&Path, Variables) -> Option<PathBuf>,
    /// The folders in that one to watch, each with how many levels of subfolders.
    pub watched: &'static [(&'static str, usize)],
    /// Those of them whose changes may be read a moment late, since a registry tells of waits and
    /// ends.
    pub unhurried: &'static [&'static str],
    /// For an agent that gives each session a folder: those to watch only while the session is
    /// followed, named from its log's folder. Old sessions would use up the system's watches.
    pub watched_with_log: &'static [&'static str],
    /// The variables that are read from its processes.
    pub variables: &'static [&'static str],
    /// What its terminal's title holds while it waits for approval.
    pub asking_title: Option<&'static str>,
    /// Its own files tell of every request, so hooks would add none.
    pub logs_its_requests: bool,
    /// For an agent with a daemon: the variable that names the session which started a command.
    pub thread_variable: Option<&'static str>,
    /// Whether posts can show one of its processes to hold several sessions at once.
    pub may_post_several_sessions: bool,
    /// How soon after a turn it may begin the next by itself, for a queued prompt or a goal.
    pub next_turn_ms: Millis,
    /// When it is closed in a turn, it first logs that turn as interrupted.
    pub interrupts_as_it_leaves: bool,
    /// `None` if it takes answers only in its terminal.
    pub answering: Option<AnsweringLimits>,
}

/// What the user is told when an agent that can be answered is out of reach.
#[derive(Clone, Copy, Debug)]
pub struct AnsweringLimits {
    /// No line leads to the session.
    pub without_line: &'static str,
    /// One does, and it does not offer the request.
    pub without_offer: &'static str,
}

/// What a client is told of an agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Badge {
    /// Its value in the closed set that released clients know.
    pub released_name: Agent,
    pub id: String,
    pub title: String,
    pub livery: Livery,
}

impl Badge {
    /// For an agent that is known only by the id in its posts.
    pub fn of_guest(id: &str) -> Self {
        let mut letters = id.chars();
        let first = letters.next().map(|letter| letter.to_ascii_uppercase());
        Self {
            released_name: Agent::Other,
            id: id.to_owned(),
            title: first.into_iter().chain(letters).collect(),
            livery: Livery::of_name(id),
        }
    }
}

impl Description {
    /// Any program that posts its own events. It has no files, and is never found by itself.
    pub const OTHER: Self = Self {
        id: "other",
        title: "Other",
        may_post_several_sessions: true,
        ..Self::PLAIN
    };

    /// What holds of an agent whose description does not say otherwise.
    pub const PLAIN: Self = Self {
        id: "",
        title: "",
        livery: Livery::NAMELESS,
        tested_version: "",
        role: |_| None,
        hides_its_arguments: false,
        resume: None,
        attach: None,
        home_variable: None,
        home: |_, _| None,
        watched: &[],
        unhurried: &[],
        watched_with_log: &[],
        variables: &[],
        asking_title: None,
        logs_its_requests: false,
        thread_variable: None,
        may_post_several_sessions: false,
        next_turn_ms: 0,
        interrupts_as_it_leaves: false,
        answering: None,
    };

    pub fn is_session(&self, command: &Invocation) -> bool {
        (self.role)(command) == Some(Role::Session)
    }

    /// `None` for an id that a shell or the agent could take for anything else.
    pub fn resume_command(&self, session_id: &str) -> Option<String> {
        let is_safe = is_plain_id(session_id) && !session_id.starts_with('-');
        let words = self.resume.filter(|_| is_safe)?;
        let gap = if words.ends_with('=') { "" } else { " " };
        Some(format!("{words}{gap}{session_id}"))
    }

    /// The value of `home_variable` that gives it the folder `home`, if it needs one.
    pub fn value_for(&self, home: &Path, user_home: &Path) -> Option<String> {
        let leads_there = |value: Option<&str>| {
            let variables = |name: &str| {
                let value = value.filter(|_| self.home_variable == Some(name));
                value.map(String::from)
            };
            (self.home)(user_home, &variables).as_deref() == Some(home)
        };
        if leads_there(None) {
            return None;
        }
        let mut values = home.ancestors().filter_map(Path::to_str);
        values
            .find(|value| leads_there(Some(value)))
            .map(String::from)
    }

    /// Whether a version is later than the one that was tested.
    pub fn is_untested(&self, version: &str) -> bool {
        let numbers = |version: &str| -> Vec<u32> {
            let parts = version.split(['.', '-']);
            parts.map_while(|part| part.parse().ok()).collect()
        };
        numbers(version) > numbers(self.tested_version)
    }

    pub fn badge(&self) -> Badge {
        Badge {
            released_name: Agent::from_key(self.id).unwrap_or(Agent::Other),
            id: self.id.to_owned(),
            title: self.title.to_owned(),
            livery: self.livery,
        }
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
