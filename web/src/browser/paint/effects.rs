//! What surrounds a car, in the car's own measures: particles, flags and signs. Each state has a shape
//! of its own here, so that none depends on colour.

use pitlane_web::sim::{Car, Kind, Mode, Particle};

use super::brush::Brush;
use super::{AMBER, INK, WHITE};

pub fn particles(brush: &Brush, particles: &[Particle], opacity: f64) {
    let mut last_kind = None;
    for &Particle {
        kind,
        x,
        y,
        dx,
        size,
        age,
        ..
    } in particles
    {
        let (colour, strength) = match kind {
            Kind::Puff => ("#c3ccda", 0.55),
            Kind::Exhaust => ("#c3ccda", 0.36),
            Kind::Soot => ("#05070a", 0.9),
            Kind::Smoke => ("#aab2c0", 0.5),
            Kind::Spark => ("#ffd36b", 1.3),
            Kind::Streak => ("#ffffff", 0.42),
            Kind::Debris => ("#c9d1de", 1.5),
        };
        if last_kind.replace(kind) != Some(kind) {
            brush.colour(colour);
        }
        brush.set_global_alpha((strength * (1.0 - age)).min(1.0) * opacity);
        match kind {
            Kind::Puff | Kind::Exhaust | Kind::Soot | Kind::Smoke => {
                brush.disc(x, y, size * (1.0 + 1.5 * age))
            }
            Kind::Spark => brush.fill_rect(x, y - size, dx.abs() * 0.04, size),
            Kind::Streak => brush.fill_rect(x - size, y, size, 1.4),
            Kind::Debris => brush.fill_rect(x, y - size, size, size),
        }
    }
    brush.set_global_alpha(opacity);
}

/// What lies on the ground under it.
pub fn marks(brush: &Brush, car: &Car) {
    if car.mode == Mode::Wrecked {
        brush.line(
            "M-122 0q-50 -5 -90 1t-80 -3M-128 4q-50 4 -90 -2t-60 2",
            "#05070ab0",
            3.0,
        );
    }
    if car.pit_stop > 0.0 {
        brush.line("M-166 -6v10h14M10 -6v10h-14", AMBER, 2.5);
        brush.line("M-146 0l5 -9l5 9M-12 0l5 -9l5 9", WHITE, 2.0);
    }
}

/// What it carries, or has put out.
pub fn signs(brush: &Brush, car: &Car) {
    match car.mode {
        Mode::Done => {
            brush.line("M-126 -31l5 -34", WHITE, 2.0);
            brush.within((-120.5, -65.0), 0.0, 1.0, || {
                brush.flag(
                    (30.0, 19.0),
                    1.2 + 1.8 * car.flag_wave(),
                    car.age * 11.0,
                    ["#e9edf4", "#151a23"],
                )
            });
        }
        Mode::Waiting => {
            brush.colour(INK).shape("M-192 -29l15 27h-30z");
            brush.line("M-192 -29l15 27h-30z", AMBER, 3.5);
            brush.line("M-192 -19v7m0 5v.1", WHITE, 2.6);
        }
        _ => {}
    }
}
