//! A log that is one JSON document, and is rewritten whole at each change.

use std::io;
use std::path::{Path, PathBuf};

use pitlane_core::event::Sink;

use super::json::Object;
use super::lines::MAX_LINE_BYTES;
use super::parser::Parser;
use crate::kit::files::{self, Stamp};
use pitlane_core::reading::Reading;
use pitlane_core::source::{Feed, Progress};

/// Fails with `InvalidData` if the file is not a document that `parser` knows.
pub fn read_whole(path: &Path, mut parser: Box<dyn Parser>, out: &mut dyn Sink) -> io::Result<()> {
    // This gives a missing file its own error, which `read_small` would not.
    path.metadata()?;
    let text = files::read_small(path, MAX_LINE_BYTES as u64)
        .ok_or_else(|| io::Error::other("it is not a readable file of 64 MiB or less"))?;
    let Ok(document) = Object::parse(&text) else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let is_known = parser.parse(&document, out);
    if is_known {
        Ok(())
    } else {
        Err(io::ErrorKind::InvalidData.into())
    }
}

pub struct WholeFeed {
    path: PathBuf,
    new_parser: fn() -> Box<dyn Parser>,
    /// The file as it was when last read.
    stamp: Option<Stamp>,
    reading: Reading,
}

impl WholeFeed {
    pub fn new(path: PathBuf, new_parser: fn() -> Box<dyn Parser>) -> Self {
        Self {
            path,
            new_parser,
            stamp: None,
            reading: Reading::default(),
        }
    }
}

impl Feed for WholeFeed {
    fn advance(&mut self) -> io::Result<Progress> {
        let stamp = Stamp::of(&self.path);
        if stamp == self.stamp {
            return Ok(Progress::default());
        }
        let is_history = !self.reading.names_a_session();
        let mut reading = Reading::new(self.reading.keeps_excerpts);
        match read_whole(&self.path, (self.new_parser)(), &mut reading) {
            Ok(()) => self.reading = reading,
            // The file was caught half written, so the last good reading is kept.
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {}
            Err(error) => return Err(error),
        }
        self.stamp = stamp;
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
