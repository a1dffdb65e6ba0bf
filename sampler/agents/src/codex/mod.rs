//! Codex, as observed on 0.177.3. By default a shared daemon runs every thread, and the program in
//! the terminal only shows one.

#[cfg(unix)]
pub mod daemon;
mod locks;
mod rollout;

use std::path::{Path, PathBuf};

use pitlane_shared::{Agent, Millis};

use super::{Adapter, LogHead, LogRef, Registry, Variables, is_plain_id};
use crate::files::{changed_files, entries};
use crate::hooks::Setup;
use crate::log::{Parser, Task};
use crate::paths::Paths;
use crate::process::{Invocation, Process};

const NOT_SESSIONS: &[&str] = &[
    "a",
    "app",
    "app-server",
    "apply",
    "cloud",
    "completion",
    "debug",
    "doctor",
    "exec-server",
    "features",
    "help",
    "login",
    "logout",
    "mcp",
    "mcp-server",
    "plugin",
    "responses-api-proxy",
    "sandbox",
    "stdio-to-uds",
    "update",
    "--codex-run-as-apply-patch",
    "--help",
    "--version",
    "-V",
    "-h",
];

/// Codex passes over an event that it does not know.
const HOOK_EVENTS: &[&str] = &[
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "Stop",
    "Interrupt",
    "SubagentStart",
    "SubagentStop",
];

pub struct Codex;

impl Adapter for Codex {
    fn agent(&self) -> Agent {
        Agent::Codex
    }

    fn variables(&self) -> &'static [&'static str] {
        &["CODEX_HOME", THREAD_VARIABLE]
    }

    fn home(&self, user_home: &Path, variables: Variables) -> Option<PathBuf> {
        Some(variables("CODEX_HOME").map_or_else(|| user_home.join(".codex"), PathBuf::from))
    }

    fn is_session(&self, command: &Invocation) -> bool {
        // Versions of 2025 named the program after its platform.
        let is_old_name = ["codex-x86_64-", "codex-aarch64-"]
            .iter()
            .any(|name| crate::text::last_part(command.path).starts_with(name));
        let is_helper = command.starts_with_any(NOT_SESSIONS)
            || command.arguments.iter().any(|word| word == "app-server");
        (command.runs("codex", "codex") || is_old_name) && !is_helper
    }

    fn trees(&self, home: &Path) -> Vec<(PathBuf, usize)> {
        vec![(home.join(locks::FOLDER), 0), (home.join("sessions"), 3)]
    }

    /// One that is resumed in an older folder is found when it next changes.
    fn logs_in(&self, home: &Path, _process: &Process, since: Millis) -> Vec<LogHead> {
        day_folders(&home.join("sessions"))
            .take(2)
            .flat_map(|day| changed_files(&day, since))
            .filter_map(|path| self.head(&path))
            .collect()
    }

    fn log_folders(&self, home: &Path) -> Vec<PathBuf> {
        vec![home.join("sessions"), home.join("archived_sessions")]
    }

    fn head(&self, path: &Path) -> Option<LogHead> {
        thread_of(path).and_then(|_| LogHead::read(path, self.parser()()))
    }

    fn parser(&self) -> fn() -> Box<dyn Parser> {
        || Box::<rollout::Rollout>::default()
    }

    fn registry(&self) -> Option<Box<dyn Registry>> {
        Some(Box::<locks::WriterLocks>::default())
    }

    fn subagent_log(&self, parent: &LogRef, task: &Task) -> Option<LogRef> {
        let sessions = parent.path.ancestors().nth(4)?;
        find_rollout(
            day_folders(sessions)
                .take(2)
                .chain(parent.path.parent().map(Into::into)),
            &task.id,
        )
        .map(Into::into)
    }

    fn asking_title(&self) -> Option<&'static str> {
        Some("Action Required")
    }

    fn thread_variable(&self) -> Option<&'static str> {
        Some(THREAD_VARIABLE)
    }

    fn resume_command<'a>(&self, session_id: &'a str) -> Option<Vec<&'a str>> {
        Some(vec!["codex", "resume", session_id])
    }

    fn hook_setup(&self, home: &Path, _paths: &Paths) -> Option<Setup> {
        let next = "At its next start Codex will ask you to review the new hooks. They run once you trust them.";
        Some(Setup::in_settings(
            home.join("hooks.json"),
            HOOK_EVENTS,
            next,
        ))
    }
}

const THREAD_VARIABLE: &str = "CODEX_THREAD_ID";

/// `sessions/YYYY/MM/DD`, the latest first.
fn day_folders(sessions: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let latest_first = |folder: PathBuf| {
        let mut folders: Vec<PathBuf> = entries(&folder).collect();
        folders.sort_by(|one, other| other.cmp(one));
        folders
    };
    latest_first(sessions.to_owned())
        .into_iter()
        .flat_map(latest_first)
        .flat_map(latest_first)
}

/// The id at the end of `rollout-<time>-<id>.jsonl`.
fn thread_of(path: &Path) -> Option<&str> {
    const ID_LENGTH: usize = 36;
    let name = path
        .file_name()?
        .to_str()?
        .strip_prefix("rollout-")?
        .strip_suffix(".jsonl")?;
    name.get(name.len().checked_sub(ID_LENGTH)?..)
        .filter(|id| is_plain_id(id))
}

fn find_rollout(days: impl Iterator<Item = PathBuf>, thread: &str) -> Option<PathBuf> {
    days.flat_map(|day| entries(&day))
        .find(|path| thread_of(path) == Some(thread))
}

#[cfg(test)]
mod tests;
