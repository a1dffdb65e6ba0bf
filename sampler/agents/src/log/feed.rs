//! Follows one session's log: its end first, to show the present at once, and the totals after.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::event::Parser;
use super::reader::Reader;
use super::reading::{Phase, Reading};
use super::tail::{Tail, Tailed};

/// The most that is read of one file before others get a turn: about a millisecond's work.
const TURN_BYTES: u64 = 512 << 10;
/// How much of a log's end is tried, each in turn, until it tells the state and the fill.
const END_BYTES: [u64; 3] = [128 << 10, 1 << 20, 8 << 20];

/// A source of readings of one session.
pub trait Feed: Send {
    /// Takes in what is new.
    fn advance(&mut self) -> io::Result<Progress>;
    /// Does a little of the work that can wait.
    fn backfill(&mut self) -> io::Result<Progress> {
        Ok(Progress::default())
    }
    fn reading(&self) -> &Reading;
    /// How long after a file event the change can be read.
    fn settling_time(&self) -> Duration {
        Duration::ZERO
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub has_changed: bool,
    /// What was read is the past, not something that has just happened.
    pub is_history: bool,
    /// The same call should be made again soon.
    pub has_more: bool,
}

/// One pass through a file.
struct Pass {
    tail: Tail,
    reader: Reader,
    reading: Reading,
}

impl Pass {
    fn from(offset: u64, parser: Box<dyn Parser>) -> Self {
        let mut reading = Reading::default();
        reading.is_partial = offset > 0;
        // One byte early, so that a line that starts right at the offset is not taken for a fragment.
        match offset.checked_sub(1) {
            Some(before) => Self {
                tail: Tail::at(before),
                reader: Reader::mid_line(parser),
                reading,
            },
            None => Self {
                tail: Tail::default(),
                reader: Reader::new(parser),
                reading,
            },
        }
    }

    fn read(&mut self, path: &Path, limit: u64, budget: u64) -> io::Result<Tailed> {
        let tailed = self.tail.read(path, limit, budget, |bytes| {
            self.reader.push(bytes, &mut self.reading)
        });
        self.reading.skipped_lines = self.reader.skipped_lines;
        tailed
    }
}

/// Reads as little of a log's start as names its session.
pub fn read_start(path: &Path, parser: Box<dyn Parser>) -> Option<Reading> {
    const STEP_BYTES: u64 = 16 << 10;
    const MOST_BYTES: u64 = 4 << 20;
    let mut pass = Pass::from(0, parser);
    while pass.read(path, MOST_BYTES, STEP_BYTES).ok()? == Tailed::More
        && pass.reading.session_id.is_none()
    {}
    Some(pass.reading)
}

/// The last lines of a file, the first of them perhaps cut. Empty if it cannot be read.
pub fn read_end(path: &Path, most_bytes: u64) -> String {
    let (mut bytes, len) = (
        Vec::new(),
        path.metadata().map_or(0, |metadata| metadata.len()),
    );
    let _ = Tail::at(len.saturating_sub(most_bytes))
        .read(path, len, u64::MAX, |chunk| bytes.extend_from_slice(chunk));
    String::from_utf8_lossy(&bytes).into_owned()
}

pub struct LogFeed {
    path: PathBuf,
    new_parser: fn() -> Box<dyn Parser>,
    live: Pass,
    is_started: bool,
    /// A pass from the first byte, which replaces `live` when it draws level.
    whole: Option<Pass>,
}

impl LogFeed {
    pub fn new(path: PathBuf, new_parser: fn() -> Box<dyn Parser>) -> Self {
        Self {
            path,
            new_parser,
            live: Pass::from(0, new_parser()),
            is_started: false,
            whole: None,
        }
    }

    fn start(&mut self) -> io::Result<Progress> {
        let len = self.path.metadata()?.len();
        for bytes in END_BYTES {
            self.live = Pass::from(len.saturating_sub(bytes), (self.new_parser)());
            self.live.read(&self.path, len, u64::MAX)?;
            let reading = &self.live.reading;
            if !reading.is_partial
                || (reading.phase != Phase::Unknown && reading.context_tokens.is_some())
            {
                break;
            }
        }
        self.whole = self
            .live
            .reading
            .is_partial
            .then(|| Pass::from(0, (self.new_parser)()));
        self.is_started = true;
        Ok(Progress {
            has_changed: true,
            is_history: true,
            has_more: false,
        })
    }
}

impl Feed for LogFeed {
    fn advance(&mut self) -> io::Result<Progress> {
        if !self.is_started {
            return self.start();
        }
        let before = self.live.tail.offset();
        match self.live.read(&self.path, u64::MAX, TURN_BYTES)? {
            Tailed::Replaced => self.start(),
            tailed => {
                let has_changed = self.live.tail.offset() != before;
                Ok(Progress {
                    has_changed,
                    is_history: false,
                    has_more: tailed == Tailed::More,
                })
            }
        }
    }

    fn backfill(&mut self) -> io::Result<Progress> {
        let Some(whole) = &mut self.whole else {
            return Ok(Progress::default());
        };
        // It stops where the live pass is, or it would swallow news as history.
        match whole.read(&self.path, self.live.tail.offset(), TURN_BYTES)? {
            Tailed::More => Ok(Progress {
                has_more: true,
                ..Progress::default()
            }),
            Tailed::Replaced => self.start(),
            Tailed::All => {
                std::mem::swap(&mut self.live, whole);
                self.whole = None;
                Ok(Progress {
                    has_changed: true,
                    is_history: true,
                    has_more: false,
                })
            }
        }
    }

    fn reading(&self) -> &Reading {
        &self.live.reading
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log(lines: &[&str]) -> (tempfile::NamedTempFile, fn() -> Box<dyn Parser>) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, lines.join("\n") + "\n").unwrap();
        (
            file,
            crate::agents::of(pitlane_shared::Agent::Claude).parser(),
        )
    }

    #[test]
    fn a_session_s_id_is_looked_for_only_near_the_start() {
        for (blank, is_found) in [((4 << 20) - 100, true), (4 << 20, false)] {
            let (file, parser) = log(&[&" ".repeat(blank), r#"{"type":"user","sessionId":"s"}"#]);
            assert_eq!(
                read_start(file.path(), parser())
                    .unwrap()
                    .session_id
                    .is_some(),
                is_found
            );
        }
    }

    #[test]
    fn a_fill_that_is_far_from_the_end_comes_with_the_totals() {
        let reply = r#"{"type":"assistant","message":{"usage":{"input_tokens":7}}}"#;
        for (blank, at_once) in [((8 << 20) - 100, Some(7)), (8 << 20, None)] {
            let (file, parser) = log(&[&" ".repeat(200), reply, &" ".repeat(blank)]);
            let mut feed = LogFeed::new(file.path().into(), parser);
            feed.advance().unwrap();
            assert_eq!(feed.reading().context_tokens, at_once);
            while feed.backfill().unwrap().has_more {}
            assert_eq!(
                (feed.reading().context_tokens, feed.reading().is_partial),
                (Some(7), false)
            );
        }
    }

    #[test]
    fn only_so_much_of_an_end_is_read() {
        assert_eq!(read_end(log(&["first", "last"]).0.path(), 7), "t\nlast\n");
    }
}
