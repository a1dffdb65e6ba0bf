//! A log that is one JSON document, and is rewritten whole at each change.

use std::io;
use std::path::{Path, PathBuf};

use super::json::Object;
use super::lines::MAX_LINE_BYTES;
use super::{Feed, Parser, Progress, Reading, Sink};
use crate::files::{self, Stamp};

pub fn read_whole(path: &Path, mut parser: Box<dyn Parser>, out: &mut dyn Sink) -> io::Result<()> {
    path.metadata()?;
    let text = files::read_small(path, MAX_LINE_BYTES as u64)
        .ok_or_else(|| io::Error::other("it is not a readable file of 64 MiB or less"))?;
    let is_known = Object::parse(&text).is_ok_and(|document| parser.parse(&document, out));
    if is_known {
        Ok(())
    } else {
        Err(io::ErrorKind::InvalidData.into())
    }
}

pub struct WholeFeed {
    path: PathBuf,
    new_parser: fn() -> Box<dyn Parser>,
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
        let (stamp, mut reading) = (Stamp::of(&self.path), Reading::default());
        if stamp == self.stamp {
            return Ok(Progress::default());
        }
        let read = read_whole(&self.path, (self.new_parser)(), &mut reading);
        let is_history = !self.reading.names_a_session();
        match read {
            Ok(()) => self.reading = reading,
            // It was caught half written: the last good reading stands.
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
}
