//! `tracked.json`: the processes that hook posts have named.

use std::path::PathBuf;

use pitlane_agents::kit::files;
use pitlane_core::tracker::SavedPost;
use pitlane_host::os::Boot;

/// A boot's time is worked out from the clock, so it wanders.
const BOOT_SLACK_SECONDS: u64 = 120;

/// The time of the boot in epoch seconds, and the posts.
type Contents = (Option<i64>, Vec<SavedPost>);

pub struct TrackedFile {
    path: PathBuf,
    /// What it was last given.
    saved: Vec<SavedPost>,
}

impl TrackedFile {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            saved: Vec::new(),
        }
    }

    /// Those of an earlier boot are left out, since another process can now have the same identity.
    pub fn load(&mut self) -> Vec<SavedPost> {
        let (booted_at, mut posts): Contents = files::load_json(&self.path).unwrap_or_default();
        self.saved.clone_from(&posts);
        let boot = Boot::current();
        let is_same_boot_time = booted_at
            .zip(in_seconds(&boot))
            .is_none_or(|(then, now)| then.abs_diff(now) < BOOT_SLACK_SECONDS);
        posts.retain(|post| match &post.boot {
            Some(_) => post.boot == boot.id,
            None => is_same_boot_time,
        });
        posts
    }

    pub fn save_if_changed(&mut self, mut posts: Vec<SavedPost>) {
        if posts == self.saved {
            return;
        }
        self.saved.clone_from(&posts);
        let boot = Boot::current();
        for post in &mut posts {
            post.boot.clone_from(&boot.id);
        }
        let contents: Contents = (in_seconds(&boot), posts);
        let json = serde_json::to_vec(&contents).map_err(std::io::Error::from);
        if let Err(error) = json.and_then(|json| files::write_unsynced(&self.path, &json)) {
            tracing::warn!("cannot write {}: {error}", self.path.display());
        }
    }
}

fn in_seconds(boot: &Boot) -> Option<i64> {
    boot.at.map(|at| at / 1000)
}
