//! Adds to the store what no log tells: each folder's repository, and some agents' titles.

use std::sync::mpsc;
use std::time::Duration;

use pitlane_agents::all;
use pitlane_core::text::one_line;
use pitlane_shared::Millis;

use super::policy::Policy;
use super::runner::Machine;
use super::store::Store;

/// A folder on a mount that has not answered by then counts as being in no repository.
const FOLDER_PATIENCE: Duration = Duration::from_secs(3);

/// For the sessions that have been active since some time.
pub fn add_repositories(store: &Store, machine: Machine, since: Millis) -> anyhow::Result<()> {
    let folders = store.new_folders(since)?;
    if folders.is_empty() {
        return Ok(());
    }
    let (sender, repositories) = mpsc::channel();
    let to_look_at = folders.clone();
    std::thread::Builder::new().spawn(move || {
        let mut found = to_look_at
            .iter()
            .map(|folder| (machine.repository_of)(folder));
        found.try_for_each(|repository| sender.send(repository))
    })?;
    store.transact(|| {
        for folder in &folders {
            let Ok(repository) = repositories.recv_timeout(FOLDER_PATIENCE) else {
                return store.put_folder(folder, None);
            };
            store.put_folder(folder, repository.as_deref())?;
        }
        Ok(())
    })
}

pub fn add_titles(store: &Store, policy: &Policy) -> anyhow::Result<()> {
    for (agent, home) in &policy.folders {
        let titles = all::by_id(agent).archive.titles(home);
        let latest: std::collections::HashMap<String, String> = titles.into_iter().collect();
        if latest.is_empty() {
            continue;
        }
        store.transact(|| {
            let mut titles = latest.iter().filter(|(_, title)| !title.is_empty());
            titles.try_for_each(|(id, title)| store.put_title(agent, id, &one_line(title)))
        })?;
    }
    Ok(())
}
