//! Exhaust, sparks, smoke and speed lines. Positions are from the car's nose and the ground, at scale 1.

use fastrand::Rng;

use super::STEP;

/// A car's pool. When it is full, nothing more is emitted until something has faded.
pub const POOL: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Puff,
    /// Thrown back at speed.
    Exhaust,
    Soot,
    Smoke,
    Spark,
    Streak,
    Debris,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Particle {
    pub kind: Kind,
    pub x: f64,
    pub y: f64,
    pub dx: f64,
    pub dy: f64,
    pub size: f64,
    /// From 0 at its birth to 1.
    pub age: f64,
    life: f64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Particles {
    pub live: Vec<Particle>,
    /// The fraction of a particle that is owed of each kind, so that rates are by time and not by frame.
    owed: [f64; 7],
}

impl Particles {
    /// Emits so many a second. `force`, from 0 to 1, is how hard.
    pub fn flow(&mut self, kind: Kind, per_second: f64, force: f64, rng: &mut Rng) {
        let owed = &mut self.owed[kind as usize];
        *owed += per_second * STEP;
        if *owed >= 1.0 {
            *owed -= 1.0;
            self.emit(kind, force, rng);
        }
    }

    pub fn emit(&mut self, kind: Kind, force: f64, rng: &mut Rng) {
        let mut within = |low: f64, high: f64| low + (high - low) * rng.f64();
        let (x, y, dx, dy, size, life) = match kind {
            Kind::Puff => (
                -154.0,
                -13.0,
                within(-34.0, -22.0),
                within(-14.0, -7.0),
                within(4.5, 6.0),
                1.15,
            ),
            Kind::Exhaust => (
                -154.0,
                -14.0,
                within(-110.0, -80.0) * (1.0 + force),
                within(-20.0, -2.0),
                within(3.0, 4.2),
                0.62,
            ),
            Kind::Soot => (
                -154.0,
                -13.0,
                within(-46.0, -16.0),
                within(-22.0, -4.0),
                within(3.0, 6.0),
                1.0,
            ),
            Kind::Smoke => (
                within(-44.0, -32.0),
                -33.0,
                within(-30.0, -12.0),
                within(-22.0, -13.0),
                within(3.5, 5.5),
                1.7,
            ),
            Kind::Spark => (
                within(-146.0, -134.0),
                -4.0,
                within(-270.0, -110.0),
                within(-85.0, -10.0),
                within(1.3, 2.2),
                within(0.25, 0.5),
            ),
            Kind::Streak => (
                within(-175.0, -160.0),
                within(-46.0, -8.0),
                -260.0 - 260.0 * force,
                0.0,
                within(22.0, 40.0) + 40.0 * force,
                0.38,
            ),
            Kind::Debris => (
                within(-60.0, -10.0),
                -18.0,
                within(-150.0, 130.0),
                within(-150.0, -50.0),
                within(2.0, 4.5),
                0.9,
            ),
        };
        if self.live.len() < POOL {
            self.live.push(Particle {
                kind,
                x,
                y,
                dx,
                dy,
                size,
                age: 0.0,
                life,
            });
        }
    }

    pub fn step(&mut self) {
        const GRAVITY: f64 = 380.0;
        self.live.retain_mut(|particle| {
            if matches!(particle.kind, Kind::Spark | Kind::Debris) {
                particle.dy = if particle.y >= 0.0 {
                    -particle.dy.abs() * 0.4
                } else {
                    particle.dy + GRAVITY * STEP
                };
            }
            particle.x += particle.dx * STEP;
            particle.y += particle.dy * STEP;
            particle.age += STEP / particle.life;
            particle.age < 1.0
        });
    }
}
