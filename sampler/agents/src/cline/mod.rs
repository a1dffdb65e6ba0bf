//! Cline CLI, as observed on 3.0.76. A session may run in its terminal's process or in a shared
//! hub. Either way its car is the terminal's, since a session is nothing that its user knows of
//! without it.

mod conversation;
mod files;
mod launches;

use std::io;
use std::path::{Path, PathBuf};

use pitlane_core::agent::{Description, Role, Variables};
use pitlane_core::event::Sink;
use pitlane_core::host::Host;
use pitlane_core::process::{Invocation, Process};
use pitlane_core::session::LogRef;
use pitlane_core::source::{Feed, LogHead, Registry, Source, Wake};
use pitlane_shared::{Livery, Millis};

use self::files::SESSIONS;
use crate::agent::{Archive, KnownAgent};
use crate::hooks::NoHooks;
use crate::kit::files::{entries, modified_at};
use crate::log::{Parser, WholeFeed};

pub static AGENT: KnownAgent = KnownAgent {
    description: &DESCRIPTION,
    source: &Cline,
    archive: &Cline,
    hooks: &NoHooks,
    answering: None,
};

static DESCRIPTION: Description = Description {
    id: "cline",
    title: "Cline",
    livery: Livery::new(0x8fe0ff, 0x2a8fb8, 0b0000_1111_1000_0000),
    tested_version: "3.0.76",
    role,
    resume: Some("cline -i --id"),
    home_variable: Some(HOME_VARIABLE),
    home,
    watched: &[(launches::FOLDER, 0), (SESSIONS, 0)],
    watched_with_log: &[""],
    variables: &[HOME_VARIABLE, DATA_VARIABLE],
    logs_its_requests: true,
    next_turn_ms: 300,
    interrupts_as_it_leaves: true,
    // Its hooks cannot allow.
    answering: None,
    ..Description::PLAIN
};

/// It names the folder that `data` is in.
const HOME_VARIABLE: &str = "CLINE_DIR";
const DATA_VARIABLE: &str = "CLINE_DATA_DIR";
const NOT_SESSIONS: &[&str] = &[
    "auth",
    "config",
    "connect",
    "doctor",
    "h",
    "history",
    "hook",
    "hub",
    "kanban",
    "mcp",
    "plugin",
    "schedule",
    "skill",
    "update",
    "version",
    "--cline-hub-daemon",
    "--help",
    "--version",
    "-V",
    "-h",
];

fn role(command: &Invocation) -> Option<Role> {
    let is_cline = ["cline", ".cline"]
        .iter()
        .any(|name| command.runs(name, "cline"));
    (is_cline && !command.has_any(NOT_SESSIONS)).then_some(Role::Session)
}

fn home(user_home: &Path, variables: Variables) -> Option<PathBuf> {
    let parent = variables(HOME_VARIABLE).map_or_else(|| user_home.join(".cline"), PathBuf::from);
    Some(variables(DATA_VARIABLE).map_or_else(|| parent.join("data"), PathBuf::from))
}

struct Cline;

impl Source for Cline {
    /// A one-shot run does not log its launch.
    fn logs_of(
        &self,
        _process: &Process,
        home: &Path,
        since: Millis,
        _host: &dyn Host,
    ) -> Vec<LogHead> {
        entries(&home.join(SESSIONS))
            .filter_map(|folder| files::manifest_in(&folder))
            .filter(|manifest| modified_at(manifest) >= Some(since))
            .filter_map(|manifest| self.head(&manifest))
            .collect()
    }

    fn head(&self, path: &Path) -> Option<LogHead> {
        if !self.is_log(path) {
            return None;
        }
        files::head(path)
    }

    fn open(&self, log: &LogRef) -> Box<dyn Feed> {
        let messages = files::messages_of(&log.path);
        Box::new(WholeFeed::new(
            log.path.clone(),
            vec![messages],
            files::read,
        ))
    }

    fn store_of(&self, changed: &Path) -> Option<PathBuf> {
        files::manifest_beside(changed)
    }

    fn registry(&self, host: &'static dyn Host, _wake: Wake) -> Option<Box<dyn Registry>> {
        Some(Box::new(launches::Launches::new(&DESCRIPTION, host)))
    }
}

impl Archive for Cline {
    fn parser(&self) -> Box<dyn Parser> {
        Box::new(conversation::Conversation)
    }

    fn log_folders(&self, home: &Path) -> Vec<PathBuf> {
        vec![home.join(SESSIONS)]
    }

    fn subagent_folders(&self, _log: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    fn is_log(&self, path: &Path) -> bool {
        path.parent().and_then(files::manifest_in).as_deref() == Some(path)
    }

    fn replay(&self, log: &LogRef, out: &mut dyn Sink) -> io::Result<()> {
        files::read(&log.path, out)?;
        files::read_usage_of_subagents(&log.path, out);
        Ok(())
    }

    fn session_at(&self, file: &Path) -> Option<LogRef> {
        let manifest = match files::manifest_beside(file) {
            Some(own) if own.is_file() => own,
            // A subagent's messages have no manifest of their own.
            Some(_) => file
                .parent()
                .and_then(files::manifest_in)
                .unwrap_or_else(|| file.to_owned()),
            None => file.to_owned(),
        };
        let is_a_session = manifest.is_file() && files::messages_of(&manifest).is_file();
        is_a_session.then(|| manifest.into())
    }

    fn export(&self, log: &LogRef) -> io::Result<serde_json::Value> {
        Ok(serde_json::from_str(&files::as_one_record(&log.path)?)?)
    }

    fn own_words(&self) -> &'static [&'static str] {
        conversation::OWN_WORDS
    }

    fn own_keys(&self) -> &'static [&'static str] {
        &["modelInfo", "started_at"]
    }
}
