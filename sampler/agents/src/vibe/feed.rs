//! Follows a session's store, from its latest snapshot on through its journals.

use std::io;
use std::path::PathBuf;

use pitlane_core::reading::Reading;
use pitlane_core::source::{Feed, Progress};

use super::journal::Journal;
use super::store::{META, Snapshot, own_model, parse};
use crate::kit::events::set_model;
use crate::kit::files::{Stamp, entries};
use crate::log::{Parser, Reader, TURN_BYTES, Tail, Tailed};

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
