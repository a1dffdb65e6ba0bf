//! Linux: the watching thread reads inotify itself. A thread in between would cost a wake-up for each line.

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

use super::Changes;

/// inotify needs a watch for each folder.
pub const IS_PER_FOLDER: bool = true;
/// What does not fit stays in the kernel's queue until the next call.
const BUFFER_BYTES: usize = 32 << 10;

pub struct Events {
    inotify: Result<OwnedFd, Errno>,
    waker: Waker,
    /// Links can give one folder several paths.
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
        let waker = Waker(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?.into());
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK);
        Ok((
            Self {
                inotify,
                waker: waker.clone(),
                folders: HashMap::new(),
            },
            waker,
        ))
    }

    pub fn watch(&mut self, folder: &Path, _is_recursive: bool) -> Result<(), String> {
        let kinds = WatchFlags::CREATE
            | WatchFlags::MODIFY
            | WatchFlags::ATTRIB
            | WatchFlags::DELETE
            | WatchFlags::MOVE;
        let added = self
            .inotify
            .as_ref()
            .map_err(|error| *error)
            .and_then(|inotify| {
                inotify::add_watch(
                    inotify,
                    folder,
                    kinds | WatchFlags::DELETE_SELF | WatchFlags::MOVE_SELF,
                )
            });
        let watch = added.map_err(|error| match error {
            Errno::NOSPC => {
                "the limit on watches is reached; raise fs.inotify.max_user_watches".into()
            }
            Errno::MFILE => {
                "the limit on watchers is reached; raise fs.inotify.max_user_instances and restart"
                    .into()
            }
            other => other.to_string(),
        })?;
        self.folders
            .entry(watch)
            .or_default()
            .insert(folder.to_owned());
        Ok(())
    }

    pub fn unwatch(&mut self, folder: &Path) {
        for (watch, _) in self
            .folders
            .extract_if(|_, paths| paths.remove(folder) && paths.is_empty())
        {
            // It fails for a folder that has gone, whose watch went with it.
            let _ = self
                .inotify
                .as_ref()
                .map(|inotify| inotify::remove_watch(inotify, watch));
        }
    }

    /// Waits up to `patience` for the waker or, unless it `gathers` them, for the first change.
    pub fn wait(&mut self, patience: Duration, gathers: bool) -> Changes {
        let files = self
            .inotify
            .as_ref()
            .ok()
            .filter(|_| !gathers)
            .unwrap_or(&self.waker.0);
        let mut sources = [
            PollFd::new(&self.waker.0, PollFlags::IN),
            PollFd::new(files, PollFlags::IN),
        ];
        // A signal only ends the wait early.
        let _ = poll(&mut sources, patience.try_into().ok().as_ref());
        let [is_woken, has_changes] = sources.map(|source| !source.revents().is_empty());
        if is_woken {
            let _ = rustix::io::read(&self.waker.0, &mut [0; 8]);
        }
        if has_changes || gathers {
            self.read()
        } else {
            Changes::default()
        }
    }

    fn read(&mut self) -> Changes {
        let (mut changes, mut buffer) = (Changes::default(), [MaybeUninit::uninit(); BUFFER_BYTES]);
        let Ok(inotify) = &self.inotify else {
            return changes;
        };
        let mut reader = inotify::Reader::new(inotify, &mut buffer);
        while let Ok(event) = reader.next() {
            changes.are_incomplete |= event.events().contains(ReadFlags::QUEUE_OVERFLOW);
            let name = event
                .file_name()
                .map(|name| OsStr::from_bytes(name.to_bytes()));
            let folders = self.folders.get(&event.wd()).into_iter().flatten();
            changes.paths.extend(
                folders.map(|folder| name.map_or_else(|| folder.clone(), |name| folder.join(name))),
            );
            if event.events().contains(ReadFlags::IGNORED) {
                self.folders.remove(&event.wd());
            }
            if reader.is_buffer_empty() {
                break;
            }
        }
        changes
    }
}
