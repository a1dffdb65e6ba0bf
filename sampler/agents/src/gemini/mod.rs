//! Gemini CLI, as observed on 0.72.0. It runs as two processes, of which the inner does the work.

mod chat;

use std::path::{Path, PathBuf};

use pitlane_shared::{Agent, Millis};
use sha2::{Digest, Sha256};

use super::{Adapter, LogHead, LogRef, Variables, is_plain_id};
use crate::files::{self, changed_files, modified_at};
use crate::hooks::Setup;
use crate::log::json::Object;
use crate::log::{Feed, LogFeed, Parser, WholeFeed};
use crate::paths::Paths;
use crate::process::{Invocation, Process};

const HOOK_EVENTS: &[&str] = &[
    "SessionStart",
    "BeforeAgent",
    "BeforeTool",
    "AfterTool",
    "Notification",
    "AfterAgent",
];

pub struct Gemini;

impl Adapter for Gemini {
    fn agent(&self) -> Agent {
        Agent::Gemini
    }

    fn variables(&self) -> &'static [&'static str] {
        &["GEMINI_CLI_HOME"]
    }

    fn home(&self, user_home: &Path, variables: Variables) -> Option<PathBuf> {
        Some(
            variables("GEMINI_CLI_HOME")
                .map_or_else(|| user_home.to_owned(), PathBuf::from)
                .join(".gemini"),
        )
    }

    fn is_session(&self, command: &Invocation) -> bool {
        command.runs("gemini", "gemini-cli")
            && !command.starts_with_any(&[
                "extensions",
                "hooks",
                "mcp",
                "skills",
                "--help",
                "--version",
                "-h",
                "-v",
            ])
    }

    fn trees(&self, home: &Path) -> Vec<(PathBuf, usize)> {
        vec![(home.join("tmp"), 2)]
    }

    fn logs_in(&self, home: &Path, process: &Process, since: Millis) -> Vec<LogHead> {
        let cwd = process.cwd.as_deref().unwrap_or(home).to_string_lossy();
        let projects = files::read_small(&home.join("projects.json"), 4 << 20).unwrap_or_default();
        let projects = Object::parse(&projects)
            .unwrap_or_default()
            .object("projects");
        // On Windows the paths there are in lower case.
        let slug = projects
            .get(&cwd)
            .text()
            .or_else(|| projects.get(&cwd.to_lowercase()).text())
            .filter(|slug| is_plain_id(slug))
            .map(String::from);
        // Older versions named the folder by the path's hash.
        let hash = Sha256::digest(cwd.as_bytes())
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        slug.into_iter()
            .chain([hash])
            .flat_map(|name| changed_files(&home.join("tmp").join(name).join("chats"), since))
            .filter_map(|path| self.head(&path))
            .collect()
    }

    fn log_folders(&self, home: &Path) -> Vec<PathBuf> {
        files::entries(&home.join("tmp"))
            .map(|project| project.join("chats"))
            .collect()
    }

    fn is_log(&self, path: &Path) -> bool {
        path.extension()
            .is_some_and(|extension| extension == "jsonl" || extension == "json")
    }

    fn head(&self, path: &Path) -> Option<LogHead> {
        let name = path.file_name()?.to_str()?.strip_prefix("session-")?;
        let head = if name.ends_with(".jsonl") {
            LogHead::read(path, self.parser()())?
        } else {
            let mut feed = name
                .ends_with(".json")
                .then(|| self.open(&path.to_owned().into()))?;
            feed.advance().ok()?;
            LogHead::of(path.to_owned().into(), feed.reading(), modified_at(path)?)?
        };
        Some(LogHead {
            cwd: project_of(path),
            ..head
        })
    }

    fn parser(&self) -> fn() -> Box<dyn Parser> {
        || Box::<chat::Chat>::default()
    }

    fn open(&self, log: &LogRef) -> Box<dyn Feed> {
        match log.path.extension() {
            Some(extension) if extension == "json" => {
                Box::new(WholeFeed::new(log.path.clone(), self.parser()))
            }
            _ => Box::new(LogFeed::new(log.path.clone(), self.parser())),
        }
    }

    fn folder_of(&self, log: &Path) -> Option<String> {
        project_of(log)
    }

    /// A subagent's chat is in `chats/PARENT/`.
    fn parent_of(&self, log: &Path) -> Option<String> {
        let folder = log.parent().filter(|folder| {
            folder
                .parent()
                .is_some_and(|above| above.ends_with("chats"))
        })?;
        Some(folder.file_name()?.to_str()?.to_owned())
    }

    fn asking_title(&self) -> Option<&'static str> {
        Some("Action Required")
    }

    fn resume_command<'a>(&self, session_id: &'a str) -> Option<Vec<&'a str>> {
        Some(vec!["gemini", "--resume", session_id])
    }

    fn hook_setup(&self, home: &Path, _paths: &Paths) -> Option<Setup> {
        Some(Setup::in_settings(
            home.join("settings.json"),
            HOOK_EVENTS,
            "Gemini CLI runs the hooks from its next start, in folders that you trust.",
        ))
    }
}

/// A chat's own header has only a hash of it.
fn project_of(chat: &Path) -> Option<String> {
    Some(
        files::read_small(&chat.parent()?.with_file_name(".project_root"), 1 << 16)?
            .trim()
            .to_owned(),
    )
}

#[cfg(test)]
mod tests;
