//! The cars in view. The asphalt and its markings are the style sheet's, and cost nothing a frame.

use std::ops::Range;

use leptos::prelude::window;
use pitlane_shared::Millis;
use pitlane_web::sim::{Car, Mode, Race, sine};
use pitlane_web::strip;
use web_sys::HtmlCanvasElement;

use super::brush::Brush;
use super::sprites::{Finish, Part, Sprites};
use super::{AMBER, INK, effects};
use crate::browser::page;

pub struct TrackPainter {
    brush: Brush,
    sprites: Sprites,
    /// Where the canvas was last put: its left, top, width and height, and the pixel ratio.
    frame: [f64; 5],
    /// Device pixels to a design pixel.
    ratio: f64,
}

/// A car's nose and ground in device pixels, and its scale in them.
#[derive(Clone, Copy)]
struct Spot {
    x: f64,
    y: f64,
    scale: f64,
}

impl Spot {
    fn at(self, x: f64, y: f64) -> (f64, f64) {
        (
            self.x + (x * self.scale).round(),
            self.y + (y * self.scale).round(),
        )
    }
}

impl TrackPainter {
    pub fn new(canvas: HtmlCanvasElement) -> Option<Self> {
        Some(Self {
            brush: Brush::on(canvas)?,
            sprites: Sprites::default(),
            frame: [0.0; 5],
            ratio: 1.0,
        })
    }

    pub fn paint(&mut self, race: &Race, now: Millis) {
        let top = race.view.top.round();
        let height = race.view.height.floor();
        let is_in_view = |car: &&Car| {
            (top - 10.0..top + height + 70.0).contains(&car.ground.value) && car.opacity() > 0.0
        };
        let reaches = race.cars().filter(is_in_view).map(|car| reach(car, race));
        let drawn = reaches.reduce(|one, other| one.start.min(other.start)..one.end.max(other.end));
        let [last_left, _, last_width, ..] = self.frame;
        let strip = strip::covering(
            drawn.unwrap_or_default(),
            last_left..last_left + last_width,
            race.track.width.floor().max(0.0),
        );
        let left = strip.start;
        let width = strip.end - strip.start;
        let pixel_ratio = window().device_pixel_ratio();
        let frame = [left, top, width, height, pixel_ratio];
        // The canvas scrolls with the rows, so cars never lag behind them, and is then moved back into view.
        if std::mem::replace(&mut self.frame, frame) != frame {
            self.ratio = page::zoom() * pixel_ratio;
            for (property, pixels) in [
                ("margin-left", left),
                ("top", top),
                ("width", width),
                ("height", height),
            ] {
                let _ = self
                    .brush
                    .canvas
                    .style()
                    .set_property(property, &page::rem(pixels));
            }
        }
        self.brush.begin(width * self.ratio, height * self.ratio);
        let ratio = self.ratio;
        let spot = |car: &Car| {
            let nose = nose_of(car, race) - left;
            Spot {
                x: (nose * ratio).round(),
                y: ((car.ground.value - top) * ratio).round(),
                scale: car.scale * ratio,
            }
        };
        for car in race.cars().filter(is_in_view) {
            self.paint_car(car, spot(car), race, now);
        }
        self.brush.set_global_alpha(1.0);
    }

    fn paint_car(&mut self, car: &Car, spot: Spot, race: &Race, now: Millis) {
        let brush = &self.brush;
        let markings = &car.markings;
        let is_wrecked = car.mode == Mode::Wrecked;
        brush.set_global_alpha(car.opacity());
        let mut stamp = |part, (x, y), scale: f64, angle, pivot| {
            self.sprites.stamp(brush, part, (x, y), scale, angle, pivot)
        };
        let none = (0.0, 0.0);
        stamp(Part::Shadow, (spot.x, spot.y), spot.scale, 0.0, none);
        brush.place(spot.x, spot.y, spot.scale, 0.0);
        effects::marks(brush, car);
        for nose in race
            .track
            .escorts(car.fill.target, car.scale, markings.subagents)
        {
            let sway = sine(car.age * 1.7 + nose) * 4.0;
            stamp(
                Part::Escort(markings.livery),
                spot.at(nose + sway, 0.0),
                spot.scale * 0.44,
                0.0,
                none,
            );
        }
        let finish = match (is_wrecked, markings.is_fill_known) {
            (true, _) => Finish::Burnt,
            (_, true) => Finish::Painted,
            (_, false) => Finish::Hollow,
        };
        let body = (spot.x, spot.y + (car.heave.value + car.shake) * spot.scale);
        stamp(
            Part::Body(markings.livery, finish, markings.number),
            body,
            spot.scale,
            car.pitch.value,
            (-75.0, -12.0),
        );
        // On the jacks the wheels go up too, and a wreck has lost one.
        let lift = if car.pit_stop > 0.0 {
            car.heave.value.min(0.0)
        } else {
            0.0
        };
        for x in [-122.0, if is_wrecked { -200.0 } else { -33.0 }] {
            stamp(
                Part::wheel_at(car.wheel_angle),
                spot.at(x, lift - 13.0),
                spot.scale,
                0.0,
                none,
            );
        }
        if race.are_hazards_lit(car, now) {
            [(-9.0, -18.0), (-149.0, -23.0)]
                .into_iter()
                .for_each(|(x, y)| stamp(Part::Hazard, spot.at(x, y), spot.scale, 0.0, none));
        }
        brush.place(spot.x, spot.y, spot.scale, 0.0);
        effects::signs(brush, car);
        effects::particles(brush, &car.particles.live, car.opacity());
        if car.pit_stop > 0.0 {
            brush.colour(AMBER).pill(-136.0, -70.0, 122.0, 17.0, 8.5);
            brush
                .colour(INK)
                .font(700, 11, "center")
                .write("Pit stop: compacting", -75.0, -57.5);
        }
    }
}

fn nose_of(car: &Car, race: &Race) -> f64 {
    race.track.nose_at(car.fill.value) + car.overrun()
}

/// From the leftmost to the rightmost of all that is drawn for a car.
fn reach(car: &Car, race: &Race) -> Range<f64> {
    // These are in the car's own measures, from its nose.
    const SIGN_BEHIND: f64 = -215.0;
    const SKID_BEHIND: f64 = -300.0;
    const GLOW_AHEAD: f64 = 20.0;
    const ESCORT_LENGTH: f64 = 80.0;
    let tail = if car.mode == Mode::Wrecked {
        SKID_BEHIND
    } else {
        SIGN_BEHIND
    };
    let escorts = race
        .track
        .escorts(car.fill.target, car.scale, car.markings.subagents);
    let escorts = escorts.map(|nose| (nose - ESCORT_LENGTH, nose + GLOW_AHEAD));
    let particles = car
        .particles
        .live
        .iter()
        .map(|speck| (speck.x - 2.5 * speck.size, speck.x));
    let widen = |(left, right): (f64, f64), (from, to): (f64, f64)| (left.min(from), right.max(to));
    let (left, right) = escorts.chain(particles).fold((tail, GLOW_AHEAD), widen);
    let nose = nose_of(car, race);
    nose + left * car.scale..nose + right * car.scale
}
