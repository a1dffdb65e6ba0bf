//! Turns a log's bytes into events for a sink.

use super::event::{Parser, Sink};
use super::json::{Object, lossy_text};
use super::lines::{Line, Splitter};

pub struct Reader {
    splitter: Splitter,
    parser: Box<dyn Parser>,
    pub skipped_lines: u64,
    pub known_lines: u64,
}

impl Reader {
    pub fn new(parser: Box<dyn Parser>) -> Self {
        Self {
            splitter: Splitter::default(),
            parser,
            skipped_lines: 0,
            known_lines: 0,
        }
    }

    /// For a start in the middle of a file, where the first line is a fragment.
    pub fn mid_line(parser: Box<dyn Parser>) -> Self {
        Self {
            splitter: Splitter::mid_line(),
            ..Self::new(parser)
        }
    }

    pub fn push(&mut self, bytes: &[u8], out: &mut dyn Sink) {
        self.splitter.push(bytes, |line| {
            let is_known = match line {
                Line::Whole(bytes) => parse_line(self.parser.as_mut(), bytes, out),
                Line::TooLong => Some(false),
            };
            self.known_lines += u64::from(is_known == Some(true));
            self.skipped_lines += u64::from(is_known == Some(false));
        });
    }

    /// For a file that will grow no more: a last line that is whole but for its newline counts.
    pub fn finish(&mut self, out: &mut dyn Sink) {
        let last = lossy_text(self.splitter.partial());
        if Object::parse(last.trim_start_matches('\u{feff}')).is_ok() {
            self.push(b"\n", out);
        }
    }
}

/// Whether the line was a known record; `None` for a blank one.
fn parse_line(parser: &mut dyn Parser, bytes: &[u8], out: &mut dyn Sink) -> Option<bool> {
    let text = lossy_text(bytes);
    let text = text.trim_start_matches(['\u{feff}', '\0']).trim();
    (!text.is_empty()).then(|| Object::parse(text).is_ok_and(|record| parser.parse(&record, out)))
}
