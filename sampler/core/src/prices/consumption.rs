//! What a call is priced by.

use pitlane_shared::Tokens;
use serde::Deserialize;

/// US dollars for a million tokens: input, output, cache read and cache write.
pub type Price = [f64; 4];

/// All that the price of one call depends on, besides its model.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Consumption {
    /// `input` is neither read from a cache nor written to one. `output` includes reasoning.
    pub tokens: Tokens,
    /// The part of `cache_write` that went to a cache of an hour.
    pub hour_cache_write: u64,
    /// Past some size, the whole call costs more.
    pub prompt_tokens: u64,
    pub web_searches: u64,
    pub tier: Tier,
    pub is_kept_in_us: bool,
}

/// The numbers are stored in the history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    #[default]
    Standard = 0,
    /// A faster mode of the model, at a multiple of its price.
    Fast = 1,
    Priority = 2,
    Ultrafast = 3,
    Flex = 4,
    Batch = 5,
}

impl Consumption {
    pub fn of(tokens: Tokens) -> Self {
        Self {
            tokens,
            prompt_tokens: tokens.total() - tokens.output,
            ..Self::default()
        }
    }
}

impl Tier {
    pub fn numbered(number: u8) -> Self {
        let others = [
            Self::Fast,
            Self::Priority,
            Self::Ultrafast,
            Self::Flex,
            Self::Batch,
        ];
        let tier = others.into_iter().find(|tier| *tier as u8 == number);
        tier.unwrap_or_default()
    }
}
