//! How things move. The step is fixed and the randomness seeded, so every frame rate sees the same race.

mod car;
mod mascot;
mod particles;
mod spring;

use std::collections::BTreeMap;

use pitlane_shared::{Board, Millis};

pub use self::car::{Car, Mode};
pub use self::mascot::{Mascot, Pose};
pub use self::particles::{Kind, Particle};
use crate::lineup::Lineup;
use crate::track::Track;

/// In seconds.
const STEP: f64 = 1.0 / 240.0;
/// A longer gap between frames is not played out: the tab was hidden, or the machine asleep.
const LONGEST_FRAME: f64 = 0.5;
const CALM_AFTER_MS: Millis = 60_000;
/// Half a period of the hazard lights: at first, and after a minute.
const HAZARD_MS: [Millis; 2] = [450, 2000];
/// Cars this far outside the view are still simulated, so that they drive into it.
const MARGIN: f64 = 100.0;

/// In a browser it is the browser's own, which need not be downloaded.
pub fn sine(angle: f64) -> f64 {
    #[cfg(target_arch = "wasm32")]
    return js_sys::Math::sin(angle);
    #[cfg(not(target_arch = "wasm32"))]
    angle.sin()
}

/// When the picture will next change by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Frame,
    At(Millis),
    Never,
}

/// How the race is being looked at.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct View {
    pub top: f64,
    pub height: f64,
    /// The board is current, not the last one heard.
    pub is_live: bool,
    /// The user has asked for reduced motion.
    pub is_still: bool,
    /// Changes are not played out: nobody is looking, or the board has jumped.
    pub is_cut: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Race {
    cars: BTreeMap<String, Car>,
    pub mascot: Mascot,
    pub track: Track,
    pub view: View,
    /// Time that has passed and is less than a step.
    remainder: f64,
}

impl Race {
    pub fn follow(&mut self, board: &Board, lineup: &Lineup, view: View, now: Millis) {
        self.track = lineup.track;
        self.view = view;
        let lanes = lineup.by_id();
        let mut before = std::mem::take(&mut self.cars);
        for session in &board.sessions {
            let Some(lane) = lanes.get(session.id.as_str()) else {
                continue;
            };
            let known = before.remove(&session.id);
            // Only cars in or near the view exist, so the cost does not grow with the board.
            let is_leaving_view = known
                .as_ref()
                .is_some_and(|car| self.shows(car.ground.value));
            if !self.shows(lane.top) && !is_leaving_view {
                continue;
            }
            let is_new = known.is_none();
            let mut car = known.unwrap_or_else(|| Car::new(session));
            car.follow(session, lane, view.is_live);
            if is_new || view.is_cut {
                car.arrive();
            }
            if view.is_still || car.has_calmed(now) {
                car.pose_still();
            } else {
                car.is_still = false;
            }
            self.cars.insert(session.id.clone(), car);
        }
        self.mascot.take(Pose::of(board, now));
        if view.is_still || view.is_cut {
            self.mascot.arrive();
        }
    }

    fn shows(&self, y: f64) -> bool {
        (self.view.top - MARGIN..self.view.top + self.view.height + MARGIN).contains(&y)
    }

    pub fn cars(&self) -> impl Iterator<Item = &Car> {
        self.cars.values()
    }

    pub fn has_moving_cars(&self) -> bool {
        self.cars().any(Car::is_moving)
    }

    pub fn advance(&mut self, seconds: f64, now: Millis) -> Next {
        if self.view.is_still {
            return Next::Never;
        }
        if seconds > LONGEST_FRAME {
            self.cars.values_mut().for_each(Car::arrive);
            self.mascot.arrive();
        } else {
            // The nudge keeps rounding from losing a step at frame rates that divide the step rate.
            let steps = ((self.remainder + seconds) / STEP + 1e-6).floor();
            self.remainder += seconds - steps * STEP;
            (0..steps as u32).for_each(|_| self.step());
        }
        self.cars
            .values_mut()
            .filter(|car| !car.is_still && car.has_calmed(now))
            .for_each(Car::pose_still);

        let blink = self.mascot.blink(now);
        if self.has_moving_cars() || (self.view.is_live && self.mascot.is_moving()) {
            return Next::Frame;
        }
        let hazards = self
            .cars()
            .any(|car| car.mode == Mode::Waiting)
            .then_some((now / HAZARD_MS[1] + 1) * HAZARD_MS[1]);
        hazards
            .into_iter()
            .chain(blink.filter(|_| self.view.is_live))
            .min()
            .map_or(Next::Never, Next::At)
    }

    fn step(&mut self) {
        let length = self.track.finish - self.track.start;
        self.cars
            .values_mut()
            .filter(|car| car.is_moving())
            .for_each(|car| car.step(length));
        self.mascot.step();
    }

    pub fn are_hazards_lit(&self, car: &Car, now: Millis) -> bool {
        car.mode == Mode::Waiting
            && (self.view.is_still || now / HAZARD_MS[usize::from(car.is_still)] % 2 == 0)
    }
}

#[cfg(test)]
mod tests;
