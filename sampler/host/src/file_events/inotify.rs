//! Linux: the watching thread reads inotify itself, because the `notify` crate's thread in between
//! took 27% more CPU with a hundred busy sessions.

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

use super::changes::Changes;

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
    /// If inotify could not be started, each attempt to watch reports the error.
    inotify: Result<OwnedFd, Errno>,
    waker: Waker,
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
            inotify: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK),
            waker: waker.clone(),
            folders: HashMap::new(),
        };
        Ok((events, waker))
    }

    pub fn watch(&mut self, folder: &Path, _is_recursive: bool) -> Result<(), String> {
        let inotify = self.inotify.as_ref().map_err(|&error| explain(error))?;
        let watch = inotify::add_watch(inotify, folder, WATCHED_EVENTS).map_err(explain)?;
        let paths = self.folders.entry(watch).or_default();
        paths.insert(folder.to_owned());
        Ok(())
    }

    /// A folder's watch reports every append to its files already.
    pub fn follow<'a>(&mut self, _files: impl Iterator<Item = &'a Path>) {}

    pub fn unwatch(&mut self, folder: &Path) {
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

    /// Waits until `timeout` passes, the waker is called, or a file changes. If `is_batching`, a
    /// change does not end the wait, and the changes are collected at its end.
    pub fn wait(&mut self, timeout: Duration, is_batching: bool) -> Changes {
        let waker: &OwnedFd = &self.waker.0;
        // When files cannot end the wait, the waker takes their place in the array.
        let files = match &self.inotify {
            Ok(inotify) if !is_batching => inotify,
            _ => waker,
        };
        let mut sources = [
            PollFd::new(waker, PollFlags::IN),
            PollFd::new(files, PollFlags::IN),
        ];
        let timeout = timeout.try_into().ok();
        // An interruption by a signal only ends the wait early.
        let _ = poll(&mut sources, timeout.as_ref());
        let [is_woken, has_changes] = sources.map(|source| !source.revents().is_empty());
        if is_woken {
            // Reading resets the waker's counter.
            let _ = rustix::io::read(waker, &mut [0; 8]);
        }
        if has_changes || is_batching {
            self.read_changes()
        } else {
            Changes::default()
        }
    }

    /// Reads at most one buffer of events.
    fn read_changes(&mut self) -> Changes {
        let mut changes = Changes::default();
        let Ok(inotify) = &self.inotify else {
            return changes;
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
        changes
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
