//! Claude Code. None of its files is a documented interface; these rules were observed on 2.1.358.

mod registry;
mod transcript;
mod window;

use std::path::{Path, PathBuf};

use pitlane_shared::{Agent, Millis};

use super::{Adapter, LogHead, LogRef, Registry, Variables, is_plain_id};
use crate::files::{self, changed_files, entries};
use crate::hooks::Setup;
use crate::log::json::Object;
use crate::log::{Parser, Reading, Task};
use crate::paths::Paths;
use crate::process::{Invocation, Process};

const NOT_SESSIONS: &[&str] = &[
    "agents",
    "attach",
    "auth",
    "config",
    "daemon",
    "doctor",
    "install",
    "logs",
    "mcp",
    "migrate-installer",
    "plugin",
    "setup-token",
    "update",
    "upgrade",
    "--bg",
    "--chrome-native-host",
    "--claude-in-chrome-mcp",
    "--help",
    "--ripgrep",
    "--version",
    "-h",
    "-v",
];

/// Each hook event with the first version known to accept it. One unknown name makes an older
/// version skip the whole settings file.
const HOOK_EVENTS: &[(&str, [u32; 3])] = &[
    ("PreToolUse", [1, 0, 38]),
    ("PostToolUse", [1, 0, 38]),
    ("Notification", [1, 0, 38]),
    ("Stop", [1, 0, 38]),
    ("SubagentStop", [1, 0, 41]),
    ("UserPromptSubmit", [1, 0, 54]),
    ("SessionStart", [1, 0, 62]),
    ("SessionEnd", [1, 0, 85]),
    ("SubagentStart", [2, 0, 43]),
    ("PermissionRequest", [2, 0, 45]),
    ("PostToolUseFailure", [2, 1, 78]),
    ("StopFailure", [2, 1, 78]),
    ("Interrupt", [2, 1, 358]),
];

pub struct Claude;

impl Adapter for Claude {
    fn agent(&self) -> Agent {
        Agent::Claude
    }

    fn variables(&self) -> &'static [&'static str] {
        &[
            "CLAUDE_CONFIG_DIR",
            window::MODEL_VARIABLE,
            window::NO_MILLION_VARIABLE,
        ]
    }

    fn home(&self, user_home: &Path, variables: Variables) -> Option<PathBuf> {
        Some(
            variables("CLAUDE_CONFIG_DIR").map_or_else(|| user_home.join(".claude"), PathBuf::from),
        )
    }

    fn is_session(&self, command: &Invocation) -> bool {
        // On Windows the desktop app has the same name.
        let is_desktop_app = ["AnthropicClaude", "WindowsApps"]
            .iter()
            .any(|folder| command.path.contains(folder));
        command.runs("claude", "claude-code")
            && !command.starts_with_any(NOT_SESSIONS)
            && !is_desktop_app
    }

    fn trees(&self, home: &Path) -> Vec<(PathBuf, usize)> {
        vec![(home.join("sessions"), 0), (home.join("projects"), 1)]
    }

    fn logs_in(&self, home: &Path, process: &Process, since: Millis) -> Vec<LogHead> {
        let cwd = process.cwd.as_deref().unwrap_or(home);
        changed_files(&project_folder(home, &cwd.to_string_lossy()), since)
            .filter_map(|path| self.head(&path))
            .collect()
    }

    fn log_folders(&self, home: &Path) -> Vec<PathBuf> {
        vec![home.join("projects")]
    }

    fn head(&self, path: &Path) -> Option<LogHead> {
        let id = path.file_name()?.to_str()?.strip_suffix(".jsonl")?;
        // Versions before 2.1 put subagents' logs beside the main ones.
        let head = (!id.starts_with("agent-")).then(|| LogHead::read(path, self.parser()()))??;
        // A fork starts with lines copied from another session.
        Some(LogHead {
            session_id: Some(id.to_owned()),
            ..head
        })
    }

    fn parser(&self) -> fn() -> Box<dyn Parser> {
        || Box::<transcript::Transcript>::default()
    }

    fn registry(&self) -> Option<Box<dyn Registry>> {
        Some(Box::<registry::SessionFiles>::default())
    }

    fn subagent_log(&self, parent: &LogRef, task: &Task) -> Option<LogRef> {
        let folder = parent.path.with_extension("").join("subagents");
        if is_plain_id(&task.alias) {
            return Some(folder.join(format!("agent-{}.jsonl", task.alias)).into());
        }
        // A subagent that is waited for is named in the transcript only when it has finished.
        changed_files(&folder, task.started_at).find_map(|meta| {
            let log = meta.to_str()?.strip_suffix(".meta.json")?.to_owned() + ".jsonl";
            let is_its = Object::parse(&files::read_small(&meta, 1 << 16)?)
                .ok()?
                .text("toolUseId")
                == task.id;
            is_its.then(|| PathBuf::from(log).into())
        })
    }

    fn assumed_window(
        &self,
        reading: &Reading,
        home: Option<&Path>,
        process: Option<&Process>,
    ) -> Option<u64> {
        window::assume(reading, home, process)
    }

    fn resume_command<'a>(&self, session_id: &'a str) -> Option<Vec<&'a str>> {
        Some(vec!["claude", "--resume", session_id])
    }

    fn hook_setup(&self, home: &Path, _paths: &Paths) -> Option<Setup> {
        Some(Setup::Settings {
            file: home.join("settings.json"),
            events: HOOK_EVENTS.to_vec(),
            next: "Running sessions pick the hooks up within seconds.",
        })
    }
}

/// The folder of the transcripts of sessions started in `cwd`. Different paths can share one.
fn project_folder(home: &Path, cwd: &str) -> PathBuf {
    const LONGEST: usize = 200;
    let plain = |unit: u16| {
        u8::try_from(unit)
            .ok()
            .filter(u8::is_ascii_alphanumeric)
            .map_or('-', char::from)
    };
    let name: String = cwd.encode_utf16().map(plain).collect();
    let projects = home.join("projects");
    // A longer name is cut and gets a hash, which has changed between versions.
    let is_cut_name = |path: &PathBuf| {
        path.file_name().is_some_and(|other| {
            other
                .as_encoded_bytes()
                .starts_with(&name.as_bytes()[..LONGEST])
        })
    };
    (name.len() > LONGEST)
        .then(|| entries(&projects).find(is_cut_name))
        .flatten()
        .unwrap_or_else(|| projects.join(&name))
}

#[cfg(test)]
mod tests;
