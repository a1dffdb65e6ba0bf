//! Fits text to the terminal's width.

use std::io::IsTerminal;

use pitlane_core::text::printable;
use pitlane_host::environment;
use ratatui::crossterm::terminal;
use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

/// For output that goes to a file or a program.
pub const UNLIMITED: usize = usize::MAX;

/// `COLUMNS`, or else the terminal's own.
pub fn of_output() -> usize {
    let stated = environment::variable("COLUMNS").and_then(|text| text.trim().parse().ok());
    let measured = || {
        let size = std::io::stdout().is_terminal().then(terminal::size)?;
        Some(usize::from(size.ok()?.0))
    };
    let is_usable = |columns: &usize| *columns > 0;
    let columns = stated.filter(is_usable).or_else(measured);
    columns.filter(is_usable).unwrap_or(UNLIMITED)
}

/// `Mend the lo…`
pub fn cut_end(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let (start, _) = text.unicode_truncate(width.saturating_sub(1));
    format!("{start}…")
}

/// `feat…unds-b`. Names that are alike mostly differ at their end.
pub fn cut_middle(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let (start, start_width) = text.unicode_truncate(width / 3);
    let (end, _) = text.unicode_truncate_start(width.saturating_sub(start_width + 1));
    format!("{start}…{end}")
}

/// Makes each line of `text` printable and breaks it between words. A line begins with the first
/// of `indents`, and its continuations with the second.
pub fn wrap(text: &str, width: usize, indents: [&str; 2]) -> Vec<String> {
    let options = textwrap::Options::new(width)
        .initial_indent(indents[0])
        .subsequent_indent(indents[1])
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let mut lines = Vec::new();
    for line in text.lines().map(printable) {
        lines.extend(
            textwrap::wrap(&line, &options)
                .into_iter()
                .map(String::from),
        );
    }
    lines
}
