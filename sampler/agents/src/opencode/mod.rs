//! opencode, as observed on 1.19.5. All its sessions are in one store, whose rows change in place.

mod conversation;
mod database;
mod files;

use std::io;
use std::path::{Path, PathBuf};

use pitlane_shared::{Agent, Millis};

#[cfg(any(test, fuzzing))]
pub use self::conversation::read_rows;
use self::conversation::{Conversation, Store};
use super::{Adapter, LogHead, LogRef, Variables};
use crate::files::{entries, read_small};
use crate::hooks::Setup;
use crate::log::json::Object;
use crate::log::{Feed, Parser, Reading};
use crate::paths::{self, Paths};
use crate::process::{Invocation, Process};
use crate::{models, text};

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

pub struct Opencode;

impl Adapter for Opencode {
    fn agent(&self) -> Agent {
        Agent::Opencode
    }

    fn variables(&self) -> &'static [&'static str] {
        &[
            "XDG_DATA_HOME",
            "XDG_CONFIG_HOME",
            "XDG_CACHE_HOME",
            "OPENCODE_DB",
            "OPENCODE_CONFIG",
        ]
    }

    fn home(&self, user_home: &Path, variables: Variables) -> Option<PathBuf> {
        Some(base_folder(
            "XDG_DATA_HOME",
            ".local/share",
            user_home,
            variables,
        ))
    }

    fn is_session(&self, command: &Invocation) -> bool {
        ["opencode", ".opencode"]
            .iter()
            .any(|name| command.runs(name, "opencode-ai"))
            && !command.starts_with_any(NOT_SESSIONS)
    }

    fn trees(&self, home: &Path) -> Vec<(PathBuf, usize)> {
        vec![(home.to_owned(), 0)]
    }

    fn logs_in(&self, home: &Path, process: &Process, since: Millis) -> Vec<LogHead> {
        let stores = process
            .variable("OPENCODE_DB")
            .map_or_else(|| self.stores(home), |chosen| vec![home.join(chosen)]);
        stores
            .iter()
            .flat_map(|store| sessions(store, since, false).unwrap_or_default())
            .collect()
    }

    /// No file is one session's.
    fn head(&self, _path: &Path) -> Option<LogHead> {
        None
    }

    fn stores(&self, home: &Path) -> Vec<PathBuf> {
        let databases: Vec<PathBuf> = entries(home)
            .filter(|path| self.store_of(path).as_ref() == Some(path))
            .collect();
        if databases.is_empty() {
            Vec::from_iter(Some(home.join("storage")).filter(|folder| folder.is_dir()))
        } else {
            databases
        }
    }

    fn store_of(&self, changed: &Path) -> Option<PathBuf> {
        let name = changed.file_name()?.to_str()?.trim_end_matches("-wal");
        (name.starts_with("opencode") && name.ends_with(".db"))
            .then(|| changed.with_file_name(name))
    }

    fn sessions_in(&self, store: &Path, since: Millis) -> Option<io::Result<Vec<LogHead>>> {
        (database::is_database(store) || store.join("session").is_dir())
            .then(|| sessions(store, since, true))
    }

    fn parser(&self) -> fn() -> Box<dyn Parser> {
        || Box::new(super::other::Other)
    }

    fn open(&self, log: &LogRef) -> Box<dyn Feed> {
        Box::new(Conversation::new(
            store_at(&log.path),
            log.session.clone().unwrap_or_default(),
        ))
    }

    fn replay(&self, log: &LogRef, out: &mut dyn crate::log::Sink) -> io::Result<()> {
        conversation::replay(
            store_at(&log.path).as_ref(),
            log.session.as_deref().unwrap_or_default(),
            out,
        )
    }

    fn assumed_window(
        &self,
        reading: &Reading,
        home: Option<&Path>,
        process: Option<&Process>,
    ) -> Option<u64> {
        let model = reading.model.as_deref()?;
        let variables = |name: &str| {
            process.map_or_else(
                || paths::variable(name),
                |process| process.variable(name).map(String::from),
            )
        };
        let user_home = variables(paths::HOME_VARIABLE)
            .map(PathBuf::from)
            .or_else(|| Some(home?.ancestors().nth(3)?.to_owned()))?;
        let in_providers = |providers: Object| {
            let limit = |(_, provider): (_, crate::log::json::Json)| {
                provider
                    .object()
                    .object("models")
                    .object(model)
                    .object("limit")
                    .get("context")
                    .count()
            };
            let own = providers
                .members()
                .filter(|(name, _)| Some(name.as_ref()) == reading.provider.as_deref())
                .find_map(limit);
            own.or_else(|| providers.members().find_map(limit))
                .filter(|&window| window > 0)
        };
        let folders = reading.cwd.iter().map(PathBuf::from).chain([base_folder(
            "XDG_CONFIG_HOME",
            ".config",
            &user_home,
            &variables,
        )]);
        let mut files = variables("OPENCODE_CONFIG")
            .map(PathBuf::from)
            .into_iter()
            .chain(folders.flat_map(|folder| {
                ["opencode.json", "opencode.jsonc"].map(|name| folder.join(name))
            }));
        let configured = files.find_map(|file| {
            in_providers(
                Object::parse(&text::without_comments(&read_small(&file, 1 << 20)?)?)
                    .ok()?
                    .object("provider"),
            )
        });
        let catalogue =
            base_folder("XDG_CACHE_HOME", ".cache", &user_home, &variables).join("models.json");
        configured
            .or_else(|| in_providers(Object::parse(&read_small(&catalogue, 32 << 20)?).ok()?))
            .or_else(|| models::window(model))
    }

    fn resume_command<'a>(&self, session_id: &'a str) -> Option<Vec<&'a str>> {
        Some(vec!["opencode", "--session", session_id])
    }

    fn hook_setup(&self, _home: &Path, paths: &Paths) -> Option<Setup> {
        let file = base_folder("XDG_CONFIG_HOME", ".config", &paths.home, &paths::variable)
            .join("plugins/pitlane.js");
        let next = "opencode loads the plugin at its next start. It first downloads its plugin library, so make that start while online.";
        Some(Setup::Script {
            file,
            source: include_str!("plugin.js"),
            next,
        })
    }
}

/// opencode uses the XDG folders on every system.
fn base_folder(variable: &str, usual: &str, user_home: &Path, variables: Variables) -> PathBuf {
    variables(variable)
        .map_or_else(|| user_home.join(usual), PathBuf::from)
        .join("opencode")
}

fn store_at(path: &Path) -> Box<dyn Store> {
    if path.is_dir() {
        Box::new(files::Files(path.to_owned()))
    } else {
        Box::new(database::Database(path.to_owned()))
    }
}

fn sessions(store: &Path, since: Millis, with_subagents: bool) -> io::Result<Vec<LogHead>> {
    let head = |session: conversation::SessionRow| LogHead {
        log: LogRef {
            path: store.to_owned(),
            session: Some(session.id.clone()),
        },
        session_id: Some(session.id),
        cwd: Some(session.directory),
        started_at: session.created_at,
        modified_at: session.updated_at,
    };
    Ok(store_at(store)
        .sessions(since)?
        .into_iter()
        .filter(|session| with_subagents || session.parent.is_none())
        .map(head)
        .collect())
}

#[cfg(test)]
mod tests;
