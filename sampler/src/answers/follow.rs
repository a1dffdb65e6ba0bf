//! Opens and closes the lines as answering is turned on and off.

use std::path::PathBuf;

use pitlane_agents::agent::KnownAgent;
use pitlane_agents::all;
use tokio::task::JoinSet;

use super::switchboard::Switchboard;
use super::{daemons, plugins};
use crate::settings::{LiveSettings, Settings};
use crate::state::paths::Paths;

pub async fn follow_settings(paths: Paths, mut settings: LiveSettings, switchboard: Switchboard) {
    let mut tasks = JoinSet::new();
    let mut served = Vec::new();
    loop {
        let wanted = answered_homes(&settings.borrow_and_update(), &paths);
        if wanted != served {
            tasks.shutdown().await;
            start(&wanted, &paths, &switchboard, &mut tasks);
            served = wanted;
        }
        if settings.changed().await.is_err() {
            return;
        }
    }
}

/// A folder of an agent that answering is on for.
#[derive(PartialEq)]
struct AnsweredHome {
    agent_id: &'static str,
    home: PathBuf,
}

fn answered_homes(settings: &Settings, paths: &Paths) -> Vec<AnsweredHome> {
    let mut homes = Vec::new();
    for id in &settings.answered_agents {
        let agent = all::by_id(id).description;
        for home in settings.homes(agent, &paths.home) {
            homes.push(AnsweredHome {
                agent_id: agent.id,
                home,
            });
        }
    }
    homes
}

fn start(
    homes: &[AnsweredHome],
    paths: &Paths,
    switchboard: &Switchboard,
    tasks: &mut JoinSet<()>,
) {
    let mut with_plugins: Vec<&'static KnownAgent> = Vec::new();
    for AnsweredHome { agent_id, home } in homes {
        let agent = all::by_id(agent_id);
        let Some(answering) = agent.answering else {
            continue;
        };
        if answering.plugin(home, &paths.home).is_some() {
            with_plugins.push(agent);
        } else {
            tasks.spawn(daemons::keep_connected(
                agent,
                home.clone(),
                switchboard.clone(),
            ));
        }
    }
    if !with_plugins.is_empty() {
        tasks.spawn(plugins::listen(
            paths.agents_socket(),
            with_plugins,
            switchboard.clone(),
        ));
    }
}
