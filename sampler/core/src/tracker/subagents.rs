//! Finds and reads the logs of one session's subagents.

use std::collections::HashMap;

use pitlane_shared::Millis;

use crate::event::TaskKind;
use crate::observation::SubagentLog;
use crate::reading::{Reading, Task};
use crate::session::LogRef;
use crate::source::{Feed, Source};

#[derive(Default)]
pub struct SubagentLogs {
    /// By the id of its task.
    followed: HashMap<String, Followed>,
    /// Each subagent that the engine was last told of, and whether it had finished.
    told: Vec<(String, bool)>,
}

struct Followed {
    log: LogRef,
    feed: Box<dyn Feed>,
}

impl SubagentLogs {
    pub fn is_empty(&self) -> bool {
        self.told.is_empty()
    }

    /// Returns all of them if any has changed. No log is sought for a task from before `since`.
    pub fn advance(
        &mut self,
        source: &dyn Source,
        (session_log, session): (&LogRef, &Reading),
        since: Millis,
    ) -> Option<Vec<SubagentLog>> {
        let with_parent = |task| (session_log.clone(), task);
        let mut tasks: Vec<(LogRef, Task)> = session.subagents().map(with_parent).collect();
        let mut current = Vec::new();
        let mut has_changed = false;
        while !tasks.is_empty() {
            let (parent, task) = tasks.remove(0);
            if task.started_at >= since && !self.followed.contains_key(&task.id) {
                self.open(source, &parent, &task);
            }
            let Some(Followed { log, feed }) = self.followed.get_mut(&task.id) else {
                continue;
            };
            // An unreadable one leaves its subagent counted as working, which the parent's log says anyway.
            has_changed |= feed.advance().is_ok_and(|progress| progress.has_changed);
            let reading = feed.reading();
            if task.kind == TaskKind::Workflow && parent == *session_log {
                tasks.extend(reading.members(&task).map(|member| (log.clone(), member)));
            }
            let is_finished = reading.outcome().is_some() && reading.phase_at >= task.started_at;
            current.push((task.id, is_finished));
        }
        self.followed
            .retain(|id, _| current.iter().any(|(task_id, _)| task_id == id));
        if !has_changed && current == self.told {
            return None;
        }
        self.told = current;
        let as_log = |(task_id, is_finished): &(String, bool)| SubagentLog {
            task_id: task_id.clone(),
            reading: self.followed[task_id].feed.reading().snapshot(),
            is_finished: *is_finished,
        };
        Some(self.told.iter().map(as_log).collect())
    }

    /// Where a log does not name its task, two tasks can have the same candidates.
    fn open(&mut self, source: &dyn Source, parent: &LogRef, task: &Task) {
        let is_free = |log: &LogRef| self.followed.values().all(|other| other.log != *log);
        if let Some(log) = source.subagent_logs(parent, task).into_iter().find(is_free) {
            let feed = source.open(&log);
            self.followed
                .insert(task.id.clone(), Followed { log, feed });
        }
    }
}
