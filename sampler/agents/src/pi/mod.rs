//! pi, as observed on 1.10.0. It keeps no registry, so only its extension can name a session's
//! process.

mod answers;
mod hooks;
mod session;
mod settings;

use std::path::{Path, PathBuf};

use pitlane_core::agent::{AnsweringLimits, Description, Role, Variables};
use pitlane_core::host::Host;
use pitlane_core::models;
use pitlane_core::process::{Invocation, Process};
use pitlane_core::reading::Reading;
use pitlane_core::session::{LogRef, Sighting};
use pitlane_core::source::{Feed, LogHead, Source};
use pitlane_shared::{Livery, Millis};

use crate::agent::{Archive, KnownAgent};
use crate::kit::environment::{expand_home, own_variable};
use crate::kit::files::changed_files;
use crate::kit::head;
use crate::log::{LogFeed, Parser};

pub static AGENT: KnownAgent = KnownAgent {
    description: &DESCRIPTION,
    source: &Pi,
    archive: &Pi,
    hooks: &hooks::PiHooks,
    answering: Some(&answers::PiAnswers),
};

static DESCRIPTION: Description = Description {
    id: "pi",
    title: "pi",
    livery: Livery::new(0xb58cff, 0x6f43c9, 0b0000_0000_0111_0000),
    tested_version: "1.10.0",
    role,
    hides_its_arguments: true,
    resume: Some("pi --session"),
    home_variable: Some(HOME_VARIABLE),
    home,
    watched: &[("sessions", 1)],
    variables: &[HOME_VARIABLE, SESSIONS_VARIABLE],
    next_turn_ms: 200,
    interrupts_as_it_leaves: true,
    answering: Some(AnsweringLimits {
        without_line: "This session has not loaded Pitlane's extension for answers: /reload does \
            that.",
        without_offer: "pi takes the answer to an extension's dialog only in its terminal.",
    }),
    ..Description::PLAIN
};

const HOME_VARIABLE: &str = "PI_CODING_AGENT_DIR";
const SESSIONS_VARIABLE: &str = "PI_CODING_AGENT_SESSION_DIR";
const NOT_SESSIONS: &[&str] = &[
    "auth",
    "config",
    "install",
    "list",
    "mcp",
    "remove",
    "uninstall",
    "update",
    "--export",
    "--help",
    "--list-models",
    "--version",
    "-h",
    "-v",
];

fn role(command: &Invocation) -> Option<Role> {
    let is_session = command.runs("pi", "pi-coding-agent") && !command.has_any(NOT_SESSIONS);
    is_session.then_some(Role::Session)
}

fn home(user_home: &Path, variables: Variables) -> Option<PathBuf> {
    let chosen = variables(HOME_VARIABLE).map(|folder| expand_home(&folder, user_home));
    Some(chosen.unwrap_or_else(|| user_home.join(".pi/agent")))
}

/// The folder that a process keeps its session logs in.
fn session_folder(process: &Process, home: &Path, host: &dyn Host) -> PathBuf {
    let cwd = process.cwd.as_deref().unwrap_or(home);
    let for_this_run = process
        .option("--session-dir")
        .or(process.variable(SESSIONS_VARIABLE));
    let chosen = for_this_run
        .map(String::from)
        .or_else(|| settings::session_folder(home, cwd, host));
    if let Some(chosen) = chosen {
        let user_home = process.user_home.clone().unwrap_or_default();
        return cwd.join(expand_home(&chosen, &user_home));
    }
    let cwd = cwd.to_string_lossy();
    let name = cwd
        .trim_start_matches(['/', '\\'])
        .replace(['/', '\\', ':'], "-");
    home.join(format!("sessions/--{name}--"))
}

struct Pi;

impl Source for Pi {
    fn logs_of(
        &self,
        process: &Process,
        home: &Path,
        since: Millis,
        host: &dyn Host,
    ) -> Vec<LogHead> {
        let folder = session_folder(process, home, host);
        // A chosen folder can be in the project, on a mount that does not answer.
        if !folder.starts_with(home) && host.real_folder(&folder).is_none() {
            return Vec::new();
        }
        changed_files(&folder, since)
            .filter_map(|path| self.head(&path))
            .collect()
    }

    fn head(&self, path: &Path) -> Option<LogHead> {
        if !self.is_log(path) {
            return None;
        }
        head::read(path, self.parser())
    }

    fn open(&self, log: &LogRef) -> Box<dyn Feed> {
        Box::new(LogFeed::new(log.path.clone(), || Pi.parser()))
    }

    fn assumed_window(
        &self,
        reading: &Reading,
        session: &Sighting,
        _host: &dyn Host,
    ) -> Option<u64> {
        let model = reading.model.as_deref()?;
        let declared = session
            .home
            .as_deref()
            .and_then(|home| settings::declared_window(home, model));
        declared.or_else(|| models::window(model))
    }
}

impl Archive for Pi {
    fn parser(&self) -> Box<dyn Parser> {
        Box::<session::SessionLog>::default()
    }

    fn own_words(&self) -> &'static [&'static str] {
        &["bash", "edit", "find", "grep", "ls", "read", "write"]
    }

    fn log_folders(&self, home: &Path) -> Vec<PathBuf> {
        let mut folders = vec![home.join("sessions")];
        folders.extend(own_variable(SESSIONS_VARIABLE).map(PathBuf::from));
        folders
    }
}

#[cfg(test)]
mod tests;
