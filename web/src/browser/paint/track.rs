//! The cars in view. The asphalt and its markings are the style sheet's, and cost nothing a frame.

use leptos::prelude::window;
use pitlane_shared::Millis;
use pitlane_web::lineup::CAR_LENGTH;
use pitlane_web::sim::{Car, Mode, Race};
use web_sys::HtmlCanvasElement;

use super::brush::Brush;
use super::sprites::{Finish, Part, Sprites};
use super::{AMBER, GREEN, INK, MUTED, WHITE, effects};
use crate::browser::page;

const MOST_ESCORTS: u32 = 4;
/// The room that the figures beside a car need.
const LABEL_WIDTH: f64 = 84.0;
/// Smaller cars get one line of figures.
const SMALL: f64 = 0.58;
const PALE_RED: &str = "#ff9494";

pub struct TrackPainter {
    brush: Brush,
    sprites: Sprites,
    /// Where the canvas was last put: its top, width and height, and the pixel ratio.
    frame: [f64; 4],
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
            frame: [0.0; 4],
            ratio: 1.0,
        })
    }

    pub fn paint(&mut self, race: &Race, now: Millis) {
        let (top, width, height) = (
            race.view.top.round(),
            race.track.width.floor(),
            race.view.height.floor(),
        );
        let frame = [top, width, height, window().device_pixel_ratio()];
        // The canvas scrolls with the rows, so cars never lag behind them, and is then moved back into view.
        if std::mem::replace(&mut self.frame, frame) != frame {
            self.ratio = page::zoom() * frame[3];
            for (property, pixels) in [("top", top), ("width", width), ("height", height)] {
                let _ = self
                    .brush
                    .canvas
                    .style()
                    .set_property(property, &page::rem(pixels));
            }
        }
        self.brush.begin(width * self.ratio, height * self.ratio);
        let spot = |car: &Car| {
            let nose = race.track.nose_at(car.fill.value) + car.overrun();
            Spot {
                x: (nose * self.ratio).round(),
                y: ((car.ground.value - top) * self.ratio).round(),
                scale: car.scale * self.ratio,
            }
        };
        let is_in_view = |car: &&Car| {
            (top - 10.0..top + height + 70.0).contains(&car.ground.value) && car.opacity() > 0.0
        };
        let cars: Vec<(&Car, Spot)> = race
            .cars()
            .filter(is_in_view)
            .map(|car| (car, spot(car)))
            .collect();
        for &(car, spot) in &cars {
            self.paint_car(car, spot, race, now);
        }
        self.brush.place(0.0, 0.0, self.ratio, 0.0);
        self.paint_figures(&cars, race);
        self.brush.set_global_alpha(1.0);
    }

    fn paint_car(&mut self, car: &Car, spot: Spot, race: &Race, now: Millis) {
        let (brush, markings, is_wrecked) = (&self.brush, &car.markings, car.mode == Mode::Wrecked);
        brush.set_global_alpha(car.opacity());
        brush.place(spot.x, spot.y, spot.scale, 0.0);
        let travelled = car.fill.value * (race.track.finish - race.track.start) / car.scale;
        if travelled > CAR_LENGTH && !markings.is_in_pits {
            brush.colour("#ffffff0b").fill_rect(
                -travelled,
                -26.0,
                travelled - CAR_LENGTH + 20.0,
                20.0,
            );
        }
        effects::marks(brush, car);

        let mut stamp = |part, (x, y), scale: f64, angle, pivot| {
            self.sprites.stamp(brush, part, (x, y), scale, angle, pivot)
        };
        let none = (0.0, 0.0);
        for place in 0..markings.subagents.min(MOST_ESCORTS) {
            let sway = (car.age * 1.7 + f64::from(place) * 2.1).sin() * 5.0;
            stamp(
                Part::Escort(markings.agent),
                spot.at(-236.0 - 80.0 * f64::from(place) + sway, 0.0),
                spot.scale * 0.44,
                0.0,
                none,
            );
        }
        if car.mode.is_driving() {
            stamp(Part::Beam, spot.at(-4.0, -17.0), spot.scale, 0.0, none);
        }
        let finish = match (is_wrecked, markings.is_fill_known) {
            (true, _) => Finish::Burnt,
            (_, true) => Finish::Painted,
            (_, false) => Finish::Hollow,
        };
        let body = (spot.x, spot.y + (car.heave.value + car.shake) * spot.scale);
        stamp(
            Part::Body(markings.agent, finish, markings.number),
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
                Part::Wheel,
                spot.at(x, lift - 13.0),
                spot.scale,
                car.wheel_angle,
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
    }

    /// One font at a time, since changing it is slow.
    fn paint_figures(&self, cars: &[(&Car, Spot)], race: &Race) {
        let brush = &self.brush;
        // Ahead of the nose, or behind the tail where the track runs out.
        let anchor = |car: &Car, spot: Spot| {
            let (nose, width) = (
                spot.x / self.ratio,
                LABEL_WIDTH + if car.scale < SMALL { 40.0 } else { 0.0 },
            );
            let is_ahead =
                nose + 14.0 + width < race.track.finish + 16.0 || car.mode == Mode::Leaving;
            brush.set_global_alpha(if car.mode == Mode::Leaving {
                car.opacity()
            } else {
                1.0
            });
            (
                if is_ahead {
                    nose + 14.0
                } else {
                    (nose - (CAR_LENGTH + 50.0) * car.scale - width).max(4.0)
                },
                spot.y / self.ratio,
            )
        };
        brush.font(700, 15, "left");
        for &(car, spot) in cars {
            let (x, ground) = anchor(car, spot);
            let colour = match car.mode {
                _ if car.markings.is_nearly_full => PALE_RED,
                Mode::Parked | Mode::Unreachable => MUTED,
                _ => WHITE,
            };
            brush.colour(colour).write(
                &car.markings.percent,
                x,
                if car.scale < SMALL {
                    ground - 6.0
                } else {
                    ground - 20.0 * car.scale - 8.0
                },
            );
        }
        brush.font(400, 12, "left").colour(MUTED);
        for &(car, spot) in cars {
            let (x, ground) = anchor(car, spot);
            let beside = if car.markings.is_fill_known {
                42.0
            } else {
                16.0
            };
            let (x, y) = if car.scale < SMALL {
                (x + beside, ground - 6.0)
            } else {
                (x, ground - 20.0 * car.scale + 8.0)
            };
            brush.write(&car.markings.context, x, y);
        }
        brush.font(700, 11, "center");
        for &(car, spot) in cars
            .iter()
            .filter(|(car, _)| car.scale > SMALL && race.track.tower > 0.0)
        {
            let (tag, colour) = match &car.markings.tag {
                _ if car.pit_stop > 0.0 => ("Pit stop: compacting", AMBER),
                Some(tag) => (
                    tag.as_str(),
                    if car.mode == Mode::Broken {
                        PALE_RED
                    } else {
                        GREEN
                    },
                ),
                None => continue,
            };
            // Above the tail, where the body is low and no smoke rises.
            let half = brush.width_of(tag) / 2.0 + 7.0;
            let (x, y) = (
                (spot.x / self.ratio - 166.0 * car.scale - half).max(half + 4.0),
                spot.y / self.ratio - 44.0 * car.scale - 11.0,
            );
            brush.set_global_alpha(1.0);
            brush
                .colour(colour)
                .pill(x - half, y, 2.0 * half, 17.0, 8.5);
            brush.colour(INK).write(tag, x, y + 12.5);
        }
    }
}
