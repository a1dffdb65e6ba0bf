//! Reads the logs of one car, and tells the engine what they say.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::time::Instant;

use crate::agents;
use crate::engine::{CarKey, Observation, Sighting, SubagentActivity};
use crate::log::{Feed, Progress, Reading};

/// A model's name, and whether it is the one that was asked for.
type ModelChoice = (Option<String>, bool);

pub struct Follower {
    key: CarKey,
    pub sighting: Sighting,
    /// What hook posts have said so far.
    pub hooks: Reading,
    feed: Option<Box<dyn Feed>>,
    /// When something new can be read.
    pub news_at: Option<Instant>,
    pub has_backfill_waiting: bool,
    /// When an event last told of a change.
    noticed_at: Option<Instant>,
    /// Why the log cannot be read.
    pub problem: Option<String>,
    /// With the model that it was worked out for, since that reads files.
    window: Option<(ModelChoice, Option<u64>)>,
    subagents: HashMap<String, Box<dyn Feed>>,
    activity: Vec<SubagentActivity>,
}

impl Follower {
    pub fn new(key: CarKey) -> Self {
        Self {
            key,
            sighting: Sighting::default(),
            hooks: Reading::default(),
            feed: None,
            news_at: None,
            has_backfill_waiting: false,
            noticed_at: None,
            problem: None,
            window: None,
            subagents: HashMap::new(),
            activity: Vec::new(),
        }
    }

    pub fn sight(&mut self, sighting: Sighting, out: &mut Vec<Observation>) {
        if sighting.log != self.sighting.log {
            let feed = sighting
                .log
                .as_ref()
                .map(|log| agents::of(sighting.agent).open(log));
            *self = Self {
                feed,
                hooks: std::mem::take(&mut self.hooks),
                ..Self::new(self.key.clone())
            };
        }
        out.push(Observation::Sighted(
            self.key.clone(),
            Box::new(sighting.clone()),
        ));
        self.sighting = sighting;
        // The two must reach the engine together: a status means little without the lines before it.
        self.advance(out);
    }

    /// When there is something to read.
    pub fn due_at(&self) -> Option<Instant> {
        self.has_backfill_waiting
            .then(Instant::now)
            .or(self.news_at)
    }

    pub fn notice_change(&mut self) {
        let now = Instant::now();
        self.noticed_at = Some(now);
        self.news_at = self
            .news_at
            .or_else(|| Some(now + self.feed.as_ref()?.settling_time()));
    }

    /// The safety net. A log that an event has led to `since` is left for the next poll.
    pub fn poll(&mut self, since: Instant, out: &mut Vec<Observation>) {
        let Some(feed) = &self.feed else { return };
        // A store's commit can show after its last event, and subagents' logs are not watched.
        let are_events_enough =
            feed.settling_time().is_zero() && feed.reading().subagents().next().is_none();
        if !are_events_enough || self.noticed_at < Some(since) {
            self.advance(out);
        }
    }

    pub fn advance(&mut self, out: &mut Vec<Observation>) {
        let Some(feed) = &mut self.feed else { return };
        let progress = feed.advance();
        // That also takes up a backfill that failed.
        self.has_backfill_waiting |= progress.is_ok() && feed.reading().is_partial;
        let progress = self.tell(progress, out);
        self.news_at = progress.has_more.then(Instant::now);
        self.follow_subagents(out);
    }

    pub fn backfill(&mut self, out: &mut Vec<Observation>) {
        let Some(feed) = &mut self.feed else { return };
        let progress = feed.backfill();
        let progress = self.tell(progress, out);
        self.has_backfill_waiting = progress.has_more || progress.is_history;
    }

    fn tell(&mut self, progress: io::Result<Progress>, out: &mut Vec<Observation>) -> Progress {
        // There is no log until the first prompt, and a deleted one may come back.
        let error = progress
            .as_ref()
            .err()
            .filter(|error| error.kind() != ErrorKind::NotFound);
        self.problem = error
            .zip(self.sighting.log.as_ref())
            .map(|(error, log)| format!("Cannot read {}: {error}.", log.path.display()));
        let progress = progress.unwrap_or_default();
        if let Some(reading) = self
            .feed
            .as_ref()
            .map(|feed| feed.reading())
            .filter(|_| progress.has_changed)
        {
            let is_stale = |((model, is_requested), _): &mut (ModelChoice, _)| {
                progress.is_history
                    || (&*model, *is_requested) != (&reading.model, reading.is_model_requested)
            };
            self.window.take_if(is_stale);
            let &mut (_, assumed_window) = self.window.get_or_insert_with(|| {
                let Sighting {
                    agent,
                    home,
                    process,
                    ..
                } = &self.sighting;
                let window =
                    agents::of(*agent).assumed_window(reading, home.as_deref(), process.as_deref());
                ((reading.model.clone(), reading.is_model_requested), window)
            });
            let (key, reading) = (self.key.clone(), reading.snapshot());
            out.push(Observation::Log {
                key,
                reading,
                assumed_window,
                is_history: progress.is_history,
            });
        }
        progress
    }

    fn follow_subagents(&mut self, out: &mut Vec<Observation>) {
        let (Some(feed), Some(log)) = (&self.feed, &self.sighting.log) else {
            return;
        };
        let adapter = agents::of(self.sighting.agent);
        let mut before = std::mem::take(&mut self.subagents);
        let mut activity = Vec::new();
        let started_at = self.sighting.process.as_ref().map_or(0, |process| {
            process.started_at - super::pairing::EARLY_LOG_MS
        });
        for task in feed
            .reading()
            .subagents()
            .filter(|task| task.started_at >= started_at)
        {
            let open = || {
                adapter
                    .subagent_log(log, &task)
                    .map(|log| adapter.open(&log))
            };
            let Some(mut feed) = before.remove(&task.id).or_else(open) else {
                continue;
            };
            // An unreadable one leaves its subagent counted as working, which the parent's log says anyway.
            let _ = feed.advance();
            let reading = feed.reading();
            let is_finished = reading.outcome().is_some() && reading.phase_at >= task.started_at;
            activity.push(SubagentActivity {
                task_id: task.id.clone(),
                call: reading.open_calls.first().cloned(),
                is_finished,
            });
            self.subagents.insert(task.id, feed);
        }
        if activity != self.activity {
            self.activity.clone_from(&activity);
            out.push(Observation::Subagents(self.key.clone(), activity));
        }
    }
}
