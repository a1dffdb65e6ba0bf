//! macOS and Windows, through `notify`.

use std::io;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::Changes;

/// One watch on a root covers its tree, and holds nothing else open.
pub const IS_PER_FOLDER: bool = false;
/// Further events are dropped, and everything is checked instead.
const MAX_WAITING: usize = 1024;

pub struct Events {
    watcher: notify::Result<RecommendedWatcher>,
    waker: Waker,
}

#[derive(Default)]
struct News {
    changes: Changes,
    is_woken: bool,
}

/// Ends a wait, from another thread.
#[derive(Clone, Default)]
pub struct Waker(Arc<(Mutex<News>, Condvar)>);

impl Waker {
    pub fn wake(&self) {
        self.tell(|news| news.is_woken = true);
    }

    fn tell(&self, change: impl FnOnce(&mut News)) {
        change(&mut self.0.0.lock().unwrap_or_else(PoisonError::into_inner));
        self.0.1.notify_one();
    }
}

impl Events {
    pub fn new() -> io::Result<(Self, Waker)> {
        let waker = Waker::default();
        let reporter = waker.clone();
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            reporter.tell(|News { changes, .. }| match event {
                Ok(event) if !event.need_rescan() && changes.paths.len() < MAX_WAITING => {
                    changes.paths.extend(event.paths)
                }
                _ => changes.are_incomplete = true,
            });
        });
        Ok((
            Self {
                watcher,
                waker: waker.clone(),
            },
            waker,
        ))
    }

    pub fn watch(&mut self, folder: &Path, is_recursive: bool) -> Result<(), String> {
        let mode = if is_recursive {
            RecursiveMode::Recursive
        } else {
            RecursiveMode::NonRecursive
        };
        self.watcher
            .as_mut()
            .map_err(|error| error.to_string())?
            .watch(folder, mode)
            .map_err(|error| error.to_string())
    }

    pub fn unwatch(&mut self, folder: &Path) {
        // It fails for a folder that has gone, whose watch went with it.
        let _ = self.watcher.as_mut().map(|watcher| watcher.unwatch(folder));
    }

    /// Waits up to `patience` for the waker or, unless it `gathers` them, for the first change.
    pub fn wait(&mut self, patience: Duration, gathers: bool) -> Changes {
        let (news, arrived) = &*self.waker.0;
        let is_quiet =
            |news: &mut News| !news.is_woken && (gathers || news.changes.paths.is_empty());
        let waited = arrived.wait_timeout_while(
            news.lock().unwrap_or_else(PoisonError::into_inner),
            patience,
            is_quiet,
        );
        std::mem::take(&mut *waited.unwrap_or_else(PoisonError::into_inner).0).changes
    }
}
