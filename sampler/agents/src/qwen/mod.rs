//! Qwen Code, as observed on 0.24.4. It runs as three processes, of which the innermost does the
//! work.

mod chat;
mod hooks;
mod tools;

use std::path::{Path, PathBuf};

use pitlane_core::agent::{Description, Role, Variables};
use pitlane_core::host::Host;
use pitlane_core::process::{Invocation, Process};
use pitlane_core::reading::Task;
use pitlane_core::session::LogRef;
use pitlane_core::source::{Claim, Feed, LogHead, Registry, Source, Wake};
use pitlane_shared::{Livery, Millis};

use crate::agent::{Archive, KnownAgent, StandIn};
use crate::kit::environment::{expand_home, own_variable};
use crate::kit::files::{changed_files, dashed_name, entries};
use crate::kit::head;
use crate::kit::markers::{MarkerFormat, Markers};
use crate::log::json::Object;
use crate::log::{LogFeed, Parser};

pub static AGENT: KnownAgent = KnownAgent {
    description: &DESCRIPTION,
    source: &Qwen,
    archive: &Qwen,
    hooks: &hooks::QwenHooks,
    answering: None,
};

static DESCRIPTION: Description = Description {
    id: "qwen",
    title: "Qwen Code",
    livery: Livery::new(0xb6e34d, 0x6f9414, 0b0101_0100_0010_1010),
    tested_version: "0.24.4",
    role,
    resume: Some("qwen --resume"),
    home_variable: Some(HOME_VARIABLE),
    home,
    watched: &[(MARKERS.folder, 0), (PROJECTS, 2)],
    variables: &[HOME_VARIABLE, RUNTIME_VARIABLE],
    asking_title: Some("✳"),
    next_turn_ms: 300,
    // No dialog shows for as long as a hook waits for an answer.
    answering: None,
    ..Description::PLAIN
};

static MARKERS: MarkerFormat = MarkerFormat {
    agent: &DESCRIPTION,
    folder: "sessions",
    pid_key: "pid",
    read: read_marker,
    // It also leaves one when its terminal is closed.
    exit_if_left: None,
};

const HOME_VARIABLE: &str = "QWEN_HOME";
/// It names another folder for `projects` to be in.
const RUNTIME_VARIABLE: &str = "QWEN_RUNTIME_DIR";
const PROJECTS: &str = "projects";
const NOT_SESSIONS: &[&str] = &[
    "auth",
    "board",
    "channel",
    "extensions",
    "hooks",
    "mcp",
    "sandbox",
    "serve",
    "sessions",
    "update",
    "--help",
    "--list-extensions",
    "--version",
    "-h",
    "-l",
    "-v",
];

fn role(command: &Invocation) -> Option<Role> {
    let command = command.after(&["--debug", "--yolo", "-d", "-y"]);
    let is_session = command.runs("qwen", "qwen-code") && !command.has_any(NOT_SESSIONS);
    is_session.then_some(Role::Session)
}

fn home(user_home: &Path, variables: Variables) -> Option<PathBuf> {
    let chosen = variables(HOME_VARIABLE).map(|folder| expand_home(&folder, user_home));
    Some(chosen.unwrap_or_else(|| user_home.join(".qwen")))
}

/// Where a process keeps the logs of the sessions in `cwd`.
fn chat_folder(process: &Process, home: &Path, cwd: &str) -> PathBuf {
    let user_home = process.user_home.as_deref().unwrap_or(home);
    let chosen = process.variable(RUNTIME_VARIABLE);
    let runtime = chosen.map_or(home.to_owned(), |folder| {
        Path::new(cwd).join(expand_home(folder, user_home))
    });
    runtime.join(PROJECTS).join(dashed_name(cwd)).join("chats")
}

/// The marker also holds a secret, which is never kept.
fn read_marker(marker: &Object, process: &Process, home: &Path) -> Option<Claim> {
    let id = marker.get("sessionId").plain_id()?;
    let cwd = marker.get("cwd").text()?;
    let log = chat_folder(process, home, &cwd).join(format!("{id}.jsonl"));
    Some(Claim {
        session_id: Some(id.into_owned()),
        cwd: Some(cwd.into_owned()),
        log: Some(log.into()),
        ..Claim::default()
    })
}

/// `subagents/<session>`, beside `chats/<session>.jsonl`.
fn subagent_folder(log: &Path) -> Option<PathBuf> {
    let project = log.parent()?.parent()?;
    Some(project.join("subagents").join(log.file_stem()?))
}

struct Qwen;

impl Source for Qwen {
    fn logs_of(
        &self,
        process: &Process,
        home: &Path,
        since: Millis,
        _host: &dyn Host,
    ) -> Vec<LogHead> {
        let cwd = process.cwd.as_deref().unwrap_or(home);
        changed_files(&chat_folder(process, home, &cwd.to_string_lossy()), since)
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
        Box::new(LogFeed::new(log.path.clone(), || Qwen.parser()))
    }

    /// Such a log is named `agent-<type>-<call>.jsonl`.
    fn subagent_logs(&self, parent: &LogRef, task: &Task) -> Vec<LogRef> {
        let ending = format!("-{}.jsonl", task.id);
        let folder = subagent_folder(&parent.path).unwrap_or_default();
        let logs = entries(&folder).filter(|log| log.to_string_lossy().ends_with(&ending));
        logs.map(LogRef::from).collect()
    }

    fn registry(&self, host: &'static dyn Host, _wake: Wake) -> Option<Box<dyn Registry>> {
        Some(Box::new(Markers::new(&MARKERS, host)))
    }
}

impl Archive for Qwen {
    fn parser(&self) -> Box<dyn Parser> {
        Box::<chat::Chat>::default()
    }

    fn log_folders(&self, home: &Path) -> Vec<PathBuf> {
        let chosen = own_variable(RUNTIME_VARIABLE).map(|folder| Path::new(&folder).join(PROJECTS));
        std::iter::once(home.join(PROJECTS)).chain(chosen).collect()
    }

    fn subagent_folders(&self, log: &Path) -> Vec<PathBuf> {
        subagent_folder(log).into_iter().collect()
    }

    fn own_words(&self) -> &'static [&'static str] {
        tools::OWN_WORDS
    }

    fn redact(&self, text: &str, stand_in: StandIn) -> Option<String> {
        chat::redact(text, stand_in)
    }
}
