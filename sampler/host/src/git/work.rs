//! The uncommitted lines of a checkout, and the commits made in it. Only plumbing commands are
//! used, since `git status` and `git diff` rewrite the index.

use std::cmp::Reverse;
use std::path::Path;

use pitlane_core::checkout::{Base, CheckoutQuery, Work};
use pitlane_core::text::one_line;
use pitlane_shared::{ChangedFile, Changes, Millis};

use super::command::Git;
use crate::projects::read_small_file;

const MAX_LISTED_FILES: usize = 50;
/// The lines of further new files are not counted.
const MAX_NEW_FILES_READ: usize = 2000;

/// Also returns the branch, as git itself tells it.
pub fn read_work(root: &Path, query: &CheckoutQuery) -> anyhow::Result<(Work, Option<String>)> {
    let git = Git::in_checkout(root)?;
    // This fails before the first commit.
    let tip = git
        .run(&["rev-parse", "HEAD", "--abbrev-ref", "HEAD"])
        .unwrap_or_default();
    let mut tip = tip.lines();
    let head = tip.next();
    let branch = tip.next().filter(|name| *name != "HEAD").map(one_line);

    let mut files = changed_files(&git, head)?;
    if git.shows_untracked {
        files.extend(new_files(&git, root)?);
    }
    let base = match &query.base {
        Base::Head => head.map(String::from),
        Base::Commit(commit) => Some(commit.clone()),
        Base::Unknown => None,
    };
    let has_moved = head.is_some() && head != base.as_deref();
    let changes = Changes {
        added: files.iter().map(|file| file.added).sum(),
        removed: files.iter().map(|file| file.removed).sum(),
        commits: if has_moved {
            count_commits(&git, base.as_deref(), query.since)?
        } else {
            0
        },
    };
    files.sort_by_key(|file| Reverse(file.added + file.removed));
    let more_files = files.len().saturating_sub(MAX_LISTED_FILES) as u32;
    files.truncate(MAX_LISTED_FILES);
    files.shrink_to_fit();
    let work = Work {
        changes,
        files,
        more_files,
        base,
    };
    Ok((work, branch))
}

fn changed_files(git: &Git, head: Option<&str>) -> anyhow::Result<Vec<ChangedFile>> {
    let tree = match head {
        Some(commit) => commit.to_owned(),
        // The id of the empty tree.
        None => git.run(&["hash-object", "-t", "tree", "--stdin"])?,
    };
    let output = git.run(&[
        "diff-index",
        "--numstat",
        "-z",
        "-M",
        "--no-ext-diff",
        "--no-textconv",
        "--ignore-submodules=all",
        tree.trim(),
        "--",
    ])?;
    let mut records = output.split('\0');
    Ok(std::iter::from_fn(|| next_changed_file(&mut records)).collect())
}

/// A record is `ADDED TAB REMOVED TAB PATH`. A rename has no path, and its two follow as records.
fn next_changed_file<'a>(records: &mut impl Iterator<Item = &'a str>) -> Option<ChangedFile> {
    let mut fields = records.next()?.splitn(3, '\t');
    let added = fields.next()?.parse().unwrap_or(0);
    let removed = fields.next()?.parse().unwrap_or(0);
    let path = match fields.next() {
        None | Some("") => records.nth(1)?,
        Some(path) => path,
    };
    Some(ChangedFile {
        path: one_line(path),
        added,
        removed,
    })
}

fn new_files(git: &Git, root: &Path) -> anyhow::Result<Vec<ChangedFile>> {
    let output = git.run(&["ls-files", "--others", "--exclude-standard", "-z"])?;
    let mut files = Vec::new();
    // A folder is listed if it is a checkout of its own.
    for path in output
        .split_terminator('\0')
        .filter(|path| !path.ends_with('/'))
    {
        git.time_left()?;
        let is_read = files.len() < MAX_NEW_FILES_READ;
        let added = if is_read {
            count_lines(&root.join(path))
        } else {
            0
        };
        files.push(ChangedFile {
            path: one_line(path),
            added,
            removed: 0,
        });
    }
    Ok(files)
}

/// A link, a large file and one that is not text have none.
fn count_lines(file: &Path) -> u64 {
    if !file.is_symlink()
        && let Some(bytes) = read_small_file(file)
        && !bytes.contains(&0)
    {
        bytes.split_inclusive(|&byte| byte == b'\n').count() as u64
    } else {
        0
    }
}

/// A rebase makes old commits anew, so they are told by when they were written.
fn count_commits(git: &Git, base: Option<&str>, since: Millis) -> anyhow::Result<u32> {
    // Git's dates are whole seconds. With no base to tell, a commit in the session's first second
    // is its user's, as in `git commit && agent`.
    let since = since / 1000 + i64::from(base.is_none());
    let not_older = format!("--max-age={since}");
    let not_in_base = base.map(|commit| format!("^{commit}"));
    let mut command = vec![
        "rev-list",
        "--first-parent",
        "--ignore-missing",
        "--format=at %at",
        &not_older,
        "HEAD",
    ];
    command.extend(not_in_base.as_deref());
    command.push("--");
    let output = git.run(&command)?;
    let written_at = output
        .lines()
        .filter_map(|line| line.strip_prefix("at ")?.parse::<i64>().ok());
    Ok(written_at.filter(|&at| at >= since).count() as u32)
}
