//! Context windows by model, for agents that do not log them.
//! `context_windows` in the settings overrides these.

use crate::prices::Listing;
use crate::window::{MILLION, STANDARD};

/// A model's context window in tokens, or `None` for a model that is not known.
pub fn window(model: &str) -> Option<u64> {
    if is_asked_for_a_million(model) {
        return Some(MILLION);
    }
    let listed = Listing::of(model).and_then(|listing| listing.window);
    listed.or_else(|| window_by_family(model))
}

pub fn is_asked_for_a_million(model: &str) -> bool {
    model.to_lowercase().ends_with("[1m]")
}

/// What a model is given unless more is asked for. It holds for those that are too new for the
/// list.
pub fn window_by_family(model: &str) -> Option<u64> {
    let name = model.to_lowercase();
    if name.contains("claude-") {
        claude_window(&name)
    } else if name.contains("gemma-4") {
        Some(256_000)
    } else if name.contains("gemini-") {
        Some(1_048_576)
    } else {
        None
    }
}

fn claude_window(name: &str) -> Option<u64> {
    let short_name = pitlane_shared::words::model(name);
    let (family, version) = short_name.split_once(' ')?;
    let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
    let major: u32 = numbers.next()?;
    let minor: u32 = numbers.next().unwrap_or(0);
    let first_with_a_million = match family {
        "Opus" => (4, 7),
        "Sonnet" | "Haiku" | "Fable" => (5, 0),
        _ => return None,
    };
    if (major, minor) >= first_with_a_million {
        Some(MILLION)
    } else {
        Some(STANDARD)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_comes_from_the_list_or_else_from_the_family() {
        let cases = [
            ("claude-fable-5-1", Some(1_000_000)),
            ("claude-mythos-5", Some(1_000_000)),
            ("claude-opus-5-6", Some(1_000_000)),
            ("claude-sonnet-4-5[1m]", Some(1_000_000)),
            ("claude-haiku-4-5", Some(200_000)),
            ("claude-3-7-sonnet-20250219", Some(200_000)),
            ("gpt-5.6-terra", Some(922_000)),
            ("some-new-model", None),
        ];
        for (model, tokens) in cases {
            assert_eq!(window(model), tokens, "{model}");
        }
    }
}
