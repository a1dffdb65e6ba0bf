//! Codex, as observed on 0.177.3. By default a shared daemon runs every thread, and the program in
//! the terminal only shows one.

mod answers;
mod command;
mod daemon;
mod dialogue;
mod folders;
mod holders;
mod hooks;
mod items;
mod locks;
mod protocol;
mod rollout;
mod threads;
mod titles;
mod tools;
mod usage;

use std::path::{Path, PathBuf};

use pitlane_core::agent::{AnsweringLimits, Description, Role, Variables};
use pitlane_core::host::Host;
use pitlane_core::process::Process;
use pitlane_core::reading::Task;
use pitlane_core::session::LogRef;
use pitlane_core::source::{Feed, LogHead, Registry, Source, Wake};
use pitlane_shared::{Livery, Millis};

use self::folders::{SESSIONS, find_rollout, recent_day_folders, recent_days_around, thread_of};
use crate::agent::{Archive, KnownAgent, StandIn};
use crate::kit::files::changed_files;
use crate::kit::head;
use crate::log::{LogFeed, Parser};

pub static AGENT: KnownAgent = KnownAgent {
    description: &DESCRIPTION,
    source: &Codex,
    archive: &Codex,
    hooks: &hooks::CodexHooks,
    answering: Some(&answers::CodexAnswers),
};

static DESCRIPTION: Description = Description {
    id: "codex",
    title: "Codex",
    livery: Livery::new(0xdfe6f0, 0x8793a6, 0b0000_0000_0000_1111),
    tested_version: "0.177.3",
    role: |command| command::is_session(command).then_some(Role::Session),
    resume: Some("codex resume"),
    home_variable: Some(HOME_VARIABLE),
    home,
    watched: &[(locks::FOLDER, 0), (SESSIONS, 3)],
    variables: &[HOME_VARIABLE, THREAD_VARIABLE],
    asking_title: Some("Action Required"),
    thread_variable: Some(THREAD_VARIABLE),
    next_turn_ms: 400,
    answering: Some(AnsweringLimits {
        without_line: "This session does not run in Codex's daemon, which is the only way to \
            answer it.",
        without_offer: "Codex takes this kind of request only in its terminal.",
    }),
    ..Description::PLAIN
};

const HOME_VARIABLE: &str = "CODEX_HOME";
/// So much of the end of the index has the titles of some 30,000 sessions.
const MAX_INDEX_BYTES: u64 = 4 << 20;
const THREAD_VARIABLE: &str = "CODEX_THREAD_ID";

fn home(user_home: &Path, variables: Variables) -> Option<PathBuf> {
    let chosen = variables(HOME_VARIABLE).map(PathBuf::from);
    Some(chosen.unwrap_or_else(|| user_home.join(".codex")))
}

struct Codex;

impl Source for Codex {
    /// A thread that is resumed in an older day's folder is found when it next changes.
    fn logs_of(
        &self,
        _process: &Process,
        home: &Path,
        since: Millis,
        _host: &dyn Host,
    ) -> Vec<LogHead> {
        recent_day_folders(&home.join(SESSIONS))
            .flat_map(|day| changed_files(&day, since))
            .filter_map(|path| self.head(&path))
            .collect()
    }

    fn head(&self, path: &Path) -> Option<LogHead> {
        thread_of(path)?;
        head::read(path, self.parser())
    }

    fn open(&self, log: &LogRef) -> Box<dyn Feed> {
        Box::new(LogFeed::new(log.path.clone(), || Codex.parser()))
    }

    fn subagent_logs(&self, parent: &LogRef, task: &Task) -> Vec<LogRef> {
        let day_of_parent = parent.path.parent().map(Path::to_owned);
        let days = recent_days_around(&parent.path).chain(day_of_parent);
        let rollout = find_rollout(days, &task.id);
        rollout.into_iter().map(LogRef::from).collect()
    }

    fn registry(&self, host: &'static dyn Host, wake: Wake) -> Option<Box<dyn Registry>> {
        Some(Box::new(locks::WriterLocks::new(host, wake)))
    }
}

impl Archive for Codex {
    fn parser(&self) -> Box<dyn Parser> {
        Box::<rollout::Rollout>::default()
    }

    fn log_folders(&self, home: &Path) -> Vec<PathBuf> {
        vec![home.join(SESSIONS), home.join("archived_sessions")]
    }

    fn subagent_folders(&self, log: &Path) -> Vec<PathBuf> {
        recent_days_around(log).collect()
    }

    fn is_log(&self, path: &Path) -> bool {
        let name = path.to_string_lossy();
        name.ends_with(".jsonl") || name.ends_with(".jsonl.zst")
    }

    fn titles(&self, home: &Path) -> Vec<(String, String)> {
        let mut found = Vec::new();
        titles::read(home, MAX_INDEX_BYTES, |id, title| {
            found.push((id.to_owned(), title.text().unwrap_or_default().into_owned()));
        });
        found
    }

    fn own_words(&self) -> &'static [&'static str] {
        tools::OWN_WORDS
    }

    fn redact(&self, text: &str, stand_in: StandIn) -> Option<String> {
        rollout::redact(text, stand_in)
    }
}

#[cfg(test)]
mod registry_tests;
#[cfg(test)]
mod tests;
