//! `thread-writer-locks/<thread>.lock`: whoever holds one runs that thread. Pitlane only ever looks
//! at who does, since taking a lock even for an instant could shut Codex out of its own thread.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use pitlane_shared::{Exit, Millis};

use super::{Codex, day_folders, find_rollout, thread_of};
use crate::agents::{Adapter, Claim, FileChange, LogHead, Registry, is_plain_id};
use crate::files::{self, Stamp, entries, modified_at};
use crate::log::json::Object;
use crate::log::read_end;
use crate::process::{self, Process, ProcessId};
use crate::text;

pub const FOLDER: &str = "thread-writer-locks";
/// Titles are looked for in so much of the end of the index.
const INDEX_BYTES: u64 = 256 << 10;

#[derive(Default)]
pub struct WriterLocks {
    homes: HashMap<PathBuf, Home>,
}

#[derive(Default)]
struct Home {
    folder: Option<Stamp>,
    index: Option<Stamp>,
    threads: HashMap<String, Thread>,
}

#[derive(Clone, PartialEq)]
struct Thread {
    loaded_at: Millis,
    /// `None` for a lock that is not yet taken, or was left behind. With it, whether it runs other threads too.
    owner: Option<(ProcessId, bool)>,
    /// `None` until the first prompt.
    head: Option<LogHead>,
    is_subagent: bool,
    title: Option<String>,
}

impl Thread {
    fn attach(&mut self, rollout: Option<PathBuf>) {
        if let Some(path) = rollout.filter(|_| self.head.is_none()) {
            self.head = Codex.head(&path).filter(|head| head.session_id.is_some());
            self.is_subagent = crate::log::read_start(&path, Codex.parser()())
                .is_some_and(|reading| reading.is_subagent);
        }
    }
}

impl Home {
    fn refresh(&mut self, home: &Path) {
        self.folder = Stamp::of(&home.join(FOLDER));
        let holders = std::cell::LazyCell::new(process::lock_holders);
        let mut before = std::mem::take(&mut self.threads);
        for lock in entries(&home.join(FOLDER)) {
            let id = lock
                .file_name()
                .and_then(|name| name.to_str()?.strip_suffix(".lock"))
                .filter(|id| is_plain_id(id));
            let Some((id, loaded_at)) = id.zip(modified_at(&lock)) else {
                continue;
            };
            let mut thread = before.remove(id).unwrap_or(Thread {
                loaded_at,
                owner: None,
                head: None,
                is_subagent: false,
                title: None,
            });
            if thread.owner.is_none() {
                let holder = match &*holders {
                    Some(holders) => {
                        Stamp::of(&lock).and_then(|stamp| holders.get(&stamp.inode).copied())
                    }
                    None => daemon_pid(home),
                };
                // Where the holder is only presumed, a lock from before it started is not its own.
                let holder = holder
                    .and_then(Process::describe)
                    .filter(|owner| holders.is_some() || owner.started_at <= loaded_at);
                thread.owner =
                    holder.map(|owner| (owner.id, !Codex.is_session(&owner.invocation())));
                if thread.owner.is_some() {
                    thread.attach(find_rollout(day_folders(&home.join("sessions")), id));
                    self.index = None;
                }
            } else if thread.head.is_none() && !thread.is_subagent {
                thread.attach(find_rollout(
                    day_folders(&home.join("sessions")).take(2),
                    id,
                ));
            }
            self.threads.insert(id.to_owned(), thread);
        }
        self.read_titles(home);
    }

    /// The title is not in the rollout. The last line for a thread wins.
    fn read_titles(&mut self, home: &Path) {
        let path = home.join("session_index.jsonl");
        let stamp = Stamp::of(&path);
        if std::mem::replace(&mut self.index, stamp) != stamp {
            for record in read_end(&path, INDEX_BYTES)
                .lines()
                .filter_map(|line| Object::parse(line).ok())
            {
                if let Some(thread) = self.threads.get_mut(record.text("id").as_ref()) {
                    thread.title = record
                        .get("thread_name")
                        .text()
                        .map(|title| text::one_line(&title));
                }
            }
        }
    }
}

/// For systems that do not tell who holds a lock.
fn daemon_pid(home: &Path) -> Option<u32> {
    let text = files::read_small(&home.join("app-server-daemon/daemon.pid"), 4096)?;
    Object::parse(&text)
        .ok()?
        .get("pid")
        .count()?
        .try_into()
        .ok()
}

impl Registry for WriterLocks {
    fn notice(&mut self, path: &Path) -> FileChange {
        let Some((folder, home)) = self
            .homes
            .iter_mut()
            .find(|(home, _)| path.starts_with(home))
        else {
            return FileChange::UnknownFile;
        };
        let thread = thread_of(path)
            .and_then(|id| home.threads.get_mut(id))
            .map(|thread| thread.attach(Some(path.to_owned())));
        let is_ours = thread.is_some() || path.starts_with(folder.join(FOLDER));
        if is_ours
            && home.threads.values().all(|thread| {
                thread.owner.is_none()
                    || thread
                        .head
                        .as_ref()
                        .is_none_or(|head| head.log.path != path)
            })
        {
            home.refresh(folder);
        }
        if is_ours {
            FileChange::Claims
        } else {
            FileChange::UnknownFile
        }
    }

    fn poll(&mut self, homes: &[PathBuf], is_thorough: bool) -> bool {
        let mut has_changed = false;
        for folder in homes {
            let home = self.homes.entry(folder.clone()).or_default();
            // Taking a lock gives no event.
            let is_unsettled = home.threads.values().any(|thread| {
                thread.owner.is_none() || (thread.head.is_none() && !thread.is_subagent)
            });
            let has_moved = Stamp::of(&folder.join(FOLDER)) != home.folder
                || (!home.threads.is_empty()
                    && Stamp::of(&folder.join("session_index.jsonl")) != home.index);
            if is_thorough || is_unsettled || has_moved {
                let before = home.threads.clone();
                home.refresh(folder);
                has_changed |= home.threads != before;
            }
        }
        has_changed
    }

    fn claims(&self) -> Vec<Claim> {
        let mut threads: Vec<_> = self
            .homes
            .iter()
            .flat_map(|(folder, home)| {
                home.threads
                    .iter()
                    .map(move |(id, thread)| (folder, id, thread))
            })
            .collect();
        // Where one process has had several, the last is the one that it shows.
        threads.sort_by_key(|(.., thread)| (thread.head.is_some(), thread.loaded_at));
        let claim = |(home, id, thread): (&PathBuf, &String, &Thread)| {
            let (process, is_shared) = thread.owner.filter(|_| !thread.is_subagent)?;
            Some(Claim {
                process,
                shared_since: is_shared.then_some(thread.loaded_at),
                home: home.clone(),
                session_id: Some(id.clone()),
                cwd: thread.head.as_ref().and_then(|head| head.cwd.clone()),
                log: thread.head.as_ref().map(|head| head.log.clone()),
                title: thread.title.clone(),
                report: None,
            })
        };
        threads.into_iter().filter_map(claim).collect()
    }

    fn bury(&mut self, process: ProcessId) -> Option<Exit> {
        let threads = self
            .homes
            .values_mut()
            .flat_map(|home| home.threads.values_mut());
        threads
            .for_each(|thread| thread.owner = thread.owner.filter(|(owner, _)| *owner != process));
        None
    }
}
