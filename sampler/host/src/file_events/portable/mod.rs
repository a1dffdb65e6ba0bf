//! macOS and Windows, through `notify`.

#[cfg(target_os = "macos")]
mod appends;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use notify::event::CreateKind;
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use super::changes::{Changes, Heed};

/// One watch on a root covers its tree, and holds nothing else open.
pub const IS_PER_FOLDER: bool = false;
/// Once this many paths are waiting, further events are dropped and everything is checked instead.
const MAX_WAITING: usize = 1024;

pub struct Events {
    watcher: notify::Result<RecommendedWatcher>,
    waker: Waker,
    #[cfg(target_os = "macos")]
    appends: Option<Arc<appends::Appends>>,
}

/// Ends a wait, from another thread.
#[derive(Clone, Default)]
pub struct Waker(Arc<Shared>);

/// What the waiting thread shares with the waker and with the thread of `notify`.
#[derive(Default)]
struct Shared {
    pending: Mutex<Pending>,
    has_changed: Condvar,
}

/// What has happened since the last wait ended.
#[derive(Default)]
struct Pending {
    changes: Changes,
    new_folders: Vec<PathBuf>,
    is_woken: bool,
    unhurried_folders: Vec<PathBuf>,
    has_urgent_change: bool,
}

impl Waker {
    pub fn wake(&self) {
        self.0.lock().is_woken = true;
        self.0.has_changed.notify_one();
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Pending {
    fn record(&mut self, event: notify::Result<notify::Event>) {
        let has_room = self.changes.paths.len() < MAX_WAITING;
        match event {
            // Reading a file must not wake its reader.
            Ok(event) if event.kind.is_access() => {}
            Ok(event) if has_room && !event.need_rescan() => {
                if event.kind == EventKind::Create(CreateKind::Folder) {
                    self.new_folders.extend(event.paths.iter().cloned());
                }
                self.has_urgent_change |= event.paths.iter().any(|path| self.is_urgent(path));
                self.changes.paths.extend(event.paths);
            }
            _ => {
                self.changes.are_incomplete = true;
                // Any of the events that were lost may have been urgent.
                self.has_urgent_change = true;
            }
        }
    }

    fn is_urgent(&self, path: &Path) -> bool {
        let mut folders = self.unhurried_folders.iter();
        !folders.any(|folder| path.starts_with(folder))
    }

    fn ends_wait(&self, heed: Heed) -> bool {
        self.is_woken
            || match heed {
                Heed::All => self.has_urgent_change || !self.changes.paths.is_empty(),
                Heed::Urgent => self.has_urgent_change,
                Heed::None => false,
            }
    }
}

impl Events {
    pub fn new() -> io::Result<(Self, Waker)> {
        let waker = Waker::default();
        let shared = Arc::clone(&waker.0);
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            shared.lock().record(event);
            shared.has_changed.notify_one();
        });
        let events = Self {
            watcher,
            waker: waker.clone(),
            #[cfg(target_os = "macos")]
            appends: {
                let shared = Arc::clone(&waker.0);
                appends::Appends::start(move |file| {
                    shared
                        .lock()
                        .record(Ok(notify::Event::default().add_path(file)));
                    shared.has_changed.notify_one();
                })
            },
        };
        Ok((events, waker))
    }

    pub fn watch(&mut self, folder: &Path, is_recursive: bool) -> Result<(), String> {
        let mode = if is_recursive {
            RecursiveMode::Recursive
        } else {
            RecursiveMode::NonRecursive
        };
        let watcher = self.watcher.as_mut().map_err(|error| error.to_string())?;
        watcher
            .watch(folder, mode)
            .map_err(|error| error.to_string())
    }

    /// Names the files whose every append must be seen at once.
    pub fn follow<'a>(&mut self, _files: impl Iterator<Item = &'a Path>) {
        #[cfg(target_os = "macos")]
        if let Some(appends) = &self.appends {
            appends.follow(_files);
        }
    }

    pub fn unwatch(&mut self, folder: &Path) {
        if let Ok(watcher) = &mut self.watcher {
            // This fails for a deleted folder, whose watch has already been removed.
            let _ = watcher.unwatch(folder);
        }
    }

    pub fn set_unhurried(&mut self, folders: Vec<PathBuf>) {
        self.waker.0.lock().unhurried_folders = folders;
    }

    /// Waits until `timeout` passes, the waker is called, or a change comes that is heeded.
    pub fn wait(&mut self, timeout: Duration, heed: Heed) -> Changes {
        let shared = &self.waker.0;
        let keeps_waiting = |pending: &mut Pending| !pending.ends_wait(heed);
        let (mut pending, _) = shared
            .has_changed
            .wait_timeout_while(shared.lock(), timeout, keeps_waiting)
            .unwrap_or_else(PoisonError::into_inner);
        pending.is_woken = false;
        pending.has_urgent_change = false;
        let mut changes = std::mem::take(&mut pending.changes);
        let new_folders = std::mem::take(&mut pending.new_folders);
        drop(pending);
        if !new_folders.is_empty() {
            self.add_first_files(new_folders, &mut changes);
        }
        changes
    }

    /// What is written into a new folder before it is watched gives no event.
    fn add_first_files(&mut self, mut folders: Vec<PathBuf>, changes: &mut Changes) {
        if let Ok(watcher) = &mut self.watcher {
            // This changes nothing, and returns once the watcher's thread has caught up.
            let _ = watcher.configure(notify::Config::default());
        }
        while let Some(folder) = folders.pop() {
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                if changes.paths.len() >= MAX_WAITING {
                    changes.are_incomplete = true;
                    return;
                }
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.push(entry.path());
                }
                changes.paths.push(entry.path());
            }
        }
    }
}
