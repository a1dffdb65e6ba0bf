//! opencode, as observed on 1.19.5. All its sessions are in one store, whose rows change in place.

mod answers;
mod conversation;
mod database;
mod export;
mod files;
pub mod folders;
mod hooks;
mod messages;
mod product;
mod store;
mod tools;
mod window;

use std::io;
use std::path::{Path, PathBuf};

use pitlane_core::agent::{AnsweringLimits, Description};
use pitlane_core::event::Sink;
use pitlane_core::host::Host;
use pitlane_core::process::Process;
use pitlane_core::reading::{Reading, Task};
use pitlane_core::session::{LogRef, Sighting};
use pitlane_core::source::{Feed, LogHead, Source};
use pitlane_core::text::one_line;
use pitlane_shared::{Livery, Millis};

use self::conversation::Conversation;
pub use self::product::Product;
use self::store::{SessionRow, Store};
use crate::agent::{Archive, KnownAgent, StandIn};
use crate::kit::files::entries;
use crate::log::Parser;

pub static AGENT: KnownAgent = KnownAgent {
    description: &DESCRIPTION,
    source: &OPENCODE,
    archive: &OPENCODE,
    hooks: &OPENCODE,
    answering: Some(&OPENCODE),
};

static OPENCODE: Product = Product {
    name: "opencode",
    package: "opencode-ai",
    not_sessions: &[],
    database_variable: "OPENCODE_DB",
    config_variable: "OPENCODE_CONFIG",
    major_versions: 0..7,
    plugin: concat!("const AGENT = \"opencode\";\n", include_str!("plugin.js")),
    answers: concat!("const AGENT = \"opencode\";\n", include_str!("answers.js")),
};

static DESCRIPTION: Description = Description {
    id: "opencode",
    title: "opencode",
    livery: Livery::new(0x35d0c0, 0x14857b, 0b0101_0100_0000_0000),
    tested_version: "1.19.5",
    role: |command| OPENCODE.role(command),
    resume: Some("opencode --session"),
    home_variable: Some(folders::DATA.variable),
    home: |user_home, variables| Some(folders::DATA.path(&OPENCODE, user_home, variables)),
    watched: &[("", 0)],
    variables: &[
        folders::DATA.variable,
        folders::CONFIG.variable,
        folders::CACHE.variable,
        OPENCODE.database_variable,
        OPENCODE.config_variable,
    ],
    next_turn_ms: 300,
    interrupts_as_it_leaves: true,
    answering: Some(AnsweringLimits {
        without_line: "This session has not loaded Pitlane's plugin for answers, or has had no \
            turn since. It loads at opencode's next start.",
        without_offer: "opencode takes this only in its terminal.",
    }),
    ..Description::PLAIN
};

/// A subagent's session can be made so long before its call is seen to start.
const EARLY_SESSION_MS: Millis = 2000;

impl Source for Product {
    fn logs_of(
        &self,
        process: &Process,
        home: &Path,
        since: Millis,
        _host: &dyn Host,
    ) -> Vec<LogHead> {
        let stores = match process.variable(self.database_variable) {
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
        window::assume(self, reading, session, host)
    }

    /// A subagent's session is titled after its call.
    fn subagent_logs(&self, parent: &LogRef, task: &Task) -> Vec<LogRef> {
        let since = task.started_at - EARLY_SESSION_MS;
        let mut sessions = store_at(&parent.path).sessions(since).unwrap_or_default();
        sessions.retain(|session| {
            session.parent == parent.session && is_titled_after(&session.title, task)
        });
        sessions.sort_by_key(|session| (session.created_at - task.started_at).abs());
        let log_of = |session| head_of(session, &parent.path).log;
        sessions.into_iter().map(log_of).collect()
    }

    fn store_of(&self, changed: &Path) -> Option<PathBuf> {
        let name = changed.file_name()?.to_str()?.trim_end_matches("-wal");
        let is_database = name.starts_with(self.name) && name.ends_with(".db");
        is_database.then(|| changed.with_file_name(name))
    }
}

impl Archive for Product {
    fn parser(&self) -> Box<dyn Parser> {
        Box::new(export::Export {
            major_versions: self.major_versions.clone(),
        })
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

    fn session_at(&self, file: &Path) -> Option<LogRef> {
        files::session_at(file)
    }

    fn export(&self, log: &LogRef) -> io::Result<serde_json::Value> {
        let session = log.session.as_deref().unwrap_or_default();
        let stored = store_at(&log.path).read(session, 0)?;
        Ok(export::of(&stored.ok_or(io::ErrorKind::NotFound)?))
    }

    fn own_words(&self) -> &'static [&'static str] {
        tools::OWN_WORDS
    }

    fn redact(&self, text: &str, _stand_in: StandIn) -> Option<String> {
        messages::redact(text)
    }

    fn read_rows(&self, rows: &str) -> Option<Reading> {
        Some(conversation::read_rows(rows))
    }

    fn replay(&self, log: &LogRef, out: &mut dyn Sink) -> io::Result<()> {
        let Some(session) = &log.session else {
            return crate::log::read_whole(&log.path, self.parser(), out);
        };
        conversation::replay(store_at(&log.path).as_ref(), session, out)
    }
}

/// As in `Review the tests (@general subagent)`.
fn is_titled_after(title: &str, task: &Task) -> bool {
    let description = title.rsplit_once(" (@").map_or(title, |(start, _)| start);
    one_line(description) == task.title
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
