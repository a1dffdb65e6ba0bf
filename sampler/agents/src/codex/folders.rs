//! Where rollouts are: `sessions/YYYY/MM/DD/rollout-<time>-<thread>.jsonl`. Going back to an
//! earlier prompt begins another, `rollout-<time>-<thread>_<id>.jsonl`.

use std::path::{Path, PathBuf};

use pitlane_core::text::is_plain_id;

use crate::kit::files::entries;

pub const SESSIONS: &str = "sessions";
const THREAD_ID_LENGTH: usize = 36;

/// The latest comes first.
pub fn day_folders(sessions: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let years = latest_first(sessions.to_owned());
    years
        .into_iter()
        .flat_map(latest_first)
        .flat_map(latest_first)
}

/// The last two, since a thread may have begun before midnight.
pub fn recent_day_folders(sessions: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    day_folders(sessions).take(2)
}

/// The recent day folders of the home that a rollout is in.
pub fn recent_days_around(rollout: &Path) -> impl Iterator<Item = PathBuf> {
    // Between the two lie a day, a month and a year.
    let sessions = rollout.ancestors().nth(4);
    sessions.into_iter().flat_map(recent_day_folders)
}

/// The thread that a rollout is named after.
pub fn thread_of(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?;
    let time_and_id = name.strip_prefix("rollout-")?.strip_suffix(".jsonl")?;
    let time_and_id = time_and_id.split('_').next()?;
    let id = time_and_id.get(time_and_id.len().checked_sub(THREAD_ID_LENGTH)?..)?;
    is_plain_id(id).then_some(id)
}

/// The latest of a thread's rollouts, on the first of the `days` that has any.
pub fn find_rollout(mut days: impl Iterator<Item = PathBuf>, thread: &str) -> Option<PathBuf> {
    let is_its = |path: &PathBuf| thread_of(path) == Some(thread);
    days.find_map(|day| entries(&day).filter(is_its).max())
}

fn latest_first(folder: PathBuf) -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> = entries(&folder).collect();
    folders.sort_by(|one, other| other.cmp(one));
    folders
}
