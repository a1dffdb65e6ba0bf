//! What the watching thread tells of the folders that it watches.

use pitlane_core::tracker::Tracker;
use pitlane_host::System;
use pitlane_host::folders::Folders;
use pitlane_host::missing::MissingFolders;
use pitlane_shared::{Health, WatchedFolder};

use crate::settings::SettingsFile;

/// Further ones are left out.
const MAX_PROBLEMS: usize = 8;

pub fn check(
    tracker: &Tracker,
    folders: &Folders,
    missing: &MissingFolders,
    settings_file: &SettingsFile,
    system: &System,
) -> Health {
    let watched = tracker.homes().map(|(agent, home)| {
        let badge = agent.badge();
        WatchedFolder {
            agent: badge.released_name,
            agent_id: badge.id,
            agent_title: badge.title,
            livery: badge.livery,
            path: home.to_string_lossy().into_owned(),
            exists: !missing.contains(home) && home.is_dir(),
        }
    });
    let problems = settings_file
        .problem()
        .into_iter()
        .chain(folders.problems())
        .chain(stuck_folder_problems(system))
        .chain(tracker.problems().cloned());
    Health {
        folders: watched.collect(),
        problems: problems.take(MAX_PROBLEMS).collect(),
    }
}

pub fn stuck_folder_problems(system: &System) -> impl Iterator<Item = String> + use<> {
    system.stuck_folders().into_iter().map(|folder| {
        format!(
            "{} does not answer, so its project's settings are not read.",
            folder.display()
        )
    })
}

pub fn log_new_problems(health: &Health, before: Option<&Health>) {
    for problem in &health.problems {
        if before.is_none_or(|before| !before.problems.contains(problem)) {
            tracing::warn!("{problem}");
        }
    }
}
