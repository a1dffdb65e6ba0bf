//! Judges the cars that may have changed, and passes on what is new of each.

use std::sync::Arc;

use pitlane_shared::{Evidence, Millis, Session, State};

use super::set::Cars;
use crate::engine::car::Car;
use crate::engine::effect::{Effect, Saving};
use crate::engine::ledger::CarStep;
use crate::engine::places::{Places, public_id};
use crate::engine::{editors, spent};
use crate::observation::CarId;
use crate::privacy;
use crate::process::{Cadence, ProcessId};
use crate::rules::Rules;
use crate::time::earliest;

/// What a step needs besides the cars.
pub struct Setting<'a> {
    pub rules: &'a Rules,
    pub host_name: &'a str,
    pub publishes: bool,
    /// A turn that ended before this is no news, unless its car was saved.
    pub started_at: Millis,
}

impl Cars {
    pub fn deadline(&self) -> Option<Millis> {
        let first = self.deadlines.first().map(|&(at, _)| at);
        earliest(first, self.expected_until)
    }

    /// Judges again the cars that may have changed, and compares each with what was shown.
    pub fn step(&mut self, places: &mut Places, setting: &Setting, now: Millis) {
        if self.expected_until.take_if(|until| *until <= now).is_some() {
            for saved in self.expected.drain(..) {
                places.free_number(saved.number);
            }
        }
        let due = self.deadlines.extract_if(..=(now, CarId::MAX), |_| true);
        self.dirty.extend(due.map(|(_, id)| id));
        while let Some(id) = self.dirty.pop_first() {
            self.judge(id, places, setting, now);
            self.show(id, places, setting, now);
        }
    }

    fn judge(&mut self, id: CarId, places: &mut Places, setting: &Setting, now: Millis) {
        let Some(slot) = self.all.get_mut(&id) else {
            return;
        };
        if let Some(at) = slot.car.deadline {
            self.deadlines.remove(&(at, id));
        }
        let is_first_sight = !slot.car.is_judged && !slot.car.is_from_before_restart;
        self.lines.connect(&mut slot.car, now);
        let news = slot.car.judge(&setting.rules.monitor, now);
        spent::follow_limit(&mut slot.car, now);
        let is_old = is_first_sight && slot.car.marks.since < setting.started_at;
        if !is_old {
            slot.news.extend(news);
        }
        if let Some(turn_ms) = slot.news.iter().find_map(|news| news.turn_ms) {
            slot.car.marks.turn_ms = Some(turn_ms);
        }
        slot.update_probe(id, places, now);
        slot.note_new_request(id, &places.ledger, now);
        if let Some(at) = slot.car.deadline {
            self.deadlines.insert((at, id));
        }
        self.update_sampling(id, places);
    }

    /// Has the car's own process sampled as often as its state calls for.
    fn update_sampling(&mut self, id: CarId, places: &mut Places) {
        let Some(slot) = self.all.get_mut(&id) else {
            return;
        };
        let sampling = sampling_for(&slot.car);
        if sampling == slot.sampling {
            return;
        }
        if let Some((process, _)) = slot.sampling
            && sampling.is_none_or(|(next, _)| next != process)
            && self.by_process.get(&process) == Some(&id)
        {
            self.by_process.remove(&process);
            places.effects.push(Effect::Sample(process, None));
        }
        if let Some((process, cadence)) = sampling {
            self.by_process.insert(process, id);
            places.effects.push(Effect::Sample(process, Some(cadence)));
        }
        slot.sampling = sampling;
    }

    fn show(&mut self, id: CarId, places: &mut Places, setting: &Setting, now: Millis) {
        // Both may end at once, which is still no news of this one.
        let was_delegate = places.session(id).is_some_and(|shown| shown.is_delegate);
        let is_delegate = (was_delegate && self.has_ended(id)) || self.is_delegate(id);
        let Some(slot) = self.all.get_mut(&id) else {
            return;
        };
        // The agent that ran it has had its result.
        if is_delegate && slot.car.has_ended() {
            slot.car.visit(now);
            if let Some(at) = slot.car.leaves_at().filter(|&at| at > now) {
                self.deadlines.insert((at, id));
            }
        }
        let edited = editors::edited_checkout(&slot.car).filter(|_| !is_delegate);
        self.dirty.extend(self.editors.set(id, edited));
        let has_left = slot.car.has_left(now);
        if slot.number.is_none() && !has_left {
            slot.number = Some(places.take_number());
        }
        let mut session = slot.full_session(id, setting.rules);
        session.host = setting.host_name.to_owned();
        session.is_delegate = is_delegate;
        session.shares_checkout_with = self.editors.beside(id).map(public_id).collect();
        let mut session = Arc::new(session);
        slot.report_whole(id, &session, has_left, places);
        if setting.rules.privacy {
            privacy::hide_in_session(Arc::make_mut(&mut session));
        }
        let shown = (!has_left).then(|| session.clone());
        let before = places.show(id, shown.clone());
        if setting.publishes && before != shown {
            places
                .effects
                .push(Effect::Publish(session.id.clone(), shown.clone()));
        }
        if let Some(saving) = saving_for(before.as_deref(), shown.as_deref(), &slot.car) {
            places.needs_saving(saving);
        }
        if let Some(before) = &before
            && before.state != session.state
        {
            self.waited_ms += waited_ms(before, setting.started_at, now);
        }

        let step = CarStep {
            car: id,
            before: before.as_deref(),
            session: &session,
            has_left,
            news: std::mem::take(&mut slot.news),
        };
        places.ledger.follow(step, || slot.origin(), now);
        if has_left {
            self.take_off_board(id, places);
        }
        for stale in self.recap.follow(id, before.as_deref(), shown.as_deref()) {
            if let Some(car) = self.car_mut(stale) {
                car.clear(now);
            }
        }
    }

    /// The car itself is kept for as long as it may come back.
    fn take_off_board(&mut self, id: CarId, places: &mut Places) {
        let Some(slot) = self.all.get_mut(&id) else {
            return;
        };
        if let Some(number) = slot.number.take() {
            places.free_number(number);
        }
        if slot.car.has_ended_for_good() && slot.car.dismissal.is_none() {
            self.all.remove(&id);
        }
    }

    /// Whether another agent runs this one as a tool. It is then that agent's business, like a
    /// subagent.
    fn is_delegate(&self, id: CarId) -> bool {
        let slot = self.all.get(&id);
        let terminal = slot.and_then(|slot| slot.car.known.sighting.terminal());
        let Some(process) = terminal.filter(|process| process.tty.is_none()) else {
            return false;
        };
        let mut cars_above = process
            .ancestors
            .iter()
            .filter_map(|ancestor| self.all.get(self.by_process.get(&ancestor.id)?));
        cars_above.any(|slot| !slot.car.known.sighting.agent.is_other())
    }
}

/// How long a session has been blocked on its user, since the sampler started.
pub fn waited_ms(session: &Session, started_at: Millis, now: Millis) -> Millis {
    if session.state == State::NeedsYou {
        now - session.state_since.max(started_at)
    } else {
        0
    }
}

fn sampling_for(car: &Car) -> Option<(ProcessId, Cadence)> {
    if car.has_ended() {
        return None;
    }
    let process = car.known.sighting.own_process()?;
    let judgement = car.marks.judgement;
    // Where nothing else tells of work, the samples are the only sign of it.
    let is_only_sign = judgement.evidence == Evidence::Process && car.known.turn().is_none();
    let cadence = if judgement.state.is_working() || is_only_sign {
        Cadence::Busy
    } else {
        Cadence::Quiet
    };
    Some((process, cadence))
}

/// `None` if the change need not be saved.
fn saving_for(before: Option<&Session>, after: Option<&Session>, car: &Car) -> Option<Saving> {
    let (before, after) = match (before, after) {
        (Some(before), Some(after)) => (before, after),
        (None, None) => return None,
        _ => return Some(Saving::Urgent),
    };
    let is_urgent = before.requests != after.requests
        || before.session_id != after.session_id
        || before.exit != after.exit
        || before.is_muted != after.is_muted;
    if is_urgent {
        return Some(Saving::Urgent);
    }
    // A log tells again of each call in a turn, so those are not saved.
    let has_moved_on = match car.known.sighting.log {
        Some(_) => {
            before.state.is_in_turn() != after.state.is_in_turn()
                || before.compactions != after.compactions
        }
        None => before.state_since != after.state_since && after.evidence != Evidence::Process,
    };
    let has_news = before.is_unseen != after.is_unseen || before.changes != after.changes;
    (has_moved_on || has_news).then_some(Saving::Later)
}
