//! Reads the logs of one session, and tells the engine what they say.

use std::collections::HashMap;
use std::io::{self, ErrorKind};

use pitlane_shared::Millis;

use super::context::Context;
use super::pairing::EARLY_LOG_MS;
use crate::observation::{LogUpdate, Observation, SubagentLog};
use crate::reading::Reading;
use crate::session::{SessionKey, Sighting, Status};
use crate::source::{Feed, Progress, Source};

/// The line of a call that is asked about can trail word of the wait. Subagents' logs are not
/// watched, so for this long after a wait begins they are read this often.
const TRAILING_LINE_MS: Millis = 1200;
const TRAILING_LINE_GAP_MS: Millis = 100;

pub struct Follower {
    pub key: SessionKey,
    pub sighting: Sighting,
    source: &'static dyn Source,
    log: Option<FollowedLog>,
}

struct FollowedLog {
    feed: Box<dyn Feed>,
    /// When something new can be read.
    news_at: Option<Millis>,
    has_backfill_waiting: bool,
    /// When a file event last told of a change.
    changed_at: Option<Millis>,
    is_eager_until: Millis,
    /// Why it cannot be read.
    problem: Option<String>,
    /// It is kept, since working it out reads files.
    window: Option<AssumedWindow>,
    subagents: HashMap<String, Box<dyn Feed>>,
    /// Each subagent that the engine was last told of, and whether it had finished.
    told_subagents: Vec<(String, bool)>,
}

struct AssumedWindow {
    model: Option<String>,
    is_model_requested: bool,
    tokens: Option<u64>,
}

impl Follower {
    pub fn new(
        key: SessionKey,
        sighting: Sighting,
        source: &'static dyn Source,
        context: &mut Context,
        now: Millis,
    ) -> Self {
        let mut follower = Self {
            key,
            sighting: Sighting::of(sighting.agent),
            source,
            log: None,
        };
        follower.set_sighting(sighting, context, now);
        follower
    }

    pub fn set_sighting(&mut self, sighting: Sighting, context: &mut Context, now: Millis) {
        if sighting.log != self.sighting.log {
            self.log = sighting
                .log
                .as_ref()
                .map(|log| FollowedLog::new(self.source.open(log)));
        }
        if let Some(log) = &mut self.log
            && matches!(sighting.status(), Some(Status::Waiting(_)))
        {
            log.is_eager_until = now + TRAILING_LINE_MS;
        }
        context.out.push(Observation::Sighted(
            self.key.clone(),
            Box::new(sighting.clone()),
        ));
        self.sighting = sighting;
        // The two must reach the engine together: a status means little without the lines before it.
        self.advance(context, now);
    }

    pub fn reading(&self) -> Option<&Reading> {
        self.log.as_ref().map(|log| log.feed.reading())
    }

    pub fn problem(&self) -> Option<&String> {
        self.log.as_ref()?.problem.as_ref()
    }

    /// When there is something to read.
    pub fn due_at(&self) -> Option<Millis> {
        let log = self.log.as_ref()?;
        if log.has_backfill_waiting {
            Some(0)
        } else {
            log.news_at
        }
    }

    pub fn file_changed(&mut self, now: Millis) {
        if let Some(log) = &mut self.log {
            log.changed_at = Some(now);
            let readable_at = now + log.feed.settling_ms();
            log.news_at = Some(log.news_at.map_or(readable_at, |at| at.min(readable_at)));
        }
    }

    /// Catches what file events have missed. A log that an event has led to `since` is left for the next poll.
    pub fn poll(&mut self, since: Millis, context: &mut Context, now: Millis) {
        let Some(log) = &self.log else { return };
        // A store's commit can show after its last event, and subagents' logs are not watched.
        let are_events_enough =
            log.feed.settling_ms() == 0 && log.feed.reading().subagents().next().is_none();
        let was_just_read = log.changed_at.is_some_and(|at| (since..=now).contains(&at));
        if !are_events_enough || !was_just_read {
            self.advance(context, now);
        }
    }

    /// Reads what is due. Returns whether it used its turn to backfill.
    pub fn read_on(&mut self, may_backfill: bool, context: &mut Context, now: Millis) -> bool {
        if self
            .log
            .as_ref()
            .is_some_and(|log| log.news_at.is_some_and(|at| at <= now))
        {
            self.advance(context, now);
        }
        let Some(log) = self
            .log
            .as_mut()
            .filter(|log| may_backfill && log.has_backfill_waiting)
        else {
            return false;
        };
        let progress = log.feed.backfill();
        let progress = self.report(progress, context);
        if let Some(log) = &mut self.log {
            log.has_backfill_waiting = progress.has_more || progress.is_history;
        }
        if progress.has_changed {
            self.follow_subagents(context);
        }
        true
    }

    pub fn advance(&mut self, context: &mut Context, now: Millis) {
        let Some(log) = &mut self.log else { return };
        let progress = log.feed.advance();
        // This also takes up a backfill that failed.
        log.has_backfill_waiting |= progress.is_ok() && log.feed.reading().is_partial;
        let progress = self.report(progress, context);
        self.follow_subagents(context);
        let Some(log) = &mut self.log else { return };
        let awaits_subagent_s_line = now < log.is_eager_until && !log.told_subagents.is_empty();
        log.news_at = match progress.has_more {
            true => Some(now),
            false => awaits_subagent_s_line.then_some(now + TRAILING_LINE_GAP_MS),
        };
    }

    /// For when a project's folder has answered late, or the clock has been set.
    pub fn reread(&mut self, context: &mut Context, now: Millis) {
        if let Some(log) = &mut self.log
            && log.window.take().is_some()
        {
            log.is_eager_until = 0;
            self.report(
                Ok(Progress {
                    has_changed: true,
                    ..Progress::default()
                }),
                context,
            );
        }
        self.advance(context, now);
    }

    /// Passes a changed reading on to the engine.
    fn report(&mut self, progress: io::Result<Progress>, context: &mut Context) -> Progress {
        let Some((log, log_ref)) = self.log.as_mut().zip(self.sighting.log.as_ref()) else {
            return Progress::default();
        };
        log.problem = match &progress {
            // There is no log until the first prompt, and a deleted one may come back.
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Some(format!("Cannot read {}: {error}.", log_ref.path.display()))
            }
            _ => None,
        };
        let progress = progress.unwrap_or_default();
        if !progress.has_changed {
            return progress;
        }
        let reading = log.feed.reading();
        log.window.take_if(|window| {
            progress.is_history
                || window.model != reading.model
                || window.is_model_requested != reading.is_model_requested
        });
        let window = log.window.get_or_insert_with(|| AssumedWindow {
            model: reading.model.clone(),
            is_model_requested: reading.is_model_requested,
            tokens: self
                .source
                .assumed_window(reading, &self.sighting, context.host),
        });
        let update = LogUpdate {
            reading: reading.snapshot(),
            assumed_window: window.tokens,
            is_history: progress.is_history,
        };
        context.out.push(Observation::Log(self.key.clone(), update));
        progress
    }

    fn follow_subagents(&mut self, context: &mut Context) {
        let Some((log, log_ref)) = self.log.as_mut().zip(self.sighting.log.as_ref()) else {
            return;
        };
        let process_started_at = self
            .sighting
            .process
            .as_ref()
            .map_or(0, |process| process.started_at - EARLY_LOG_MS);
        let mut feeds_before = std::mem::take(&mut log.subagents);
        let mut subagents = Vec::new();
        let mut has_changed = false;
        for task in log.feed.reading().subagents() {
            // The task of an earlier process is long over. Only its date tells, so a wait overrules that.
            let is_waiting = matches!(self.sighting.status(), Some(Status::Waiting(_)));
            let may_be_at_work = task.started_at >= process_started_at || is_waiting;
            let open = || {
                Some(
                    self.source
                        .open(&may_be_at_work.then(|| self.source.subagent_log(log_ref, &task))??),
                )
            };
            let Some(mut feed) = feeds_before.remove(&task.id).or_else(open) else {
                continue;
            };
            // An unreadable one leaves its subagent counted as working, which the parent's log says anyway.
            has_changed |= feed.advance().is_ok_and(|progress| progress.has_changed);
            let reading = feed.reading();
            subagents.push((
                task.id.clone(),
                reading.outcome().is_some() && reading.phase_at >= task.started_at,
            ));
            log.subagents.insert(task.id, feed);
        }
        if !has_changed && subagents == log.told_subagents {
            return;
        }
        let as_log = |(task_id, is_finished): &(String, bool)| SubagentLog {
            task_id: task_id.clone(),
            reading: log.subagents[task_id].reading().snapshot(),
            is_finished: *is_finished,
        };
        context.out.push(Observation::Subagents(
            self.key.clone(),
            subagents.iter().map(as_log).collect(),
        ));
        log.told_subagents = subagents;
    }
}

impl FollowedLog {
    fn new(feed: Box<dyn Feed>) -> Self {
        Self {
            feed,
            news_at: None,
            has_backfill_waiting: false,
            changed_at: None,
            is_eager_until: 0,
            problem: None,
            window: None,
            subagents: HashMap::new(),
            told_subagents: Vec::new(),
        }
    }
}
