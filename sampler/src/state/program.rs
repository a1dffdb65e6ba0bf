//! The path by which hooks and the service run this program. It must outlast an upgrade.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Context;
use pitlane_agents::hooks::{Version, version_in};
use pitlane_host::program::Call;

use super::paths::Paths;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The extension of a copy that was moved out of the way while it ran.
const SET_ASIDE: &str = "old";

/// The path may lead nowhere until [`put_in_place`] has been called.
pub fn lasting_path(paths: &Paths) -> anyhow::Result<PathBuf> {
    let program = own_path()?;
    if is_from_npm(&program) {
        return Ok(std::path::absolute(paths.kept_program())?);
    }
    // A package manager's link on `PATH` stays while what it leads to is replaced.
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut on_path =
        std::env::split_paths(&path).filter_map(|folder| Some(folder.join(program.file_name()?)));
    let link = on_path.find(|other| other.is_absolute() && is_same_file(other, &program));
    Ok(link.unwrap_or(program))
}

/// Makes sure that [`lasting_path`] leads to this program, or to a later version.
pub fn put_in_place(paths: &Paths) -> anyhow::Result<()> {
    let program = own_path()?;
    let kept = paths.kept_program();
    if !is_from_npm(&program) || Build::at(&program) == Build::at(&kept) {
        return Ok(());
    }
    // A global install and `npx` each have a copy of one build, and must not keep restarting the
    // service.
    if version_of(&kept) > version_in(VERSION) || fs::read(&program).ok() == fs::read(&kept).ok() {
        return Ok(());
    }
    paths.create_state()?;
    replace(&program, &kept)
        .with_context(|| format!("cannot copy this program to {}", kept.display()))
}

/// npm runs no script of Pitlane's, so the first command after an upgrade renews the copy.
pub fn renew_kept_copy(paths: &Paths) -> anyhow::Result<()> {
    if paths.kept_program().exists() {
        put_in_place(paths)?;
    }
    Ok(())
}

/// `None` if it does not run.
pub fn version_of(program: &Path) -> Option<Version> {
    let printed = Call::new(program.to_str()?, ["--version"]).run().ok()?;
    version_in(&printed)
}

/// Tells one file at a path from the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Build {
    bytes: u64,
    modified: std::time::SystemTime,
}

impl Build {
    pub fn at(program: &Path) -> Option<Self> {
        let metadata = program.metadata().ok()?;
        Some(Self {
            bytes: metadata.len(),
            modified: metadata.modified().ok()?,
        })
    }
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    if one == other {
        return true;
    }
    match (one.canonicalize(), other.canonicalize()) {
        (Ok(one), Ok(other)) => one == other,
        _ => false,
    }
}

fn own_path() -> anyhow::Result<PathBuf> {
    std::env::current_exe().context("cannot find this program's own path")
}

/// npm's folders go with `npx`'s cache, and with each version of Node.js.
fn is_from_npm(program: &Path) -> bool {
    program.iter().any(|part| part == "node_modules")
}

/// No hook ever finds the file half written.
fn replace(program: &Path, kept: &Path) -> std::io::Result<()> {
    let folder = kept.with_file_name("");
    fs::create_dir_all(&folder)?;
    let fresh = tempfile::NamedTempFile::new_in(&folder)?.into_temp_path();
    fs::copy(program, &fresh)?;
    let modified = program.metadata()?.modified()?;
    File::options()
        .write(true)
        .open(&fresh)?
        .set_modified(modified)?;
    fs::rename(&fresh, kept).or_else(|_| {
        // Windows lets a running program be moved, and not replaced.
        let aside = format!("{}.{SET_ASIDE}", fastrand::u32(..));
        fs::rename(kept, folder.join(aside))?;
        fs::rename(&fresh, kept)
    })?;
    for entry in fs::read_dir(folder)?.flatten() {
        if entry
            .path()
            .extension()
            .is_some_and(|ending| ending == SET_ASIDE)
        {
            // This fails for one that still runs, which goes at a later upgrade.
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}
