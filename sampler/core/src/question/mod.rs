//! Tells whether a reply ends on a question that its user has to answer.

mod phrases;

use self::phrases::{
    ADDRESSES, COURTESIES, EXPLANATIONS, QUESTION_ENDINGS, REQUESTS, UNSPACED_ADDRESSES,
};
use crate::text::words;

/// Each mark, and what stands for it where it is inside code or a quotation and ends no sentence.
const HIDDEN: [(char, char); 4] = [
    ('?', '\u{e000}'),
    ('？', '\u{e001}'),
    ('.', '\u{e002}'),
    ('!', '\u{e003}'),
];
const QUOTES: [(char, char); 6] = [
    ('`', '`'),
    ('"', '"'),
    ('“', '”'),
    ('„', '“'),
    ('«', '»'),
    ('「', '」'),
];
/// A question may be followed by its options, and by so many sentences.
const MAX_SENTENCES_AFTER: usize = 2;
/// So many of a question's first words can show it to be rhetorical.
const OPENING_WORDS: usize = 4;
/// The longest marker of a numbered list's item, such as `12.`.
const MARKER_BYTES: usize = 3;

/// The question that a reply ends on, in its own words. It needs only the reply's last lines.
pub fn closing(reply: &str) -> Option<String> {
    let mut sentences_after = 0;
    for line in prose(reply).iter().rev() {
        let is_option = is_list_item(line);
        let sentences = sentences(line);
        for (index, sentence) in sentences.iter().enumerate().rev() {
            let lower_case = sentence.to_lowercase().replace('’', "'");
            let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower_case.contains(phrase));
            let is_answered = sentences
                .get(index + 1)
                .is_some_and(|next| is_answered_by(&lower_case, next));
            let asks = (is_question(sentence) && !is_answered) || says(REQUESTS);
            if asks && !says(COURTESIES) {
                return Some(unhide(sentence));
            }
            if !is_option {
                sentences_after += 1;
            }
            if sentences_after > MAX_SENTENCES_AFTER {
                return None;
            }
        }
    }
    None
}

fn is_answered_by(question: &str, next_sentence: &str) -> bool {
    let next_sentence = next_sentence.to_lowercase();
    if ["if ", "otherwise"]
        .iter()
        .any(|start| next_sentence.starts_with(start))
    {
        return false;
    }
    let is_addressed = words(question).any(|word| ADDRESSES.contains(&word))
        || UNSPACED_ADDRESSES
            .iter()
            .any(|address| question.contains(address));
    let mut telling_words = words(question)
        .take(OPENING_WORDS)
        .chain(words(&next_sentence).take(1));
    !is_addressed || telling_words.any(|word| EXPLANATIONS.contains(&word))
}

/// The lines that speak to the user: no code, quotation, heading or table.
fn prose(reply: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut is_in_code = false;
    // Read from the end, since the start may have been cut inside a block of code.
    for line in reply.lines().rev().map(str::trim) {
        if line.starts_with("```") || line.starts_with("~~~") {
            is_in_code = !is_in_code;
        } else if !is_in_code && !line.is_empty() && !line.starts_with(['>', '#', '|']) {
            lines.push(hide_quoted(&line.replace("**", "")));
        }
    }
    lines.reverse();
    lines
}

fn hide_quoted(line: &str) -> String {
    let mut hidden = String::new();
    let mut closing_quote = None;
    for (index, letter) in line.char_indices() {
        let rest = &line[index + letter.len_utf8()..];
        match closing_quote {
            Some(quote) if letter == quote => closing_quote = None,
            Some(_) => {}
            None => {
                let quotes = QUOTES
                    .iter()
                    .find(|(opening, closing)| *opening == letter && rest.contains(*closing));
                closing_quote = quotes.map(|(_, closing)| *closing);
            }
        }
        let stand_in = HIDDEN
            .iter()
            .find(|(mark, _)| *mark == letter && closing_quote.is_some());
        hidden.push(stand_in.map_or(letter, |(_, stand_in)| *stand_in));
    }
    hidden
}

fn unhide(sentence: &str) -> String {
    let mark_of = |letter| {
        HIDDEN
            .iter()
            .find(|(_, stand_in)| *stand_in == letter)
            .map_or(letter, |(mark, _)| *mark)
    };
    sentence.chars().map(mark_of).collect()
}

fn is_list_item(line: &str) -> bool {
    let (marker, _) = line.split_once(' ').unwrap_or_default();
    matches!(marker, "-" | "*" | "•")
        || (marker.len() <= MARKER_BYTES && marker.ends_with(['.', ')']))
}

/// A mark inside a word, as in a link or a file's name, ends no sentence.
fn sentences(line: &str) -> Vec<&str> {
    let mut sentences = Vec::new();
    let mut start = 0;
    for (index, letter) in line.char_indices() {
        let end = index + letter.len_utf8();
        let is_before_a_space = line[end..].starts_with(char::is_whitespace);
        let is_a_marker = start == 0 && end <= MARKER_BYTES && letter == '.';
        if "。？！".contains(letter)
            || (".?!".contains(letter) && is_before_a_space && !is_a_marker)
        {
            sentences.push(line[start..end].trim());
            start = end;
        }
    }
    sentences.push(line[start..].trim());
    sentences.retain(|sentence| sentence.contains(char::is_alphanumeric));
    sentences
}

fn is_question(sentence: &str) -> bool {
    // A pattern that stands outside backticks can end in a question mark.
    let is_a_pattern = sentence.ends_with(")?") && sentence.contains(['^', '[', '\\']);
    let bare = sentence.trim_end_matches([')', '*', '_', '!']);
    let has_mark = bare.ends_with(['?', '？', '؟']) && !is_a_pattern;
    has_mark
        || QUESTION_ENDINGS
            .iter()
            .any(|ending| sentence.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_question_is_given_in_its_own_words() {
        let cases = [
            (
                "I have changed nothing yet. Which one do you want me to implement?",
                "Which one do you want me to implement?",
            ),
            (
                "Done.\n\n**Should `a?.b` stay?**\n\n1. Keep it. It is safe.\n2. Drop it.",
                "Should `a?.b` stay?",
            ),
            ("Proceed? It cannot be undone.", "Proceed?"),
            (
                "Two fit. Tell me which one and I will go ahead.",
                "Tell me which one and I will go ahead.",
            ),
            ("Shall I push it? Anything else?", "Shall I push it?"),
            ("修正しました。どちらにしますか。", "どちらにしますか。"),
        ];
        for (reply, question) in cases {
            assert_eq!(closing(reply).as_deref(), Some(question), "{reply}");
        }
    }

    #[test]
    fn other_question_marks_ask_nothing() {
        let replies = [
            "All tests pass. Anything else?",
            "It is now:\n```rust\nlet a = b?\n```",
            "I replaced it with `value?`",
            "The dialog now says \"Are you sure?\"",
            "See https://example.com/?q=1",
            "## What changed?\n\nThe parser.",
            "Why did it fail? The lock was stale.",
            "Is it safe to do so?\n\nIt is. I checked. The tests pass too.",
            "Fertig. Sonst noch etwas?",
            "",
        ];
        for reply in replies {
            assert_eq!(closing(reply), None, "{reply}");
        }
    }
}
