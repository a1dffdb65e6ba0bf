//! Follows one session's log. Its end is read first, to show the present at once, and the rest
//! afterwards, for the totals.

use std::io;
use std::path::{Path, PathBuf};

use pitlane_core::reading::{Phase, Reading};
use pitlane_core::source::{Feed, Progress};

use super::parser::Parser;
use super::reader::Reader;
use super::tail::{Tail, Tailed};

/// The most that is read of one file before others get a turn: about a millisecond's work.
pub(crate) const TURN_BYTES: u64 = 512 << 10;
/// These lengths of a log's end are tried in turn, until one gives the phase and the context size.
const END_BYTES: [u64; 3] = [128 << 10, 1 << 20, 8 << 20];

const HISTORY_READ: Progress = Progress {
    has_changed: true,
    is_history: true,
    has_more: false,
};

/// The feed of a log that grows by lines.
pub struct LogFeed {
    path: PathBuf,
    new_parser: Box<dyn Fn() -> Box<dyn Parser> + Send>,
    /// The pass that follows the end of the file.
    live: Pass,
    is_started: bool,
    keeps_excerpts: bool,
    /// A pass from the first byte, which replaces `live` when it has caught up.
    from_start: Option<Pass>,
}

impl LogFeed {
    pub fn new(path: PathBuf, new_parser: impl Fn() -> Box<dyn Parser> + Send + 'static) -> Self {
        Self {
            path,
            live: Pass::starting_at(0, new_parser()),
            new_parser: Box::new(new_parser),
            is_started: false,
            keeps_excerpts: false,
            from_start: None,
        }
    }

    /// Reads the end of the file afresh, and leaves the rest for `backfill`.
    fn start(&mut self) -> io::Result<Progress> {
        let len = self.path.metadata()?.len();
        for end_bytes in END_BYTES {
            self.live = self.new_pass(len.saturating_sub(end_bytes));
            self.live.read(&self.path, len, u64::MAX)?;
            let reading = &self.live.reading;
            let shows_present = reading.phase != Phase::Unknown && reading.context_tokens.is_some();
            if shows_present || !reading.is_partial {
                break;
            }
        }
        self.from_start = self.live.reading.is_partial.then(|| self.new_pass(0));
        self.is_started = true;
        Ok(HISTORY_READ)
    }

    fn new_pass(&self, offset: u64) -> Pass {
        let mut pass = Pass::starting_at(offset, (self.new_parser)());
        pass.reading.keeps_excerpts = self.keeps_excerpts;
        pass
    }
}

impl Feed for LogFeed {
    fn advance(&mut self) -> io::Result<Progress> {
        if !self.is_started {
            return self.start();
        }
        let offset_before = self.live.tail.offset();
        let tailed = self.live.read(&self.path, u64::MAX, TURN_BYTES)?;
        if tailed == Tailed::Replaced {
            return self.start();
        }
        Ok(Progress {
            has_changed: self.live.tail.offset() != offset_before,
            is_history: false,
            has_more: tailed == Tailed::More,
        })
    }

    fn backfill(&mut self) -> io::Result<Progress> {
        let Some(from_start) = &mut self.from_start else {
            return Ok(Progress::default());
        };
        // It stops where the live pass is, or new lines would be reported as history.
        let limit = self.live.tail.offset();
        match from_start.read(&self.path, limit, TURN_BYTES)? {
            Tailed::More => Ok(Progress {
                has_more: true,
                ..Progress::default()
            }),
            Tailed::Replaced => self.start(),
            Tailed::All => {
                std::mem::swap(&mut self.live, from_start);
                self.from_start = None;
                Ok(HISTORY_READ)
            }
        }
    }

    fn reading(&self) -> &Reading {
        &self.live.reading
    }

    fn keep_excerpts(&mut self) {
        self.keeps_excerpts = true;
    }
}

/// Reads only as much of a log's start as it takes to find its session's id.
pub fn read_start(path: &Path, parser: Box<dyn Parser>) -> Option<Reading> {
    const STEP_BYTES: u64 = 16 << 10;
    const MAX_BYTES: u64 = 4 << 20;
    let mut pass = Pass::starting_at(0, parser);
    loop {
        let tailed = pass.read(path, MAX_BYTES, STEP_BYTES).ok()?;
        if tailed != Tailed::More || pass.reading.session_id.is_some() {
            return Some(pass.reading);
        }
    }
}

/// The last lines of a file, the first of them perhaps cut. It is empty if the file cannot be read.
pub fn read_end(path: &Path, max_bytes: u64) -> String {
    let len = path.metadata().map_or(0, |metadata| metadata.len());
    let mut tail = Tail::at(len.saturating_sub(max_bytes));
    let mut bytes = Vec::new();
    let _ = tail.read(path, len, u64::MAX, |chunk| bytes.extend_from_slice(chunk));
    String::from_utf8_lossy(&bytes).into_owned()
}

/// One pass through a file.
struct Pass {
    tail: Tail,
    reader: Reader,
    reading: Reading,
}

impl Pass {
    fn starting_at(offset: u64, parser: Box<dyn Parser>) -> Self {
        let mut reading = Reading::default();
        if offset == 0 {
            return Self {
                tail: Tail::default(),
                reader: Reader::new(parser),
                reading,
            };
        }
        reading.is_partial = true;
        Self {
            // It starts one byte early, so that a line that begins right at the offset is not
            // taken for a fragment.
            tail: Tail::at(offset - 1),
            reader: Reader::mid_line(parser),
            reading,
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

#[cfg(test)]
mod tests {
    use super::*;

    fn log(lines: &[&str]) -> tempfile::NamedTempFile {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, lines.join("\n") + "\n").unwrap();
        file
    }

    fn claude_parser() -> Box<dyn Parser> {
        crate::claude::AGENT.archive.parser()
    }

    #[test]
    fn a_session_s_id_is_looked_for_only_near_the_start() {
        for (blank, is_found) in [((4 << 20) - 100, true), (4 << 20, false)] {
            let file = log(&[
                &" ".repeat(blank),
                r#"{"type":"user","sessionId":"s","message":{}}"#,
            ]);
            let reading = read_start(file.path(), claude_parser()).unwrap();
            assert_eq!(reading.session_id.is_some(), is_found);
        }
    }

    #[test]
    fn a_fill_that_is_far_from_the_end_comes_with_the_totals() {
        let reply = r#"{"type":"assistant","message":{"usage":{"input_tokens":7}}}"#;
        for (blank, at_once) in [((8 << 20) - 100, Some(7)), (8 << 20, None)] {
            let file = log(&[&" ".repeat(200), reply, &" ".repeat(blank)]);
            let mut feed = LogFeed::new(file.path().into(), claude_parser);
            feed.advance().unwrap();
            assert_eq!(feed.reading().context_tokens, at_once);
            while feed.backfill().unwrap().has_more {}
            assert_eq!(feed.reading().context_tokens, Some(7));
            assert!(!feed.reading().is_partial);
        }
    }

    #[test]
    fn only_so_much_of_an_end_is_read() {
        let file = log(&["first", "last"]);
        assert_eq!(read_end(file.path(), 7), "t\nlast\n");
    }
}
