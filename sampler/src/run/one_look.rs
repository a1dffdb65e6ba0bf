//! What a sampler would see now, for when none may be running. It alerts no one and keeps nothing.

use std::time::Duration;

use anyhow::Context;
use pitlane_core::engine::Engine;
use pitlane_host::clock;
use pitlane_shared::{Board, Detail};
use tokio::sync::oneshot;

use super::sampler::FIRST_LOOK_LIMIT;
use crate::hub::Hub;
use crate::settings::SettingsFile;
use crate::state::paths::Paths;
use crate::watcher::{self, Watcher};

const SLOW_FOLDER_POLL: Duration = Duration::from_millis(50);
/// A look that has not ended by now is stuck.
const LOOK_LIMIT: Duration = FIRST_LOOK_LIMIT.saturating_mul(6);

/// The board, and the details of each of its sessions in the same order.
pub async fn look(
    paths: &Paths,
    settings_file: SettingsFile,
) -> anyhow::Result<(Board, Vec<Detail>)> {
    let settings = settings_file.current().without_privacy();
    let system = watcher::system();
    let engine = Engine::new(settings.rules(), settings.host_name(), false, clock::now());
    let hub = Hub::new(engine);
    let (looked, first_look) = oneshot::channel();
    let start = watcher::Start {
        user_home: paths.home.clone(),
        settings_file,
        tracked_file: None,
        known_sessions: Vec::new(),
    };
    let on_first_look = move || _ = looked.send(());
    let watcher =
        Watcher::start(start, system, hub.clone(), on_first_look).context("cannot watch files")?;
    let _ = tokio::time::timeout(LOOK_LIMIT, first_look).await;
    // A slow folder either answers, or soon counts as stuck.
    while system.has_slow_folder() && system.stuck_folders().is_empty() {
        tokio::time::sleep(SLOW_FOLDER_POLL).await;
        system.collect_late_answers();
    }

    let (mut board, details) = hub.ask(|engine, _| {
        let (board, _) = engine.board();
        let details = board
            .sessions
            .iter()
            .filter_map(|session| engine.detail(&session.id, system))
            .collect();
        (board, details)
    });
    for problem in watcher::stuck_folder_problems(system).chain(watcher.problem()) {
        if !board.health.problems.contains(&problem) {
            board.health.problems.push(problem);
        }
    }
    Ok((board, details))
}
