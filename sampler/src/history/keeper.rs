//! Decides when to write what was seen and when to read the logs, and recovers from a store that fails.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

use pitlane_shared::{Millis, Session};

use super::clear;
use super::import::{Importer, Source};
use super::journal::Journal;
use super::store::{self, Fact, Store};
use crate::agents::LogRef;
use crate::engine::Observation;
use crate::hub::Hub;
use crate::queue::Receiver;
use crate::settings::{LiveSettings, Settings};
use crate::{clock, tuning};

/// Further changes of state are not recorded. Their logs still tell of them.
pub const INBOX: usize = 2048;
/// What is seen is written this often, so a kill loses no more.
const BEAT: Duration = Duration::from_millis(900);
/// An import gives way to everything else this often.
const SLICE: Duration = Duration::from_millis(400);
/// A live log is read so long after its turn ends, and so often during one.
const AFTER_TURN: Duration = Duration::from_secs(1);
const DURING_TURN: Duration = Duration::from_secs(30);
/// For logs that no session was seen to write.
const RESCAN: Duration = Duration::from_secs(600);
/// A query rescans too, where that takes less than this.
const QUICK_SCAN: Duration = Duration::from_millis(15);
const RETRY: Duration = Duration::from_secs(5);

pub enum Job {
    Note(Box<Session>, Option<LogRef>, Millis),
    CatchUp(SyncSender<()>),
    Clear(SyncSender<anyhow::Result<()>>),
}

/// Reads the logs in now, for when no sampler runs. Returns what the user should be told.
pub fn import(path: &Path, user_home: &Path, settings: &Settings) -> Option<String> {
    let mut keeper = Keeper { is_guest: true, ..Keeper::new(path.to_owned(), Some(user_home.to_owned())) };
    loop {
        keeper.work_or_recover(settings);
        if keeper.failure.is_some() || (keeper.store.is_some() && !keeper.importer.is_busy()) {
            return keeper.failure.or(keeper.remark);
        }
    }
}

pub struct Keeper {
    path: PathBuf,
    user_home: Option<PathBuf>,
    /// A command, which may have other settings than the sampler had. It deletes nothing that the sampler would keep.
    is_guest: bool,
    store: Option<Store>,
    journal: Journal,
    importer: Importer,
    /// By car: its log, when to read it, and whether it is in a turn.
    live: HashMap<String, (Source, Instant, bool)>,
    beat_at: Instant,
    scan_at: Instant,
    last_scan_took: Duration,
    /// Why nothing is being written, and what else the user should know.
    failure: Option<String>,
    remark: Option<String>,
}

impl Keeper {
    pub fn new(path: PathBuf, user_home: Option<PathBuf>) -> Self {
        let now = Instant::now();
        let (journal, importer, live) = Default::default();
        Self {
            path,
            user_home,
            is_guest: false,
            store: None,
            journal,
            importer,
            live,
            beat_at: now,
            scan_at: now,
            last_scan_took: Duration::ZERO,
            failure: None,
            remark: None,
        }
    }

    pub fn run(&mut self, inbox: &Receiver<Job>, settings: &LiveSettings, hub: &Hub) {
        let (mut told, mut askers) = (None, Vec::new());
        loop {
            let Some(jobs) = inbox.take(self.next_due().saturating_duration_since(Instant::now()), INBOX) else {
                return;
            };
            jobs.into_iter().for_each(|job| askers.extend(self.take(job)));
            let settings = settings.borrow().clone();
            self.work_or_recover(&settings);
            let (read, all) = self.importer.progress;
            // A few lines of a live log are no import.
            let progress = self.importer.is_busy().then(|| (read * 100 / all.max(1)).min(99) as u8);
            if progress.is_none() || all > 64 << 20 {
                askers.clear();
            }
            let standing = Some((progress, self.failure.clone().or(self.remark.clone())));
            if let Some((progress, problem)) = standing.clone().filter(|_| standing != told) {
                problem
                    .iter()
                    .filter(|_| told.as_ref().is_none_or(|(_, before)| *before != problem))
                    .for_each(|problem| tracing::warn!("{problem}"));
                hub.observe_blocking(vec![Observation::HistoryIs { progress, problem }]);
                told = standing;
            }
        }
    }

    /// Returns an asker to let go once the logs are caught up with.
    fn take(&mut self, job: Job) -> Option<SyncSender<()>> {
        let now = Instant::now();
        match job {
            Job::Note(session, log, at) => {
                let (is_in_turn, before) = (session.state.is_in_turn(), self.live.remove(&session.id));
                let due = if is_in_turn { now + DURING_TURN } else { now + AFTER_TURN };
                // One that has moved to another log leaves the old one to be read once more.
                let (same, other): (Vec<_>, Vec<_>) =
                    before.into_iter().partition(|(source, ..)| Some(&source.log) == log.as_ref());
                self.live.extend(
                    other
                        .into_iter()
                        .map(|(source, ..)| (format!("{}@{at}", session.id), (source, now + AFTER_TURN, false))),
                );
                let due = same.first().map_or(due, |&(_, earlier, _)| earlier.min(due));
                self.live.extend(
                    log.filter(|_| self.user_home.is_some())
                        .map(|log| (session.id.clone(), (Source { agent: session.agent, log }, due, is_in_turn))),
                );
                self.journal.note(*session, at);
            }
            Job::CatchUp(asker) => {
                self.beat_at = now;
                self.live.values_mut().for_each(|(_, due, _)| *due = now);
                if self.last_scan_took < QUICK_SCAN {
                    self.scan_at = now;
                }
                return Some(asker);
            }
            Job::Clear(done) => {
                self.journal.restart(clock::now());
                (self.importer, self.store, self.remark, self.scan_at) = (Importer::default(), None, None, now);
                let _ = done.send(clear(&self.path));
            }
        }
        None
    }

    fn next_due(&self) -> Instant {
        if self.failure.is_some() {
            // Spans still need their beats, though they cannot be written.
            return if self.journal.has_work() { self.beat_at.min(self.scan_at) } else { self.scan_at };
        }
        let (beat, import) =
            (self.journal.has_work().then_some(self.beat_at), self.importer.is_busy().then(Instant::now));
        self.live.values().map(|&(_, due, _)| due).chain(beat).chain(import).fold(self.scan_at, Instant::min)
    }

    fn work_or_recover(&mut self, settings: &Settings) {
        let now = Instant::now();
        let is_beat_due = now >= self.beat_at;
        if is_beat_due {
            self.journal.beat(None, clock::now());
            self.beat_at = now + BEAT;
        }
        if self.failure.is_some() && now < self.scan_at {
            return;
        }
        let Err(error) = self.work(settings, is_beat_due) else { return self.failure = None };
        (self.store, self.importer, self.scan_at) = (None, Importer::default(), now);
        match store::is_damage(&error).then(|| store::set_aside(&self.path)) {
            Some(Ok(remark)) => (self.remark, self.failure) = (Some(remark), None),
            _ => {
                (self.failure, self.scan_at) =
                    (Some(format!("History is not being kept in {}: {error:#}.", self.path.display())), now + RETRY)
            }
        }
    }

    fn work(&mut self, settings: &Settings, is_beat_due: bool) -> anyhow::Result<()> {
        let store = match &mut self.store {
            Some(store) => store,
            empty => empty.insert(Store::open(&self.path)?),
        };
        if is_beat_due && self.journal.has_work() {
            self.journal.write(store)?;
        }
        let now = Instant::now();
        if !self.importer.is_busy() && now < self.scan_at && self.live.values().all(|&(_, due, _)| due > now) {
            return Ok(());
        }
        let (retention, sampler_s) = (clock::span(settings.history.retention), store.fact(Fact::Retention)?);
        if !self.is_guest && retention != sampler_s {
            store.put_fact(Fact::Retention, retention)?;
        }
        let oldest_kept = clock::now() - if self.is_guest { retention.max(sampler_s) } else { retention };
        let (horizon, was_busy) = (oldest_kept.max(store.fact(Fact::ClearedAt)?), self.importer.is_busy());
        if now >= self.scan_at {
            store.prune(oldest_kept)?;
            self.user_home.iter().try_for_each(|home| self.importer.scan(store, settings, home, horizon))?;
            (self.scan_at, self.last_scan_took) = (now + RESCAN, now.elapsed());
        }
        for (source, due, _) in self.live.values_mut().filter(|(_, due, _)| *due <= now) {
            self.importer.touch(store, source, horizon)?;
            *due = now + DURING_TURN;
        }
        self.live.retain(|_, (_, due, is_in_turn)| *is_in_turn || *due != now + DURING_TURN);
        if self.importer.is_busy() {
            self.importer.work(store, horizon, if was_busy { SLICE } else { SLICE / 10 })?;
        }
        if self.importer.is_busy() != was_busy {
            store.set_busy(!was_busy)?;
        }
        if !self.importer.is_busy() && (was_busy || self.scan_at == now + RESCAN) {
            self.importer.tidy();
            tuning::give_memory_back();
        }
        Ok(())
    }
}
