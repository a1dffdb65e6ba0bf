//! Listing, reading and replacing files, where a failure is often only an absence.

use std::fs::Metadata;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use pitlane_core::host::Host;
use pitlane_core::{text, time};
use pitlane_shared::Millis;
use tempfile::NamedTempFile;

const MAX_JSON_BYTES: u64 = 16 << 20;

/// The facts about a file that differ whenever it has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub len: u64,
    pub modified: Option<SystemTime>,
    pub inode: u64,
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        Some(Self::from(&metadata))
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

/// When a regular file was last changed. Anything else has no such time.
pub fn modified_at(path: &Path) -> Option<Millis> {
    let metadata = path.metadata().ok()?;
    if !metadata.is_file() {
        return None;
    }
    metadata.modified().ok().map(time::millis)
}

/// What is in a folder. One that cannot be read counts as empty, since the watcher reports it.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let listing = std::fs::read_dir(folder).into_iter().flatten();
    listing.filter_map(Result::ok).map(|entry| entry.path())
}

/// The files in a folder, and in its subfolders down to `depth`.
pub fn walk(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in entries(folder) {
        if !path.is_dir() {
            files.push(path);
        } else if depth > 0 {
            files.extend(walk(&path, depth - 1));
        }
    }
    files
}

/// The files of a folder that have changed since `since`.
pub fn changed_files(folder: &Path, since: Millis) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder).filter(move |path| modified_at(path).is_some_and(|at| at >= since))
}

/// Reads a small file of another program's. Anything but a regular file within `limit` bytes is
/// `None`, because opening a pipe would block.
pub fn read_small(path: &Path, limit: u64) -> Option<String> {
    let metadata = path.metadata().ok()?;
    if !metadata.is_file() || metadata.len() > limit {
        return None;
    }
    let bytes = std::fs::read(path).ok()?;
    Some(text::decode(&bytes))
}

/// Reads a file in a project through the host, which gives up on a mount that hangs.
pub fn read_in_project(host: &dyn Host, project: &Path, file: &str) -> Option<String> {
    let bytes = host.read_in_project(project, file)?;
    Some(text::decode(&bytes))
}

/// The name that some agents make of a project's path: a dash for all but ASCII letters and digits.
/// They are written in JavaScript, so each half of a surrogate pair gets its own.
pub fn dashed_name(path: &str) -> String {
    let letter_or_dash = |utf16_unit| match u8::try_from(utf16_unit) {
        Ok(byte) if byte.is_ascii_alphanumeric() => char::from(byte),
        _ => '-',
    };
    path.encode_utf16().map(letter_or_dash).collect()
}

/// Replaces a file whole or not at all. It keeps its mode, and a new one is for its owner alone.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    std::fs::create_dir_all(folder_of(path))?;
    let file = write_beside(path, bytes)?;
    file.as_file().sync_data()?;
    file.persist(path).map_err(|failure| failure.error)?;
    Ok(())
}

/// Replaces a file of state whole, without waiting for the disk. A power cut may damage it.
pub fn write_unsynced(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = write_beside(path, bytes)?;
    file.persist(path).map_err(|failure| failure.error)?;
    Ok(())
}

/// Saves state that should outlast a power cut. Pitlane can do without it, so a failure is only
/// logged.
pub fn save_json(path: &Path, value: &impl serde::Serialize) {
    let json = serde_json::to_vec(value).map_err(io::Error::from);
    if let Err(error) = json.and_then(|json| write_atomically(path, &json)) {
        tracing::warn!("cannot write {}: {error}", path.display());
    }
}

pub fn load_json<T: serde::de::DeserializeOwned>(path: &Path) -> Option<T> {
    let json = read_small(path, MAX_JSON_BYTES)?;
    serde_json::from_str(&json).ok()
}

/// Writes a temporary file that can take the place of `path`.
fn write_beside(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(folder_of(path))?;
    file.write_all(bytes)?;
    if let Ok(existing) = path.metadata() {
        file.as_file().set_permissions(existing.permissions())?;
    }
    Ok(file)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("."))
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
