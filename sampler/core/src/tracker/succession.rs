//! Which car each session gets when the sessions of an agent change. A process keeps its car.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::observation::Rename;
use crate::process::ProcessId;
use crate::session::{SessionKey, SessionName, Sighting};

#[derive(Debug, Default, PartialEq)]
pub struct Succession {
    /// The sessions whose cars nothing takes over.
    pub gone: Vec<SessionKey>,
    pub renames: Vec<Rename>,
}

pub fn between(
    before: &BTreeMap<&SessionKey, &Sighting>,
    after: &BTreeMap<SessionKey, Sighting>,
) -> Succession {
    let by_process: HashMap<ProcessId, &SessionKey> = before
        .iter()
        .filter_map(|(key, sighting)| Some((sighting.unshared_process()?, *key)))
        .collect();
    let mut kept: BTreeSet<&SessionKey> = BTreeSet::new();
    let mut renames = Vec::new();
    let mut without_car = Vec::new();
    for (key, sighting) in after {
        let car_of_process = sighting
            .unshared_process()
            .and_then(|process| by_process.get(&process))
            .copied();
        // A car that has only lacked its process knows more than one that had only the process.
        let has_better_car = before.get(key).is_some_and(|own| own.process.is_none())
            && car_of_process.is_some_and(|old| matches!(old.name, SessionName::Process(_)));
        match car_of_process.filter(|_| !has_better_car) {
            Some(old) => {
                kept.insert(old);
                if old != key {
                    renames.push(Rename {
                        from: old.clone(),
                        to: key.clone(),
                    });
                }
            }
            None => without_car.push(key),
        }
    }
    for &key in without_car.iter().filter(|key| !before.contains_key(**key)) {
        let is_free = |old: &SessionKey| !kept.contains(old) && !after.contains_key(old);
        let mut cars = before.iter();
        if let Some((&old, _)) =
            cars.find(|(old, car)| is_free(old) && stood_in_for(car, &after[key]))
        {
            kept.insert(old);
            renames.push(Rename {
                from: old.clone(),
                to: key.clone(),
            });
        }
    }
    // These keep the car of their own key, unless that has gone along with its process.
    kept.extend(without_car);
    let gone = before
        .keys()
        .filter(|key| !kept.contains(**key))
        .map(|&key| key.clone())
        .collect();
    Succession { gone, renames }
}

/// Whether a car with no log was only the terminal of a session, or its launcher, as it started up.
fn stood_in_for(car: &Sighting, session: &Sighting) -> bool {
    let Some((old, new)) = car.terminal().zip(session.terminal()) else {
        return false;
    };
    let is_its_parent = new
        .ancestors
        .first()
        .is_some_and(|parent| parent.id == old.id);
    car.log.is_none() && (old.id == new.id || is_its_parent)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::agent::Description;
    use crate::process::Process;

    /// Each session is an id and a PID. PID 0 is none.
    fn succession(
        before: &[(&str, u32)],
        after: &[(&str, u32)],
    ) -> (Vec<SessionKey>, Vec<[SessionKey; 2]>) {
        let sightings = |sessions: &[(&str, u32)]| -> BTreeMap<SessionKey, Sighting> {
            let sighting = |&(id, pid): &(&str, u32)| {
                let process = Process {
                    id: ProcessId { pid, start: 1 },
                    ..Process::default()
                };
                (
                    key(id),
                    Sighting {
                        process: (pid > 0).then(|| Arc::new(process)),
                        ..Sighting::of(&Description::OTHER)
                    },
                )
            };
            sessions.iter().map(sighting).collect()
        };
        let before = sightings(before);
        let Succession { gone, renames } = between(&before.iter().collect(), &sightings(after));
        (
            gone,
            renames
                .into_iter()
                .map(|rename| [rename.from, rename.to])
                .collect(),
        )
    }

    fn key(id: &str) -> SessionKey {
        SessionKey::with_id("other", id)
    }

    #[test]
    fn a_process_keeps_its_car_whichever_session_it_moves_to() {
        assert_eq!(
            succession(&[("a", 1)], &[("b", 1)]),
            (vec![], vec![[key("a"), key("b")]])
        );
        let swapped = succession(&[("a", 1), ("b", 2)], &[("a", 2), ("b", 1)]);
        assert_eq!(
            swapped,
            (vec![], vec![[key("b"), key("a")], [key("a"), key("b")]])
        );
        let resumed = succession(&[("a", 1), ("b", 0)], &[("b", 1)]);
        assert_eq!(resumed, (vec![key("b")], vec![[key("a"), key("b")]]));
    }

    #[test]
    fn a_session_keeps_its_car_when_its_process_is_found() {
        assert_eq!(
            succession(&[("a", 0), ("b", 0)], &[("a", 1)]),
            (vec![key("b")], vec![])
        );
    }
}
