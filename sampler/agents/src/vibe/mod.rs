//! Mistral Vibe, as observed on 3.0.2. Its terminal's process starts a server, which is the agent.

mod feed;
mod journal;
mod older;
mod store;

use std::io;
use std::path::{Path, PathBuf};

use pitlane_core::agent::{Description, Role, Variables};
use pitlane_core::event::Sink;
use pitlane_core::host::Host;
use pitlane_core::process::{Invocation, Process};
use pitlane_core::reading::Task;
use pitlane_core::session::LogRef;
use pitlane_core::source::{Claim, Feed, Registry, Source, Wake};
use pitlane_core::text::is_plain_id;
use pitlane_shared::{Exit, Livery};

use self::feed::StoreFeed;
use self::journal::Journal;
use self::store::{CURRENT, JOURNALS};
use crate::agent::{Archive, KnownAgent};
use crate::hooks::NoHooks;
use crate::kit::environment::expand_home;
use crate::kit::files::entries;
use crate::kit::markers::{MarkerFormat, Markers};
use crate::log::json::Object;
use crate::log::{Parser, parse_document};

pub static AGENT: KnownAgent = KnownAgent {
    description: &DESCRIPTION,
    source: &Vibe,
    archive: &Vibe,
    hooks: &NoHooks,
    answering: None,
};

static DESCRIPTION: Description = Description {
    id: "vibe",
    title: "Mistral Vibe",
    livery: Livery::new(0x78d67c, 0x2f8a3a, 0b1100_1100_1100_1100),
    tested_version: "3.0.2",
    role,
    resume: Some("vibe --resume"),
    home_variable: Some(HOME_VARIABLE),
    home,
    watched: &[(MARKERS.folder, 0), (STORES, 0)],
    watched_with_log: &["", JOURNALS],
    variables: &[HOME_VARIABLE],
    logs_its_requests: true,
    next_turn_ms: 400,
    // Its hooks cannot allow.
    answering: None,
    ..Description::PLAIN
};

static MARKERS: MarkerFormat = MarkerFormat {
    agent: &DESCRIPTION,
    folder: "logs/session/active",
    pid_key: "process_id",
    read: read_marker,
    exit_if_left: Some(Exit::Crashed),
};

const HOME_VARIABLE: &str = "VIBE_HOME";
const SESSIONS: &str = "logs/session";
const STORES: &str = "logs/session/unified";

fn role(command: &Invocation) -> Option<Role> {
    command
        .runs("vibe-app-server", "vibe")
        .then_some(Role::Session)
}

fn home(user_home: &Path, variables: Variables) -> Option<PathBuf> {
    let chosen = variables(HOME_VARIABLE).map(|folder| expand_home(&folder, user_home));
    Some(chosen.unwrap_or_else(|| user_home.join(".vibe")))
}

fn read_marker(marker: &Object, _process: &Process, home: &Path) -> Option<Claim> {
    // The others are subagents', such as `child-1f01`, and those of chores, such as
    // `process-output-cleanup`.
    let id = marker.get("session_id").text().filter(|id| is_uuid(id))?;
    Some(Claim {
        log: Some(home.join(STORES).join(id.as_ref()).join(CURRENT).into()),
        session_id: Some(id.into_owned()),
        ..Claim::default()
    })
}

fn is_uuid(id: &str) -> bool {
    const UUID_LENGTH: usize = 36;
    let is_allowed = |byte: u8| byte.is_ascii_hexdigit() || byte == b'-';
    id.len() == UUID_LENGTH && id.bytes().all(is_allowed)
}

/// All of a session of either form, as one record for `Journal`.
fn as_one_record(log: &Path) -> io::Result<String> {
    if log.ends_with(CURRENT) {
        store::as_one_record(log)
    } else {
        older::as_one_record(log)
    }
}

struct Vibe;

impl Source for Vibe {
    fn open(&self, log: &LogRef) -> Box<dyn Feed> {
        Box::new(StoreFeed::new(log.path.clone()))
    }

    fn subagent_logs(&self, parent: &LogRef, task: &Task) -> Vec<LogRef> {
        let folder = parent.path.parent().filter(|_| is_plain_id(&task.id));
        let log = folder.map(|folder| folder.with_file_name(&task.id).join(CURRENT));
        log.into_iter().map(LogRef::from).collect()
    }

    fn store_of(&self, changed: &Path) -> Option<PathBuf> {
        store::log_of(changed)
    }

    fn registry(&self, host: &'static dyn Host, _wake: Wake) -> Option<Box<dyn Registry>> {
        Some(Box::new(Markers::new(&MARKERS, host)))
    }
}

impl Archive for Vibe {
    fn parser(&self) -> Box<dyn Parser> {
        Box::<Journal>::default()
    }

    /// The folders beside these hold its plugins and its locks.
    fn log_folders(&self, home: &Path) -> Vec<PathBuf> {
        let older =
            entries(&home.join(SESSIONS)).filter(|folder| folder.join(older::MESSAGES).is_file());
        older.chain([home.join(STORES)]).collect()
    }

    fn subagent_folders(&self, log: &Path) -> Vec<PathBuf> {
        store::subagent_folders(log)
    }

    fn is_log(&self, path: &Path) -> bool {
        path.ends_with(CURRENT) || older::is_log(path)
    }

    fn replay(&self, log: &LogRef, out: &mut dyn Sink) -> io::Result<()> {
        parse_document(&as_one_record(&log.path)?, self.parser(), out)
    }

    fn session_at(&self, file: &Path) -> Option<LogRef> {
        let names = [CURRENT, older::META, older::MESSAGES];
        let is_usable = |log: &PathBuf| log.is_file() && self.is_log(log);
        let beside = if names.iter().any(|name| file.ends_with(name)) {
            names
                .map(|name| file.with_file_name(name))
                .into_iter()
                .find(is_usable)
        } else {
            None
        };
        let log = beside.or_else(|| store::log_of(file).filter(is_usable));
        log.map(LogRef::from)
    }

    fn export(&self, log: &LogRef) -> io::Result<serde_json::Value> {
        Ok(serde_json::from_str(&as_one_record(&log.path)?)?)
    }

    fn own_words(&self) -> &'static [&'static str] {
        journal::OWN_WORDS
    }

    fn own_keys(&self) -> &'static [&'static str] {
        &[
            "end_time",
            "generationStatus",
            "model_name",
            "op",
            "start_time",
            "titleSource",
        ]
    }
}
