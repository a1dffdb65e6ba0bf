//! opencode, as observed on 1.19.5. All its sessions are in one store, whose rows change in place.

mod conversation;
mod database;
mod files;
mod folders;
mod hooks;
mod tools;
mod window;

use std::io;
use std::path::{Path, PathBuf};

use pitlane_core::agent::Description;
use pitlane_core::event::Sink;
use pitlane_core::host::Host;
use pitlane_core::process::{Invocation, Process};
use pitlane_core::reading::Reading;
use pitlane_core::session::{LogRef, Sighting};
use pitlane_core::source::{Feed, LogHead, Source};
use pitlane_shared::Millis;

use self::conversation::{Conversation, SessionRow, Store};
use crate::agent::{Archive, KnownAgent};
use crate::kit::files::entries;
use crate::log::{NoLines, Parser};

pub static AGENT: KnownAgent = KnownAgent {
    description: &DESCRIPTION,
    source: &Opencode,
    archive: &Opencode,
    hooks: &hooks::OpencodeHooks,
};

static DESCRIPTION: Description = Description {
    id: "opencode",
    title: "opencode",
    is_session,
    resume: Some("opencode --session"),
    home: |user_home, variables| Some(folders::DATA.path(user_home, variables)),
    watched: &[("", 0)],
    variables: &[
        folders::DATA.variable,
        folders::CONFIG.variable,
        folders::CACHE.variable,
        DATABASE_VARIABLE,
        window::CONFIG_FILE_VARIABLE,
    ],
    asking_title: None,
    thread_variable: None,
    may_post_several_sessions: false,
};

const DATABASE_VARIABLE: &str = "OPENCODE_DB";
const NOT_SESSIONS: &[&str] = &[
    "agent",
    "attach",
    "auth",
    "completion",
    "db",
    "debug",
    "export",
    "github",
    "import",
    "mcp",
    "models",
    "providers",
    "serve",
    "session",
    "stats",
    "uninstall",
    "upgrade",
    "web",
    "x",
    "--help",
    "--version",
    "-h",
    "-v",
];

fn is_session(command: &Invocation) -> bool {
    let is_opencode = ["opencode", ".opencode"]
        .iter()
        .any(|name| command.runs(name, "opencode-ai"));
    is_opencode && !command.starts_with_any(NOT_SESSIONS)
}

struct Opencode;

impl Source for Opencode {
    fn logs_of(
        &self,
        process: &Process,
        home: &Path,
        since: Millis,
        _host: &dyn Host,
    ) -> Vec<LogHead> {
        let stores = match process.variable(DATABASE_VARIABLE) {
            Some(chosen) => vec![home.join(chosen)],
            None => self.stores(home),
        };
        let mut heads = Vec::new();
        for store in stores {
            let sessions = store_at(&store).sessions(since).unwrap_or_default();
            let main_sessions = sessions
                .into_iter()
                .filter(|session| session.parent.is_none());
            heads.extend(main_sessions.map(|session| head_of(session, &store)));
        }
        heads
    }

    /// No file is one session's.
    fn head(&self, _path: &Path) -> Option<LogHead> {
        None
    }

    fn open(&self, log: &LogRef) -> Box<dyn Feed> {
        let session = log.session.clone().unwrap_or_default();
        Box::new(Conversation::new(store_at(&log.path), session))
    }

    fn assumed_window(
        &self,
        reading: &Reading,
        session: &Sighting,
        host: &dyn Host,
    ) -> Option<u64> {
        window::assume(reading, session, host)
    }

    fn store_of(&self, changed: &Path) -> Option<PathBuf> {
        let name = changed.file_name()?.to_str()?.trim_end_matches("-wal");
        let is_database = name.starts_with("opencode") && name.ends_with(".db");
        is_database.then(|| changed.with_file_name(name))
    }
}

impl Archive for Opencode {
    fn parser(&self) -> Box<dyn Parser> {
        Box::new(NoLines)
    }

    fn stores(&self, home: &Path) -> Vec<PathBuf> {
        let is_database = |path: &PathBuf| self.store_of(path).as_ref() == Some(path);
        let mut stores: Vec<PathBuf> = entries(home).filter(is_database).collect();
        // The files of older versions stay after their sessions have been copied into a database.
        let older_store = home.join("storage");
        if stores.is_empty() && older_store.is_dir() {
            stores.push(older_store);
        }
        stores
    }

    fn sessions_in(&self, store: &Path, since: Millis) -> Option<io::Result<Vec<LogHead>>> {
        if !database::is_database(store) && !store.join("session").is_dir() {
            return None;
        }
        let heads_of = |sessions: Vec<SessionRow>| {
            sessions
                .into_iter()
                .map(|session| head_of(session, store))
                .collect()
        };
        Some(store_at(store).sessions(since).map(heads_of))
    }

    fn read_rows(&self, rows: &str) -> Option<Reading> {
        Some(conversation::read_rows(rows))
    }

    fn replay(&self, log: &LogRef, out: &mut dyn Sink) -> io::Result<()> {
        let session = log.session.as_deref().unwrap_or_default();
        conversation::replay(store_at(&log.path).as_ref(), session, out)
    }
}

fn store_at(path: &Path) -> Box<dyn Store> {
    if path.is_dir() {
        Box::new(files::Files(path.to_owned()))
    } else {
        Box::new(database::Database(path.to_owned()))
    }
}

fn head_of(session: SessionRow, store: &Path) -> LogHead {
    LogHead {
        log: LogRef {
            path: store.to_owned(),
            session: Some(session.id.clone()),
        },
        session_id: Some(session.id),
        cwd: Some(session.directory),
        started_at: session.created_at,
        modified_at: session.updated_at,
    }
}

#[cfg(test)]
mod tests;
