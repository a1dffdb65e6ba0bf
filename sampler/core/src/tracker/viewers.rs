//! Finds the terminal of each thread that a shared daemon runs. Nothing links them but folder and
//! time.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use super::pairing::{self, Links, START_UP_MS};
use crate::process::Process;
use crate::session::{LogRef, Viewer};
use crate::source::{Claim, LogHead};

/// For each thread's id, the program that shows it. `is_in` tells whether a folder is a program's
/// own.
pub fn find(
    threads: &[&Claim],
    programs: &[Arc<Process>],
    is_in: impl Fn(&str, &Process) -> bool,
) -> HashMap<String, Viewer> {
    let in_folder_of = |program: &Process| -> Vec<&Claim> {
        let is_there =
            |thread: &&Claim| thread.cwd.as_deref().is_some_and(|cwd| is_in(cwd, program));
        threads.iter().copied().filter(is_there).collect()
    };
    let mut links = Links::new();
    let folders: BTreeSet<&Option<PathBuf>> = programs.iter().map(|program| &program.cwd).collect();
    for folder in folders {
        let neighbours: Vec<&Process> = programs
            .iter()
            .map(Arc::as_ref)
            .filter(|program| program.cwd == *folder)
            .collect();
        let heads = in_folder_of(neighbours[0])
            .into_iter()
            .map(as_head)
            .collect();
        pairing::pair(&neighbours, &[], heads, &mut links);
    }
    // A program that is given a folder or a worktree has its thread there, from its start.
    for program in programs {
        let is_its_first = |thread: &&&Claim| {
            let loaded_after = thread.shared_since.unwrap_or(0) - program.started_at;
            let is_linked = links
                .values()
                .any(|link| link.head.session_id == thread.session_id);
            let has_own_program = |cwd: &String| programs.iter().any(|other| is_in(cwd, other));
            (0..START_UP_MS).contains(&loaded_after)
                && !is_linked
                && thread.cwd.as_ref().is_some_and(|cwd| !has_own_program(cwd))
        };
        if !links.contains_key(&program.id)
            && let Some(thread) = threads.iter().find(is_its_first)
        {
            pairing::pair(&[program], &[], vec![as_head(thread)], &mut links);
        }
    }
    // A thread with no prompt yet names no folder, so it can go only to a program that has no
    // other.
    let unlinked: Vec<&Process> = programs
        .iter()
        .map(Arc::as_ref)
        .filter(|program| !links.contains_key(&program.id))
        .collect();
    let without_folder = threads
        .iter()
        .copied()
        .filter(|thread| thread.cwd.is_none())
        .map(as_head)
        .collect();
    pairing::pair(&unlinked, &[], without_folder, &mut links);

    let mut viewers = HashMap::new();
    for program in programs {
        if let Some(link) = links.get(&program.id)
            && let Some(thread) = link.head.session_id.clone()
        {
            let viewer = Viewer {
                process: program.clone(),
                is_certain: link.is_certain,
            };
            viewers.insert(thread, viewer);
        }
    }
    // A program that starts after its thread was loaded has resumed it.
    for program in programs
        .iter()
        .filter(|program| !links.contains_key(&program.id))
    {
        let ids = in_folder_of(program)
            .into_iter()
            .filter_map(|thread| thread.session_id.as_ref());
        let unviewed: Vec<&String> = ids.filter(|id| !viewers.contains_key(*id)).collect();
        if let [only] = unviewed[..] {
            viewers.insert(only.clone(), Viewer::certain(program));
        }
    }
    viewers
}

/// A thread is paired as a log would be that began when the thread was loaded.
fn as_head(thread: &Claim) -> LogHead {
    let loaded_at = thread.shared_since.unwrap_or(0);
    LogHead {
        log: LogRef {
            path: PathBuf::new(),
            session: thread.session_id.clone(),
        },
        session_id: thread.session_id.clone(),
        cwd: None,
        started_at: loaded_at,
        modified_at: loaded_at,
    }
}
