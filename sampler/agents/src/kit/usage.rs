//! Token counts in the form that several agents log them.

use pitlane_core::event::Usage;
use pitlane_core::prices::Consumption;
use pitlane_shared::Tokens;

/// For counts whose `input` includes what was read from a cache and written to one.
pub fn with_cache_in_input(id: &str, counts: Tokens) -> Usage<'_> {
    let cached = counts.cache_read.saturating_add(counts.cache_write);
    let tokens = Tokens {
        input: counts.input.saturating_sub(cached),
        ..counts
    };
    Usage {
        id,
        used: Consumption::of(tokens),
        ..Usage::default()
    }
}

/// The same for the sum of many calls, which is not priced as one long prompt.
pub fn running_total(id: &str, counts: Tokens) -> Usage<'_> {
    let mut usage = with_cache_in_input(id, counts);
    usage.used.prompt_tokens = 0;
    usage.is_running_total = true;
    usage
}
