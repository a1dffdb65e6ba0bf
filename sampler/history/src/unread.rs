//! The turns and calls that the board has seen in logs which the store has yet to read. They keep
//! the day's total current with no write to the disk.

use std::collections::{HashMap, HashSet};

use pitlane_core::prices::UserPrices;
use pitlane_core::spending::Spending;
use pitlane_shared::{Tally, Tokens};

use super::agent_log::AgentLog;

#[derive(Default)]
pub struct Unread(HashMap<AgentLog, Growth>);

/// `first` is what the board had seen when the store last read the log.
#[derive(Default)]
struct Growth {
    first: Option<Spending>,
    latest: Spending,
    turns: u64,
}

impl Unread {
    /// `spending` is that of the whole log, if it is known.
    pub fn note(&mut self, log: AgentLog, begins_turn: bool, spending: Option<Spending>) {
        let growth = self.0.entry(log).or_default();
        growth.turns += u64::from(begins_turn);
        if let Some(spending) = spending {
            growth.first.get_or_insert_with(|| spending.clone());
            growth.latest = spending;
        }
    }

    /// For a log that the store is about to read.
    pub fn restart(&mut self, log: &AgentLog) {
        if let Some(growth) = self.0.get_mut(log) {
            growth.turns = 0;
            if growth.first.is_some() {
                growth.first = Some(growth.latest.clone());
            }
        }
    }

    pub fn keep_only(&mut self, logs: HashSet<&AgentLog>) {
        self.0.retain(|log, _| logs.contains(log));
    }

    pub fn tally(&self, user_prices: &UserPrices) -> Tally {
        let mut sum = Tally::default();
        for growth in self.0.values() {
            sum.turns += growth.turns;
            if let Some(first) = &growth.first {
                let latest = growth.latest.tally(user_prices);
                sum.add(&gain(&first.tally(user_prices), &latest));
            }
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
