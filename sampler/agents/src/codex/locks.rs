//! `thread-writer-locks/<thread>.lock`: whoever holds one runs that thread. Pitlane only ever looks
//! at who does, since taking a lock even for an instant could shut Codex out of its own thread.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pitlane_core::host::Host;
use pitlane_core::process::ProcessId;
use pitlane_core::session::Report;
use pitlane_core::source::{Claim, LogHead, Registry, RegistryChange, Wake};
use pitlane_core::text::is_plain_id;
use pitlane_shared::{Exit, Millis};

use super::command::is_session;
use super::daemon::Daemon;
use super::folders::{SESSIONS, day_folders, find_rollout, recent_day_folders, thread_of};
use super::rollout::Rollout;
use super::threads::DaemonThreads;
use super::{holders, titles};
use crate::kit::files::{Stamp, entries, modified_at};
use crate::kit::head;
use crate::log::read_start;

pub const FOLDER: &str = "thread-writer-locks";
/// Titles are looked for in so much of the end of the index.
const INDEX_BYTES: u64 = 256 << 10;
/// A thread that goes back to an earlier prompt drops its lock for a moment. It is kept for so many
/// more polls.
const POLLS_OF_GRACE: u8 = 3;

pub struct WriterLocks {
    host: &'static dyn Host,
    wake: Wake,
    homes: Vec<Home>,
}

#[derive(Default)]
struct Home {
    path: PathBuf,
    /// The folder of locks, as it was when last listed.
    folder: Option<Stamp>,
    /// The index of titles, as it was when last read.
    index: Option<Stamp>,
    threads: BTreeMap<String, Thread>,
    daemon: Option<Daemon>,
    daemon_threads: DaemonThreads,
}

#[derive(Clone, Default, PartialEq)]
struct Thread {
    loaded_at: Millis,
    /// `None` for a lock that is not yet taken, or was left behind.
    owner: Option<Owner>,
    /// `None` until the first prompt.
    head: Option<LogHead>,
    is_subagent: bool,
    shown_with: Option<String>,
    polls_of_grace: u8,
    title: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
struct Owner {
    process: ProcessId,
    runs_other_threads: bool,
}

impl WriterLocks {
    pub fn new(host: &'static dyn Host, wake: Wake) -> Self {
        Self {
            host,
            wake,
            homes: Vec::new(),
        }
    }
}

impl Registry for WriterLocks {
    fn configure(&mut self, homes: &[PathBuf], may_ask_daemon: bool) {
        for path in homes {
            if self.homes.iter().all(|home| home.path != *path) {
                self.homes.push(Home {
                    path: path.clone(),
                    ..Home::default()
                });
            }
        }
        for home in &mut self.homes {
            if !may_ask_daemon || !homes.contains(&home.path) {
                home.daemon = None;
            } else if home.daemon.is_none() {
                home.daemon = Some(Daemon::follow(&home.path, self.host, self.wake.clone()));
            }
        }
    }

    fn file_changed(&mut self, path: &Path) -> RegistryChange {
        let Some(home) = self
            .homes
            .iter_mut()
            .find(|home| path.starts_with(&home.path))
        else {
            return RegistryChange::UnknownFile;
        };
        if let Some(thread) = thread_of(path).and_then(|id| home.threads.get_mut(id)) {
            thread.read_rollout(path);
            if thread.is_unsettled() {
                home.refresh(self.host);
            }
        } else if path.starts_with(home.path.join(FOLDER)) {
            home.refresh(self.host);
        } else {
            return RegistryChange::UnknownFile;
        }
        RegistryChange::Claims
    }

    fn poll(&mut self, is_thorough: bool) -> bool {
        let mut has_changed = false;
        for home in &mut self.homes {
            if is_thorough || home.may_have_changed() {
                let before = home.threads.clone();
                for thread in home.threads.values_mut() {
                    thread.polls_of_grace = thread.polls_of_grace.saturating_sub(1);
                }
                home.refresh(self.host);
                has_changed |= home.threads != before;
            }
            let daemon_threads = home
                .daemon
                .as_ref()
                .map(Daemon::threads)
                .unwrap_or_default();
            has_changed |= daemon_threads != home.daemon_threads;
            home.daemon_threads = daemon_threads;
        }
        has_changed
    }

    fn claims(&self) -> Vec<Claim> {
        let mut threads = Vec::new();
        for home in &self.homes {
            threads.extend(home.threads.iter().map(|(id, thread)| (home, id, thread)));
        }
        // Where one process has had several, the last is the one that it shows.
        threads.sort_by_key(|(_, _, thread)| (thread.head.is_some(), thread.loaded_at));
        threads
            .into_iter()
            .filter_map(|(home, id, thread)| home.claim(id, thread))
            .collect()
    }

    fn remove_exited(&mut self, process: ProcessId) -> Option<Exit> {
        for home in &mut self.homes {
            for thread in home.threads.values_mut() {
                if thread.owner.is_some_and(|owner| owner.process == process) {
                    thread.owner = None;
                }
            }
        }
        None
    }
}

impl Home {
    fn may_have_changed(&self) -> bool {
        // Taking a lock gives no event.
        self.threads.values().any(Thread::is_unsettled)
            || Stamp::of(&self.path.join(FOLDER)) != self.folder
            || (!self.threads.is_empty() && Stamp::of(&titles::index_in(&self.path)) != self.index)
    }

    fn refresh(&mut self, host: &dyn Host) {
        let folder = self.path.join(FOLDER);
        let sessions = self.path.join(SESSIONS);
        self.folder = Stamp::of(&folder);
        let holders = LazyCell::new(|| holders::by_inode(host));
        let mut before = std::mem::take(&mut self.threads);
        for lock in entries(&folder) {
            let (Some(id), Some(loaded_at)) = (thread_of_lock(&lock), modified_at(&lock)) else {
                continue;
            };
            let mut thread = before.remove(id).unwrap_or_else(|| Thread {
                loaded_at,
                ..Thread::default()
            });
            let mut rollout = None;
            if thread.owner.is_none() {
                let holder = match &*holders {
                    Some(holders) => holders::of(&lock, holders, host),
                    None => holders::presumed(&self.path, loaded_at, host),
                };
                if let Some(holder) = holder {
                    thread.owner = Some(Owner {
                        process: holder.id,
                        runs_other_threads: !is_session(&holder.invocation()),
                    });
                    // A resumed thread stays in the folder of the day on which it began.
                    rollout = find_rollout(day_folders(&sessions), id);
                    self.index = None;
                }
            } else if thread.is_unsettled() {
                rollout = find_rollout(recent_day_folders(&sessions), id);
            }
            if let Some(rollout) = rollout {
                thread.read_rollout(&rollout);
            }
            self.threads.insert(id.to_owned(), thread);
        }
        before.retain(|_, thread| thread.polls_of_grace > 0);
        self.threads.extend(before);
        self.read_titles();
    }

    /// The last line for a thread wins.
    fn read_titles(&mut self) {
        let stamp = Stamp::of(&titles::index_in(&self.path));
        if stamp == self.index {
            return;
        }
        self.index = stamp;
        titles::read(&self.path, INDEX_BYTES, |id, title| {
            if let Some(thread) = self.threads.get_mut(id) {
                thread.title = title.line();
            }
        });
    }

    fn claim(&self, id: &str, thread: &Thread) -> Option<Claim> {
        let owner = thread.owner.filter(|_| !thread.is_subagent)?;
        let has_car = |id: &str| {
            self.threads
                .get(id)
                .is_some_and(|thread| thread.head.is_some())
        };
        let status = self.daemon_threads.status_of(id, has_car);
        Some(Claim {
            process: owner.process,
            shared_since: owner.runs_other_threads.then_some(thread.loaded_at),
            home: self.path.clone(),
            session_id: Some(id.to_owned()),
            cwd: thread.head.as_ref().and_then(|head| head.cwd.clone()),
            log: thread.head.as_ref().map(|head| head.log.clone()),
            title: thread.title.clone(),
            // The daemon does not date a status.
            report: status.map(|status| Report { status, at: 0 }),
            shown_with: thread.shown_with.clone(),
            ..Claim::default()
        })
    }
}

impl Thread {
    /// Whether its owner or its rollout has yet to be found.
    fn is_unsettled(&self) -> bool {
        let lacks_its_rollout = self.head.is_none() && !self.is_subagent;
        self.owner.is_none() || lacks_its_rollout || self.polls_of_grace > 0
    }

    fn read_rollout(&mut self, path: &Path) {
        let is_later = self
            .head
            .as_ref()
            .is_none_or(|head| path > head.log.path.as_path());
        if !is_later || !path.is_file() {
            return;
        }
        if self.head.is_some() {
            self.polls_of_grace = POLLS_OF_GRACE;
        }
        if let Some(reading) = read_start(path, Box::<Rollout>::default())
            && reading.session_id.is_some()
        {
            self.is_subagent = reading.is_subagent;
            self.shown_with.clone_from(&reading.shown_with);
            self.head = head::of_reading(path, &reading);
        }
    }
}

fn thread_of_lock(lock: &Path) -> Option<&str> {
    let id = lock.file_name()?.to_str()?.strip_suffix(".lock")?;
    is_plain_id(id).then_some(id)
}
