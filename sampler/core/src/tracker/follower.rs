//! Reads the logs of one session, and tells the engine what they say.

use std::io::{self, ErrorKind};

use pitlane_shared::Millis;

use super::context::Context;
use super::pairing::EARLY_LOG_MS;
use super::subagents::SubagentLogs;
use crate::agent::Description;
use crate::observation::{LogUpdate, Observation};
use crate::reading::Reading;
use crate::session::{LogRef, SessionKey, Sighting, Status};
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
    /// Why it cannot be read, or understood.
    problem: Option<String>,
    /// It is kept, since working it out reads files.
    window: Option<AssumedWindow>,
    subagents: SubagentLogs,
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
            self.log = sighting.log.as_ref().map(|log| self.open(log, context));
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
        // The two must reach the engine together: a status means little without the lines before
        // it.
        self.advance(context, now);
    }

    fn open(&self, log: &LogRef, context: &Context) -> FollowedLog {
        let mut feed = self.source.open(log);
        if context.keeps_excerpts {
            feed.keep_excerpts();
        }
        FollowedLog::new(feed)
    }

    /// Reads its log afresh, with or without excerpts as is now wanted.
    pub fn reopen(&mut self, context: &mut Context, now: Millis) {
        // What is new must be read as news first.
        self.advance(context, now);
        self.log = self
            .sighting
            .log
            .as_ref()
            .map(|log| self.open(log, context));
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

    /// Catches what file events have missed. A log that an event has led to `since` is left for the
    /// next poll.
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
        let news_at = self.log.as_ref().and_then(|log| log.news_at);
        if news_at.is_some_and(|at| at <= now) {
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
        let awaits_a_subagent_line = now < log.is_eager_until && !log.subagents.is_empty();
        log.news_at = if progress.has_more {
            Some(now)
        } else {
            awaits_a_subagent_line.then_some(now + TRAILING_LINE_GAP_MS)
        };
    }

    /// Works out the assumed window again, for when a project's folder has answered late.
    pub fn reread(&mut self, context: &mut Context, now: Millis) {
        if let Some(log) = &mut self.log
            && log.window.take().is_some()
        {
            log.is_eager_until = 0;
            let progress = Progress {
                has_changed: true,
                ..Progress::default()
            };
            self.report(Ok(progress), context);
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
            _ => change_of_format(self.sighting.agent, log_ref, log.feed.reading()),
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
        // The task of an earlier process is long over. Only its date tells, so a wait overrules
        // that.
        let is_waiting = matches!(self.sighting.status(), Some(Status::Waiting(_)));
        let process = self.sighting.process.as_ref().filter(|_| !is_waiting);
        let since = process.map_or(Millis::MIN, |process| process.started_at - EARLY_LOG_MS);
        let reading = log.feed.reading();
        if let Some(logs) = log.subagents.advance(self.source, log_ref, reading, since) {
            context
                .out
                .push(Observation::Subagents(self.key.clone(), logs));
        }
    }
}

/// A warning for a log that makes no sense, unless it is of a version that is known to be
/// understood.
fn change_of_format(agent: &Description, log: &LogRef, reading: &Reading) -> Option<String> {
    if !reading.has_stopped_making_sense() {
        return None;
    }
    let Description {
        title,
        tested_version,
        ..
    } = agent;
    let cause = match &reading.version {
        Some(version) if agent.is_untested(version) => format!("{title} {version} is"),
        Some(_) => return None,
        None => format!("{title} may be"),
    };
    Some(format!(
        "{cause} newer than {tested_version}, the latest that this Pitlane was tested with, and \
         its log has stopped making sense, so its car may be wrong. Upgrade Pitlane, or report \
         what `pitlane inspect --redact` prints for {}.",
        log.path.display()
    ))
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
            subagents: SubagentLogs::default(),
        }
    }
}
