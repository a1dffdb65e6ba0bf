//! The little of a conversation that is shown. It lives only in memory.

use std::sync::Arc;

use crate::question;
use crate::text::{one_line, printable};

/// The most that is kept of the start of a prompt, or of the end of a reply.
const MAX_BYTES: usize = 2000;

#[derive(Clone, Debug, PartialEq)]
pub struct Excerpt {
    /// For a row or an alert.
    pub line: String,
    /// For the details, with its line breaks.
    pub text: String,
}

/// The reply that ended a turn.
#[derive(Clone, Debug, PartialEq)]
pub struct LastReply {
    pub is_asking: bool,
    pub excerpt: Option<Arc<Excerpt>>,
}

impl Excerpt {
    pub fn of_prompt(prompt: &str) -> Option<Arc<Self>> {
        let prompt = prompt.trim();
        let start = &prompt[..prompt.floor_char_boundary(MAX_BYTES)];
        let ellipsis = if start.len() < prompt.len() {
            "…"
        } else {
            ""
        };
        Self::new(start, &format!("{start}{ellipsis}"))
    }

    fn new(line: &str, text: &str) -> Option<Arc<Self>> {
        let lines: Vec<String> = text.lines().map(printable).collect();
        let excerpt = Self {
            line: one_line(line),
            text: lines.join("\n"),
        };
        (!excerpt.line.is_empty()).then(|| Arc::new(excerpt))
    }
}

impl LastReply {
    /// Its line is the question that it ends on, or else how it begins, which is usually the
    /// outcome.
    pub fn of(reply: &str, keeps_excerpt: bool) -> Self {
        let reply = reply.trim();
        let end = &reply[reply.ceil_char_boundary(reply.len().saturating_sub(MAX_BYTES))..];
        let question = question::closing(end);
        let excerpt = || {
            let ellipsis = if end.len() < reply.len() { "…" } else { "" };
            let line = question.as_deref().or_else(|| first_prose(reply))?;
            Excerpt::new(&line.replace("**", ""), &format!("{ellipsis}{end}"))
        };
        Self {
            is_asking: question.is_some(),
            excerpt: keeps_excerpt.then(excerpt).flatten(),
        }
    }
}

fn first_prose(reply: &str) -> Option<&str> {
    let mut lines = reply.lines().map(str::trim);
    let prose = lines
        .clone()
        .find(|line| !line.is_empty() && !line.starts_with(['#', '|']) && !line.starts_with("```"));
    prose.or_else(|| lines.next())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_reply_keeps_its_end_and_nothing_that_a_terminal_would_obey() {
        let reply = format!(
            "## Summary\n**Fixed** it.\n{}\nThe \u{1b}[2Jend.",
            "é".repeat(5000)
        );
        let excerpt = LastReply::of(&reply, true).excerpt.unwrap();
        assert_eq!(excerpt.line, "Fixed it.");
        assert!(excerpt.text.starts_with("…é") && excerpt.text.ends_with("é\nThe [2Jend."));
        assert!(excerpt.text.len() <= MAX_BYTES + "…".len());
    }

    #[test]
    fn with_no_excerpt_a_question_is_still_known() {
        let reply = LastReply::of("Shall I push?", false);
        assert_eq!((reply.is_asking, reply.excerpt), (true, None));
    }
}
