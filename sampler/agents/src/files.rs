//! Listing, reading and replacing files, where a failure is often only an absence.

use std::fs::Metadata;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use pitlane_shared::Millis;

use crate::{clock, text};

/// Differs whenever a file has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub len: u64,
    pub modified: Option<SystemTime>,
    pub inode: u64,
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::from)
    }
}

impl From<&Metadata> for Stamp {
    fn from(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let inode = 0;
        Self {
            len: metadata.len(),
            modified: metadata.modified().ok(),
            inode,
        }
    }
}

pub fn modified_at(path: &Path) -> Option<Millis> {
    path.metadata()
        .ok()
        .filter(std::fs::Metadata::is_file)?
        .modified()
        .ok()
        .map(clock::millis)
}

/// What is in a folder. One that cannot be read is empty here; the watcher reports it.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

/// The files in a folder, and in its subfolders down to `depth`.
pub fn walk(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let below = |path: PathBuf| match depth.checked_sub(1) {
        _ if !path.is_dir() => vec![path],
        Some(depth) => walk(&path, depth),
        None => Vec::new(),
    };
    entries(folder).flat_map(below).collect()
}

/// The files of a folder that have changed since `since`.
pub fn changed_files(folder: &Path, since: Millis) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder).filter(move |path| modified_at(path).is_some_and(|at| at >= since))
}

/// Reads a small file of someone else's. Anything but a regular file within `limit` bytes is `None`:
/// opening a pipe would block.
pub fn read_small(path: &Path, limit: u64) -> Option<String> {
    let metadata = path.metadata().ok()?;
    (metadata.is_file() && metadata.len() <= limit)
        .then(|| std::fs::read(path).ok())?
        .map(|bytes| text::decode(&bytes))
}

/// Replaces a file whole or not at all. It keeps its mode; a new one is for its owner alone.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    if let Ok(existing) = path.metadata() {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.as_file().sync_data()?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

/// For state that Pitlane can do without: a failure goes to the log.
pub fn save_json(path: &Path, value: &impl serde::Serialize) {
    if let Err(error) = serde_json::to_vec(value)
        .map_err(io::Error::other)
        .and_then(|bytes| write_atomically(path, &bytes))
    {
        tracing::warn!("cannot write {}: {error}", path.display());
    }
}

pub fn load_json<T: serde::de::DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_str(&read_small(path, 16 << 20)?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_past_its_limit_is_not_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (bytes, loaded) in [(16 << 20, Some(7)), ((16 << 20) + 1, None)] {
            std::fs::write(&file, " ".repeat(bytes - 1) + "7").unwrap();
            assert_eq!(load_json(file.path()), loaded);
        }
    }
}
