//! Finds a folder's repository and branch from git's own small files, with no program run.

use std::path::{Path, PathBuf};

use pitlane_core::text::one_line;

use crate::projects::read_small_file;

/// So much of a commit's id stands for it.
const SHORT_ID_CHARS: usize = 7;
/// `HEAD` names this where branches are kept in a reftable, which only git can read.
const NOT_IN_FILES: &str = ".invalid";

#[derive(Clone, Debug, PartialEq)]
pub struct Repository {
    /// The top of this checkout.
    pub root: PathBuf,
    /// The folder with this checkout's `HEAD`.
    pub git_folder: PathBuf,
    /// The same for all of its worktrees.
    pub name: String,
    /// Also the same for all of them. It ends in `name`, and tells it from its namesakes.
    pub path: PathBuf,
    /// What `HEAD` held when it was found.
    pub head: Vec<u8>,
}

impl Repository {
    pub fn around(folder: &Path) -> Option<Self> {
        folder.canonicalize().ok()?.ancestors().find_map(Self::at)
    }

    fn at(root: &Path) -> Option<Self> {
        let dot_git = root.join(".git");
        // In a worktree or a submodule it is a file that names the folder.
        let git_folder = match first_line(&dot_git) {
            Some(line) => root.join(line.strip_prefix("gitdir: ")?),
            None => dot_git,
        };
        let head = read_small_file(&git_folder.join("HEAD"))?;
        let common = git_folder.join(first_line(&git_folder.join("commondir")).unwrap_or_default());
        let path = path_of(&common.canonicalize().ok()?)?;
        let name = one_line(&path.file_name()?.to_string_lossy());
        Some(Self {
            root: root.to_owned(),
            git_folder,
            name,
            path,
            head,
        })
    }

    /// With none checked out, the start of the commit's id.
    pub fn branch(&self) -> Option<String> {
        let head = one_line(&String::from_utf8_lossy(&self.head));
        match head.strip_prefix("ref: refs/heads/") {
            Some(NOT_IN_FILES) => None,
            Some(branch) => Some(branch.to_owned()),
            None => head.get(..SHORT_ID_CHARS).map(String::from),
        }
    }
}

fn first_line(file: &Path) -> Option<String> {
    let bytes = read_small_file(file)?;
    String::from_utf8_lossy(&bytes)
        .lines()
        .next()
        .map(String::from)
}

/// `shop/.git`, `shop/.bare` and `shop.git` are all `shop`.
fn path_of(common: &Path) -> Option<PathBuf> {
    let is_hidden = common.file_name()?.to_string_lossy().starts_with('.');
    let folder = if is_hidden { common.parent()? } else { common };
    let name = folder.file_name()?.to_string_lossy();
    Some(folder.with_file_name(name.trim_end_matches(".git")))
}
