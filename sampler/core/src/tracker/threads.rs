//! Finds the terminal of each thread that a shared daemon runs. Nothing links them but folder and time.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::pairing;
use crate::agents::{Claim, LogHead, LogRef};
use crate::paths;
use crate::process::{Process, ProcessId};

/// For each thread's id, the program that shows it and whether that is certain.
pub fn terminals(
    threads: &[Claim],
    programs: &[Arc<Process>],
) -> HashMap<String, (ProcessId, bool)> {
    let is_in = |thread: &Claim, program: &Process| {
        thread
            .cwd
            .as_ref()
            .zip(program.cwd.as_ref())
            .is_some_and(|(one, other)| paths::is_same(Path::new(one), other))
    };
    let head = |thread: &Claim| {
        let (at, log) = (
            thread.shared_since.unwrap_or(0),
            LogRef {
                path: Default::default(),
                session: thread.session_id.clone(),
            },
        );
        LogHead {
            log,
            session_id: thread.session_id.clone(),
            cwd: None,
            started_at: at,
            modified_at: at,
        }
    };
    let with_start = |program: &Arc<Process>| (program.id, program.started_at);
    let mut links = HashMap::new();
    for (place, first) in programs.iter().enumerate().filter(|(place, program)| {
        programs[..*place]
            .iter()
            .all(|other| other.cwd != program.cwd)
    }) {
        let neighbours: Vec<_> = programs[place..]
            .iter()
            .filter(|other| other.cwd == first.cwd)
            .map(with_start)
            .collect();
        pairing::pair(
            &neighbours,
            threads
                .iter()
                .filter(|thread| is_in(thread, first))
                .map(head)
                .collect(),
            &mut links,
        );
    }
    // A thread with no prompt yet names no folder, so it can go only to a program that has no other.
    let unlinked: Vec<_> = programs
        .iter()
        .filter(|program| !links.contains_key(&program.id))
        .map(with_start)
        .collect();
    pairing::pair(
        &unlinked,
        threads
            .iter()
            .filter(|thread| thread.cwd.is_none())
            .map(head)
            .collect(),
        &mut links,
    );

    let mut found: HashMap<String, (ProcessId, bool)> = links
        .iter()
        .filter_map(|(&id, link)| Some((link.head.session_id.clone()?, (id, link.is_certain))))
        .collect();
    // A program that starts after its thread was loaded has resumed it.
    for program in programs
        .iter()
        .filter(|program| !links.contains_key(&program.id))
    {
        let mut orphans = threads
            .iter()
            .filter(|thread| is_in(thread, program))
            .filter_map(|thread| thread.session_id.clone())
            .filter(|id| !found.contains_key(id));
        if let (Some(only), None) = (orphans.next(), orphans.next()) {
            found.insert(only, (program.id, true));
        }
    }
    found
}
