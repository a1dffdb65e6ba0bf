//! Pairs the processes and the logs of one folder by time, where nothing better exists.

use std::collections::HashMap;

use pitlane_shared::Millis;

use crate::process::{Process, ProcessId};
use crate::source::LogHead;

/// A log can seem to begin so long before its own process, whose start is known only roughly.
pub const EARLY_LOG_MS: Millis = 1500;
/// A log that begins this soon after a process does is taken for its start-up.
pub const START_UP_MS: Millis = 30_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub head: LogHead,
    /// No other process could be writing this log.
    pub is_certain: bool,
}

pub type Links = HashMap<ProcessId, Link>;

/// Brings `links` up to date for the processes of one folder, and the logs there that nothing else
/// accounts for. The `busy` ones have a call open in the log that they have, so they have not moved
/// on to another.
pub fn pair(processes: &[&Process], busy: &[ProcessId], mut logs: Vec<LogHead>, links: &mut Links) {
    for process in processes {
        let Some(link) = links.get_mut(&process.id) else {
            continue;
        };
        let Some(index) = logs.iter().position(|head| head.log == link.head.log) else {
            links.remove(&process.id);
            continue;
        };
        let head = logs.remove(index);
        // Whoever is left alone in the folder is the one who writes.
        link.is_certain |= processes.len() == 1 && head.modified_at > link.head.modified_at;
        link.head = head;
    }
    // The oldest has the fewest possible writers, and settling it narrows the rest.
    logs.sort_by_key(|head| head.started_at);
    for head in logs {
        if let Some((writer, is_certain)) = choose_writer(processes, busy, &head, links) {
            links.insert(writer, Link { head, is_certain });
        }
    }
}

/// The likeliest writer of a log, and whether it is certain.
fn choose_writer(
    processes: &[&Process],
    busy: &[ProcessId],
    head: &LogHead,
    links: &Links,
) -> Option<(ProcessId, bool)> {
    let running_at = |time: Millis| -> Vec<&Process> {
        processes
            .iter()
            .copied()
            .filter(|process| process.started_at <= time + EARLY_LOG_MS)
            .collect()
    };
    // A log older than them all was resumed, and only its last write tells anything.
    let was_resumed = running_at(head.started_at).is_empty();
    let possible = running_at(if was_resumed {
        head.modified_at
    } else {
        head.started_at
    });
    let is_only_one = possible.len() == 1;
    let unlinked = || {
        possible
            .iter()
            .filter(|process| !links.contains_key(&process.id))
    };
    let linked = || {
        possible
            .iter()
            .filter_map(|process| Some((process.id, links.get(&process.id)?)))
    };

    if let Some(youngest) = unlinked().max_by_key(|process| process.started_at) {
        let is_starting =
            |process: &Process| !was_resumed && head.started_at - process.started_at < START_UP_MS;
        let is_its_start_up = is_starting(youngest)
            && unlinked().filter(|process| is_starting(process)).count() == 1
            && linked().all(|(_, link)| link.is_certain);
        return Some((youngest.id, is_only_one || is_its_start_up));
    }
    // Each has a log, so one of them has moved on to this one: the one that fell silent first.
    let at_rest = linked().filter(|(process, _)| !busy.contains(process));
    let (quietest, link) = at_rest.min_by_key(|(_, link)| link.head.modified_at)?;
    (link.head.modified_at < head.modified_at).then_some((quietest, is_only_one))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Times are in seconds. Gives each process's log and whether that is certain.
    fn check(
        starts: &[Millis],
        rounds: &[&[(&str, Millis, Millis)]],
    ) -> Vec<Option<(String, bool)>> {
        let process = |(pid, start): (u32, &Millis)| Process {
            id: ProcessId { pid, start: 0 },
            started_at: start * 1000,
            ..Process::default()
        };
        let processes: Vec<Process> = (0..).zip(starts).map(process).collect();
        let head = |&(name, started, modified): &(&str, Millis, Millis)| LogHead {
            log: std::path::PathBuf::from(name).into(),
            session_id: Some(name.into()),
            cwd: None,
            started_at: started * 1000,
            modified_at: modified * 1000,
        };
        let mut links = Links::new();
        for logs in rounds {
            pair(
                &processes.iter().collect::<Vec<_>>(),
                &[],
                logs.iter().map(head).collect(),
                &mut links,
            );
        }
        let name = |link: Link| (link.head.session_id.unwrap(), link.is_certain);
        processes
            .iter()
            .map(|process| links.remove(&process.id).map(name))
            .collect()
    }

    fn linked(name: &str, is_certain: bool) -> Option<(String, bool)> {
        Some((name.into(), is_certain))
    }

    #[test]
    fn a_lone_process_follows_its_newest_log() {
        assert_eq!(check(&[100], &[&[("old", 1, 50)]]), [None]);
        assert_eq!(
            check(&[100], &[&[("resumed", 1, 120)]]),
            [linked("resumed", true)]
        );
        assert_eq!(
            check(
                &[100],
                &[&[("a", 101, 110)], &[("a", 101, 110), ("b", 200, 201)]]
            ),
            [linked("b", true)]
        );
    }

    #[test]
    fn logs_that_began_with_their_processes_are_told_apart() {
        assert_eq!(
            check(&[100, 500], &[&[("a", 102, 900), ("b", 503, 950)]]),
            [linked("a", true), linked("b", true)]
        );
    }

    #[test]
    fn twins_keep_a_log_each_and_neither_is_certain() {
        let first: &[_] = &[("a", 105, 106), ("b", 107, 108)];
        let later: &[_] = &[("a", 105, 300), ("b", 107, 200)];
        assert_eq!(
            check(&[100, 100], &[first]),
            [linked("b", false), linked("a", false)]
        );
        assert_eq!(
            check(&[100, 100], &[first, later]),
            check(&[100, 100], &[first])
        );
    }
}
