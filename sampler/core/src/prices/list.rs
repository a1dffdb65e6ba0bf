//! The list of prices and context windows, which `cargo xtask prices` makes.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::consumption::{Consumption, Price, Tier};

/// After a line on its source, each line has some names and their listing. It is searched as text,
/// so that it takes no memory.
const LIST: &str = include_str!("list.jsonl");

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Listing {
    pub window: Option<u64>,
    /// Within a tier, the shortest prompts come first.
    rates: Vec<Rates>,
    /// What `fast` and `us` multiply the price of tokens by.
    #[serde(default)]
    factors: BTreeMap<String, f64>,
    /// Dollars for a search of the web.
    #[serde(default)]
    search: f64,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Rates {
    tier: Tier,
    /// They hold for the whole of a call whose prompt is longer than this.
    above_tokens: u64,
    /// Those of a `Price`, and then that of writing to a cache that lasts an hour.
    per_million: [f64; 5],
}

impl Listing {
    /// Only the model's own name matches, however a cloud or a gateway dresses it, because its
    /// next version may cost anything.
    pub fn of(model: &str) -> Option<Self> {
        let model = model.to_lowercase();
        let without_path = model.rsplit('/').next()?.trim_end_matches("[1m]");
        let without_date = without_date(without_path);
        let with_dashes = without_date.replace('.', "-");
        [without_path, without_date, &with_dashes]
            .into_iter()
            .find_map(Self::named)
    }

    fn named(name: &str) -> Option<Self> {
        let quoted = format!("\"{name}\"");
        memchr::memmem::find_iter(LIST.as_bytes(), &quoted).find_map(|offset| {
            let line_start = LIST[..offset].rfind('\n')? + 1;
            let line = LIST[line_start..].lines().next()?;
            let (names, listing): (Vec<&str>, Self) = serde_json::from_str(line).ok()?;
            names.contains(&name).then_some(listing)
        })
    }

    /// For a short prompt at the standard speed.
    pub fn base_price(&self) -> Price {
        let [input, output, cache_read, cache_write, _] = self.rates_for(Tier::Standard, 0);
        [input, output, cache_read, cache_write]
    }

    /// The dollars for each part of its tokens.
    pub(super) fn cost_of_tokens(&self, used: &Consumption) -> [f64; 4] {
        let [input, output, cache_read, cache_write, hour_cache_write] =
            self.rates_for(used.tier, used.prompt_tokens);
        let factor =
            self.factor("fast", used.tier == Tier::Fast) * self.factor("us", used.is_kept_in_us);
        let cost = |count: u64, per_million: f64| count as f64 * per_million * factor / 1e6;
        let tokens = used.tokens;
        let for_an_hour = used.hour_cache_write.min(tokens.cache_write);
        [
            cost(tokens.input, input),
            cost(tokens.output, output),
            cost(tokens.cache_read, cache_read),
            cost(tokens.cache_write - for_an_hour, cache_write)
                + cost(for_an_hour, hour_cache_write),
        ]
    }

    pub(super) fn cost_of_searches(&self, count: u64) -> f64 {
        count as f64 * self.search
    }

    fn rates_for(&self, tier: Tier, prompt_tokens: u64) -> [f64; 5] {
        let of_tier = |tier: Tier| {
            let mut rates = self.rates.iter();
            rates.rfind(|rates| rates.tier == tier && rates.above_tokens < prompt_tokens.max(1))
        };
        let rates = of_tier(tier).or_else(|| of_tier(Tier::Standard));
        rates.map(|rates| rates.per_million).unwrap_or_default()
    }

    fn factor(&self, name: &str, applies: bool) -> f64 {
        let factor = self.factors.get(name).filter(|_| applies);
        factor.copied().unwrap_or(1.0)
    }
}

fn without_date(model: &str) -> &str {
    let model = model.split_once('@').map_or(model, |(name, _)| name);
    // A zero stands for any digit.
    let shape = model.replace(|letter: char| letter.is_ascii_digit(), "0");
    let undated = shape
        .strip_suffix("-00000000")
        .or(shape.strip_suffix("-0000-00-00"));
    undated.map_or(model, |undated| &model[..undated.len()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_reads_and_has_a_standard_price() {
        for line in LIST.lines().skip(1) {
            let (names, listing): (Vec<&str>, Listing) = serde_json::from_str(line).unwrap();
            assert!(listing.base_price()[0] > 0.0, "{names:?}");
        }
    }

    #[test]
    fn a_model_is_found_under_its_cloud_s_and_its_gateway_s_names() {
        let cases = [
            ("claude-haiku-4-5-20251001", 1.0),
            ("claude-sonnet-4-5[1m]", 3.0),
            ("claude-sonnet-4-5@20250929", 3.0),
            ("global.anthropic.claude-sonnet-4-5-20250929-v1:0", 3.0),
            (
                "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-sonnet-4-5-20250929-v1:0",
                3.3,
            ),
            ("anthropic/claude-opus-5.5", 4.0),
            ("claude-sonnet-4-20250514", 3.0),
            ("gpt-5-2025-08-07", 1.25),
            ("openai/GPT-5.6-Terra", 2.0),
            ("gpt-6-astra", 10.0),
            ("models/gemini-2.5-pro", 1.25),
        ];
        for (model, input) in cases {
            let price = Listing::of(model).map(|listing| listing.base_price()[0]);
            assert_eq!(price, Some(input), "{model}");
        }
    }

    #[test]
    fn what_only_looks_like_a_name_has_no_price() {
        for model in [
            "gpt-5-9",
            "",
            "rates",
            "standard",
            "source",
            "\"",
            "é-00000000",
        ] {
            assert_eq!(Listing::of(model), None, "{model}");
        }
    }
}
