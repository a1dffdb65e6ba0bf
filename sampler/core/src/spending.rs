//! What the calls in one log have cost so far.

use std::sync::Arc;

use pitlane_shared::{Tally, Tokens};
use serde::{Deserialize, Serialize};

use crate::event::{Provenance, Usage};
use crate::prices::{Bill, Consumption, Listing, UserPrices, weight};

/// The calls to any further models are left out.
const MAX_MODELS: usize = 32;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spending {
    by_model: Arc<Vec<ModelBill>>,
    /// The sums of the calls that the agent has logged a cost for.
    logged_dollars: f64,
    logged_tokens: Tokens,
    /// It is apart from the sums, because a later line may give it again with more tokens.
    latest: Option<LatestCall>,
    /// Those of the calls that it has copied from the session that it is a fork of.
    copied: Tokens,
    /// The agent's own figure for all its calls, the copied ones too.
    pub own_total: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
struct ModelBill {
    model: String,
    listing: Option<Listing>,
    bill: Bill,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct LatestCall {
    /// Its place in `by_model`.
    model: usize,
    used: Consumption,
    logged_cost: Option<f64>,
}

impl Spending {
    pub fn add_call(&mut self, model: &str, usage: &Usage) {
        self.settle_latest();
        match usage.provenance {
            Provenance::Own => self.latest = self.call_of(model, usage),
            Provenance::Copied => self.copied.add(usage.used.tokens),
            Provenance::Repeated => {}
        }
    }

    pub fn amend_latest_call(&mut self, model: &str, usage: &Usage) {
        if self.latest.is_some() {
            self.latest = self.call_of(model, usage);
        }
    }

    /// `others` is what its subagents cost. `posted_total` is a figure of the agent's that may be
    /// later than the log's. Such a total counts only if some model has no price.
    pub fn dollars(
        &self,
        others: Option<f64>,
        posted_total: Option<f64>,
        user_prices: &UserPrices,
    ) -> Option<f64> {
        let own = self.tally(user_prices);
        let totals = posted_total.into_iter().chain(self.own_total);
        if let Some(total) = totals.reduce(f64::max)
            && own.unpriced_tokens > 0
        {
            let own_share = weight(own.tokens) / (weight(own.tokens) + weight(self.copied));
            return Some(total * own_share);
        }
        let priced = others.into_iter().chain(own.cost_usd);
        priced.reduce(|sum, dollars| sum + dollars)
    }

    /// The tokens and the cost of its own calls.
    pub fn tally(&self, user_prices: &UserPrices) -> Tally {
        let mut tally = Tally {
            tokens: self.logged_tokens,
            cost_usd: Some(self.logged_dollars).filter(|&sum| sum > 0.0),
            ..Tally::default()
        };
        for (place, of_model) in self.by_model.iter().enumerate() {
            let mut bill = of_model.bill;
            let listing = of_model.listing.as_ref();
            match self.latest.filter(|call| call.model == place) {
                Some(call) if call.logged_cost.is_some() => tally.add(&Tally {
                    tokens: call.used.tokens,
                    cost_usd: call.logged_cost,
                    ..Tally::default()
                }),
                Some(call) => bill.add(&call.used, listing),
                None => {}
            }
            if bill.tokens.total() > 0 {
                tally.add(&bill.tally(&of_model.model, listing, user_prices));
            }
        }
        tally
    }

    fn call_of(&mut self, model: &str, usage: &Usage) -> Option<LatestCall> {
        let known = self.by_model.iter().position(|known| known.model == model);
        let place = known.unwrap_or(self.by_model.len());
        if place == MAX_MODELS {
            return None;
        }
        if known.is_none() {
            Arc::make_mut(&mut self.by_model).push(ModelBill {
                model: model.to_owned(),
                listing: Listing::of(model),
                bill: Bill::default(),
            });
        }
        Some(LatestCall {
            model: place,
            used: usage.used,
            logged_cost: usage.logged_cost(),
        })
    }

    fn settle_latest(&mut self) {
        let Some(call) = self.latest.take() else {
            return;
        };
        match call.logged_cost {
            Some(dollars) => {
                self.logged_dollars += dollars;
                self.logged_tokens.add(call.used.tokens);
            }
            None => {
                let ModelBill { listing, bill, .. } =
                    &mut Arc::make_mut(&mut self.by_model)[call.model];
                bill.add(&call.used, listing.as_ref());
            }
        }
    }
}

/// What is known of a session's cost from outside its log.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spent {
    pub session_id: String,
    /// From the history, which reads all their logs.
    pub by_subagents: Option<f64>,
    pub posted_total: Option<f64>,
}

impl Spent {
    /// It begins anew when its car has moved on to another session.
    pub fn of(&mut self, session_id: String) -> &mut Self {
        if self.session_id != session_id {
            *self = Self {
                session_id,
                ..Self::default()
            };
        }
        self
    }
}
