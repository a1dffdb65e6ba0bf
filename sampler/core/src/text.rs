//! Makes outside text safe to keep and to show.

use std::borrow::Cow;
use std::sync::Arc;

/// The most characters kept of a title, a name or a summary.
pub const LINE_CHARS: usize = 160;

/// The most that is kept of a command, a question or a plan.
pub const WHOLE_BYTES: usize = 16 << 10;

/// The most that is kept of a [`plain_name`].
const NAME_CHARS: usize = 64;
const MAX_ID_BYTES: usize = 128;

/// One trimmed line of at most [`LINE_CHARS`], with nothing in it that a terminal would obey.
pub fn one_line(text: &str) -> String {
    if is_short_word(text) {
        return text.to_owned();
    }
    let mut chars = text.trim().chars().filter_map(plain);
    let mut line: String = chars.by_ref().take(LINE_CHARS - 1).collect();
    match (chars.next(), chars.next()) {
        (Some(last), None) => line.push(last),
        (Some(_), Some(_)) => line.push('…'),
        _ => {}
    }
    line
}

/// The [`one_line`] of an id, to compare with one that was kept. It seldom allocates.
pub(crate) fn as_kept(id: &str) -> Cow<'_, str> {
    if is_short_word(id) {
        id.into()
    } else {
        one_line(id).into()
    }
}

/// Nearly all texts are ids and names, which are one line as they stand.
fn is_short_word(text: &str) -> bool {
    text.len() <= LINE_CHARS && text.bytes().all(|byte| byte.is_ascii_graphic())
}

/// One line of any length, with nothing in it that a terminal would obey.
pub fn printable(text: &str) -> String {
    text.chars().filter_map(plain).collect()
}

/// For the text of an element. Quotes are left as they are.
pub fn escape_xml(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

/// A [`printable`] text that keeps its line breaks. Past [`WHOLE_BYTES`] it says how much is left
/// out.
pub fn whole(text: &str) -> String {
    let text = text.trim();
    let start = &text[..text.floor_char_boundary(WHOLE_BYTES)];
    let mut lines: Vec<String> = start.lines().map(printable).collect();
    if start.len() < text.len() {
        lines.push(format!("… and {} more bytes", text.len() - start.len()));
    }
    lines.join("\n")
}

/// The [`whole`] of a text, if [`one_line`] would lose some of it.
pub fn whole_if_longer(text: &str) -> Option<Arc<str>> {
    (text.len() > LINE_CHARS || text.contains('\n')).then(|| whole(text).into())
}

/// Spells out each character that cannot be seen or that turns the text around: `⟨U+202E⟩`.
pub fn reveal(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_visible(character) {
            shown.push(character);
        } else {
            shown += &format!("⟨U+{:04X}⟩", u32::from(character));
        }
    }
    shown
}

fn is_visible(character: char) -> bool {
    match character {
        '\n' | '\t' | ' '..='~' => true,
        // Unicode counts these fillers and selectors as letters and marks, and they draw nothing.
        '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}' => {
            false
        }
        '\u{2800}'
        | '\u{3164}'
        | '\u{fe00}'..='\u{fe0f}'
        | '\u{ffa0}'
        | '\u{e0100}'..='\u{e01ef}' => false,
        // After a letter, the standard library escapes only what Unicode does not call printable.
        _ => format!("a{character}").escape_debug().count() == 2,
    }
}

/// JSON escapes only the first block of control characters, and terminals obey the second too.
pub fn printable_json(json: &str) -> String {
    let escape = |letter: char| {
        if ('\u{7f}'..='\u{9f}').contains(&letter) {
            format!("\\u{:04x}", u32::from(letter))
        } else {
            letter.into()
        }
    };
    json.chars().map(escape).collect()
}

fn plain(character: char) -> Option<char> {
    match character {
        '\n' | '\t' | '\u{2028}' | '\u{2029}' => Some(' '),
        // These reorder the text that follows them, which would be someone else's.
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => None,
        _ if character.is_control() => None,
        _ => Some(character),
    }
}

/// A name that is safe in a subject, once its dots are replaced, and on a command line.
pub fn plain_name(name: &str) -> String {
    let plain = |letter: char| {
        if letter.is_ascii_alphanumeric() || "-_.".contains(letter) {
            letter
        } else {
            '_'
        }
    };
    let name: String = name
        .trim()
        .trim_start_matches('-')
        .chars()
        .take(NAME_CHARS)
        .map(plain)
        .collect();
    if name.is_empty() { "_".into() } else { name }
}

/// Its runs of letters and digits.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(|letter: char| !letter.is_alphanumeric());
    parts.filter(|word| !word.is_empty())
}

/// The last part of a path from any OS.
pub fn last_part(path: &str) -> &str {
    path.rsplit(['/', '\\'])
        .find(|part| !part.is_empty())
        .unwrap_or(path)
}

/// Decodes a file as an editor saved it: UTF-8, or UTF-16 with a byte-order mark.
pub fn decode(bytes: &[u8]) -> String {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, _) = bytes.as_chunks();
        let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units)
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    }
}

/// Ids from files and posts go into paths, so they must be plain.
pub fn is_plain_id(id: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    (1..=MAX_ID_BYTES).contains(&id.len()) && id.bytes().all(is_plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_go_and_the_rest_stays() {
        assert_eq!(
            one_line(" a\x1b[31m\u{9b}b\r\nc\u{202e} <b>שלום🏁 "),
            "a[31mb c <b>שלום🏁"
        );
    }

    #[test]
    fn what_cannot_be_seen_is_spelt_out_and_every_script_stays() {
        assert_eq!(
            reveal("rm\u{a0}a\u{202e}b\u{200b}\r\x1b\u{e0041}\u{3164}"),
            "rm⟨U+00A0⟩a⟨U+202E⟩b⟨U+200B⟩⟨U+000D⟩⟨U+001B⟩⟨U+E0041⟩⟨U+3164⟩"
        );
        let plain = "echo \"e\u{301}\" 'नमस्ते' \\ שלום 日本語 🏁\n\tdone";
        assert_eq!(reveal(plain), plain);
    }

    #[test]
    fn a_long_line_is_cut_at_a_character() {
        assert_eq!(one_line(&"é".repeat(LINE_CHARS)), "é".repeat(LINE_CHARS));
        assert_eq!(
            one_line(&"é".repeat(LINE_CHARS + 1)),
            "é".repeat(LINE_CHARS - 1) + "…"
        );
    }

    #[test]
    fn a_whole_text_keeps_its_lines_and_says_what_it_lacks() {
        assert_eq!(whole("cd app\r\nmake \x1b[2J\n"), "cd app\nmake [2J");
        assert!(whole(&"x".repeat(WHOLE_BYTES + 7)).ends_with("x\n… and 7 more bytes"));
    }

    #[test]
    fn each_byte_order_mark_is_obeyed_and_dropped() {
        let text = "é🏁";
        let wide = |unit: fn(u16) -> [u8; 2]| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(unit)
                .collect::<Vec<u8>>()
        };
        for bytes in [
            text.into(),
            format!("\u{feff}{text}").into(),
            wide(u16::to_le_bytes),
            wide(u16::to_be_bytes),
        ] {
            assert_eq!(decode(&bytes), text);
        }
    }
}
