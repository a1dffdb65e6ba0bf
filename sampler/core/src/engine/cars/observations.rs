//! Hands each observation to its car, and notes the cars that it may have changed.

use std::collections::BTreeSet;

use pitlane_shared::{Exit, Millis};

use super::set::Cars;
use super::slot::Slot;
use crate::answering::{Line, LineId};
use crate::checkout::Checkout;
use crate::engine::car::Car;
use crate::engine::news::News;
use crate::engine::places::Places;
use crate::engine::saved::SavedCar;
use crate::observation::{CarId, ProbeId, Rename};
use crate::probe::Findings;
use crate::process::{ProcessId, Vitals};
use crate::rules::Rules;
use crate::session::{SessionKey, Sighting};

impl Cars {
    pub fn sight(&mut self, key: SessionKey, sighting: Sighting, places: &mut Places, now: Millis) {
        let may_have_switched = sighting.is_process_shared;
        self.add_or_update(key, sighting, places, now);
        if may_have_switched {
            self.mark_switched_as_seen(now);
        }
    }

    /// Whoever has moved a terminal on to another session has seen the one that it showed.
    fn mark_switched_as_seen(&mut self, now: Millis) {
        let viewers: BTreeSet<ProcessId> = self
            .living()
            .filter_map(|(_, car)| car.known.sighting.viewer_id())
            .collect();
        for (&id, slot) in &mut self.all {
            if slot
                .car
                .left_by
                .is_some_and(|viewer| viewers.contains(&viewer))
            {
                slot.car.left_by = None;
                slot.car.visit(now);
                self.dirty.insert(id);
            }
        }
    }

    fn add_or_update(
        &mut self,
        key: SessionKey,
        sighting: Sighting,
        places: &mut Places,
        now: Millis,
    ) {
        if self.by_key.contains_key(&key) {
            return self.change(&key, places, now, |car| {
                car.set_sighting(sighting, now);
                None
            });
        }
        let is_its_own = |saved: &SavedCar| saved.is_of(&sighting);
        let id = match self.expected.iter().position(is_its_own) {
            Some(index) => {
                let saved = self.expected.remove(index);
                self.bring_back(saved, sighting, now)
            }
            None => self.add(places.new_id(), Slot::new(Car::new(sighting, now))),
        };
        self.by_key.insert(key, id);
    }

    pub fn rename(&mut self, renames: Vec<Rename>) {
        // Two processes can swap sessions, so all the old keys go before any new one comes.
        let moved: Vec<_> = renames
            .into_iter()
            .filter_map(|rename| Some((rename.to, self.by_key.remove(&rename.from)?)))
            .collect();
        self.by_key.extend(moved);
    }

    pub fn change(
        &mut self,
        key: &SessionKey,
        places: &mut Places,
        now: Millis,
        change: impl FnOnce(&mut Car) -> Option<News>,
    ) {
        let Some(&id) = self.by_key.get(key) else {
            return;
        };
        let Some(slot) = self.all.get_mut(&id) else {
            return;
        };
        self.dirty.insert(id);
        let had_left = slot.number.is_none() && slot.car.has_left(now);
        slot.news.extend(change(&mut slot.car));
        // A car that had left the board arrives as a new one.
        if had_left
            && !slot.car.has_ended()
            && let Some(slot) = self.all.remove(&id)
        {
            let id = self.add(places.new_id(), slot);
            self.by_key.insert(key.clone(), id);
        }
    }

    /// The car stays for a while, and the key is free for a later session.
    pub fn exit(&mut self, key: &SessionKey, exit: Option<Exit>, places: &mut Places, now: Millis) {
        self.change(key, places, now, |car| {
            let was_never_shown = !car.is_judged && car.is_from_before_restart;
            let news = car.leave(exit, true, now);
            // It ended while the sampler was down, and is worth showing only with news.
            if was_never_shown && !car.marks.is_unseen {
                car.clear(now);
            }
            news
        });
        self.by_key.remove(key);
    }

    pub fn lose(&mut self, key: &SessionKey, places: &mut Places, now: Millis) {
        self.change(key, places, now, |car| {
            car.end(Some(Exit::Clean), true, now);
            car.clear(now);
            None
        });
        self.by_key.remove(key);
    }

    /// Returns false if the findings are of a probe that has been replaced.
    pub fn take_findings(&mut self, probe: ProbeId, findings: Findings) -> bool {
        let is_current =
            |slot: &&mut Slot| slot.probe.is_some() && slot.probes_made == probe.serial;
        let Some(slot) = self.all.get_mut(&probe.car).filter(is_current) else {
            return false;
        };
        slot.car.findings = Some(findings);
        self.dirty.insert(probe.car);
        true
    }

    pub fn take_checkout(&mut self, id: CarId, mut checkout: Option<Checkout>) {
        if let Some(latest) = &checkout {
            self.share_uncommitted_lines(latest);
        }
        let Some(car) = self.car_mut(id) else { return };
        // The last figures stand while git is being asked again.
        if let Some((new, old)) = checkout.as_mut().zip(car.checkout.take())
            && new.root == old.root
        {
            new.work = new.work.take().or(old.work);
        }
        if let Some(work) = checkout.as_ref().and_then(Checkout::work) {
            car.marks.base_commit.clone_from(&work.base);
        }
        car.checkout = checkout;
    }

    /// Gives the figures of a checkout to every living car that works in it.
    fn share_uncommitted_lines(&mut self, latest: &Checkout) {
        for (&id, slot) in &mut self.all {
            if !slot.car.has_ended()
                && let Some(own) = &mut slot.car.checkout
                && own.share_lines_of(latest)
            {
                self.dirty.insert(id);
            }
        }
    }

    pub fn take_line(&mut self, id: LineId, line: Option<Line>) {
        let Some(pid) = self.lines.set(id, line) else {
            return;
        };
        for (&id, slot) in &self.all {
            let process = slot.car.known.sighting.process_id();
            if process.is_some_and(|process| process.pid == pid) {
                self.dirty.insert(id);
            }
        }
    }

    pub fn take_vitals(&mut self, process: ProcessId, vitals: Vitals, rules: &Rules, now: Millis) {
        if let Some(&id) = self.by_process.get(&process)
            && let Some(slot) = self.all.get_mut(&id)
            && slot.car.known.signals.record(vitals, now, &rules.monitor)
        {
            self.dirty.insert(id);
        }
    }

    pub fn shift(&mut self, by: Millis) {
        for slot in self.all.values_mut() {
            slot.car.shift(by);
        }
        self.clock_step += by;
        self.expected_until = self.expected_until.map(|until| until + by);
        self.touch_all();
    }
}
