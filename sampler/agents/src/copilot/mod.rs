//! GitHub Copilot CLI, as observed on 1.0.102. Each session has a folder, `session-state/<id>`.

mod events;
mod folder;
mod tabs;
mod usage;

use std::path::{Path, PathBuf};

use pitlane_core::agent::{Description, Role, Variables};
use pitlane_core::host::Host;
use pitlane_core::process::{Invocation, Process};
use pitlane_core::reading::Task;
use pitlane_core::session::LogRef;
use pitlane_core::source::{Feed, LogHead, Registry, Source, Wake};
use pitlane_shared::{Livery, Millis};

use self::events::Events;
use self::folder::{LOG, SESSIONS, SessionFeed};
use crate::agent::{Archive, KnownAgent};
use crate::hooks::NoHooks;
use crate::kit::files::{entries, modified_at};
use crate::kit::head;
use crate::log::{LogFeed, Parser};

pub static AGENT: KnownAgent = KnownAgent {
    description: &DESCRIPTION,
    source: &Copilot,
    archive: &Copilot,
    hooks: &NoHooks,
    answering: None,
};

static DESCRIPTION: Description = Description {
    id: "copilot",
    title: "Copilot CLI",
    livery: Livery::new(0xf78cc6, 0xb03a7c, 0b1111_0000_0000_1111),
    tested_version: "1.0.102",
    role,
    resume: Some("copilot --resume="),
    home_variable: Some(HOME_VARIABLE),
    home,
    watched: &[("", 0)],
    watched_with_log: &[""],
    variables: &[HOME_VARIABLE],
    logs_its_requests: true,
    next_turn_ms: 600,
    // Its hook fires for calls that need no approval too, and no dialog shows while it waits.
    answering: None,
    ..Description::PLAIN
};

const HOME_VARIABLE: &str = "COPILOT_HOME";
/// With those of AWS's program of the same name.
const NOT_SESSIONS: &[&str] = &[
    "app",
    "completion",
    "config",
    "deploy",
    "env",
    "help",
    "init",
    "instruction",
    "job",
    "login",
    "lsp",
    "mcp",
    "memories",
    "pipeline",
    "plugin",
    "run",
    "sandbox",
    "secret",
    "sessions",
    "skill",
    "storage",
    "svc",
    "task",
    "update",
    "version",
    "--binary-version",
    "--help",
    "--version",
    "-h",
    "-v",
];

fn role(command: &Invocation) -> Option<Role> {
    let is_session = command.runs("copilot", "copilot") && !command.has_any(NOT_SESSIONS);
    is_session.then_some(Role::Session)
}

fn home(user_home: &Path, variables: Variables) -> Option<PathBuf> {
    let chosen = variables(HOME_VARIABLE).map(PathBuf::from);
    Some(chosen.unwrap_or_else(|| user_home.join(".copilot")))
}

struct Copilot;

impl Source for Copilot {
    /// A one-shot run is not among the open sessions, and a resumed one has no lock until its next
    /// prompt.
    fn logs_of(
        &self,
        _process: &Process,
        home: &Path,
        since: Millis,
        _host: &dyn Host,
    ) -> Vec<LogHead> {
        let open = tabs::open_sessions(home);
        let head_of = |folder: PathBuf| {
            let log = folder.join(LOG);
            let opened = open.iter().find(|session| folder.ends_with(&session.id));
            let opened_at = opened.map(|session| session.opened_at);
            let modified_at = modified_at(&log).max(opened_at).filter(|&at| at >= since)?;
            Some(LogHead {
                modified_at,
                ..self.head(&log)?
            })
        };
        entries(&home.join(SESSIONS)).filter_map(head_of).collect()
    }

    fn head(&self, path: &Path) -> Option<LogHead> {
        if !self.is_log(path) {
            return None;
        }
        head::read(path, self.parser())
    }

    fn open(&self, log: &LogRef) -> Box<dyn Feed> {
        let Some(subagent) = log.session.clone() else {
            return Box::new(SessionFeed::new(log.path.clone()));
        };
        let new_parser = move || -> Box<dyn Parser> { Box::new(Events::of_subagent(&subagent)) };
        Box::new(LogFeed::new(log.path.clone(), new_parser))
    }

    /// A subagent's records are in its session's log, under its id.
    fn subagent_logs(&self, parent: &LogRef, task: &Task) -> Vec<LogRef> {
        vec![LogRef {
            path: parent.path.clone(),
            session: Some(task.id.clone()),
        }]
    }

    fn store_of(&self, changed: &Path) -> Option<PathBuf> {
        folder::log_beside(changed)
    }

    fn registry(&self, host: &'static dyn Host, _wake: Wake) -> Option<Box<dyn Registry>> {
        Some(Box::new(tabs::Tabs::new(&DESCRIPTION, host)))
    }
}

impl Archive for Copilot {
    fn parser(&self) -> Box<dyn Parser> {
        Box::<Events>::default()
    }

    fn log_folders(&self, home: &Path) -> Vec<PathBuf> {
        vec![home.join(SESSIONS)]
    }

    fn subagent_folders(&self, _log: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    fn is_log(&self, path: &Path) -> bool {
        path.ends_with(LOG)
    }

    fn titles(&self, home: &Path) -> Vec<(String, String)> {
        let titled = |folder: PathBuf| {
            let id = folder.file_name()?.to_str()?;
            Some((id.to_owned(), folder::title(&folder)?))
        };
        entries(&home.join(SESSIONS)).filter_map(titled).collect()
    }

    fn own_words(&self) -> &'static [&'static str] {
        &[
            "ask_user",
            "bash",
            "create",
            "edit",
            "exit_plan_mode",
            "glob",
            "grep",
            "sql",
            "task",
            "view",
        ]
    }

    fn own_keys(&self) -> &'static [&'static str] {
        &[
            "copilotVersion",
            "executionMode",
            "newModel",
            "selectedModel",
        ]
    }
}
