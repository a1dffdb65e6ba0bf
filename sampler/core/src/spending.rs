//! What the calls in one log have cost so far.

use std::sync::Arc;

use pitlane_shared::Tokens;
use serde::{Deserialize, Serialize};

use crate::event::{Provenance, Usage};
use crate::prices::{Bill, Consumption, Listing, UserPrices, weight};

/// The calls to any further models are left out.
const MAX_MODELS: usize = 32;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spending {
    by_model: Arc<Vec<ModelBill>>,
    /// The sum of the costs that the agent has logged with its calls.
    logged: f64,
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
        let mut priced = others.into_iter().collect::<Vec<f64>>();
        let mut own_tokens = Tokens::default();
        let mut has_unpriced = false;
        let latest_logged = self.latest.and_then(|call| call.logged_cost);
        priced.extend(Some(self.logged + latest_logged.unwrap_or(0.0)).filter(|&sum| sum > 0.0));
        for (
            place,
            ModelBill {
                model,
                listing,
                bill,
            },
        ) in self.by_model.iter().enumerate()
        {
            let mut bill = *bill;
            if let Some(call) = self
                .latest
                .filter(|call| call.model == place && latest_logged.is_none())
            {
                bill.add(&call.used, listing.as_ref());
            }
            if bill.tokens.total() == 0 {
                continue;
            }
            own_tokens.add(bill.tokens);
            let dollars = bill.dollars(model, listing.as_ref(), user_prices);
            has_unpriced |= dollars.is_none();
            priced.extend(dollars);
        }
        let total = posted_total
            .into_iter()
            .chain(self.own_total)
            .reduce(f64::max);
        if let Some(total) = total.filter(|_| has_unpriced) {
            let own_share = weight(own_tokens) / (weight(own_tokens) + weight(self.copied));
            return Some(total * own_share);
        }
        priced.into_iter().reduce(|sum, dollars| sum + dollars)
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
            Some(dollars) => self.logged += dollars,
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
