//! What a line's offers do to the requests.

use std::sync::Arc;

use pitlane_shared::Millis;

use super::request::{OpenRequest, Origin};
use super::set::Requests;
use crate::answering::{LineId, Offer, Proposal};

/// How surely a request and an offer are one, least first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    NothingAgainst,
    SameWords,
    SameId,
}

impl Requests {
    /// `offers` are all that its session has now.
    pub fn set_offers(
        &mut self,
        offers: &[Arc<Offer>],
        is_line_open: impl Fn(LineId) -> bool,
        now: Millis,
    ) {
        let current = |stamp: &str| offers.iter().find(|offer| offer.stamp == stamp);
        for request in &mut self.open {
            let Some(before) = request.offer.take() else {
                continue;
            };
            // A line that is lost says nothing of its requests.
            let withdrawn = is_line_open(before.line).then_some(&before);
            request.offer = current(&before.stamp).or(withdrawn).cloned();
        }
        self.close_even_if_offered(now, |request| {
            let offer = request.offer.as_ref();
            offer.is_some_and(|offer| current(&offer.stamp).is_none())
        });
        self.spent_offers.retain(|stamp| current(stamp).is_some());
        for offer in offers {
            let is_taken = self.open.iter().any(|request| request.has_offer(offer));
            if !is_taken && !self.spent_offers.contains(&offer.stamp) {
                self.take_offer(offer, now);
            }
        }
    }

    fn take_offer(&mut self, offer: &Arc<Offer>, now: Millis) {
        let proposal = &offer.proposal;
        let known = likeliest(&self.open, proposal);
        let unconfirmed = likeliest(&self.unconfirmed, proposal);
        match (known, unconfirmed) {
            (Some((likeness, place)), rival)
                if rival.as_ref().is_none_or(|(rival, _)| likeness >= *rival) =>
            {
                adopt(&mut self.open[place], offer);
            }
            (_, unconfirmed) => {
                let mut request = match unconfirmed {
                    Some((_, place)) => self.unconfirmed.remove(place),
                    None => OpenRequest::new(proposal.kind, Origin::Hook, now),
                };
                adopt(&mut request, offer);
                self.show(request);
            }
        }
    }
}

pub(super) fn may_be_offered_as(request: &OpenRequest, other: &OpenRequest) -> bool {
    let offer = other.offer.as_ref();
    offer.is_some_and(|offer| likeness(request, &offer.proposal).is_some())
}

/// Of equally likely ones, the oldest.
fn likeliest(requests: &[OpenRequest], proposal: &Proposal) -> Option<(Likeness, usize)> {
    let free = requests.iter().enumerate().rev();
    free.filter(|(_, request)| request.offer.is_none())
        .filter_map(|(place, request)| Some((likeness(request, proposal)?, place)))
        .max_by(|one, other| one.0.cmp(&other.0))
}

fn likeness(request: &OpenRequest, proposal: &Proposal) -> Option<Likeness> {
    if request.posted_id.is_some() && proposal.posted_id.is_some() {
        return (request.posted_id == proposal.posted_id).then_some(Likeness::SameId);
    }
    let call = proposal.call_id.as_deref();
    if call.is_some_and(|call| request.may_be_about(call)) {
        return Some(Likeness::SameId);
    }
    if request.summary.is_some() && request.summary == proposal.summary {
        return Some(Likeness::SameWords);
    }
    let is_unnamed = request.origin == Origin::Status && request.tool.is_none();
    let has_lost_its_words = request.summary.is_none() && request.kind == proposal.kind;
    // Hooks and daemons name an edit's files differently.
    let may_be_one_edit = call.is_some()
        && request.kind == proposal.kind
        && !request.is_command
        && !proposal.is_command;
    (is_unnamed || has_lost_its_words || may_be_one_edit).then_some(Likeness::NothingAgainst)
}

/// From now on it is known by the offer's names too, so a later post of it opens no second one.
fn adopt(request: &mut OpenRequest, offer: &Arc<Offer>) {
    let proposal = &offer.proposal;
    if request.origin == Origin::Status && request.summary != proposal.summary {
        request.untie();
    }
    request.origin = Origin::Hook;
    request.kind = proposal.kind;
    request.is_command |= proposal.is_command;
    let names = [
        (&mut request.tool, &proposal.tool),
        (&mut request.summary, &proposal.summary),
        (&mut request.subagent, &proposal.subagent),
        (&mut request.posted_id, &proposal.posted_id),
    ];
    for (own, offered) in names {
        if own.is_none() {
            own.clone_from(offered);
        }
    }
    request.offer = Some(offer.clone());
}
