//! Keeps file watches on trees of folders as they come and go. Events are hints: polling backs them.

use std::collections::{BTreeMap, HashMap};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::events::{Events, IS_PER_FOLDER};
use crate::files::Stamp;

/// Watches are a per-user resource that the agents need too. Logs in further folders are polled.
const MAX_WATCHES: usize = 2048;
/// The pause before watches that failed are tried again.
const RETRY: Duration = Duration::from_secs(10);

pub struct Folders {
    pub events: Events,
    roots: HashMap<PathBuf, Root>,
    /// Each watched folder, with how many levels below it are watched too.
    watched: HashMap<PathBuf, (usize, u64)>,
    unreadable: BTreeMap<PathBuf, String>,
    watch_failure: Option<(String, Instant)>,
}

struct Root {
    depth: usize,
    stamp: Option<Stamp>,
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

    pub fn set_trees(&mut self, trees: impl Iterator<Item = (PathBuf, usize)>) {
        let mut before = std::mem::take(&mut self.roots);
        self.roots = trees
            .map(|(path, depth)| {
                (
                    path.clone(),
                    before.remove(&path).unwrap_or(Root { depth, stamp: None }),
                )
            })
            .collect();
        before.keys().for_each(|gone| self.forget(gone));
    }

    /// Catches up with roots that have appeared, changed or gone. Returns whether any has.
    pub fn poll(&mut self, is_thorough: bool) -> bool {
        let is_thorough = self
            .watch_failure
            .take_if(|(_, at)| at.elapsed() >= RETRY)
            .is_some()
            || is_thorough;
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
        let retries = self.unreadable.keys().filter_map(|path| {
            Some((
                path.clone(),
                depth_of(path).or(self.roots.get(path).map(|root| root.depth))?,
            ))
        });
        let (has_changed, retries) = (!due.is_empty(), retries.collect::<Vec<_>>());
        for (path, depth) in due.into_iter().chain(retries) {
            self.cover(&path, depth, None);
        }
        has_changed
    }

    /// Follows a change of the tree itself. Returns the files in a new folder, whose events came too early.
    pub fn notice(&mut self, path: &Path) -> Vec<PathBuf> {
        let mut files = Vec::new();
        let below_parent = path
            .parent()
            .and_then(|parent| self.watched.get(parent)?.0.checked_sub(1));
        if let Some(depth) = below_parent
            .or_else(|| Some(self.roots.get(path)?.depth))
            .filter(|_| !path.is_file())
        {
            self.cover(path, depth, Some(&mut files));
        }
        files
    }

    fn cover(&mut self, folder: &Path, depth: usize, mut new_files: Option<&mut Vec<PathBuf>>) {
        let listing = folder
            .metadata()
            .and_then(|metadata| Ok((Stamp::from(&metadata).inode, std::fs::read_dir(folder)?)));
        let (inode, entries) = match listing {
            Ok(listing) => listing,
            Err(error) => {
                self.forget(folder);
                return note(&mut self.unreadable, folder, &error);
            }
        };
        self.unreadable.remove(folder);
        // A folder that was deleted and made again can have its old inode, so an event always renews the watch.
        if new_files.is_some() || self.watched.get(folder) != Some(&(levels_to_watch(depth), inode))
        {
            self.watch(folder, depth, inode);
        }
        if (depth == 0 && new_files.is_none()) || !IS_PER_FOLDER {
            return;
        }
        for entry in entries.flatten() {
            let is_folder = entry
                .file_type()
                .is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()));
            match (is_folder, depth.checked_sub(1), new_files.as_deref_mut()) {
                (true, Some(depth), new_files) => self.cover(&entry.path(), depth, new_files),
                (false, _, Some(files)) => files.push(entry.path()),
                _ => {}
            }
        }
    }

    fn watch(&mut self, folder: &Path, depth: usize, inode: u64) {
        if self.watched.len() >= MAX_WATCHES && !self.watched.contains_key(folder) {
            return;
        }
        match self.events.watch(folder, !IS_PER_FOLDER && depth > 0) {
            Ok(()) => drop(
                self.watched
                    .insert(folder.to_owned(), (levels_to_watch(depth), inode)),
            ),
            Err(cause) if folder.exists() => {
                _ = self.watch_failure.get_or_insert((cause, Instant::now()))
            }
            Err(_) => {}
        }
    }

    fn forget(&mut self, folder: &Path) {
        self.unreadable.retain(|path, _| !path.starts_with(folder));
        for (path, _) in self.watched.extract_if(|path, _| path.starts_with(folder)) {
            self.events.unwatch(&path);
        }
    }

    pub fn problems(&self) -> impl Iterator<Item = String> {
        let unreadable = self
            .unreadable
            .iter()
            .map(|(path, error)| format!("Cannot read {}: {error}.", path.display()));
        let unwatched = self.watch_failure.iter().map(|(cause, _)| {
            format!(
                "Changes show only at the next poll, because folders cannot be watched: {cause}."
            )
        });
        unreadable.chain(unwatched)
    }
}

/// Where one watch covers a tree, no level below it needs its own.
fn levels_to_watch(depth: usize) -> usize {
    if IS_PER_FOLDER { depth } else { 0 }
}

fn note(unreadable: &mut BTreeMap<PathBuf, String>, path: &Path, error: &std::io::Error) {
    match error.kind() {
        ErrorKind::NotFound => unreadable.remove(path),
        _ => unreadable.insert(path.to_owned(), error.to_string()),
    };
}
