//! Linux: the watching thread reads inotify itself, because the `notify` crate's thread in between
//! takes 27% more CPU with a hundred busy sessions.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::changes::{Changes, Heed};

/// inotify needs a watch for each folder.
pub const IS_PER_FOLDER: bool = true;
/// What does not fit stays in the kernel's queue until the next call.
const BUFFER_BYTES: usize = 32 << 10;
/// The events that each watch asks for.
const WATCHED_EVENTS: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::MODIFY)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::DELETE_SELF)
    .union(WatchFlags::MOVE_SELF);

pub struct Events {
    urgent: Queue,
    /// It is apart, so that its changes can pile up without waking anyone.
    unhurried: Queue,
    unhurried_folders: Vec<PathBuf>,
    waker: Waker,
}

struct Queue {
    /// If inotify could not be started, each attempt to watch reports the error.
    inotify: Result<OwnedFd, Errno>,
    /// The paths of each watch. There can be several, because links can lead to the same folder.
    folders: HashMap<i32, BTreeSet<PathBuf>>,
}

/// Ends a wait, from another thread.
#[derive(Clone)]
pub struct Waker(Arc<OwnedFd>);

impl Waker {
    pub fn wake(&self) {
        // It fails only if the counter is full, and then the wait ends anyway.
        let _ = rustix::io::write(&self.0, &1_u64.to_ne_bytes());
    }
}

impl Events {
    pub fn new() -> io::Result<(Self, Waker)> {
        let counter = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let waker = Waker(Arc::new(counter));
        let events = Self {
            urgent: Queue::new(),
            unhurried: Queue::new(),
            unhurried_folders: Vec::new(),
            waker: waker.clone(),
        };
        Ok((events, waker))
    }

    /// It counts for the watches that are added from now on.
    pub fn set_unhurried(&mut self, folders: Vec<PathBuf>) {
        self.unhurried_folders = folders;
    }

    pub fn watch(&mut self, folder: &Path, _is_recursive: bool) -> Result<(), String> {
        let is_unhurried = self
            .unhurried_folders
            .iter()
            .any(|top| folder.starts_with(top));
        if is_unhurried && self.unhurried.inotify.is_ok() {
            self.unhurried.watch(folder)
        } else {
            self.urgent.watch(folder)
        }
    }

    /// A folder's watch reports every append to its files already.
    pub fn follow<'a>(&mut self, _files: impl Iterator<Item = &'a Path>) {}

    pub fn unwatch(&mut self, folder: &Path) {
        self.urgent.unwatch(folder);
        self.unhurried.unwatch(folder);
    }

    /// Waits until `timeout` passes, the waker is called, or a change comes that is heeded.
    pub fn wait(&mut self, timeout: Duration, heed: Heed) -> Changes {
        let waker: &OwnedFd = &self.waker.0;
        // The waker takes the place of a queue that cannot be read.
        let [urgent, unhurried] =
            [&self.urgent, &self.unhurried].map(|queue| queue.inotify.as_ref().unwrap_or(waker));
        let mut sources =
            [waker, urgent, unhurried].map(|source| PollFd::new(source, PollFlags::IN));
        let heeded = match heed {
            Heed::All => 3,
            Heed::Urgent => 2,
            Heed::None => 1,
        };
        // An interruption by a signal only ends the wait early.
        let _ = poll(&mut sources[..heeded], timeout.try_into().ok().as_ref());
        let [is_woken, has_urgent, has_unhurried] =
            sources.map(|source| !source.revents().is_empty());
        if is_woken {
            // Reading resets the waker's counter.
            let _ = rustix::io::read(waker, &mut [0; 8]);
        }
        let mut changes = Changes::default();
        if has_urgent || heed == Heed::None {
            self.urgent.read_into(&mut changes);
        }
        changes.are_only_urgent = heed == Heed::Urgent && has_urgent && !is_woken;
        if has_unhurried || (heed != Heed::All && !changes.are_only_urgent) {
            self.unhurried.read_into(&mut changes);
        }
        changes
    }
}

impl Queue {
    fn new() -> Self {
        Self {
            inotify: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK),
            folders: HashMap::new(),
        }
    }

    fn watch(&mut self, folder: &Path) -> Result<(), String> {
        let inotify = self.inotify.as_ref().map_err(|&error| explain(error))?;
        let watch = inotify::add_watch(inotify, folder, WATCHED_EVENTS).map_err(explain)?;
        let paths = self.folders.entry(watch).or_default();
        paths.insert(folder.to_owned());
        Ok(())
    }

    fn unwatch(&mut self, folder: &Path) {
        self.folders.retain(|&watch, paths| {
            paths.remove(folder);
            let is_unused = paths.is_empty();
            if is_unused && let Ok(inotify) = &self.inotify {
                // This fails for a deleted folder, whose watch has already been removed.
                let _ = inotify::remove_watch(inotify, watch);
            }
            !is_unused
        });
    }

    /// Reads at most one buffer of events.
    fn read_into(&mut self, changes: &mut Changes) {
        let Ok(inotify) = &self.inotify else {
            return;
        };
        let mut buffer = [MaybeUninit::uninit(); BUFFER_BYTES];
        let mut reader = inotify::Reader::new(inotify, &mut buffer);
        while let Ok(event) = reader.next() {
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                changes.are_incomplete = true;
            }
            if let Some(folders) = self.folders.get(&event.wd()) {
                for folder in folders {
                    changes.paths.push(changed_path(folder, &event));
                }
            }
            let is_watch_removed = event.events().contains(ReadFlags::IGNORED);
            if is_watch_removed {
                self.folders.remove(&event.wd());
            }
            if reader.is_buffer_empty() {
                break;
            }
        }
    }
}

/// An event without a file name is about the watched folder itself.
fn changed_path(folder: &Path, event: &inotify::Event) -> PathBuf {
    match event.file_name() {
        Some(name) => folder.join(OsStr::from_bytes(name.to_bytes())),
        None => folder.to_owned(),
    }
}

/// Says why a folder cannot be watched, and what the user can do about it.
fn explain(error: Errno) -> String {
    match error {
        Errno::NOSPC => "the limit on watches is reached; raise fs.inotify.max_user_watches".into(),
        Errno::MFILE => {
            "the limit on watchers is reached; raise fs.inotify.max_user_instances and restart"
                .into()
        }
        other => other.to_string(),
    }
}
