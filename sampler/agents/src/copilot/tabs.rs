//! Which process has which sessions. `open-sessions-state.json` lists those that are open, and
//! `inuse.<pid>.lock` in a session's folder names its process. One process can have several, as
//! tabs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pitlane_core::agent::Description;
use pitlane_core::host::Host;
use pitlane_core::process::ProcessId;
use pitlane_core::source::{Claim, Registry, RegistryChange};
use pitlane_core::text::is_plain_id;
use pitlane_shared::{Exit, Millis};

use super::folder::{LOG, SESSIONS};
use crate::kit::files::{Stamp, entries, modified_at, read_small};
use crate::kit::markers::process_that_wrote;
use crate::log::json::Object;

const LIST: &str = "open-sessions-state.json";
/// A larger list is not read.
const MAX_LIST_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct OpenSession {
    pub id: String,
    pub opened_at: Millis,
    is_working: bool,
}

/// The oldest comes first. Those of a process that was killed stay in the list.
pub fn open_sessions(home: &Path) -> Vec<OpenSession> {
    let text = read_small(&home.join(LIST), MAX_LIST_BYTES).unwrap_or_default();
    let mut sessions = Vec::new();
    for (id, entry) in Object::parse(&text).unwrap_or_default().members() {
        let entry = entry.object();
        sessions.push(OpenSession {
            id: id.into_owned(),
            opened_at: entry.get("openedAt").time().unwrap_or(0),
            is_working: entry.is_true("working"),
        });
    }
    sessions.retain(|session| is_plain_id(&session.id));
    sessions.sort_by_key(|session| session.opened_at);
    sessions
}

pub struct Tabs {
    agent: &'static Description,
    host: &'static dyn Host,
    homes: BTreeMap<PathBuf, Home>,
    /// Each process's, the oldest first. The last goes a moment before its process, so they stay
    /// until that has.
    tabs: BTreeMap<ProcessId, Vec<Tab>>,
}

#[derive(Default)]
struct Home {
    /// If not, the agent is not installed, and nothing is polled.
    exists: bool,
    list: Option<Stamp>,
}

struct Tab {
    home: PathBuf,
    id: String,
    opened_at: Millis,
    /// It has worked since a newer one was opened. Otherwise that has taken its place, as at
    /// `/new`.
    is_in_use: bool,
}

impl Tabs {
    pub fn new(agent: &'static Description, host: &'static dyn Host) -> Self {
        Self {
            agent,
            host,
            homes: BTreeMap::new(),
            tabs: BTreeMap::new(),
        }
    }

    /// Returns whether any claim has changed.
    fn read_list(&mut self, home: &Path) -> bool {
        let before = self.claims();
        let mut by_process: BTreeMap<ProcessId, Vec<OpenSession>> = BTreeMap::new();
        for session in open_sessions(home) {
            for process in self.holders(&home.join(SESSIONS).join(&session.id)) {
                by_process.entry(process).or_default().push(session.clone());
            }
        }
        for (process, sessions) in by_process {
            let old_tabs = self.tabs.remove(&process).unwrap_or_default();
            let newest = sessions.len() - 1;
            let mut tabs = Vec::new();
            for (place, session) in sessions.into_iter().enumerate() {
                let was_in_use = old_tabs
                    .iter()
                    .any(|tab| tab.id == session.id && tab.is_in_use);
                tabs.push(Tab {
                    home: home.to_owned(),
                    is_in_use: place < newest && (was_in_use || session.is_working),
                    id: session.id,
                    opened_at: session.opened_at,
                });
            }
            self.tabs.insert(process, tabs);
        }
        self.claims() != before
    }

    fn holders(&self, folder: &Path) -> Vec<ProcessId> {
        let holder = |lock: PathBuf| {
            let name = lock.file_name()?.to_str()?;
            let pid = name.strip_prefix("inuse.")?.strip_suffix(".lock")?;
            let locked_at = modified_at(&lock)?;
            let process = process_that_wrote(self.agent, pid.parse().ok()?, locked_at, self.host)?;
            Some(process.id)
        };
        entries(folder).filter_map(holder).collect()
    }
}

impl Registry for Tabs {
    fn configure(&mut self, homes: &[PathBuf], _may_ask_daemon: bool) {
        for home in homes {
            self.homes.entry(home.clone()).or_default();
        }
    }

    fn file_changed(&mut self, path: &Path) -> RegistryChange {
        let Some(home) = path.parent().filter(|_| path.ends_with(LIST)) else {
            return RegistryChange::UnknownFile;
        };
        if self.read_list(home) {
            RegistryChange::Claims
        } else {
            RegistryChange::Nothing
        }
    }

    fn poll(&mut self, is_thorough: bool) -> bool {
        let mut unread = Vec::new();
        for (path, home) in &mut self.homes {
            if is_thorough {
                home.exists = path.is_dir();
            }
            let list = home.exists.then(|| Stamp::of(&path.join(LIST))).flatten();
            if is_thorough || list != home.list {
                home.list = list;
                unread.push(path.clone());
            }
        }
        let mut has_changed = false;
        for home in unread {
            has_changed |= self.read_list(&home);
        }
        has_changed
    }

    fn claims(&self) -> Vec<Claim> {
        let mut claims = Vec::new();
        for (&process, tabs) in &self.tabs {
            let older = tabs.iter().filter(|tab| tab.is_in_use);
            let is_shared = older.clone().next().is_some();
            claims.extend(older.chain(tabs.last()).map(|tab| Claim {
                process,
                shared_since: is_shared.then_some(tab.opened_at),
                is_tab: is_shared,
                home: tab.home.clone(),
                session_id: Some(tab.id.clone()),
                log: Some(tab.home.join(SESSIONS).join(&tab.id).join(LOG).into()),
                ..Claim::default()
            }));
        }
        claims
    }

    fn remove_exited(&mut self, process: ProcessId) -> Option<Exit> {
        let tab = self.tabs.remove(&process)?.pop()?;
        Some(if has_lock(&tab.home, &tab.id, process) {
            Exit::Crashed
        } else {
            Exit::Clean
        })
    }

    fn past_exit(&self, process: ProcessId, home: &Path) -> Option<Exit> {
        let mut sessions = open_sessions(home).into_iter();
        let was_killed = sessions.any(|session| has_lock(home, &session.id, process));
        was_killed.then_some(Exit::Crashed)
    }
}

/// Every orderly exit removes it.
fn has_lock(home: &Path, session_id: &str, process: ProcessId) -> bool {
    let lock = format!("inuse.{}.lock", process.pid);
    home.join(SESSIONS).join(session_id).join(lock).exists()
}
