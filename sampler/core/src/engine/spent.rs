//! What a car has cost, and what it tells of its account's limits.

use pitlane_shared::{Millis, Session, words};

use super::accounts::Accounts;
use super::car::Car;
use crate::event::Failure;
use crate::observation::Measure;
use crate::quotas::AccountKey;
use crate::reading::Reading;
use crate::rules::Rules;
use crate::session::Sighting;
use crate::spending::Spending;
use crate::time::earliest;

pub fn take_limits(sighting: &Sighting, log: &Reading, accounts: &mut Accounts, now: Millis) {
    if log.rate_limits.is_empty() && log.limited_until.is_none() {
        return;
    }
    accounts.change(account_of(sighting), |account| {
        for report in log.rate_limits.iter() {
            account.take(report, now);
        }
        if let Some(until) = log.limited_until {
            account.note_limited(until);
        }
    });
}

pub fn take_measure(car: &mut Car, measure: Measure, accounts: &mut Accounts, now: Millis) {
    for report in &measure.reports {
        accounts.change(account_of(&car.known.sighting), |account| {
            account.take(report, now)
        });
    }
    if measure.total_cost.is_some() {
        car.marks.spent.of(measure.session_id).posted_total = measure.total_cost;
    }
}

fn account_of(sighting: &Sighting) -> AccountKey {
    AccountKey {
        agent_id: sighting.agent.id.to_owned(),
        home: sighting.home.clone().unwrap_or_default(),
    }
}

/// Has the car judged again when its limit lifts.
pub fn follow_limit(car: &mut Car, now: Millis) {
    let until = logged_limit(car).filter(|&until| until > now);
    car.is_limited = until.is_some();
    car.deadline = earliest(car.deadline, until);
}

fn logged_limit(car: &Car) -> Option<Millis> {
    if car.marks.judgement.failure != Some(Failure::RateLimit) {
        return None;
    }
    car.known.log.as_ref()?.reading.limited_until
}

pub fn add_to(session: &mut Session, car: &Car, rules: &Rules) {
    session.cost_usd = cost(car, session.session_id.as_deref(), rules);
    let Some(until) = logged_limit(car) else {
        return;
    };
    if car.is_limited {
        session.limited_until = Some(until);
        session.reason = Some(words::limited_until(
            &rules.name_time(until, session.state_since),
        ));
    } else {
        session.reason = Some("Limit lifted".into());
    }
}

pub fn in_own_log(car: &Car) -> Option<Spending> {
    let reading = &car.known.log.as_ref()?.reading;
    (!reading.is_partial).then(|| reading.spending.clone())
}

fn cost(car: &Car, session_id: Option<&str>, rules: &Rules) -> Option<f64> {
    let spent =
        Some(&car.marks.spent).filter(|spent| Some(spent.session_id.as_str()) == session_id);
    let by_subagents = spent.and_then(|spent| spent.by_subagents);
    let posted_total = spent.and_then(|spent| spent.posted_total);
    let dollars = match &car.known.log {
        Some(log) if log.reading.is_partial => None,
        Some(log) => log
            .reading
            .spending
            .dollars(by_subagents, posted_total, &rules.prices),
        None => posted_total,
    };
    // Further digits would only make each delta longer.
    dollars.map(|dollars| (dollars * 1e6).round() / 1e6)
}
