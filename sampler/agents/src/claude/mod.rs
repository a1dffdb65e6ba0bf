//! Claude Code. None of its files is a documented interface; these rules were observed on 2.1.358.

mod answers;
mod command;
mod folders;
mod hooks;
mod plugin;
mod registry;
pub mod rehearsal;
mod tasks;
mod team;
mod tools;
mod transcript;
mod typed;
mod usage;
mod window;
mod workflow;

use std::path::{Path, PathBuf};

use pitlane_core::agent::{AnsweringLimits, Description, Variables};
use pitlane_core::event::TaskKind;
use pitlane_core::host::Host;
use pitlane_core::process::Process;
use pitlane_core::reading::{Reading, Task};
use pitlane_core::session::{LogRef, Sighting};
use pitlane_core::source::{Feed, LogHead, Registry, Source, Wake};
use pitlane_core::text::is_plain_id;
use pitlane_shared::{Livery, Millis};

use crate::agent::{Archive, KnownAgent, StandIn};
use crate::kit::files::{self, changed_files};
use crate::kit::head;
use crate::log::json::Object;
use crate::log::{LogFeed, Parser};

pub static AGENT: KnownAgent = KnownAgent {
    description: &DESCRIPTION,
    source: &Claude,
    archive: &Claude,
    hooks: &hooks::ClaudeHooks,
    answering: Some(&answers::ClaudeAnswers),
};

static DESCRIPTION: Description = Description {
    id: "claude",
    title: "Claude Code",
    livery: Livery::new(0xf08a5d, 0xb4502a, 0b0000_0000_0000_0000),
    tested_version: "2.1.358",
    role: command::role,
    resume: Some("claude --resume"),
    attach: Some("claude attach"),
    home_variable: Some(HOME_VARIABLE),
    home,
    watched: &[("sessions", 0), ("projects", 1)],
    unhurried: &["projects"],
    variables: &[
        HOME_VARIABLE,
        window::MODEL_VARIABLE,
        window::NO_MILLION_VARIABLE,
    ],
    // Its registry stays busy from one turn to the next.
    next_turn_ms: 0,
    answering: Some(AnsweringLimits {
        without_line: "This session has not loaded Pitlane's plugin: /reload-plugins does that. A \
            headless run cannot be answered.",
        without_offer: "Claude Code takes this only in its terminal, as it does all that a \
            background subagent asks.",
    }),
    ..Description::PLAIN
};

const HOME_VARIABLE: &str = "CLAUDE_CONFIG_DIR";
const SUBAGENTS: &str = "subagents";
const MAX_META_BYTES: u64 = 1 << 16;

fn home(user_home: &Path, variables: Variables) -> Option<PathBuf> {
    let chosen = variables(HOME_VARIABLE).map(PathBuf::from);
    Some(chosen.unwrap_or_else(|| user_home.join(".claude")))
}

struct Claude;

impl Source for Claude {
    fn logs_of(
        &self,
        process: &Process,
        home: &Path,
        since: Millis,
        _host: &dyn Host,
    ) -> Vec<LogHead> {
        let cwd = process.cwd.as_deref().unwrap_or(home);
        let folder = folders::project_folder(home, &cwd.to_string_lossy());
        changed_files(&folder, since)
            .filter_map(|path| self.head(&path))
            .collect()
    }

    fn head(&self, path: &Path) -> Option<LogHead> {
        let id = folders::session_of(path)?;
        // Versions before 2.1 put subagents' logs beside the main ones.
        if id.starts_with("agent-") {
            return None;
        }
        let mut head = head::read(path, self.parser())?;
        // A fork starts with lines copied from another session.
        head.session_id = Some(id.to_owned());
        Some(head)
    }

    fn open(&self, log: &LogRef) -> Box<dyn Feed> {
        let path = log.path.clone();
        if workflow::is_journal(&path) {
            return Box::new(LogFeed::new(path, || Box::new(workflow::Journal)));
        }
        Box::new(LogFeed::new(path, || Claude.parser()))
    }

    fn assumed_window(
        &self,
        reading: &Reading,
        session: &Sighting,
        host: &dyn Host,
    ) -> Option<u64> {
        window::assume(reading, session, host)
    }

    fn subagent_logs(&self, parent: &LogRef, task: &Task) -> Vec<LogRef> {
        let log = subagent_log(&parent.path, task);
        log.into_iter().map(LogRef::from).collect()
    }

    fn registry(&self, host: &'static dyn Host, _wake: Wake) -> Option<Box<dyn Registry>> {
        Some(Box::new(registry::SessionFiles::new(host)))
    }
}

impl Archive for Claude {
    fn parser(&self) -> Box<dyn Parser> {
        Box::<transcript::Transcript>::default()
    }

    fn log_folders(&self, home: &Path) -> Vec<PathBuf> {
        vec![home.join("projects")]
    }

    fn is_log(&self, path: &Path) -> bool {
        folders::session_of(path).is_some() && !workflow::is_journal(path)
    }

    fn window_of(&self, model: &str) -> Option<u64> {
        window::of_model(model)
    }

    fn parent_of(&self, log: &Path) -> Option<String> {
        team::lead_of(log)
    }

    fn own_words(&self) -> &'static [&'static str] {
        tools::OWN_WORDS
    }

    fn redact(&self, text: &str, stand_in: StandIn) -> Option<String> {
        transcript::redact(text, stand_in)
    }
}

fn subagent_log(parent: &Path, task: &Task) -> Option<PathBuf> {
    // Subagents at every depth have their logs in one folder.
    let folder = match parent.parent() {
        Some(folder) if folder.ends_with(SUBAGENTS) => folder.to_owned(),
        _ => parent.with_extension("").join(SUBAGENTS),
    };
    if task.kind == TaskKind::Workflow {
        workflow::journal(&folder, &task.id)
    } else if workflow::is_journal(parent) {
        workflow::log_of_agent(parent, &task.id)
    } else if is_plain_id(&task.alias) {
        Some(folder.join(format!("agent-{}.jsonl", task.alias)))
    } else if task.alias.contains('@') {
        team::log_of(&task.alias, parent, task.started_at)
    } else {
        // A subagent that is waited for is named in the transcript only when it has finished.
        changed_files(&folder, task.started_at).find_map(|meta| log_started_by(&task.id, &meta))
    }
}

/// The log that a subagent's `.meta.json` belongs to, if the call with this id started it.
fn log_started_by(call_id: &str, meta: &Path) -> Option<PathBuf> {
    let stem = meta.to_str()?.strip_suffix(".meta.json")?;
    let text = files::read_small(meta, MAX_META_BYTES)?;
    let is_its_call = Object::parse(&text).ok()?.text("toolUseId") == call_id;
    is_its_call.then(|| PathBuf::from(format!("{stem}.jsonl")))
}

#[cfg(test)]
mod tests;
