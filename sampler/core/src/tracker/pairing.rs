//! Joins processes and logs by folder and time, where nothing better exists.

use std::collections::HashMap;

use pitlane_shared::Millis;

use crate::agents::LogHead;
use crate::process::ProcessId;

/// A log can seem to begin so long before its own process, whose start is known only roughly.
pub const EARLY_LOG_MS: Millis = 1500;
/// A log that begins this soon after a process does is taken for its start-up.
const START_UP_MS: Millis = 30_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub head: LogHead,
    /// No other process could be writing this log.
    pub is_certain: bool,
}

/// Brings `links` up to date for the processes of one folder, each with its start time, and the logs
/// there that nothing else accounts for.
pub fn pair(
    processes: &[(ProcessId, Millis)],
    mut logs: Vec<LogHead>,
    links: &mut HashMap<ProcessId, Link>,
) {
    for (id, _) in processes {
        let Some(link) = links.get_mut(id) else {
            continue;
        };
        match logs
            .iter()
            .position(|head| head.log == link.head.log)
            .map(|place| logs.remove(place))
        {
            Some(head) => {
                // Whoever is left alone in the folder is the one who writes.
                link.is_certain |= processes.len() == 1 && head.modified_at > link.head.modified_at;
                link.head = head;
            }
            None => drop(links.remove(id)),
        }
    }
    // The oldest has the fewest possible writers, and settling it narrows the rest.
    logs.sort_by_key(|head| head.started_at);
    for head in logs {
        if let Some((id, is_certain)) = choose_writer(processes, &head, links) {
            links.insert(id, Link { head, is_certain });
        }
    }
}

fn choose_writer(
    processes: &[(ProcessId, Millis)],
    head: &LogHead,
    links: &HashMap<ProcessId, Link>,
) -> Option<(ProcessId, bool)> {
    let running_at = |time: Millis| {
        processes
            .iter()
            .copied()
            .filter(move |(_, started_at)| *started_at <= time + EARLY_LOG_MS)
    };
    // A log older than them all was resumed, and only its last write tells anything.
    let was_resumed = running_at(head.started_at).next().is_none();
    let able: Vec<_> = running_at(if was_resumed {
        head.modified_at
    } else {
        head.started_at
    })
    .collect();
    let (busy, free): (Vec<_>, Vec<_>) = able
        .iter()
        .copied()
        .partition(|(id, _)| links.contains_key(id));
    let is_only_one = able.len() == 1;

    if let Some(&(id, started_at)) = free.iter().max_by_key(|(_, started_at)| *started_at) {
        let is_starting =
            |started_at: Millis| !was_resumed && head.started_at - started_at < START_UP_MS;
        let is_its_start_up = is_starting(started_at)
            && free.iter().filter(|(_, other)| is_starting(*other)).count() == 1
            && busy.iter().all(|(other, _)| links[other].is_certain);
        return Some((id, is_only_one || is_its_start_up));
    }
    // Everyone has a log, so one of them has moved on to this one: the one that fell silent first.
    let (id, _) = busy
        .into_iter()
        .min_by_key(|(id, _)| links[id].head.modified_at)?;
    (links[&id].head.modified_at < head.modified_at).then_some((id, is_only_one))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Times are in seconds. Gives each process's log and whether that is certain.
    fn check(
        starts: &[Millis],
        rounds: &[&[(&str, Millis, Millis)]],
    ) -> Vec<Option<(String, bool)>> {
        let processes: Vec<_> = (0..)
            .zip(starts)
            .map(|(pid, start)| (ProcessId { pid, start: 0 }, start * 1000))
            .collect();
        let head = |&(name, started, modified): &(&str, Millis, Millis)| LogHead {
            log: std::path::PathBuf::from(name).into(),
            session_id: Some(name.into()),
            cwd: None,
            started_at: started * 1000,
            modified_at: modified * 1000,
        };
        let mut links = HashMap::new();
        for logs in rounds {
            pair(&processes, logs.iter().map(head).collect(), &mut links);
        }
        let name = |link: Link| (link.head.session_id.unwrap(), link.is_certain);
        processes
            .iter()
            .map(|(id, _)| links.remove(id).map(name))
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
