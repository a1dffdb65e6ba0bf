//! Saves the cars, and brings them back after a restart.

use std::collections::BTreeSet;

use pitlane_shared::Millis;

use super::set::Cars;
use super::slot::Slot;
use crate::agent::Description;
use crate::engine::places::Places;
use crate::engine::saved::SavedCar;
use crate::observation::CarId;
use crate::privacy;
use crate::rules::Rules;
use crate::session::Sighting;

/// A saved car keeps its number for so long after the start, in case its session is slow to show.
const EXPECTED_FOR_MS: Millis = 15_000;

impl Cars {
    pub fn saved(&self, places: &Places, rules: &Rules) -> Vec<SavedCar> {
        let save = |(&id, slot): (&CarId, &Slot)| {
            let mut saved = SavedCar::of(&slot.car);
            saved.id = id;
            saved.number = slot.number.unwrap_or(0);
            if slot.car.has_ended_for_good() && places.session(id).is_some() {
                let mut session = slot.full_session(id, rules);
                privacy::hide_words_in_session(&mut session);
                saved.last_shown = Some(session);
            }
            saved
        };
        // One that has been dismissed for good is here only so that this can be undone.
        let is_kept =
            |(_, slot): &(&CarId, &Slot)| slot.number.is_some() || !slot.car.has_ended_for_good();
        self.all
            .iter()
            .filter(is_kept)
            .map(save)
            .chain(self.expected.iter().cloned())
            .collect()
    }

    pub fn expect(&mut self, mut saved: Vec<SavedCar>, clock_step: Millis, places: &mut Places) {
        // A file that was damaged and still parses must not give two cars one id or number.
        let mut ids = BTreeSet::new();
        saved.retain(|car| {
            ids.insert(car.id) && (car.number == 0 || places.keep_number(car.number))
        });
        places.last_id = places.last_id.max(ids.last().copied().unwrap_or(0));
        self.expected = saved;
        self.clock_step = clock_step;
    }

    /// Brings back the cars that had ended, which nothing will sight.
    pub fn first_look_done(&mut self, agents: &[&'static Description], now: Millis) {
        let ended: Vec<SavedCar> = self
            .expected
            .extract_if(.., |saved| saved.last_shown.is_some())
            .collect();
        for saved in ended {
            let agent = agents.iter().find(|agent| agent.id == saved.agent).copied();
            let sighting = saved.last_sighting(Sighting::of(agent.unwrap_or(&Description::OTHER)));
            self.bring_back(saved, sighting, now);
        }
        self.expected_until = (!self.expected.is_empty()).then_some(now + EXPECTED_FOR_MS);
    }

    pub(super) fn bring_back(
        &mut self,
        mut saved: SavedCar,
        sighting: Sighting,
        now: Millis,
    ) -> CarId {
        let id = saved.id;
        let number = Some(saved.number).filter(|&number| number > 0);
        let last_shown = saved.last_shown.take();
        let car = saved.into_car(sighting, self.clock_step, now);
        let mut slot = Slot::new(car);
        slot.number = number;
        slot.last_shown = last_shown;
        self.add(id, slot)
    }
}
