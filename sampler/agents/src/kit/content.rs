//! The text of a message, whose content is a string or a list of blocks.

use std::borrow::Cow;

use crate::log::json::Json;

/// A reply's conclusion is in its last block of text.
pub fn last_text(content: Json<'_>) -> Cow<'_, str> {
    let in_blocks = || content.items().filter_map(text_of_block).last();
    content.text().or_else(in_blocks).unwrap_or_default()
}

pub fn first_text(content: Json<'_>) -> Cow<'_, str> {
    let in_blocks = || content.items().find_map(text_of_block);
    content.text().or_else(in_blocks).unwrap_or_default()
}

fn text_of_block(block: Json<'_>) -> Option<Cow<'_, str>> {
    block.object().get("text").text()
}

/// Whether a title is only the first words of a prompt. Those may not go where a title does.
pub fn is_start_of(title: &str, prompt: &str) -> bool {
    let letters = |text: &str| -> String {
        text.chars()
            .filter(|letter| letter.is_alphanumeric())
            .collect()
    };
    letters(prompt).starts_with(&letters(title))
}
