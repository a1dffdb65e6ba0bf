//! `GET /api/history`.

use std::collections::HashMap;

use jiff::tz::{TimeZone, TimeZoneDatabase};
use pitlane_history::Query;
use pitlane_host::clock;
use pitlane_shared::Millis;
use warp::reply::Response;

use super::context::Context;
use super::refusal::{Refusal, run_blocking};
use super::response::as_json;

/// A timeline is meant for a day or so. A much longer one would be too large to draw.
const LONGEST_TIMELINE_MS: Millis = 8 * 86_400_000;

/// The parameters in a request's query string.
pub type Parameters = HashMap<String, String>;

pub async fn get(parameters: &Parameters, context: &Context) -> Result<Response, Refusal> {
    let query = history_query(parameters)?;
    let wants_only_totals = parameters.contains_key("totals");
    let history = context.parts.history.clone();
    let settings = context.parts.settings.borrow().clone();
    let _permit = context.report_permit.acquire().await;
    run_blocking(move || {
        let mut report = history.report(&query, &settings)?;
        if wants_only_totals {
            report.sessions.clear();
        }
        Ok(as_json(&report))
    })
    .await
}

fn history_query(parameters: &Parameters) -> Result<Query, Refusal> {
    let zone = match parameters.get("zone") {
        None => TimeZone::system(),
        // Browsers still give old names such as `Asia/Calcutta`, which some systems have dropped.
        Some(name) => TimeZone::get(name)
            .or_else(|_| TimeZoneDatabase::bundled().get(name))
            .map_err(|_| {
                Refusal::bad_request("\"zone\" must name a time zone, such as Europe/Paris")
            })?,
    };
    let query = Query {
        from: time_parameter(parameters, "from", 0)?,
        to: time_parameter(parameters, "to", clock::now() + 1)?,
        zone,
        with_timeline: parameters.contains_key("timeline"),
        search: parameters.get("search").cloned().unwrap_or_default(),
    };
    if query.with_timeline && query.to - query.from > LONGEST_TIMELINE_MS {
        return Err(Refusal::bad_request("a timeline spans eight days at most"));
    }
    Ok(query)
}

fn time_parameter(parameters: &Parameters, name: &str, default: Millis) -> Result<Millis, Refusal> {
    let time = match parameters.get(name) {
        Some(text) => text.parse().ok(),
        None => Some(default),
    };
    match time {
        Some(time) if time >= 0 => Ok(time),
        _ => Err(Refusal::bad_request(format!(
            "\"{name}\" must be milliseconds since the epoch"
        ))),
    }
}
