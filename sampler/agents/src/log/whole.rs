//! A log that is one JSON document or several, each rewritten whole at every change.

use std::io;
use std::path::{Path, PathBuf};

use pitlane_core::event::Sink;
use pitlane_core::reading::Reading;
use pitlane_core::source::{Feed, Progress};

use super::json::Object;
use super::lines::MAX_LINE_BYTES;
use super::parser::Parser;
use crate::kit::files::{self, Stamp};

/// Fails with `InvalidData` if the file is not a document that `parser` knows.
pub fn read_whole(path: &Path, parser: Box<dyn Parser>, out: &mut dyn Sink) -> io::Result<()> {
    parse_document(&read_document(path)?, parser, out)
}

pub fn read_document(path: &Path) -> io::Result<String> {
    // This gives a missing file its own error, which `read_small` would not.
    path.metadata()?;
    files::read_small(path, MAX_LINE_BYTES as u64)
        .ok_or_else(|| io::Error::other("it is not a readable file of 64 MiB or less"))
}

/// One of a log's several files, which must be JSON. An error names it.
pub fn read_part(path: &Path) -> io::Result<String> {
    let named =
        |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
    let text = read_document(path).map_err(named)?;
    match serde_json::from_str::<serde::de::IgnoredAny>(&text) {
        Ok(_) => Ok(text),
        Err(error) => Err(named(error.into())),
    }
}

/// Fails in the same way as `read_whole`.
pub fn parse_document(
    text: &str,
    mut parser: Box<dyn Parser>,
    out: &mut dyn Sink,
) -> io::Result<()> {
    let Ok(document) = Object::parse(text) else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let is_known = parser.parse(&document, out);
    if is_known {
        Ok(())
    } else {
        Err(io::ErrorKind::InvalidData.into())
    }
}

/// Tells all that the log at a path says.
type ReadLog = fn(&Path, &mut dyn Sink) -> io::Result<()>;

pub struct WholeFeed {
    /// The log, and then any other files that it is read from.
    files: Vec<PathBuf>,
    read: ReadLog,
    /// The files as they were when last read.
    stamps: Vec<Option<Stamp>>,
    reading: Reading,
}

impl WholeFeed {
    pub fn new(log: PathBuf, others: Vec<PathBuf>, read: ReadLog) -> Self {
        Self {
            files: [vec![log], others].concat(),
            read,
            stamps: Vec::new(),
            reading: Reading::default(),
        }
    }
}

impl Feed for WholeFeed {
    fn advance(&mut self) -> io::Result<Progress> {
        let stamps: Vec<Option<Stamp>> = self.files.iter().map(|file| Stamp::of(file)).collect();
        if stamps == self.stamps {
            return Ok(Progress::default());
        }
        let is_history = !self.reading.names_a_session();
        let mut reading = Reading::new(self.reading.keeps_excerpts);
        match (self.read)(&self.files[0], &mut reading) {
            Ok(()) => self.reading = reading,
            // The file was caught half written, so the last good reading is kept.
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {}
            Err(error) => return Err(error),
        }
        self.stamps = stamps;
        Ok(Progress {
            has_changed: true,
            is_history,
            has_more: false,
        })
    }

    fn reading(&self) -> &Reading {
        &self.reading
    }

    fn keep_excerpts(&mut self) {
        self.reading.keeps_excerpts = true;
    }
}
