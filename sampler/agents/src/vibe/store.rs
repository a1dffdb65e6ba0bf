//! A session's store, `unified/<id>/`. `CURRENT`, which counts as its log, names the latest snapshot.
//! What has happened since is in a journal, and each snapshot begins a new one.

use std::io;
use std::path::{Path, PathBuf};

use pitlane_core::reading::Reading;
use pitlane_core::source::{Feed, Progress};

use super::journal::{self, Journal};
use crate::kit::events::set_model;
use crate::kit::files::{Stamp, entries};
use crate::log::json::{Json, Object};
use crate::log::{Parser, Reader, TURN_BYTES, Tail, Tailed, read_document, read_part};

pub const CURRENT: &str = "CURRENT";
pub const JOURNALS: &str = "journal";
const META: &str = "meta.json";
/// Of a longer conversation, only the latest part is read.
const MAX_CHUNK_BYTES: usize = 64 << 20;

/// The log of the session whose journal this is.
pub fn log_of(journal: &Path) -> Option<PathBuf> {
    let folder = journal
        .parent()
        .filter(|folder| folder.ends_with(JOURNALS))?;
    Some(folder.with_file_name(CURRENT))
}

/// The stores of a session's subagents, which lie beside its own.
pub fn subagent_folders(log: &Path) -> Vec<PathBuf> {
    let stores = log.ancestors().nth(2).unwrap_or(log);
    let text = Snapshot::read(log)
        .map(|snapshot| snapshot.members)
        .unwrap_or_default();
    let is_named_in_it = |folder: &PathBuf| {
        let name = folder.file_name().and_then(|name| name.to_str());
        name.is_some_and(|name| name.starts_with("child-") && text.contains(name))
    };
    entries(stores).filter(is_named_in_it).collect()
}

struct Snapshot {
    /// The members of a record that `Journal` parses, as JSON.
    members: String,
    /// The journal that goes on from it.
    journal: PathBuf,
}

fn parse(text: &str) -> io::Result<Object<'_>> {
    Object::parse(text).map_err(|_| io::ErrorKind::InvalidData.into())
}

fn plain_name(name: Json<'_>) -> io::Result<String> {
    let name = name.plain_id();
    name.map(String::from)
        .ok_or(io::ErrorKind::InvalidData.into())
}

impl Snapshot {
    fn read(log: &Path) -> io::Result<Self> {
        let generation = plain_name(parse(&read_part(log)?)?.get("generation"))?;
        let folder = log.with_file_name("generations").join(generation);
        let manifest = read_part(&folder.join("manifest.json"))?;
        let projection = read_part(&folder.join("projection-state.json"))?;
        let runtime = read_part(&folder.join("runtime-state.json"))?;
        let manifest = parse(&manifest)?;
        let runtime = parse(&runtime)?;

        let state = parse(&projection)?.get("snapshot");
        let compaction = runtime
            .object("core_settings")
            .object("context")
            .object("compaction");
        let chunks = read_chunks(log, manifest.object("projection_state").get("chunks"))?;
        let model = model(log, &runtime.object("identity"));
        let cwd = runtime.object("session_metadata").get("cwd");
        let window = compaction.get("token_threshold");
        let members = [
            format!(r#""model":{}"#, serde_json::Value::from(model)),
            format!(r#""cwd":{}"#, cwd.raw()),
            format!(r#""window":{}"#, window.raw()),
            format!(r#""chunks":[{}]"#, chunks.join(",")),
            format!(r#""state":{}"#, state.raw()),
            format!(r#""callbacks":{}"#, runtime.get("callbacks").raw()),
        ];
        let first_sequence = manifest
            .object("recovery_journal_segment")
            .count("first_sequence");
        Ok(Self {
            members: members.join(","),
            journal: log
                .with_file_name(JOURNALS)
                .join(format!("{first_sequence:016}.jsonl")),
        })
    }
}

/// Each is a list of the conversation's entries, as JSON.
fn read_chunks(log: &Path, names: Json) -> io::Result<Vec<String>> {
    let names: Vec<Json> = names.items().collect();
    let mut chunks = Vec::new();
    let mut bytes = 0;
    for name in names.into_iter().rev() {
        let file_name = plain_name(name)? + ".json";
        let chunk = read_document(&log.with_file_name("chunks").join(file_name))?;
        bytes += chunk.len();
        if bytes > MAX_CHUNK_BYTES {
            break;
        }
        chunks.push(chunk);
    }
    chunks.reverse();
    Ok(chunks)
}

/// A subagent has no `meta.json`, and is taken to run its session's model.
fn model(log: &Path, identity: &Object) -> Option<String> {
    let of_root = || {
        let root = plain_name(identity.get("root_session_id")).ok()?;
        own_model(&log.parent()?.with_file_name(root).join(CURRENT))
    };
    own_model(log).or_else(of_root)
}

fn own_model(log: &Path) -> Option<String> {
    let text = read_document(&log.with_file_name(META)).ok()?;
    let name = parse(&text).ok()?.object("config").get("model_name").text();
    name.map(String::from)
}

/// The snapshot, with those records of its journal that say anything.
pub fn as_one_record(log: &Path) -> io::Result<String> {
    let snapshot = Snapshot::read(log)?;
    let journal = read_document(&snapshot.journal).unwrap_or_default();
    let is_telling =
        |line: &&str| Object::parse(line).is_ok_and(|record| journal::is_telling(&record));
    let records: Vec<&str> = journal.lines().filter(is_telling).collect();
    Ok(format!(
        r#"{{"type":"snapshot",{},"journal":[{}]}}"#,
        snapshot.members,
        records.join(",")
    ))
}

pub struct StoreFeed {
    log: PathBuf,
    /// `None` until a snapshot has been read.
    place: Option<Place>,
    /// `meta.json` as it was when the model was last read from it.
    meta: Option<Stamp>,
    reading: Reading,
}

struct Place {
    journal: PathBuf,
    tail: Tail,
    reader: Reader,
}

impl StoreFeed {
    pub fn new(log: PathBuf) -> Self {
        Self {
            log,
            place: None,
            meta: None,
            reading: Reading::default(),
        }
    }

    fn start(&mut self) -> io::Result<()> {
        let snapshot = Snapshot::read(&self.log)?;
        let mut parser = Box::<Journal>::default();
        let mut reading = Reading::new(self.reading.keeps_excerpts);
        let record = format!(r#"{{"type":"snapshot",{}}}"#, snapshot.members);
        parser.parse(&parse(&record)?, &mut reading);
        self.reading = reading;
        self.place = Some(Place {
            journal: snapshot.journal,
            tail: Tail::default(),
            reader: Reader::new(parser),
        });
        Ok(())
    }

    /// Returns whether it has changed.
    fn read_model(&mut self) -> bool {
        let meta = Stamp::of(&self.log.with_file_name(META));
        if meta == self.meta {
            return false;
        }
        self.meta = meta;
        match own_model(&self.log) {
            Some(name) if self.reading.model.as_ref() != Some(&name) => {
                set_model(&name, &mut self.reading);
                true
            }
            _ => false,
        }
    }

    /// `None` if there is no journal to follow yet, or it has gone.
    fn follow_journal(&mut self) -> Option<Progress> {
        self.place.as_mut()?.read(&mut self.reading).ok()
    }
}

impl Place {
    /// Reads on, into the next journal if this one is at its end.
    fn read(&mut self, reading: &mut Reading) -> io::Result<Progress> {
        let mut progress = Progress::default();
        loop {
            // This comes first, since a journal is complete only once the next has begun.
            let next = self.next_journal();
            let tailed = self
                .tail
                .read(&self.journal, u64::MAX, TURN_BYTES, |bytes| {
                    progress.has_changed = true;
                    self.reader.push(bytes, reading);
                })?;
            reading.skipped_lines = self.reader.skipped_lines;
            match (tailed, next) {
                (Tailed::Replaced, _) => return Err(io::ErrorKind::NotFound.into()),
                (Tailed::All, Some(next)) => {
                    self.journal = next;
                    self.tail = Tail::default();
                }
                (tailed, _) => {
                    progress.has_more = tailed == Tailed::More;
                    return Ok(progress);
                }
            }
        }
    }

    fn next_journal(&self) -> Option<PathBuf> {
        let is_later = |other: &PathBuf| {
            *other > self.journal && other.extension() == self.journal.extension()
        };
        entries(self.journal.parent()?).filter(is_later).min()
    }
}

impl Feed for StoreFeed {
    fn advance(&mut self) -> io::Result<Progress> {
        let is_history = self.place.is_none();
        let has_new_model = self.read_model();
        if let Some(progress) = self.follow_journal() {
            return Ok(Progress {
                has_changed: progress.has_changed || has_new_model,
                ..progress
            });
        }
        // Only two journals are kept, so the one being read can have gone.
        self.start()?;
        let progress = self.follow_journal();
        Ok(Progress {
            has_changed: true,
            is_history,
            ..progress.unwrap_or_default()
        })
    }

    fn reading(&self) -> &Reading {
        &self.reading
    }

    fn keep_excerpts(&mut self) {
        self.reading.keeps_excerpts = true;
    }
}
