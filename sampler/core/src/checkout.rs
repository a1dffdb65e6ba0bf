//! What git says of the folder that a session works in.

use std::path::PathBuf;

use pitlane_shared::{ChangedFile, Changes, Millis};

/// Asks for a session's checkout to be read now, and for its branch to be followed.
#[derive(Clone, Debug, PartialEq)]
pub struct CheckoutQuery {
    pub folder: PathBuf,
    /// Commits count from this time.
    pub since: Millis,
    pub base: Base,
    /// The session has ended, so what happens there from now on is not its work.
    pub is_last: bool,
}

/// Git dates commits to the second, so the commit that a session began on is left out by its id.
#[derive(Clone, Debug, PartialEq)]
pub enum Base {
    /// The session has done nothing yet.
    Head,
    Commit(String),
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Checkout {
    /// Its top folder.
    pub root: PathBuf,
    pub repository: String,
    /// With no branch checked out, the start of the commit's id.
    pub branch: Option<String>,
    /// `None` while git is first being asked, and an error if that failed.
    pub work: Option<Result<Work, String>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Work {
    pub changes: Changes,
    /// Those with most lines first.
    pub files: Vec<ChangedFile>,
    pub more_files: u32,
    /// The commit that the count of commits starts after.
    pub base: Option<String>,
}

impl Checkout {
    pub fn work(&self) -> Option<&Work> {
        self.work.as_ref()?.as_ref().ok()
    }

    /// Takes the uncommitted lines that were read for another session, if they are this checkout's.
    /// Returns whether that has changed anything.
    pub fn share_lines_of(&mut self, other: &Self) -> bool {
        let (Some(Ok(own)), Some(latest)) = (&mut self.work, other.work()) else {
            return false;
        };
        if self.root != other.root || own.files == latest.files {
            return false;
        }
        *own = Work {
            changes: Changes {
                commits: own.changes.commits,
                ..latest.changes
            },
            base: own.base.take(),
            ..latest.clone()
        };
        true
    }
}
