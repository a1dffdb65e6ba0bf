//! Reads the model calls of one session, and works out what each cost.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use pitlane_core::prices::{self, Bill, Consumption, Listing, Tier, UserPrices};
use pitlane_shared::{Millis, Tally, Tokens};
use rusqlite::{Connection, Row};

use super::rows::OwnCost;

/// Format 1 kept nothing of tiers, so its rows stay at the base price.
const CALLS: &str = "
    SELECT at, model, is_subagent, is_counted, cost, input, output, cache_read, cache_write,
           hour_cache_write, prompt_tokens, web_searches, tier, is_kept_in_us
    FROM calls WHERE session = ?1 AND at >= ?2 AND at < ?3
    UNION ALL
    SELECT at, model, is_subagent, 1, cost, input, output, cache_read, cache_write, 0, 0, 0, 0, 0
    FROM usage WHERE session = ?1 AND at >= ?2 AND at < ?3";
/// Sums of the same tokens can differ by so much.
const ROUNDING: f64 = 1e-6;

pub struct PricedCall {
    pub at: Millis,
    pub model: Rc<Model>,
    pub is_subagent: bool,
    /// If not, another session has it too, and counts it.
    is_counted: bool,
    /// Its tokens and cost.
    pub tally: Tally,
}

pub struct Model {
    pub name: String,
    listing: Option<Listing>,
}

/// Prices the calls of any number of sessions, and looks each model up once.
pub struct Pricer<'a> {
    user_prices: &'a UserPrices,
    models: HashMap<String, Rc<Model>>,
}

impl<'a> Pricer<'a> {
    pub fn new(user_prices: &'a UserPrices) -> Self {
        Self {
            user_prices,
            models: HashMap::new(),
        }
    }

    /// The calls that a session made in `period`.
    pub fn read(
        &mut self,
        connection: &Connection,
        session_key: i64,
        own_cost: Option<OwnCost>,
        period: Range<Millis>,
    ) -> rusqlite::Result<Vec<PricedCall>> {
        // An agent's own total is shared among all the calls that it covers.
        let needed = if own_cost.is_some() {
            0..Millis::MAX
        } else {
            period.clone()
        };
        let mut statement = connection.prepare_cached(CALLS)?;
        let calls = statement.query_map([session_key, needed.start, needed.end], |row| {
            self.price(row)
        })?;
        let mut calls = calls.collect::<Result<Vec<_>, _>>()?;
        if let Some(own_cost) = own_cost {
            let covered = calls.iter_mut().filter(|call| call.at <= own_cost.until);
            share_total(own_cost, covered.collect());
        }
        calls.retain(|call| call.is_counted && period.contains(&call.at));
        Ok(calls)
    }

    fn price(&mut self, row: &Row) -> rusqlite::Result<PricedCall> {
        let model = self.model(row.get_ref(1)?.as_str().unwrap_or_default());
        let logged_cost: Option<f64> = row.get(4)?;
        let used = read_consumption(row)?;
        // An agent logs a cost of zero if it knows no price.
        let tally = if logged_cost > Some(0.0) {
            Tally {
                tokens: used.tokens,
                cost_usd: logged_cost,
                ..Tally::default()
            }
        } else {
            let mut bill = Bill::default();
            bill.add(&used, model.listing.as_ref());
            bill.tally(&model.name, model.listing.as_ref(), self.user_prices)
        };
        Ok(PricedCall {
            at: row.get(0)?,
            model,
            is_subagent: row.get(2)?,
            is_counted: row.get(3)?,
            tally,
        })
    }

    fn model(&mut self, name: &str) -> Rc<Model> {
        if let Some(model) = self.models.get(name) {
            return model.clone();
        }
        let model = Rc::new(Model {
            name: name.to_owned(),
            listing: Listing::of(name),
        });
        self.models.insert(name.to_owned(), model.clone());
        model
    }
}

fn read_consumption(row: &Row) -> rusqlite::Result<Consumption> {
    let count = |column| row.get(column).map(i64::unsigned_abs);
    Ok(Consumption {
        tokens: Tokens {
            input: count(5)?,
            output: count(6)?,
            cache_read: count(7)?,
            cache_write: count(8)?,
        },
        hour_cache_write: count(9)?,
        prompt_tokens: count(10)?,
        web_searches: count(11)?,
        tier: Tier::numbered(row.get(12)?),
        is_kept_in_us: row.get(13)?,
    })
}

/// An agent's total also has the calls that it never logs, so it outranks the list. But a fork's
/// includes its parent's, and one that was begun again after a crash lacks what came before. Such
/// a total only gives a rate for the calls that have no price.
fn share_total(total: OwnCost, mut calls: Vec<&mut PricedCall>) {
    let weight_of = |call: &PricedCall| prices::weight(call.tally.tokens);
    let logged_weight: f64 = calls.iter().map(|call| weight_of(call)).sum();
    let total_weight = total.weight.unwrap_or(logged_weight);
    let is_for_these_calls = calls.iter().all(|call| call.is_counted)
        && total_weight >= logged_weight * (1.0 - ROUNDING);
    if !is_for_these_calls {
        for call in calls
            .iter_mut()
            .filter(|call| call.tally.cost_usd.is_none())
        {
            call.set_cost(total.dollars * weight_of(call) / total_weight, true);
        }
        return;
    }
    let has_prices = calls.iter().all(|call| call.tally.cost_usd > Some(0.0));
    let share_of = |call: &PricedCall| match call.tally.cost_usd {
        Some(dollars) if has_prices => dollars,
        _ => weight_of(call),
    };
    let shares: f64 = calls.iter().map(|call| share_of(call)).sum();
    for call in calls {
        call.set_cost(total.dollars * share_of(call) / shares, false);
    }
}

impl PricedCall {
    fn set_cost(&mut self, dollars: f64, is_estimated: bool) {
        self.tally.cost_usd = Some(dollars);
        self.tally.is_cost_estimated = is_estimated;
        self.tally.unpriced_tokens = 0;
    }
}
