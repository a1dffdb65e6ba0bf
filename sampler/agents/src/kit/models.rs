//! Context windows by model, for agents that do not log them.
//! `context_windows` in the settings overrides these.

use pitlane_core::window::{MILLION, STANDARD};

/// A model's context window in tokens, or `None` for a model that is not known.
pub fn window(model: &str) -> Option<u64> {
    let name = model.to_lowercase();
    if name.ends_with("[1m]") {
        Some(MILLION)
    } else if name.contains("claude-") {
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
    fn windows_follow_the_model_name() {
        for name in [
            "claude-opus-5-6",
            "claude-sonnet-5-6",
            "claude-haiku-5-5",
            "claude-opus-4-7",
            "claude-sonnet-4-5[1m]",
        ] {
            assert_eq!(window(name), Some(1_000_000), "{name}");
        }
        for name in [
            "claude-opus-4-6",
            "claude-sonnet-4-20250514",
            "claude-haiku-4-5",
            "claude-3-7-sonnet-20250219",
        ] {
            assert_eq!(window(name), Some(200_000), "{name}");
        }
        assert_eq!(window("some-new-model"), None);
    }
}
