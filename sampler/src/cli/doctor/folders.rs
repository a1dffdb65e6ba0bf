//! Whether the agents' folders are there, and are watched.

use std::path::Path;

use pitlane_agents::all;
use pitlane_agents::kit::files;
use pitlane_core::agent::Description;
use pitlane_host::clock;
use pitlane_host::os::{self, WatchLimits};
use pitlane_shared::{Board, WatchedFolder, words};

use super::report::Report;
use crate::cli::hooks::installed_version;
use crate::settings::Settings;

/// An agent's files are counted down to so many levels of subfolders.
const FOLDER_DEPTH: usize = 4;

pub fn check(board: &Board, settings: &Settings, running: Option<&Board>, report: &mut Report) {
    report.section("Folders");
    let mut agents_seen = Vec::new();
    for folder in &board.health.folders {
        let agent = all::by_id(&folder.agent_id).description;
        let name = format!("{} {}", agent.title, folder.path);
        if !folder.exists {
            // An agent that the settings say nothing of is simply not installed.
            if !settings.further_folders(agent.id).is_empty() {
                report.note(format!("{name}: not there"));
            }
            continue;
        }
        report.ok(format!("{name}: {}", describe_files(folder)));
        if !agents_seen.contains(&agent) {
            agents_seen.push(agent);
            check_version(agent, report);
        }
        if let Some(running) = running {
            check_is_watched(folder, running, report);
        }
    }
    if agents_seen.is_empty() {
        report.problem(
            "no agent's folder exists",
            "run an agent once; if its folder is elsewhere, add that under `folders` in the \
             settings",
        );
    }
    check_inotify(report);
}

/// Says how many files the folder has, and when the latest of them changed.
fn describe_files(folder: &WatchedFolder) -> String {
    let trees = all::by_id(&folder.agent_id)
        .description
        .watched_folders(Path::new(&folder.path));
    let change_times: Vec<_> = trees
        .iter()
        .flat_map(|(root, _)| files::walk(root, FOLDER_DEPTH))
        .filter_map(|file| files::modified_at(&file))
        .collect();
    let count = words::count(change_times.len() as u64, "file");
    let Some(latest) = change_times.iter().max() else {
        return count;
    };
    let age = words::duration(clock::now() - latest);
    format!("{count}, the latest changed {age} ago")
}

fn check_version(agent: &Description, report: &mut Report) {
    match installed_version(agent.id) {
        Some([major, minor, patch]) => {
            let version = format!("{major}.{minor}.{patch}");
            report.ok(format!("{} {version} is on PATH", agent.title));
            if agent.is_untested(&version) {
                let tested = agent.tested_version;
                report.note(format!(
                    "that is newer than {tested}, the latest that this Pitlane was tested with"
                ));
            }
        }
        None => report.note(format!(
            "`{}` is not on PATH, so its version is unknown",
            agent.id
        )),
    }
}

/// If the running sampler lists no folders at all, nothing is concluded.
fn check_is_watched(folder: &WatchedFolder, running: &Board, report: &mut Report) {
    let watched = &running.health.folders;
    let is_watched = watched.iter().any(|other| other.path == folder.path);
    if !is_watched && !watched.is_empty() {
        report.problem(
            format!("the running sampler does not watch {}", folder.path),
            &format!("add it to folders.{} in the settings", folder.agent_id),
        );
    }
}

fn check_inotify(report: &mut Report) {
    if let Some(WatchLimits { watches, instances }) = os::watch_limits() {
        report.ok(format!(
            "inotify allows {watches} watches and {instances} instances; \
             Pitlane takes two instances, and a watch for each project"
        ));
    }
}
