//! Where transcripts are: `projects/<folder>/<session>.jsonl`.

use std::path::{Path, PathBuf};

use crate::kit::files::{dashed_name, entries};

/// A longer folder name is cut to this and gets a hash, which has changed between versions.
const LONGEST_NAME: usize = 200;

/// The folder of the transcripts of sessions started in `cwd`. Different paths can share one.
pub fn project_folder(home: &Path, cwd: &str) -> PathBuf {
    let name = dashed_name(cwd);
    let projects = home.join("projects");
    if name.len() > LONGEST_NAME {
        let start = &name.as_bytes()[..LONGEST_NAME];
        let has_that_start = |path: &PathBuf| {
            path.file_name()
                .is_some_and(|other| other.as_encoded_bytes().starts_with(start))
        };
        if let Some(folder) = entries(&projects).find(has_that_start) {
            return folder;
        }
    }
    projects.join(name)
}

/// Where a transcript is, or else where it will be: there is none until the first prompt.
pub fn find_transcript(home: &Path, cwd: &str, session_id: &str) -> PathBuf {
    let name = format!("{session_id}.jsonl");
    let expected = project_folder(home, cwd).join(&name);
    if expected.exists() {
        return expected;
    }
    let mut elsewhere = entries(&home.join("projects")).map(|folder| folder.join(&name));
    elsewhere.find(|path| path.is_file()).unwrap_or(expected)
}

/// The session that a transcript is named after.
pub fn session_of(path: &Path) -> Option<&str> {
    path.file_name()?.to_str()?.strip_suffix(".jsonl")
}
