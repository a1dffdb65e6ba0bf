//! Adds up what calls cost.

use std::collections::BTreeMap;

use pitlane_shared::{Tally, Tokens};

use super::consumption::{Consumption, Price};
use super::list::Listing;
use crate::model_table::by_start_of_name;

/// By a model's name, or the start of it.
pub type UserPrices = BTreeMap<String, Price>;

/// The ratio that most models' prices have.
const USUAL_RATIO: Price = [1.0, 5.0, 0.1, 1.25];

/// Calls to one model, added up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bill {
    pub tokens: Tokens,
    /// The dollars for each part of the tokens, by the list.
    listed: [f64; 4],
    for_searches: f64,
}

impl Bill {
    pub fn add(&mut self, used: &Consumption, listing: Option<&Listing>) {
        self.tokens.add(used.tokens);
        let Some(listing) = listing else { return };
        for (sum, cost) in self.listed.iter_mut().zip(listing.cost_of_tokens(used)) {
            *sum += cost;
        }
        self.for_searches += listing.cost_of_searches(used.web_searches);
    }

    /// Its tokens, with their estimated cost or as having no price.
    pub fn tally(&self, model: &str, listing: Option<&Listing>, user_prices: &UserPrices) -> Tally {
        let cost_usd = self.dollars(model, listing, user_prices);
        Tally {
            tokens: self.tokens,
            cost_usd,
            is_cost_estimated: cost_usd.is_some(),
            unpriced_tokens: if cost_usd.is_none() {
                self.tokens.total()
            } else {
                0
            },
            ..Tally::default()
        }
    }

    /// `None` if the model has no price. A part that the user has priced has no tiers.
    pub fn dollars(
        &self,
        model: &str,
        listing: Option<&Listing>,
        user_prices: &UserPrices,
    ) -> Option<f64> {
        let base_price = listing.map(Listing::base_price);
        let price = by_start_of_name(user_prices, model).or(base_price)?;
        let mut dollars = self.for_searches;
        for (part, count) in self.tokens.parts().into_iter().enumerate() {
            dollars += match base_price {
                Some(base_price) if base_price[part] == price[part] => self.listed[part],
                _ => count as f64 * price[part] / 1e6,
            };
        }
        Some(dollars)
    }
}

/// A measure of tokens by which an agent's own total can be shared among its calls.
pub fn weight(tokens: Tokens) -> f64 {
    let parts = tokens.parts().into_iter().zip(USUAL_RATIO);
    parts.map(|(count, ratio)| count as f64 * ratio).sum()
}

#[cfg(test)]
mod tests {
    use super::super::Tier;
    use super::*;

    fn tokens([input, output, cache_read, cache_write]: [u64; 4]) -> Consumption {
        Consumption::of(Tokens {
            input,
            output,
            cache_read,
            cache_write,
        })
    }

    /// In hundredths of a cent.
    fn cost(model: &str, used: Consumption, user_prices: &UserPrices) -> Option<u64> {
        let listing = Listing::of(model);
        let mut bill = Bill::default();
        bill.add(&used, listing.as_ref());
        let dollars = bill.dollars(model, listing.as_ref(), user_prices)?;
        Some((dollars * 1e4).round() as u64)
    }

    #[test]
    fn all_that_changes_a_price_is_priced() {
        let written = tokens([0, 0, 0, 100_000]);
        let bedrock = "global.anthropic.claude-sonnet-4-5-20250929-v1:0";
        // Claude Code 2.1.358 gave $1.4182 for this call.
        let with_everything = Consumption {
            hour_cache_write: 20_000,
            web_searches: 3,
            tier: Tier::Fast,
            is_kept_in_us: true,
            ..tokens([100_000, 1000, 5000, 30_000])
        };
        let long = tokens([200_000, 10_000, 100_000, 0]);
        let cases = [
            ("claude-sonnet-4-5", written, 3750),
            (
                "claude-sonnet-4-5",
                Consumption {
                    hour_cache_write: 100_000,
                    ..written
                },
                6000,
            ),
            ("claude-opus-5-5", with_everything, 14_182),
            (bedrock, tokens([200_000, 0, 0, 0]), 6000),
            (bedrock, long, 12_000 + 2250 + 600),
            ("gpt-5.6-terra", long, 8000 + 1800 + 400),
            (
                "gpt-5.6-terra",
                Consumption {
                    tier: Tier::Priority,
                    ..long
                },
                2 * 10_200,
            ),
            (
                "gpt-5.6-terra",
                Consumption {
                    tier: Tier::Flex,
                    ..long
                },
                10_200 / 2,
            ),
        ];
        for (model, used, expected) in cases {
            assert_eq!(
                cost(model, used, &UserPrices::new()),
                Some(expected),
                "{model} {used:?}"
            );
        }
    }

    #[test]
    fn a_part_that_the_user_leaves_alone_keeps_its_tiers() {
        let used = Consumption {
            hour_cache_write: 100_000,
            ..tokens([100_000, 0, 0, 100_000])
        };
        let own = UserPrices::from([("claude-sonnet".into(), [1.0, 15.0, 0.3, 3.75])]);
        assert_eq!(cost("claude-sonnet-4-5", used, &own), Some(1000 + 6000));
        assert_eq!(cost("homebrew", used, &own), None);
    }
}
