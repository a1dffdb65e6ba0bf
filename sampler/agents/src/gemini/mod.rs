//! Gemini CLI, as observed on 0.72.0. It runs as two processes, of which the inner does the work.

mod chat;
mod folders;
mod hooks;
mod tools;

use std::path::{Path, PathBuf};

use pitlane_core::agent::{Description, Role, Variables};
use pitlane_core::host::Host;
use pitlane_core::process::{Invocation, Process};
use pitlane_core::reading::{Reading, Task};
use pitlane_core::session::LogRef;
use pitlane_core::source::{Feed, LogHead, Source};
use pitlane_shared::{Livery, Millis};

use crate::agent::{Archive, KnownAgent, StandIn};
use crate::kit::files::{changed_files, entries};
use crate::kit::head;
use crate::log::{LogFeed, Parser, WholeFeed, read_start, read_whole};

pub static AGENT: KnownAgent = KnownAgent {
    description: &DESCRIPTION,
    source: &Gemini,
    archive: &Gemini,
    hooks: &hooks::GeminiHooks,
    answering: None,
};

static DESCRIPTION: Description = Description {
    id: "gemini",
    title: "Gemini CLI",
    livery: Livery::new(0x5b9bff, 0x2a55b8, 0b1111_0000_0000_0000),
    tested_version: "0.72.0",
    role,
    resume: Some("gemini --resume"),
    home_variable: Some(HOME_VARIABLE),
    home,
    watched: &[("tmp", 2)],
    variables: &[HOME_VARIABLE, SANDBOX_VARIABLE],
    asking_title: Some("Action Required"),
    next_turn_ms: 300,
    // Its hooks can deny, and cannot allow.
    answering: None,
    ..Description::PLAIN
};

/// It names the folder that `.gemini` is in.
const HOME_VARIABLE: &str = "GEMINI_CLI_HOME";
const SANDBOX_VARIABLE: &str = "SANDBOX";
const NOT_SESSIONS: &[&str] = &[
    "extension",
    "extensions",
    "gemma",
    "hook",
    "hooks",
    "mcp",
    "models",
    "skill",
    "skills",
    "--delete-session",
    "--help",
    "--list-extensions",
    "--list-models",
    "--list-sessions",
    "--version",
    "-h",
    "-l",
    "-v",
];

fn role(command: &Invocation) -> Option<Role> {
    let command = command.after(&["--debug", "--yolo", "-d", "-y"]);
    let is_session = command.runs("gemini", "gemini-cli") && !command.has_any(NOT_SESSIONS);
    is_session.then_some(Role::Session)
}

fn home(user_home: &Path, variables: Variables) -> Option<PathBuf> {
    let chosen = variables(HOME_VARIABLE).map(PathBuf::from);
    let parent = chosen.as_deref().unwrap_or(user_home);
    // Its sandbox on macOS may not write in the usual folder.
    let is_sandboxed = variables(SANDBOX_VARIABLE).as_deref() == Some("sandbox-exec");
    let folder = if is_sandboxed {
        ".cache/.gemini"
    } else {
        ".gemini"
    };
    Some(parent.join(folder))
}

/// Older versions keep a chat as one JSON document.
fn is_whole_document(log: &Path) -> bool {
    log.extension().is_some_and(|extension| extension == "json")
}

struct Gemini;

impl Source for Gemini {
    fn logs_of(
        &self,
        process: &Process,
        home: &Path,
        since: Millis,
        _host: &dyn Host,
    ) -> Vec<LogHead> {
        let cwd = process.cwd.as_deref().unwrap_or(home);
        folders::chat_folders(home, &cwd.to_string_lossy())
            .flat_map(|folder| changed_files(&folder, since))
            .filter_map(|path| self.head(&path))
            .collect()
    }

    fn head(&self, path: &Path) -> Option<LogHead> {
        if !path.file_name()?.to_str()?.starts_with("session-") || !self.is_log(path) {
            return None;
        }
        let mut head = if is_whole_document(path) {
            let mut reading = Reading::default();
            // One that is caught half written names no session yet.
            let _ = read_whole(path, self.parser(), &mut reading);
            head::of_reading(path, &reading)?
        } else {
            head::read(path, self.parser())?
        };
        head.cwd = folders::project_of(path);
        Some(head)
    }

    fn open(&self, log: &LogRef) -> Box<dyn Feed> {
        if is_whole_document(&log.path) {
            Box::new(WholeFeed::new(log.path.clone(), Vec::new(), |path, out| {
                read_whole(path, Gemini.parser(), out)
            }))
        } else {
            Box::new(LogFeed::new(log.path.clone(), || Gemini.parser()))
        }
    }

    /// A subagent's chat does not name its call, so those that began since are taken in order.
    fn subagent_logs(&self, parent: &LogRef, task: &Task) -> Vec<LogRef> {
        let chats = folders::subagent_folder(&parent.path)
            .into_iter()
            .flat_map(|folder| changed_files(&folder, task.started_at));
        let with_start =
            |path: PathBuf| Some((read_start(&path, self.parser())?.started_at?, path));
        let mut chats: Vec<(Millis, PathBuf)> = chats.filter_map(with_start).collect();
        chats.retain(|(started_at, _)| *started_at >= task.started_at);
        chats.sort();
        chats.into_iter().map(|(_, path)| path.into()).collect()
    }
}

impl Archive for Gemini {
    fn parser(&self) -> Box<dyn Parser> {
        Box::<chat::Chat>::default()
    }

    fn log_folders(&self, home: &Path) -> Vec<PathBuf> {
        entries(&home.join("tmp"))
            .map(|project| project.join("chats"))
            .collect()
    }

    fn subagent_folders(&self, log: &Path) -> Vec<PathBuf> {
        folders::subagent_folder(log).into_iter().collect()
    }

    fn is_log(&self, path: &Path) -> bool {
        is_whole_document(path)
            || path
                .extension()
                .is_some_and(|extension| extension == "jsonl")
    }

    fn folder_of(&self, log: &Path) -> Option<String> {
        folders::project_of(log)
    }

    fn parent_of(&self, log: &Path) -> Option<String> {
        folders::parent_session(log)
    }

    fn own_words(&self) -> &'static [&'static str] {
        tools::OWN_WORDS
    }

    fn redact(&self, text: &str, stand_in: StandIn) -> Option<String> {
        chat::redact(text, stand_in)
    }
}

#[cfg(test)]
mod tests;
