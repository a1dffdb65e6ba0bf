//! Keeps file watches on trees of folders as they come and go. Events are hints: polling backs them.

use std::collections::{BTreeMap, HashMap};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::log::Stamp;

/// Watches are a per-user resource that the agents need too. Logs in further folders are polled.
const MAX_WATCHES: usize = 2048;
/// inotify needs a watch for each folder. Elsewhere one on the root covers a tree, and holds nothing else open.
const IS_PER_FOLDER: bool = cfg!(target_os = "linux");

pub enum Change {
    Path(PathBuf),
    /// Events were lost.
    Unknown,
}

pub struct Folders {
    watcher: Option<RecommendedWatcher>,
    roots: HashMap<PathBuf, Root>,
    /// Each watched folder, with how many levels below it are watched too.
    watched: HashMap<PathBuf, (usize, u64)>,
    unreadable: BTreeMap<PathBuf, String>,
    watch_failure: Option<String>,
}

struct Root {
    depth: usize,
    stamp: Option<Stamp>,
}

impl Folders {
    pub fn new(mut report: impl FnMut(Change) + Send + 'static) -> Self {
        let handler = move |event: notify::Result<notify::Event>| match event {
            Ok(event) if !event.need_rescan() => event.paths.into_iter().for_each(|path| report(Change::Path(path))),
            _ => report(Change::Unknown),
        };
        // The default includes opens, so our own reads would wake us.
        let watcher = RecommendedWatcher::new(handler, notify::Config::default().with_event_kinds(EventKindMask::CORE));
        let watch_failure = watcher.as_ref().err().map(describe);
        Self {
            watcher: watcher.ok(),
            roots: HashMap::new(),
            watched: HashMap::new(),
            unreadable: BTreeMap::new(),
            watch_failure,
        }
    }

    pub fn set_trees(&mut self, trees: impl Iterator<Item = (PathBuf, usize)>) {
        let mut before = std::mem::take(&mut self.roots);
        self.roots = trees
            .map(|(path, depth)| (path.clone(), before.remove(&path).unwrap_or(Root { depth, stamp: None })))
            .collect();
        before.keys().for_each(|gone| self.forget(gone));
    }

    /// Catches up with roots that have appeared, changed or gone. Returns whether any has.
    pub fn poll(&mut self, is_thorough: bool) -> bool {
        let mut due = Vec::new();
        for (path, root) in &mut self.roots {
            let stamp = match path.metadata() {
                Ok(metadata) => Some(Stamp::from(&metadata)),
                Err(error) => {
                    note(&mut self.unreadable, path, &error);
                    None
                }
            };
            if std::mem::replace(&mut root.stamp, stamp) != stamp || is_thorough {
                due.push((path.clone(), root.depth));
            }
        }
        // A change of permissions moves no stamp.
        let depth_of = |path: &Path| self.watched.get(path.parent()?)?.0.checked_sub(1);
        let retries = self
            .unreadable
            .keys()
            .filter_map(|path| Some((path.clone(), depth_of(path).or(self.roots.get(path).map(|root| root.depth))?)));
        let (has_changed, retries) = (!due.is_empty(), retries.collect::<Vec<_>>());
        for (path, depth) in due.into_iter().chain(retries) {
            self.cover(&path, depth, None);
        }
        has_changed
    }

    /// Follows a change of the tree itself. Returns the files in a new folder, whose events came too early.
    pub fn notice(&mut self, path: &Path) -> Vec<PathBuf> {
        let mut files = Vec::new();
        let below_parent = path.parent().and_then(|parent| self.watched.get(parent)?.0.checked_sub(1));
        if let Some(depth) = below_parent.or_else(|| Some(self.roots.get(path)?.depth)).filter(|_| !path.is_file()) {
            self.cover(path, depth, Some(&mut files));
        }
        files
    }

    fn cover(&mut self, folder: &Path, depth: usize, mut new_files: Option<&mut Vec<PathBuf>>) {
        let listing =
            folder.metadata().and_then(|metadata| Ok((Stamp::from(&metadata).inode, std::fs::read_dir(folder)?)));
        let (inode, entries) = match listing {
            Ok(listing) => listing,
            Err(error) => {
                self.forget(folder);
                return note(&mut self.unreadable, folder, &error);
            }
        };
        self.unreadable.remove(folder);
        // A folder that was deleted and made again can have its old inode, so an event always renews the watch.
        if new_files.is_some() || self.watched.get(folder) != Some(&(depth, inode)) {
            self.watch(folder, depth, inode);
        }
        if (depth == 0 && new_files.is_none()) || !IS_PER_FOLDER {
            return;
        }
        for entry in entries.flatten() {
            let is_folder =
                entry.file_type().is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()));
            match (is_folder, depth.checked_sub(1), new_files.as_deref_mut()) {
                (true, Some(depth), new_files) => self.cover(&entry.path(), depth, new_files),
                (false, _, Some(files)) => files.push(entry.path()),
                _ => {}
            }
        }
    }

    fn watch(&mut self, folder: &Path, depth: usize, inode: u64) {
        let Some(watcher) = &mut self.watcher else { return };
        if self.watched.len() >= MAX_WATCHES && !self.watched.contains_key(folder) {
            return;
        }
        let mode = if IS_PER_FOLDER || depth == 0 { RecursiveMode::NonRecursive } else { RecursiveMode::Recursive };
        match watcher.watch(folder, mode) {
            Ok(()) => drop(self.watched.insert(folder.to_owned(), (if IS_PER_FOLDER { depth } else { 0 }, inode))),
            Err(error) if folder.exists() => self.watch_failure = Some(describe(&error)),
            Err(_) => {}
        }
    }

    fn forget(&mut self, folder: &Path) {
        self.unreadable.retain(|path, _| !path.starts_with(folder));
        for (path, _) in self.watched.extract_if(|path, _| path.starts_with(folder)) {
            // It fails for a folder that has gone, whose watch went with it.
            let _ = self.watcher.as_mut().map(|watcher| watcher.unwatch(&path));
        }
    }

    pub fn problems(&self) -> impl Iterator<Item = String> {
        let unreadable =
            self.unreadable.iter().map(|(path, error)| format!("Cannot read {}: {error}.", path.display()));
        unreadable.chain(self.watch_failure.clone())
    }
}

fn note(unreadable: &mut BTreeMap<PathBuf, String>, path: &Path, error: &std::io::Error) {
    match error.kind() {
        ErrorKind::NotFound => unreadable.remove(path),
        _ => unreadable.insert(path.to_owned(), error.to_string()),
    };
}

fn describe(error: &notify::Error) -> String {
    let cause = match &error.kind {
        notify::ErrorKind::MaxFilesWatch => {
            "the limit on watches is reached; raise fs.inotify.max_user_watches".to_owned()
        }
        notify::ErrorKind::Io(error) => error.to_string(),
        _ => error.to_string(),
    };
    format!("Changes show only at the next poll, because folders cannot be watched: {cause}.")
}
