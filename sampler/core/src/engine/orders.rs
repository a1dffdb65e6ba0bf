//! Which line reaches which car, and whether an order may go down it.

use std::collections::BTreeMap;
use std::sync::Arc;

use pitlane_shared::{Answer, Millis, Session};

use super::car::Car;
use crate::answering::{Dispatch, Line, LineId, Offer, Order, Refused, checked_text};
use crate::requests::OpenRequest;
use crate::rules::Rules;

const ANSWERING_IS_OFF: &str =
    "Answering is off for this agent: “pitlane hooks install --answer” turns it on.";

#[derive(Default)]
pub struct Lines(BTreeMap<LineId, Line>);

impl Lines {
    /// Returns the process at the other end, if anything has changed.
    pub fn set(&mut self, id: LineId, line: Option<Line>) -> Option<u32> {
        match line {
            Some(line) if self.0.get(&id) == Some(&line) => None,
            Some(line) => {
                let pid = line.pid;
                self.0.insert(id, line);
                Some(pid)
            }
            None => self.0.remove(&id).map(|line| line.pid),
        }
    }

    /// Gives a car the line that can prompt it, and its offers.
    pub fn connect(&self, car: &mut Car, now: Millis) {
        let sighting = &car.known.sighting;
        let lines = self.0.iter().filter(|_| !car.has_ended());
        let offers: Vec<Arc<Offer>> = lines
            .clone()
            .flat_map(|(_, line)| line.offers_of(sighting))
            .cloned()
            .collect();
        // A plugin that is loaded again opens a new line before its old one has timed out.
        let latest = lines.rev().find(|(_, line)| line.can_prompt(sighting));
        car.line = latest.map(|(&id, _)| id);
        car.requests
            .set_offers(&offers, |line| self.0.contains_key(&line), now);
    }
}

/// `shown` is the car as clients see it, so what privacy hides cannot be allowed.
pub fn answer(
    car: &Car,
    shown: &Session,
    answer: &Answer,
    rules: &Rules,
) -> Result<Dispatch, Refused> {
    let is_meant = |id: &str| id == answer.request;
    let mut requests = shown.requests.iter();
    let request = requests.find(|request| is_meant(&request.id));
    let open = car.requests.unanswered();
    let open = open.iter().find(|open| is_meant(&open.id(&shown.id)));
    let (request, open) = request.zip(open).ok_or(Refused::Closed)?;
    let Some(offer) = &open.offer else {
        return Err(Refused::Cannot(why_out_of_reach(car, rules).into()));
    };
    if !request.offers(answer.decision) {
        let why = why_unanswerable(car, open, rules).unwrap_or("That is not on offer here.");
        return Err(Refused::Cannot(why.into()));
    }
    let order = Order::Answer {
        stamp: offer.stamp.clone(),
        verdict: offer.proposal.verdict(answer)?,
    };
    Ok(Dispatch {
        line: offer.line,
        session_id: shown.session_id.clone(),
        order,
    })
}

pub fn prompt(car: &Car, shown: &Session, text: &str, rules: &Rules) -> Result<Dispatch, Refused> {
    let order = Order::Prompt(checked_text(text)?);
    let dispatch = to_session(car, shown, order, rules)?;
    if !shown.can_prompt {
        return Err(Refused::Cannot("Its turn is not over yet.".into()));
    }
    Ok(dispatch)
}

pub fn interrupt(car: &Car, shown: &Session, rules: &Rules) -> Result<Dispatch, Refused> {
    let dispatch = to_session(car, shown, Order::Interrupt, rules)?;
    if !shown.can_interrupt {
        return Err(Refused::Cannot("It has stopped already.".into()));
    }
    Ok(dispatch)
}

fn to_session(
    car: &Car,
    shown: &Session,
    order: Order,
    rules: &Rules,
) -> Result<Dispatch, Refused> {
    match car.line {
        _ if shown.exit.is_some() => Err(Refused::Cannot("It has ended.".into())),
        Some(line) => Ok(Dispatch {
            line,
            session_id: shown.session_id.clone(),
            order,
        }),
        None => Err(Refused::Cannot(why_out_of_reach(car, rules).into())),
    }
}

/// Why a request cannot be allowed from outside its terminal, if it cannot.
pub fn why_unanswerable(car: &Car, request: &OpenRequest, rules: &Rules) -> Option<&'static str> {
    match &request.offer {
        None => Some(why_out_of_reach(car, rules)),
        Some(_) if rules.privacy => Some("Privacy hides it, and nothing is allowed unseen."),
        Some(_) if rules.hides_excerpts && request.is_conversation() => {
            Some("The setting “excerpts” hides it, and nothing is allowed unseen.")
        }
        Some(offer) if !offer.proposal.is_known_in_full => {
            Some("It cannot be shown whole here, and nothing is allowed unseen.")
        }
        Some(_) => None,
    }
}

fn why_out_of_reach(car: &Car, rules: &Rules) -> &'static str {
    let agent = car.known.sighting.agent;
    match agent.answering {
        None => "This agent takes answers only in its own terminal.",
        Some(_) if rules.answered_agents.iter().all(|id| id != agent.id) => ANSWERING_IS_OFF,
        Some(limits) if car.line.is_none() => limits.without_line,
        Some(limits) => limits.without_offer,
    }
}
