//! Reads agents' logs into the store, a slice at a time. Every row has a key that comes from the log,
//! so reading something twice, after a kill or in a fork, changes nothing.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use pitlane_shared::{Agent, Millis};
use serde::{Deserialize, Serialize};

use super::recorder::Recorder;
use super::store::Store;
use crate::agents::{self, LogRef};
use crate::log::{Event, Reader, Sink, Stamp, Tail, Tailed};
use crate::settings::Settings;
use crate::{clock, models};

const CHUNK_BYTES: u64 = 2 << 20;
/// So many growing logs keep their place in memory. The others go back to the start of their last turn.
const MAX_OPEN: usize = 128;
/// A log that has been still for longer is not expected to grow.
const GROWING_MS: Millis = 10 * 60_000;

#[derive(Clone, PartialEq)]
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

/// A place to take up reading: the start of a turn, with what the lines before it said.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Bookmark {
    offset: u64,
    inode: u64,
    session_id: Option<String>,
    model: Option<String>,
    is_subagent: bool,
    parent: Option<String>,
}

struct Pass {
    tail: Tail,
    reader: Reader,
    recorder: Recorder,
    line_start: u64,
    bookmark: Bookmark,
}

#[derive(Default)]
pub struct Importer {
    queue: VecDeque<Waiting>,
    open: HashMap<PathBuf, Pass>,
    /// Bytes read and bytes in all, since the queue was last empty.
    pub progress: (u64, u64),
}

impl Source {
    fn name(&self) -> String {
        format!(
            "{}{}",
            self.log.path.display(),
            self.log.session.as_ref().map(|id| format!("#{id}")).unwrap_or_default()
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
                        .flat_map(|folder| agents::walk(folder, 4))
                        .filter(|path| adapter.is_log(path)),
                ) {
                    found.extend(changed(store, adapter.agent(), log, horizon)?);
                }
            }
        }
        self.enqueue(found);
        Ok(())
    }

    /// Queues a live session's log, and its subagents'.
    pub fn touch(&mut self, store: &Store, source: &Source, horizon: Millis) -> anyhow::Result<()> {
        let beside = agents::walk(&source.log.path.with_extension(""), 2)
            .into_iter()
            .filter(|path| agents::of(source.agent).is_log(path));
        for path in std::iter::once(source.log.path.clone()).chain(beside) {
            self.enqueue(changed(store, source.agent, path, horizon)?);
        }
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
        let queued: std::collections::HashSet<&LogRef> = self.queue.iter().map(|waiting| &waiting.source.log).collect();
        found.retain(|waiting| !queued.contains(&waiting.source.log));
        self.progress.1 += found.iter().map(|waiting| waiting.bytes).sum::<u64>();
        self.queue.extend(found);
    }

    /// Works for about `slice`, in one transaction. After a failure, it must be replaced by a new importer.
    pub fn work(&mut self, store: &Store, horizon: Millis, slice: Duration) -> anyhow::Result<()> {
        let began = Instant::now();
        store.transact(|| {
            while let Some(waiting) = self.queue.pop_front() {
                if !self.read_some(store, &waiting, horizon)? {
                    self.queue.push_front(waiting);
                }
                if began.elapsed() >= slice {
                    break;
                }
            }
            Ok(())
        })
    }

    /// Returns whether it is done with the log. One that cannot be read is passed over until it changes.
    fn read_some(&mut self, store: &Store, waiting: &Waiting, horizon: Millis) -> anyhow::Result<bool> {
        let (Source { agent, log }, name) = (&waiting.source, waiting.source.name());
        if log.session.is_some() || log.path.extension().is_some_and(|extension| extension != "jsonl") {
            let mut recorder = Recorder::new(*agent, horizon);
            let stamp = agents::of(*agent).replay(log, &mut recorder).ok().map(|()| waiting.stamp.as_str());
            self.progress.0 += waiting.bytes;
            save(store, &mut recorder, &waiting.source)?;
            return store.put_source(&name, stamp, None).map(|()| true);
        }
        let saved =
            || store.source(&name).map(|(_, bookmark)| bookmark.and_then(|text| serde_json::from_str(&text).ok()));
        let mut pass = self
            .open
            .remove(&log.path)
            .map_or_else(|| saved().map(|bookmark| Pass::resume(&waiting.source, bookmark, horizon)), Ok)?;
        let before = pass.tail.offset();
        let tailed = pass.read(&log.path);
        self.progress.0 += pass.tail.offset() - before;
        if let Ok(Tailed::Replaced) = tailed {
            pass = Pass::resume(&waiting.source, None, horizon);
        }
        let is_done = matches!(tailed, Ok(Tailed::All) | Err(_));
        save(store, &mut pass.recorder, &waiting.source)?;
        store.put_source(&name, is_done.then_some(&waiting.stamp), Some(&serde_json::to_string(&pass.bookmark)?))?;
        if !is_done || (clock::now() - waiting.modified_at < GROWING_MS && self.open.len() < MAX_OPEN) {
            self.open.insert(log.path.clone(), pass);
        }
        Ok(is_done)
    }

    /// Lets go of logs that have stopped growing.
    pub fn tidy(&mut self) {
        self.open.retain(|path, _| agents::modified_at(path).is_some_and(|at| clock::now() - at < GROWING_MS));
        self.queue.shrink_to_fit();
    }
}

/// The sessions at `path`, a log or a store, that have changed since they were last read.
fn changed(store: &Store, agent: Agent, path: PathBuf, horizon: Millis) -> anyhow::Result<Vec<Waiting>> {
    let adapter = agents::of(agent);
    let mut found = Vec::new();
    if let Some(sessions) = adapter.sessions_in(&path, horizon) {
        for head in sessions.unwrap_or_default() {
            // A session's own time does not move with each of its messages, so a recent one is always read.
            let stamp = format!(
                "[{},{}]",
                head.modified_at,
                if clock::now() - head.modified_at < GROWING_MS { clock::millis(latest_write(&path)) } else { 0 }
            );
            found.push(Waiting {
                source: Source { agent, log: head.log },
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
            source: Source { agent, log: path.into() },
            stamp: format!("[{modified_at},{bytes}]"),
            modified_at,
            bytes,
        });
    }
    let mut fresh = Vec::new();
    for waiting in found.into_iter().filter(|waiting| waiting.modified_at >= horizon) {
        if store.source(&waiting.source.name())?.0.as_ref() != Some(&waiting.stamp) {
            fresh.push(waiting);
        }
    }
    Ok(fresh)
}

fn latest_write(store: &Path) -> std::time::SystemTime {
    let times = [store.to_owned(), crate::sqlite::companion(store, "-wal")]
        .map(|path| Stamp::of(&path).and_then(|stamp| stamp.modified));
    times.into_iter().flatten().max().unwrap_or(std::time::UNIX_EPOCH)
}

fn save(store: &Store, recorder: &mut Recorder, source: &Source) -> anyhow::Result<()> {
    for mut batch in recorder.take() {
        let assumed =
            || models::correct(models::window(batch.profile.model.as_deref()?)?, recorder.reading.peak_tokens);
        batch.profile.context_window = batch.profile.context_window.or_else(assumed);
        batch.profile.cwd = batch.profile.cwd.or_else(|| agents::of(source.agent).folder_of(&source.log.path));
        let session = store.put_session(&batch.profile)?;
        batch.turns.iter().try_for_each(|turn| store.put_turn(session, turn))?;
        batch.calls.iter().try_for_each(|call| store.put_call(session, call))?;
    }
    Ok(())
}

impl Pass {
    fn resume(source: &Source, bookmark: Option<Bookmark>, horizon: Millis) -> Self {
        let (adapter, stamp) = (agents::of(source.agent), Stamp::of(&source.log.path));
        let inode = stamp.map_or(0, |stamp| stamp.inode);
        let is_same_file =
            |bookmark: &Bookmark| bookmark.inode == inode && stamp.is_some_and(|stamp| stamp.len >= bookmark.offset);
        let bookmark = bookmark.filter(is_same_file).unwrap_or(Bookmark { inode, ..Bookmark::default() });
        let mut recorder = Recorder::new(source.agent, horizon);
        recorder.push(Event::SessionId(bookmark.session_id.as_deref().unwrap_or_default()));
        recorder.push(Event::Model { name: bookmark.model.as_deref().unwrap_or_default(), is_requested: false });
        if bookmark.is_subagent {
            recorder.push(Event::SubagentOf(bookmark.parent.as_deref().unwrap_or_default()));
        }
        Self {
            tail: Tail::at(bookmark.offset),
            reader: Reader::new(adapter.parser()()),
            recorder,
            line_start: bookmark.offset,
            bookmark,
        }
    }

    fn read(&mut self, path: &Path) -> std::io::Result<Tailed> {
        let mut offset = self.tail.offset();
        self.tail.read(path, u64::MAX, CHUNK_BYTES, |mut bytes| {
            while let Some(piece) = bytes
                .split_off(..memchr::memchr(b'\n', bytes).map_or(bytes.len(), |end| end + 1))
                .filter(|piece| !piece.is_empty())
            {
                let prompts = self.recorder.prompts;
                self.reader.push(piece, &mut self.recorder);
                offset += piece.len() as u64;
                if self.recorder.prompts != prompts {
                    let reading = &self.recorder.reading;
                    let (session_id, model, parent) =
                        (reading.session_id.clone(), reading.model.clone(), reading.parent.clone());
                    self.bookmark = Bookmark {
                        offset: self.line_start,
                        inode: self.bookmark.inode,
                        session_id,
                        model,
                        is_subagent: reading.is_subagent,
                        parent,
                    };
                }
                if piece.ends_with(b"\n") {
                    self.line_start = offset;
                }
            }
        })
    }
}
