//! Turns a log's bytes into events for a sink.

use pitlane_core::event::{Event, Sink};

use super::json::{Object, lossy_text};
use super::lines::{Line, Splitter};
use super::parser::Parser;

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
        let mut splitter = std::mem::take(&mut self.splitter);
        splitter.push(bytes, |line| self.read_line(&line, out));
        self.splitter = splitter;
    }

    /// For a caller that splits the lines itself.
    pub(crate) fn read_line(&mut self, line: &Line, out: &mut dyn Sink) {
        let kind = match line {
            Line::Whole(bytes) => parse_line(self.parser.as_mut(), bytes, out),
            Line::TooLong => LineKind::Skipped,
        };
        match kind {
            LineKind::Known => self.known_lines += 1,
            LineKind::Skipped => self.skipped_lines += 1,
            LineKind::Unknown => out.push(Event::UnknownRecord),
            LineKind::Blank => {}
        }
    }

    pub fn memo(&self) -> serde_json::Value {
        self.parser.memo()
    }

    /// For a file that will grow no more. A last line that lacks only its newline is read too.
    pub fn finish(&mut self, out: &mut dyn Sink) {
        if is_whole_record(self.splitter.partial()) {
            self.push(b"\n", out);
        }
    }
}

/// Whether a line that has no newline yet lacks nothing else.
pub(crate) fn is_whole_record(line: &[u8]) -> bool {
    Object::parse(without_padding(&lossy_text(line))).is_ok()
}

/// An editor may put a byte order mark before a record, and a power cut may leave zeros there.
pub(crate) fn without_padding(line: &str) -> &str {
    line.trim_start_matches(['\u{feff}', '\0']).trim()
}

enum LineKind {
    Known,
    /// Agents add kinds of record all the time, so this is no damage.
    Unknown,
    /// It is too long or malformed.
    Skipped,
    Blank,
}

fn parse_line(parser: &mut dyn Parser, bytes: &[u8], out: &mut dyn Sink) -> LineKind {
    let text = lossy_text(bytes);
    let text = without_padding(&text);
    if text.is_empty() {
        return LineKind::Blank;
    }
    let Ok(record) = Object::parse(text) else {
        return LineKind::Skipped;
    };
    let is_known = parser.parse(&record, out);
    if is_known {
        LineKind::Known
    } else {
        LineKind::Unknown
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_last_line_is_whole_if_it_would_be_read_with_a_newline() {
        for line in ["{}", "{}\r", "\u{feff}{}", "\0\0{}"] {
            assert!(is_whole_record(line.as_bytes()), "{line:?}");
        }
        for line in ["", "\0", r#"{"a":"#] {
            assert!(!is_whole_record(line.as_bytes()), "{line:?}");
        }
    }
}
