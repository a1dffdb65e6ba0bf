//! Keeps file watches on trees of folders as they come and go. Events are only hints: polling
//! catches whatever they miss.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, DirEntry, ReadDir};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use crate::file_events::{Events, IS_PER_FOLDER};
use crate::os;

/// Watches are a per-user resource that the agents need too. Logs in further folders are polled.
const MAX_WATCHES: usize = 2048;
/// The pause before watches that failed are tried again.
const RETRY_AFTER: Duration = Duration::from_secs(10);

pub struct Folders {
    pub events: Events,
    roots: HashMap<PathBuf, Root>,
    watched: HashMap<PathBuf, Watch>,
    /// The folders that exist but cannot be read, each with its error.
    unreadable: BTreeMap<PathBuf, String>,
    /// The first failure to add a watch since the last retry.
    watch_failure: Option<WatchFailure>,
}

/// The top folder of a tree.
struct Root {
    /// How many levels of subfolders belong to the tree.
    depth: usize,
    /// This is `None` while the folder is missing or cannot be read.
    stamp: Option<Stamp>,
}

/// This differs once a folder has been replaced, or has gained or lost an entry.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    modified: Option<SystemTime>,
    inode: u64,
}

#[derive(PartialEq, Eq)]
struct Watch {
    /// How many levels of subfolders need watches of their own.
    levels_below: usize,
    inode: u64,
}

struct WatchFailure {
    cause: String,
    at: Instant,
}

/// A folder, with how many levels of subfolders to watch.
struct Tree {
    path: PathBuf,
    depth: usize,
}

struct OpenFolder {
    inode: u64,
    entries: ReadDir,
}

impl Folders {
    pub fn new(events: Events) -> Self {
        Self {
            events,
            roots: HashMap::new(),
            watched: HashMap::new(),
            unreadable: BTreeMap::new(),
            watch_failure: None,
        }
    }

    /// Replaces the set of trees. Each is a folder, with how many levels of subfolders to watch.
    pub fn set_trees(&mut self, trees: impl Iterator<Item = (PathBuf, usize)>) {
        let mut old_roots = std::mem::take(&mut self.roots);
        for (path, depth) in trees {
            let root = old_roots
                .remove(&path)
                .unwrap_or(Root { depth, stamp: None });
            self.roots.insert(path, root);
        }
        for removed in old_roots.keys() {
            self.forget_tree(removed);
        }
    }

    /// Catches up with roots that have appeared, changed or gone, and returns whether any has.
    /// If `is_thorough`, every root counts as changed.
    pub fn poll(&mut self, is_thorough: bool) -> bool {
        let is_retry_due = self
            .watch_failure
            .as_ref()
            .is_some_and(|failure| failure.at.elapsed() >= RETRY_AFTER);
        if is_retry_due {
            self.watch_failure = None;
        }
        let changed = self.changed_roots(is_thorough || is_retry_due);
        // A change of permissions does not change a stamp, so these are tried at every poll.
        let unreadable = self.unreadable_trees();
        for tree in changed.iter().chain(&unreadable) {
            self.watch_tree(&tree.path, tree.depth, None);
        }
        !changed.is_empty()
    }

    /// Updates the watches after an event for `path`. If that is a new folder, this returns the
    /// files in it, because they may have been written before the folder was watched.
    pub fn notice(&mut self, path: &Path) -> Vec<PathBuf> {
        let mut files = Vec::new();
        if let Some(depth) = self.depth_to_watch(path)
            && !path.is_file()
        {
            self.watch_tree(path, depth, Some(&mut files));
        }
        files
    }

    /// What has gone wrong, as sentences for the user.
    pub fn problems(&self) -> impl Iterator<Item = String> {
        let unreadable = self
            .unreadable
            .iter()
            .map(|(path, error)| format!("Cannot read {}: {error}.", path.display()));
        let unwatched = self.watch_failure.iter().map(|failure| {
            let cause = &failure.cause;
            format!(
                "Changes show only at the next poll, because folders cannot be watched: {cause}."
            )
        });
        unreadable.chain(unwatched)
    }

    /// Renews the stamp of each root, and returns the roots whose stamp has changed.
    fn changed_roots(&mut self, includes_unchanged: bool) -> Vec<Tree> {
        let mut changed = Vec::new();
        for (path, root) in &mut self.roots {
            let stamp = match path.metadata() {
                Ok(metadata) => Some(Stamp {
                    modified: metadata.modified().ok(),
                    inode: os::inode(&metadata),
                }),
                Err(error) => {
                    record_read_error(&mut self.unreadable, path, &error);
                    None
                }
            };
            if stamp != root.stamp || includes_unchanged {
                changed.push(Tree {
                    path: path.clone(),
                    depth: root.depth,
                });
            }
            root.stamp = stamp;
        }
        changed
    }

    fn unreadable_trees(&self) -> Vec<Tree> {
        let mut trees = Vec::new();
        for path in self.unreadable.keys() {
            if let Some(depth) = self.depth_to_watch(path) {
                trees.push(Tree {
                    path: path.clone(),
                    depth,
                });
            }
        }
        trees
    }

    /// How many levels to watch below a folder at `path`, or `None` if it needs no watch.
    fn depth_to_watch(&self, path: &Path) -> Option<usize> {
        if let Some(parent) = path.parent()
            && let Some(parent_watch) = self.watched.get(parent)
            && parent_watch.levels_below > 0
        {
            return Some(parent_watch.levels_below - 1);
        }
        self.roots.get(path).map(|root| root.depth)
    }

    /// Watches `folder` and `depth` levels of its subfolders. `new_files` is given when an event
    /// caused the call, and receives the files that are found.
    fn watch_tree(
        &mut self,
        folder: &Path,
        depth: usize,
        mut new_files: Option<&mut Vec<PathBuf>>,
    ) {
        let OpenFolder { inode, entries } = match open_folder(folder) {
            Ok(open) => open,
            Err(error) => {
                self.forget_tree(folder);
                record_read_error(&mut self.unreadable, folder, &error);
                return;
            }
        };
        self.unreadable.remove(folder);

        let is_after_event = new_files.is_some();
        let watch = Watch {
            levels_below: levels_to_watch(depth),
            inode,
        };
        // A folder that was deleted and made again can have its old inode, so an event always
        // renews the watch.
        if is_after_event || self.watched.get(folder) != Some(&watch) {
            self.add_watch(folder, depth, watch);
        }

        let needs_entries = IS_PER_FOLDER && (depth > 0 || is_after_event);
        if !needs_entries {
            return;
        }
        for entry in entries.flatten() {
            if is_folder(&entry) {
                if depth > 0 {
                    self.watch_tree(&entry.path(), depth - 1, new_files.as_deref_mut());
                }
            } else if let Some(files) = &mut new_files {
                files.push(entry.path());
            }
        }
    }

    fn add_watch(&mut self, folder: &Path, depth: usize, watch: Watch) {
        if self.watched.len() >= MAX_WATCHES && !self.watched.contains_key(folder) {
            return;
        }
        let is_recursive = !IS_PER_FOLDER && depth > 0;
        match self.events.watch(folder, is_recursive) {
            Ok(()) => {
                self.watched.insert(folder.to_owned(), watch);
            }
            Err(cause) => {
                // A folder that has just been deleted is not a problem to report.
                if folder.exists() && self.watch_failure.is_none() {
                    self.watch_failure = Some(WatchFailure {
                        cause,
                        at: Instant::now(),
                    });
                }
            }
        }
    }

    fn forget_tree(&mut self, folder: &Path) {
        self.unreadable.retain(|path, _| !path.starts_with(folder));
        for (path, _) in self.watched.extract_if(|path, _| path.starts_with(folder)) {
            self.events.unwatch(&path);
        }
    }
}

fn open_folder(folder: &Path) -> io::Result<OpenFolder> {
    let inode = os::inode(&folder.metadata()?);
    let entries = fs::read_dir(folder)?;
    Ok(OpenFolder { inode, entries })
}

/// A link to a folder counts as a folder.
fn is_folder(entry: &DirEntry) -> bool {
    let Ok(kind) = entry.file_type() else {
        return false;
    };
    kind.is_dir() || (kind.is_symlink() && entry.path().is_dir())
}

/// Where one watch covers a tree, no level below it needs its own.
fn levels_to_watch(depth: usize) -> usize {
    if IS_PER_FOLDER { depth } else { 0 }
}

/// A missing folder is normal, so it does not count as unreadable.
fn record_read_error(unreadable: &mut BTreeMap<PathBuf, String>, path: &Path, error: &io::Error) {
    if error.kind() == ErrorKind::NotFound {
        unreadable.remove(path);
    } else {
        unreadable.insert(path.to_owned(), error.to_string());
    }
}
