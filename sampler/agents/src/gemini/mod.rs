//! Gemini CLI, as observed on 0.72.0. It runs as two processes, of which the inner does the work.

mod chat;
mod folders;
mod hooks;
mod tools;

use std::path::{Path, PathBuf};

use pitlane_core::agent::{Description, Variables};
use pitlane_core::host::Host;
use pitlane_core::process::{Invocation, Process};
use pitlane_core::reading::Reading;
use pitlane_core::session::{LogRef, Sighting};
use pitlane_core::source::{Feed, LogHead, Source};
use pitlane_shared::Millis;

use crate::agent::{Archive, KnownAgent};
use crate::kit::files::{changed_files, entries};
use crate::kit::{head, models};
use crate::log::{LogFeed, Parser, WholeFeed, read_whole};

pub static AGENT: KnownAgent = KnownAgent {
    description: &DESCRIPTION,
    source: &Gemini,
    archive: &Gemini,
    hooks: &hooks::GeminiHooks,
};

static DESCRIPTION: Description = Description {
    id: "gemini",
    title: "Gemini CLI",
    is_session,
    resume: Some("gemini --resume"),
    home,
    watched: &[("tmp", 2)],
    variables: &[HOME_VARIABLE],
    asking_title: Some("Action Required"),
    thread_variable: None,
    may_post_several_sessions: false,
};

/// It names the folder that `.gemini` is in.
const HOME_VARIABLE: &str = "GEMINI_CLI_HOME";
const NOT_SESSIONS: &[&str] = &[
    "extensions",
    "hooks",
    "mcp",
    "skills",
    "--help",
    "--version",
    "-h",
    "-v",
];

fn is_session(command: &Invocation) -> bool {
    command.runs("gemini", "gemini-cli") && !command.starts_with_any(NOT_SESSIONS)
}

fn home(user_home: &Path, variables: Variables) -> Option<PathBuf> {
    let chosen = variables(HOME_VARIABLE).map(PathBuf::from);
    Some(chosen.as_deref().unwrap_or(user_home).join(".gemini"))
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
        let new_parser = || Gemini.parser();
        if is_whole_document(&log.path) {
            Box::new(WholeFeed::new(log.path.clone(), new_parser))
        } else {
            Box::new(LogFeed::new(log.path.clone(), new_parser))
        }
    }

    fn assumed_window(
        &self,
        reading: &Reading,
        _session: &Sighting,
        _host: &dyn Host,
    ) -> Option<u64> {
        models::window(reading.model.as_deref()?)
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
}

#[cfg(test)]
mod tests;
