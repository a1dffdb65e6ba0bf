//! Finds and reads the logs of one session's subagents.

use std::collections::{HashMap, HashSet, VecDeque};

use pitlane_shared::Millis;

use crate::observation::{NestedTask, SubagentLog};
use crate::reading::{Reading, Task};
use crate::session::LogRef;
use crate::source::{Feed, Source};

/// Past so many, the subagents of subagents are left out.
const MAX_FOLLOWED: usize = 128;

#[derive(Default)]
pub struct SubagentLogs {
    /// By the id of its task.
    followed: HashMap<String, Followed>,
    told: Vec<Told>,
}

/// A subagent as the engine was last told of it.
#[derive(PartialEq)]
struct Told {
    task_id: String,
    is_finished: bool,
    nested: Option<NestedTask>,
}

/// A task, the log that tells of it, and the id of that log's own task.
struct Found {
    task: Task,
    in_log: LogRef,
    parent: Option<String>,
}

impl Found {
    fn new(task: Task, in_log: &LogRef, parent: Option<String>) -> Self {
        let in_log = in_log.clone();
        Self {
            task,
            in_log,
            parent,
        }
    }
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
        session_log: &LogRef,
        session: &Reading,
        since: Millis,
    ) -> Option<Vec<SubagentLog>> {
        let mut waiting: VecDeque<Found> = session
            .subagents()
            .map(|task| Found::new(task, session_log, None))
            .collect();
        // A subagent's log can name its siblings and its session as well as its own subagents.
        let mut seen: HashSet<String> = waiting.iter().map(|found| found.task.id.clone()).collect();
        seen.extend(session.session_id.clone());
        let mut current = Vec::new();
        let mut has_changed = false;
        while let Some(Found {
            task,
            in_log,
            parent,
        }) = waiting.pop_front()
        {
            if task.started_at >= since && !self.followed.contains_key(&task.id) {
                self.open(source, &in_log, &task);
            }
            let Some(Followed { log, feed }) = self.followed.get_mut(&task.id) else {
                continue;
            };
            // An unreadable one leaves its subagent counted as working, which the parent's log says
            // anyway.
            has_changed |= feed.advance().is_ok_and(|progress| progress.has_changed);
            let reading = feed.reading();
            for mut child in reading.subagents() {
                if seen.len() < MAX_FOLLOWED && seen.insert(child.id.clone()) {
                    // A workflow's journal has no dates.
                    child.started_at = child.started_at.max(task.started_at);
                    waiting.push_back(Found::new(child, log, Some(task.id.clone())));
                }
            }
            current.push(Told {
                task_id: task.id.clone(),
                is_finished: reading.outcome().is_some() && reading.phase_at >= task.started_at,
                nested: parent.map(|parent| NestedTask { task, parent }),
            });
        }
        self.followed
            .retain(|id, _| current.iter().any(|told| told.task_id == *id));
        if !has_changed && current == self.told {
            return None;
        }
        self.told = current;
        let as_log = |told: &Told| SubagentLog {
            task_id: told.task_id.clone(),
            nested: told.nested.clone(),
            reading: self.followed[&told.task_id].feed.reading().snapshot(),
            is_finished: told.is_finished,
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
