//! List prices, for agents that log no cost. `prices` in the settings overrides them.
//!
//! Source: the price map of LiteLLM 1.114.2, read on 2026-12-25. They are the base rates, with no
//! surcharge for long contexts or hour-long caches.

use pitlane_shared::Tokens;

/// US dollars for a million tokens: input, output, cache read and cache write.
pub type Price = [f64; 4];

/// Each price, after the names of the models that have it.
const PRICES: &[(&[&str], Price)] = &[
    (&["claude-fable-5"], [10.0, 50.0, 1.0, 12.5]),
    (&["claude-fable-5-1"], [10.0, 50.0, 0.25, 12.5]),
    (&["claude-fable-5-2"], [8.0, 40.0, 0.2, 10.0]),
    (
        &[
            "claude-opus-4-5",
            "claude-opus-4-6",
            "claude-opus-4-7",
            "claude-opus-4-8",
            "claude-opus-5",
        ],
        [5.0, 25.0, 0.5, 6.25],
    ),
    (&["claude-opus-5-5"], [4.0, 20.0, 0.2, 5.0]),
    (
        &["claude-sonnet-4-5", "claude-sonnet-4-6"],
        [3.0, 15.0, 0.3, 3.75],
    ),
    (&["claude-sonnet-5"], [2.0, 10.0, 0.2, 2.5]),
    (&["claude-sonnet-5-5"], [2.0, 10.0, 0.1, 2.5]),
    (&["claude-haiku-4-5"], [1.0, 5.0, 0.1, 1.25]),
    (&["claude-haiku-5-5"], [0.1, 0.5, 0.01, 0.125]),
    (
        &[
            "gpt-5",
            "gpt-5-codex",
            "gpt-5.1",
            "gpt-5.1-codex",
            "gpt-5.1-codex-max",
        ],
        [1.25, 10.0, 0.125, 0.0],
    ),
    (
        &["gpt-5-mini", "gpt-5.1-codex-mini"],
        [0.25, 2.0, 0.025, 0.0],
    ),
    (
        &["gpt-5.2", "gpt-5.2-codex", "gpt-5.3-codex"],
        [1.75, 14.0, 0.175, 0.0],
    ),
    (&["gpt-5.4"], [2.5, 15.0, 0.25, 0.0]),
    (&["gpt-5.4-mini"], [0.75, 4.5, 0.075, 0.0]),
    (&["gpt-5.5"], [5.0, 30.0, 0.5, 0.0]),
    (&["gpt-5.6", "gpt-5.6-sol"], [5.0, 30.0, 0.5, 6.25]),
    (&["gpt-6-sol"], [2.0, 10.0, 0.2, 2.5]),
    (&["gpt-6.1-sol", "gpt-6.2-sol"], [2.0, 10.0, 0.1, 2.5]),
    (&["gpt-6.2-astra"], [8.0, 40.0, 0.4, 10.0]),
    (&["gemini-2.5-pro"], [1.25, 10.0, 0.125, 0.0]),
    (&["gemini-2.5-flash"], [0.3, 2.5, 0.03, 0.0]),
    (&["gemini-3-flash-preview"], [0.5, 3.0, 0.05, 0.0]),
    (&["gemini-3.1-pro-preview"], [2.0, 12.0, 0.2, 0.0]),
    (&["gemini-3.5-flash"], [1.5, 9.0, 0.15, 0.0]),
    (
        &["gemini-3.6-flash", "gemini-3.7-flash", "gemini-3.8-flash"],
        [0.75, 3.75, 0.075, 0.0],
    ),
];

/// Only the exact name matches, with or without a date, because the next version of a model may
/// cost anything.
pub fn listed(model: &str) -> Option<Price> {
    let name = strip_date(model, "-00000000")
        .or_else(|| strip_date(model, "-0000-00-00"))
        .unwrap_or(model);
    let (_, price) = PRICES.iter().find(|(names, _)| names.contains(&name))?;
    Some(*price)
}

/// What `tokens` cost at `price`, in US dollars.
pub fn cost(tokens: Tokens, price: Price) -> f64 {
    tokens
        .parts()
        .into_iter()
        .zip(price)
        .map(|(count, dollars)| count as f64 * dollars / 1e6)
        .sum()
}

/// The name before the date, if `model` ends in one. In `pattern`, a zero stands for any digit.
fn strip_date<'a>(model: &'a str, pattern: &str) -> Option<&'a str> {
    let name_length = model.len().checked_sub(pattern.len())?;
    let (name, ending) = model.split_at_checked(name_length)?;
    let ending_pattern = ending.replace(|letter: char| letter.is_ascii_digit(), "0");
    (ending_pattern == pattern).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_has_its_price_with_a_date_in_either_form_and_its_next_version_has_none() {
        let input = |model| listed(model).map(|price| price[0]);
        assert_eq!(
            ["claude-haiku-4-5-20251001", "gpt-5-2025-08-07", "gpt-5-9"].map(input),
            [Some(1.0), Some(1.25), None]
        );
    }
}
