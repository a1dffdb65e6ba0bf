//! Which living cars have edited which checkout. Two in one can undo each other's work.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::car::Car;
use crate::observation::CarId;
use crate::process::START_SLACK_MS;

/// A session names no more of the others than this.
const MAX_NAMED: usize = 8;

#[derive(Default)]
pub struct Editors(BTreeMap<CarId, PathBuf>);

impl Editors {
    /// `root` is the checkout that the car edits now. Returns the other cars that this is news for.
    pub fn set(&mut self, id: CarId, root: Option<&Path>) -> Vec<CarId> {
        if self.0.get(&id).map(PathBuf::as_path) == root {
            return Vec::new();
        }
        let mut concerned: Vec<CarId> = self.all_beside(id).collect();
        match root {
            Some(root) => self.0.insert(id, root.to_owned()),
            None => self.0.remove(&id),
        };
        concerned.extend(self.all_beside(id));
        concerned
    }

    /// The others that edit the same checkout.
    pub fn beside(&self, id: CarId) -> impl Iterator<Item = CarId> {
        self.all_beside(id).take(MAX_NAMED)
    }

    fn all_beside(&self, id: CarId) -> impl Iterator<Item = CarId> {
        let in_checkout = move |own| {
            self.0
                .iter()
                .filter(move |(other, root)| **other != id && *root == own)
        };
        self.0
            .get(&id)
            .into_iter()
            .flat_map(in_checkout)
            .map(|(other, _)| *other)
    }
}

pub fn edited_checkout(car: &Car) -> Option<&Path> {
    if car.has_ended() {
        return None;
    }
    let checkout = car.checkout.as_ref()?;
    let known = &car.known;
    let of_subagents = known.subagent_logs.iter().map(|log| log.reading.as_ref());
    // A resumed log holds the edits of earlier processes too.
    let since = Some(car.marks.started_at - START_SLACK_MS);
    let mut readings = known.readings().chain(of_subagents);
    let has_edited = readings.any(|reading| reading.edited_at >= since);
    has_edited.then_some(&checkout.root)
}
