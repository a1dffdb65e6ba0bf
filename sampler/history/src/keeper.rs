//! Decides when to write what was seen and when to read the logs, and recovers from a store that fails.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

use pitlane_shared::State;

use super::clear;
use super::import::{Importer, Source};
use super::journal::Journal;
use super::notes::{Note, Notes};
use super::store::{self, Fact, Store};
use crate::engine::Observation;
use crate::hub::Hub;
use crate::queue::Receiver;
use crate::settings::{LiveSettings, Settings};
use crate::{clock, tuning};

/// What is seen is written this often, so a kill loses no more.
const BEAT: Duration = Duration::from_millis(900);
/// An import gives way to everything else this often.
const SLICE: Duration = Duration::from_millis(400);
/// Spans are filed and live logs are read this often during work, and so long after the last of it.
const DURING_WORK: Duration = Duration::from_secs(30);
const AFTER_WORK: Duration = Duration::from_secs(1);
/// For logs that no session was seen to write.
const RESCAN: Duration = Duration::from_secs(600);
/// A query rescans too, where that takes less than this.
const QUICK_SCAN: Duration = Duration::from_millis(15);
/// An import's cache and slices grow with its size, up to this.
const LARGEST_IMPORT_GB: u64 = 10;
const CACHE_MB_A_GB: u32 = 10;
const RETRY: Duration = Duration::from_secs(5);

pub enum Job {
    Wake,
    CatchUp(SyncSender<()>),
    Clear(SyncSender<anyhow::Result<()>>),
}

/// Reads the logs in now, for when no sampler runs. Returns what the user should be told.
pub fn import(path: &Path, user_home: &Path, settings: &Settings) -> Option<String> {
    let mut keeper = Keeper {
        is_guest: true,
        ..Keeper::new(path.to_owned(), Some(user_home.to_owned()))
    };
    loop {
        keeper.work_or_recover(settings, &|| false);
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
    /// The logs of the cars that are in a turn, and those that have been since they were last read.
    growing: HashMap<String, Source>,
    grown: HashSet<Source>,
    /// When to read those, and file the spans.
    round_at: Option<Instant>,
    /// Even while the store fails, open spans need their beats.
    needs_beats: bool,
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
        let (journal, importer, growing, grown) = Default::default();
        Self {
            path,
            user_home,
            is_guest: false,
            store: None,
            journal,
            importer,
            growing,
            grown,
            round_at: None,
            needs_beats: false,
            beat_at: now,
            scan_at: now,
            last_scan_took: Duration::ZERO,
            failure: None,
            remark: None,
        }
    }

    pub fn run(
        &mut self,
        inbox: &Receiver<Job>,
        notes: &Notes,
        settings: &LiveSettings,
        hub: &Hub,
    ) {
        let (mut told, mut askers) = (None, Vec::new());
        loop {
            let Some(jobs) = inbox.take(
                self.next_due().saturating_duration_since(Instant::now()),
                usize::MAX,
            ) else {
                return;
            };
            notes.take().into_iter().for_each(|note| self.note(note));
            jobs.into_iter()
                .for_each(|job| askers.extend(self.take(job)));
            let settings = settings.borrow().clone();
            self.work_or_recover(&settings, &|| !inbox.is_empty());
            self.needs_beats = notes.leave(self.journal.has_work());
            let (read, all) = self.importer.progress;
            // A few lines of a live log are no import.
            let progress = self
                .importer
                .is_busy()
                .then(|| (read * 100 / all.max(1)).min(99) as u8);
            if progress.is_none() || all > 64 << 20 {
                askers.clear();
            }
            let standing = Some((progress, self.failure.clone().or(self.remark.clone())));
            if let Some((progress, problem)) = standing.clone().filter(|_| standing != told) {
                problem
                    .iter()
                    .filter(|_| told.as_ref().is_none_or(|(_, before)| *before != problem))
                    .for_each(|problem| tracing::warn!("{problem}"));
                hub.observe_soon(Observation::HistoryIs { progress, problem });
                told = standing;
            }
        }
    }

    fn note(&mut self, Note { session, log, at }: Note) {
        let source = log.filter(|_| self.user_home.is_some()).map(|log| Source {
            agent: session.agent,
            log,
        });
        self.grown.extend(
            self.growing
                .remove(&session.id)
                .filter(|before| Some(before) != source.as_ref()),
        );
        match source {
            Some(source) if session.state.is_in_turn() => {
                drop(self.growing.insert(session.id.clone(), source))
            }
            source => self.grown.extend(source),
        }
        // The log of a session that has ended may be deleted next.
        let is_last = session.state == State::Ended;
        self.journal
            .note(std::sync::Arc::unwrap_or_clone(session), at);
        let due = Instant::now()
            + if is_last || !self.journal.has_open_spans() {
                AFTER_WORK
            } else {
                DURING_WORK
            };
        self.round_at = Some(self.round_at.map_or(due, |earlier| earlier.min(due)));
    }

    /// Returns an asker to let go once the logs are caught up with.
    fn take(&mut self, job: Job) -> Option<SyncSender<()>> {
        let now = Instant::now();
        match job {
            Job::Wake => {}
            Job::CatchUp(asker) => {
                (self.beat_at, self.round_at) = (now, Some(now));
                if self.last_scan_took < QUICK_SCAN {
                    self.scan_at = now;
                }
                return Some(asker);
            }
            Job::Clear(done) => {
                self.journal.restart(clock::now());
                (self.importer, self.store, self.remark, self.scan_at) =
                    (Importer::default(), None, None, now);
                let _ = done.send(clear(&self.path));
            }
        }
        None
    }

    fn next_due(&self) -> Instant {
        let work = [self.round_at, self.importer.is_busy().then(Instant::now)]
            .into_iter()
            .flatten()
            .filter(|_| self.failure.is_none());
        work.chain(self.needs_beats.then_some(self.beat_at))
            .fold(self.scan_at, Instant::min)
    }

    fn work_or_recover(&mut self, settings: &Settings, is_wanted_elsewhere: &dyn Fn() -> bool) {
        let now = Instant::now();
        let is_beat_due = now >= self.beat_at;
        if is_beat_due {
            self.journal.beat(clock::now());
            self.beat_at = now + BEAT;
        }
        if self.failure.is_some() && now < self.scan_at {
            return;
        }
        let Err(error) = self.work(settings, is_beat_due, is_wanted_elsewhere) else {
            return self.failure = None;
        };
        (self.store, self.importer, self.scan_at) = (None, Importer::default(), now);
        // The scan that follows a recovery finds them again.
        self.grown.clear();
        match store::is_damage(&error).then(|| store::set_aside(&self.path)) {
            Some(Ok(remark)) => (self.remark, self.failure) = (Some(remark), None),
            _ => {
                (self.failure, self.scan_at) = (
                    Some(format!(
                        "History is not being kept in {}: {error:#}.",
                        self.path.display()
                    )),
                    now + RETRY,
                )
            }
        }
    }

    fn work(
        &mut self,
        settings: &Settings,
        is_beat_due: bool,
        is_wanted_elsewhere: &dyn Fn() -> bool,
    ) -> anyhow::Result<()> {
        let store = match &mut self.store {
            Some(store) => store,
            empty => {
                self.journal.forget_keys();
                empty.insert(Store::open(&self.path)?)
            }
        };
        let now = Instant::now();
        let is_round_due = self.round_at.is_some_and(|at| at <= now);
        if (is_beat_due || is_round_due) && self.journal.has_work() {
            self.journal.write(store)?;
        }
        if !self.importer.is_busy() && now < self.scan_at && !is_round_due {
            return Ok(());
        }
        let (retention, sampler_s) = (
            clock::span(settings.history.retention),
            store.fact(Fact::Retention)?,
        );
        if !self.is_guest && retention != sampler_s {
            store.put_fact(Fact::Retention, retention)?;
        }
        let oldest_kept = clock::now()
            - if self.is_guest {
                retention.max(sampler_s)
            } else {
                retention
            };
        let (horizon, was_busy) = (
            oldest_kept.max(store.fact(Fact::ClearedAt)?),
            self.importer.is_busy(),
        );
        if now >= self.scan_at {
            store.prune(oldest_kept)?;
            self.user_home
                .iter()
                .try_for_each(|home| self.importer.scan(store, settings, home, horizon))?;
            (self.scan_at, self.last_scan_took) = (now + RESCAN, now.elapsed());
        }
        if is_round_due {
            store.file_spans()?;
            self.journal.forget_keys();
            self.importer
                .touch(store, self.growing.values().chain(&self.grown), horizon)?;
            self.grown.clear();
            self.round_at = self.journal.has_open_spans().then_some(now + DURING_WORK);
        }
        // Rows have random keys, so each commit writes most of a table again. A large import keeps its pace
        // with a cache that holds that table, and with fewer commits while there are no beats to keep.
        let gigabytes =
            (self.importer.progress.1 / 1_000_000_000).clamp(1, LARGEST_IMPORT_GB) as u32;
        if self.importer.is_busy() {
            let slice = match (was_busy, self.journal.has_work()) {
                (false, _) => SLICE / 10,
                (true, true) => SLICE,
                (true, false) => {
                    SLICE
                        * 2
                        * (1 + (self.importer.progress.0 / 1_000_000_000) as u32).min(gigabytes)
                }
            };
            let began = Instant::now();
            let may_go_on =
                || began.elapsed() < slice && (began.elapsed() < SLICE || !is_wanted_elsewhere());
            self.importer.work(store, horizon, may_go_on)?;
        }
        if self.importer.is_busy() != was_busy {
            store.set_import_cache((!was_busy).then_some(CACHE_MB_A_GB * gigabytes))?;
        }
        if !self.importer.is_busy() && (was_busy || self.scan_at == now + RESCAN) {
            self.importer.tidy();
            tuning::give_memory_back();
        }
        Ok(())
    }
}
