//! The cars, and the ways to find one.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use pitlane_shared::Millis;

use super::slot::Slot;
use crate::engine::car::Car;
use crate::engine::editors::Editors;
use crate::engine::orders::Lines;
use crate::engine::recap::Recap;
use crate::engine::saved::SavedCar;
use crate::engine::view;
use crate::observation::CarId;
use crate::process::ProcessId;
use crate::session::SessionKey;

#[derive(Default)]
pub struct Cars {
    pub(super) all: BTreeMap<CarId, Slot>,
    pub(super) by_key: HashMap<SessionKey, CarId>,
    /// By the process that is a car's alone.
    pub(super) by_process: HashMap<ProcessId, CarId>,
    /// Those that may have changed.
    pub(super) dirty: BTreeSet<CarId>,
    pub(super) deadlines: BTreeSet<(Millis, CarId)>,
    pub(super) lines: Lines,
    pub(super) editors: Editors,
    pub(super) recap: Recap,
    /// Saved cars whose sessions have not been sighted yet.
    pub(super) expected: Vec<SavedCar>,
    pub(super) expected_until: Option<Millis>,
    /// How far the clock was set while the sampler was down.
    pub(super) clock_step: Millis,
    /// The waits that are over, added up.
    pub waited_ms: Millis,
}

impl Cars {
    pub fn car(&self, id: CarId) -> Option<&Car> {
        self.all
            .get(&id)
            .filter(|slot| slot.number.is_some())
            .map(|slot| &slot.car)
    }

    pub fn id_of(&self, key: &SessionKey) -> Option<CarId> {
        self.by_key.get(key).copied()
    }

    /// For a change to its marks.
    pub fn car_mut(&mut self, id: CarId) -> Option<&mut Car> {
        let slot = self.all.get_mut(&id)?;
        self.dirty.insert(id);
        Some(&mut slot.car)
    }

    /// The latest car of a session, for a change.
    pub fn car_of_session(&mut self, agent_id: &str, session_id: &str) -> Option<&mut Car> {
        let is_its = |car: &Car| {
            car.known.sighting.agent.id == agent_id
                && view::session_id(car).as_deref() == Some(session_id)
        };
        let (&id, _) = self.all.iter().rfind(|(_, slot)| is_its(&slot.car))?;
        self.car_mut(id)
    }

    /// Whether it has ended, and a later car has taken up its session.
    pub fn is_resumed(&self, id: CarId) -> bool {
        let name = |slot: &Slot| {
            let agent_id = slot.car.known.sighting.agent.id;
            Some((agent_id, view::session_id(&slot.car)?))
        };
        let ended = self.all.get(&id).filter(|_| self.has_ended(id));
        let Some(own_name) = ended.and_then(name) else {
            return false;
        };
        let mut later = self.all.range(id + 1..);
        later.any(|(_, slot)| name(slot).as_ref() == Some(&own_name))
    }

    pub fn is_probing(&self, id: CarId) -> bool {
        self.all.get(&id).is_some_and(|slot| slot.probe.is_some())
    }

    pub fn living(&self) -> impl Iterator<Item = (CarId, &Car)> {
        let cars = self.all.iter().map(|(&id, slot)| (id, &slot.car));
        cars.filter(|(_, car)| !car.has_ended_for_good())
    }

    pub fn touch_all(&mut self) {
        self.dirty.extend(self.all.keys());
    }

    pub(super) fn add(&mut self, id: CarId, slot: Slot) -> CarId {
        self.all.insert(id, slot);
        self.dirty.insert(id);
        id
    }

    pub(super) fn has_ended(&self, id: CarId) -> bool {
        let slot = self.all.get(&id);
        slot.is_some_and(|slot| slot.car.has_ended())
    }
}
