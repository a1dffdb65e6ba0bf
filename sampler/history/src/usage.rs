//! Reads the tokens that one session used in the period of a query, and works out their cost.

use pitlane_shared::{Millis, Tally, Tokens};
use rusqlite::{Connection, Row};

use super::policy::Policy;
use super::prices::{self, Price};
use super::query::Query;
use super::rows::OwnCost;

/// Calls are summed by quarters of an hour, because every time zone's midnight falls on one.
const BUCKET_MS: Millis = 15 * 60_000;
/// The usual ratio of the four prices, by which an agent's own total is spread over its calls.
const WEIGHTS: Price = [1.0, 5.0, 0.1, 1.25];
/// The columns that `read_tokens` expects at the start of a row.
const TOKEN_SUMS: &str = "total(input), total(output), total(cache_read), total(cache_write)";

/// Calls to one model in one quarter of an hour, whose cost is found in the same way.
pub struct CallGroup {
    /// The time of the first of them.
    pub at: Millis,
    pub model: String,
    pub is_subagent: bool,
    /// Their tokens and cost.
    pub tally: Tally,
}

pub fn read(
    connection: &Connection,
    session_key: i64,
    own_cost: Option<OwnCost>,
    query: &Query,
    policy: &Policy,
) -> rusqlite::Result<Vec<CallGroup>> {
    let own_cost_until = own_cost.map_or(0, |cost| cost.until);
    let rate = match own_cost {
        Some(own_cost) => dollars_per_weight(connection, session_key, own_cost)?,
        None => None,
    };
    // A logged cost of zero counts as none, because an agent logs that if it knows no price.
    let sql = format!(
        "SELECT {TOKEN_SUMS}, min(at), model, is_subagent, nullif(sum(cost), 0), at <= ?4
         FROM usage
         WHERE session = ?1 AND at >= ?2 AND at < ?3
         GROUP BY at / {BUCKET_MS}, model, is_subagent, at <= ?4, cost > 0"
    );
    let mut statement = connection.prepare_cached(&sql)?;
    let mut rows = statement.query([session_key, query.from, query.to, own_cost_until])?;
    let mut groups = Vec::new();
    while let Some(row) = rows.next()? {
        let tokens = read_tokens(row)?;
        let at = row.get(4)?;
        let model: String = row.get(5)?;
        let is_subagent = row.get(6)?;
        let logged_cost: Option<f64> = row.get(7)?;
        let is_in_own_total: bool = row.get(8)?;

        let share_of_total = match rate {
            Some(rate) if is_in_own_total => Some(rate * prices::cost(tokens, WEIGHTS)),
            _ => None,
        };
        let tally = priced_tally(tokens, logged_cost.or(share_of_total), &model, policy);
        groups.push(CallGroup {
            at,
            model,
            is_subagent,
            tally,
        });
    }
    Ok(groups)
}

/// The agent's own total divided by the weight of all the calls that it covers, if they have any.
fn dollars_per_weight(
    connection: &Connection,
    session_key: i64,
    own_cost: OwnCost,
) -> rusqlite::Result<Option<f64>> {
    let sql = format!("SELECT {TOKEN_SUMS} FROM usage WHERE session = ? AND at <= ?");
    let mut statement = connection.prepare_cached(&sql)?;
    let covered = statement.query_row([session_key, own_cost.until], read_tokens)?;
    let rate = own_cost.dollars / prices::cost(covered, WEIGHTS);
    Ok(rate.is_finite().then_some(rate))
}

fn read_tokens(row: &Row) -> rusqlite::Result<Tokens> {
    let count = |column| row.get::<_, f64>(column).map(|sum| sum as u64);
    Ok(Tokens {
        input: count(0)?,
        output: count(1)?,
        cache_read: count(2)?,
        cache_write: count(3)?,
    })
}

/// The cost is the agent's own figure if there is one, and otherwise an estimate from the price.
fn priced_tally(tokens: Tokens, own_figure: Option<f64>, model: &str, policy: &Policy) -> Tally {
    let mut tally = Tally {
        tokens,
        ..Tally::default()
    };
    if own_figure.is_some() {
        tally.cost_usd = own_figure;
    } else if let Some(price) = policy.price(model) {
        tally.cost_usd = Some(prices::cost(tokens, price));
        tally.is_cost_estimated = true;
    } else {
        tally.unpriced_tokens = tokens.total();
    }
    tally
}
