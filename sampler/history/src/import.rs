//! Reads agents' logs into the store, a slice at a time. Every row has a key that comes from the log,
//! so reading something twice, after a kill or in a fork, changes nothing.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use pitlane_shared::{Agent, Millis};

use super::pass::{ImportPass, Stretch};
use super::recorder::Recorder;
use super::store::Store;
use crate::agents::{self, LogRef};
use crate::files::{self, Stamp};
use crate::log::Tailed;
use crate::settings::Settings;
use crate::{clock, models, tuning};

const CHUNK_BYTES: u64 = 16 << 20;
/// With a long queue, so many logs are read by so many threads while this one writes.
const AHEAD_LOGS: usize = 128;
const AHEAD_BYTES: u64 = 48 << 20;
const AHEAD_THREADS: usize = 2;
/// So many growing logs keep their place in memory. The others go back to the start of their last turn.
const MAX_OPEN: usize = 128;
/// A log that has been still for longer is not expected to grow.
const GROWING_MS: Millis = 10 * 60_000;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Source {
    pub agent: Agent,
    pub log: LogRef,
}

struct Waiting {
    source: Source,
    /// JSON whose first item is when it last changed.
    stamp: String,
    modified_at: Millis,
    bytes: u64,
}

#[derive(Default)]
pub struct Importer {
    queue: VecDeque<Waiting>,
    open: HashMap<PathBuf, ImportPass>,
    /// Bytes read and bytes in all, since the queue was last empty.
    pub progress: (u64, u64),
}

impl Source {
    fn is_lines(&self) -> bool {
        self.log.session.is_none()
            && self
                .log
                .path
                .extension()
                .is_none_or(|extension| extension == "jsonl")
    }

    fn name(&self) -> String {
        format!(
            "{}{}",
            self.log.path.display(),
            self.log
                .session
                .as_ref()
                .map(|id| format!("#{id}"))
                .unwrap_or_default()
        )
    }
}

impl Importer {
    pub fn is_busy(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Queues whatever has changed in all the agents' folders.
    pub fn scan(
        &mut self,
        store: &Store,
        settings: &Settings,
        user_home: &Path,
        horizon: Millis,
    ) -> anyhow::Result<()> {
        let mut found = Vec::new();
        for &adapter in agents::ALL {
            for home in settings.homes(adapter, user_home) {
                let stores = adapter.stores(&home);
                for log in stores.into_iter().chain(
                    adapter
                        .log_folders(&home)
                        .iter()
                        .flat_map(|folder| files::walk(folder, 4))
                        .filter(|path| adapter.is_log(path)),
                ) {
                    found.extend(changed(store, adapter.agent(), log, horizon)?);
                }
            }
        }
        self.enqueue(found);
        Ok(())
    }

    /// Queues live sessions' logs, and their subagents'.
    pub fn touch<'a>(
        &mut self,
        store: &Store,
        sources: impl Iterator<Item = &'a Source>,
        horizon: Millis,
    ) -> anyhow::Result<()> {
        let mut found = Vec::new();
        for Source { agent, log } in sources {
            let beside = files::walk(&log.path.with_extension(""), 2).into_iter();
            for path in beside
                .filter(|path| agents::of(*agent).is_log(path))
                .chain([log.path.clone()])
            {
                found.extend(changed(store, *agent, path, horizon)?);
            }
        }
        self.enqueue(found);
        Ok(())
    }

    fn enqueue(&mut self, mut found: Vec<Waiting>) {
        if self.queue.is_empty() {
            self.progress = (0, 0);
        }
        // The oldest first, so that a turn belongs to its own session and not to a fork.
        found.sort_by_cached_key(|waiting| {
            waiting
                .source
                .log
                .path
                .metadata()
                .and_then(|file| file.created())
                .map_or(waiting.modified_at, clock::millis)
        });
        let mut queued: HashSet<LogRef> = self
            .queue
            .iter()
            .map(|waiting| waiting.source.log.clone())
            .collect();
        found.retain(|waiting| queued.insert(waiting.source.log.clone()));
        self.progress.1 += found.iter().map(|waiting| waiting.bytes).sum::<u64>();
        self.queue.extend(found);
    }

    /// Works for as long as it `may_go_on`, in one transaction. After a failure, it must be replaced by a new importer.
    pub fn work(
        &mut self,
        store: &Store,
        horizon: Millis,
        may_go_on: impl Fn() -> bool,
    ) -> anyhow::Result<()> {
        store.transact(|| {
            while self.is_busy() && may_go_on() {
                self.work_ahead(store, horizon)?;
                self.work_on_the_first(store, horizon)?;
            }
            Ok(())
        })
    }

    fn resume(store: &Store, source: &Source, horizon: Millis) -> anyhow::Result<ImportPass> {
        let (_, bookmark) = store.source(&source.name())?;
        Ok(ImportPass::resume(
            source,
            bookmark.and_then(|text| serde_json::from_str(&text).ok()),
            horizon,
        ))
    }

    /// Takes the logs at the head of the queue that need only one read. They are saved in their order.
    fn work_ahead(&mut self, store: &Store, horizon: Millis) -> anyhow::Result<()> {
        let mut bytes = 0;
        let is_plain = |waiting: &&Waiting| {
            bytes += waiting.bytes;
            bytes <= AHEAD_BYTES
                && waiting.source.is_lines()
                && waiting.bytes <= CHUNK_BYTES
                && !self.open.contains_key(&waiting.source.log.path)
        };
        let (mut shares, mut count): ([Vec<_>; AHEAD_THREADS], usize) = Default::default();
        let ahead: Vec<&Waiting> = self
            .queue
            .iter()
            .take(AHEAD_LOGS)
            .take_while(is_plain)
            .collect();
        if ahead.len() <= AHEAD_THREADS {
            return Ok(());
        }
        for Waiting { source, .. } in ahead {
            shares[count % AHEAD_THREADS].push((
                Self::resume(store, source, horizon)?,
                source.log.path.clone(),
            ));
            count += 1;
        }
        std::thread::scope(|scope| {
            let results = shares.map(|share| {
                let (done, results) = std::sync::mpsc::sync_channel(4);
                scope.spawn(move || {
                    tuning::lower_thread_priority();
                    share
                        .into_iter()
                        .try_for_each(|(pass, path)| done.send(pass.read(&path, CHUNK_BYTES)).ok())
                });
                results
            });
            for results in results.iter().cycle().take(count) {
                if !self.save_first(store, results.recv()?, horizon)? {
                    break;
                }
            }
            Ok(())
        })
    }

    fn work_on_the_first(&mut self, store: &Store, horizon: Millis) -> anyhow::Result<()> {
        let Some(Waiting {
            source,
            stamp,
            bytes,
            ..
        }) = self.queue.front()
        else {
            return Ok(());
        };
        if source.is_lines() {
            let pass = self
                .open
                .remove(&source.log.path)
                .map_or_else(|| Self::resume(store, source, horizon), Ok)?;
            return self
                .save_first(store, pass.read(&source.log.path, CHUNK_BYTES), horizon)
                .map(drop);
        }
        let mut recorder = Recorder::new(source.agent, horizon);
        let stamp = agents::of(source.agent)
            .replay(&source.log, &mut recorder)
            .ok()
            .map(|()| stamp.as_str());
        self.progress.0 += bytes;
        save(store, &mut recorder, source)?;
        store.put_source(&source.name(), stamp, None)?;
        self.queue.pop_front();
        Ok(())
    }

    /// Returns whether the first log of the queue is done with. One that cannot be read is tried again at the next scan.
    fn save_first(
        &mut self,
        store: &Store,
        Stretch {
            mut pass,
            bytes,
            tailed,
        }: Stretch,
        horizon: Millis,
    ) -> anyhow::Result<bool> {
        let Some(Waiting {
            source,
            stamp,
            modified_at,
            ..
        }) = self.queue.front()
        else {
            return Ok(false);
        };
        self.progress.0 += bytes;
        if let Ok(Tailed::Replaced) = tailed {
            pass = ImportPass::resume(source, None, horizon);
        }
        let is_done = matches!(tailed, Ok(Tailed::All) | Err(_));
        save(store, &mut pass.recorder, source)?;
        store.put_source(
            &source.name(),
            matches!(tailed, Ok(Tailed::All)).then_some(stamp),
            Some(&serde_json::to_string(&pass.bookmark)?),
        )?;
        if !is_done || (clock::now() - modified_at < GROWING_MS && self.open.len() < MAX_OPEN) {
            self.open.insert(source.log.path.clone(), pass);
        }
        self.queue.pop_front_if(|_| is_done);
        Ok(is_done)
    }

    /// Lets go of logs that have stopped growing.
    pub fn tidy(&mut self) {
        self.open.retain(|path, _| {
            files::modified_at(path).is_some_and(|at| clock::now() - at < GROWING_MS)
        });
        self.queue.shrink_to_fit();
    }
}

/// The sessions at `path`, a log or a store, that have changed since they were last read.
fn changed(
    store: &Store,
    agent: Agent,
    path: PathBuf,
    horizon: Millis,
) -> anyhow::Result<Vec<Waiting>> {
    let adapter = agents::of(agent);
    let mut found = Vec::new();
    if let Some(sessions) = adapter.sessions_in(&path, horizon) {
        for head in sessions.unwrap_or_default() {
            // A session's own time does not move with each of its messages, so a recent one is always read.
            let stamp = format!(
                "[{},{}]",
                head.modified_at,
                if clock::now() - head.modified_at < GROWING_MS {
                    clock::millis(latest_write(&path))
                } else {
                    0
                }
            );
            found.push(Waiting {
                source: Source {
                    agent,
                    log: head.log,
                },
                stamp,
                modified_at: head.modified_at,
                bytes: 1,
            });
        }
    } else if let Some((bytes, modified_at)) = path
        .metadata()
        .ok()
        .filter(std::fs::Metadata::is_file)
        .and_then(|file| Some((file.len(), clock::millis(file.modified().ok()?))))
    {
        found.push(Waiting {
            source: Source {
                agent,
                log: path.into(),
            },
            stamp: format!("[{modified_at},{bytes}]"),
            modified_at,
            bytes,
        });
    }
    let mut fresh = Vec::new();
    for waiting in found
        .into_iter()
        .filter(|waiting| waiting.modified_at >= horizon)
    {
        if store.source(&waiting.source.name())?.0.as_ref() != Some(&waiting.stamp) {
            fresh.push(waiting);
        }
    }
    Ok(fresh)
}

fn latest_write(store: &Path) -> std::time::SystemTime {
    let times = [store.to_owned(), crate::sqlite::companion(store, "-wal")]
        .map(|path| Stamp::of(&path).and_then(|stamp| stamp.modified));
    times
        .into_iter()
        .flatten()
        .max()
        .unwrap_or(std::time::UNIX_EPOCH)
}

fn save(store: &Store, recorder: &mut Recorder, source: &Source) -> anyhow::Result<()> {
    for mut batch in recorder.take() {
        let assumed = || {
            models::correct(
                models::window(batch.profile.model.as_deref()?)?,
                recorder.reading.peak_tokens,
            )
        };
        batch.profile.context_window = batch.profile.context_window.or_else(assumed);
        batch.profile.cwd = batch
            .profile
            .cwd
            .or_else(|| agents::of(source.agent).folder_of(&source.log.path));
        let session = store.put_session(&batch.profile)?;
        batch
            .turns
            .iter()
            .try_for_each(|turn| store.put_turn(session, turn))?;
        batch
            .calls
            .iter()
            .try_for_each(|call| store.put_call(session, call))?;
    }
    Ok(())
}
