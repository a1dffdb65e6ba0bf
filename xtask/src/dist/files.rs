//! Archives and checksums.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone)]
pub struct Entry {
    pub path: String,
    pub bytes: Vec<u8>,
    mode: u32,
}

impl Entry {
    pub fn file(path: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self {
            path: path.into(),
            bytes: bytes.into(),
            mode: 0o644,
        }
    }

    pub fn program(path: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self {
            mode: 0o755,
            ..Self::file(path, bytes)
        }
    }

    pub fn copy_of(path: &str) -> anyhow::Result<Self> {
        let bytes = fs::read(path).with_context(|| format!("cannot read {path}"))?;
        Ok(Self::file(path, bytes))
    }
}

pub fn dist() -> PathBuf {
    crate::commands::target().join("dist")
}

pub fn renew(folder: &Path) -> std::io::Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder)
}

pub fn checksum(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

pub fn checksum_line(bytes: &[u8], name: &str) -> String {
    format!("{}  {name}\n", checksum(bytes))
}

fn is_zip(archive: &Path) -> bool {
    archive.extension().is_some_and(|ending| ending == "zip")
}

/// Puts `entries` into `folder` of a new archive.
pub fn pack(archive: &Path, folder: &str, entries: &[Entry]) -> anyhow::Result<()> {
    let file = File::create(archive)?;
    if is_zip(archive) {
        let mut zip = zip::ZipWriter::new(file);
        for entry in entries {
            zip.start_file(
                format!("{folder}/{}", entry.path),
                SimpleFileOptions::default(),
            )?;
            zip.write_all(&entry.bytes)?;
        }
        zip.finish()?;
        return Ok(());
    }
    let mut tar = tar::Builder::new(GzEncoder::new(file, Compression::best()));
    let now = std::time::UNIX_EPOCH.elapsed()?.as_secs();
    for entry in entries {
        let mut header = tar::Header::new_ustar();
        header.set_size(entry.bytes.len() as u64);
        header.set_mode(entry.mode);
        header.set_mtime(now);
        tar.append_data(
            &mut header,
            format!("{folder}/{}", entry.path),
            &entry.bytes[..],
        )?;
    }
    tar.into_inner()?.finish()?;
    Ok(())
}

pub fn unpack(archive: &Path, into: &Path) -> anyhow::Result<()> {
    let file = File::open(archive)
        .with_context(|| format!("there is no {}: run `cargo xtask dist`", archive.display()))?;
    if is_zip(archive) {
        return Ok(zip::ZipArchive::new(file)?.extract(into)?);
    }
    Ok(tar::Archive::new(GzDecoder::new(file)).unpack(into)?)
}
