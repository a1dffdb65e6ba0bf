//! The turns and calls that the board has seen in logs which the store has yet to read. They keep
//! the day's total current with no write to the disk.

use std::collections::HashMap;

use pitlane_core::prices::UserPrices;
use pitlane_core::spending::Spending;
use pitlane_shared::{Tally, Tokens};

use super::agent_log::AgentLog;

#[derive(Default)]
pub struct Unread(HashMap<AgentLog, Growth>);

/// It counts from the first change after the store has read the log, so that nothing counts twice.
struct Growth {
    first: Spending,
    latest: Spending,
    turns: u64,
}

impl Unread {
    /// `spending` is that of the whole log.
    pub fn note(&mut self, log: AgentLog, begins_turn: bool, spending: Spending) {
        let growth = self.0.entry(log).or_insert_with(|| Growth {
            first: spending.clone(),
            latest: Spending::default(),
            turns: 0,
        });
        growth.latest = spending;
        growth.turns += u64::from(begins_turn);
    }

    /// For a log that the store is about to read.
    pub fn forget(&mut self, log: &AgentLog) {
        self.0.remove(log);
    }

    pub fn tally(&self, user_prices: &UserPrices) -> Tally {
        let mut sum = Tally::default();
        for growth in self.0.values() {
            let first = growth.first.tally(user_prices);
            let latest = growth.latest.tally(user_prices);
            sum.add(&gain(&first, &latest));
            sum.turns += growth.turns;
        }
        sum
    }
}

/// A log that has been rewound has gained nothing.
fn gain(before: &Tally, after: &Tally) -> Tally {
    let [input, output, cache_read, cache_write] = std::array::from_fn(|part| {
        after.tokens.parts()[part].saturating_sub(before.tokens.parts()[part])
    });
    let dollars = after.cost_usd.unwrap_or(0.0) - before.cost_usd.unwrap_or(0.0);
    let cost_usd = Some(dollars).filter(|&dollars| dollars > 0.0);
    Tally {
        tokens: Tokens {
            input,
            output,
            cache_read,
            cache_write,
        },
        cost_usd,
        is_cost_estimated: cost_usd.is_some() && after.is_cost_estimated,
        unpriced_tokens: after.unpriced_tokens.saturating_sub(before.unpriced_tokens),
        ..Tally::default()
    }
}
