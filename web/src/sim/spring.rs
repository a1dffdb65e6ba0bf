//! A damped spring, on the simulation's fixed step.

use super::STEP;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spring {
    pub value: f64,
    pub velocity: f64,
    pub target: f64,
    /// In radians a second.
    frequency: f64,
    /// 1 arrives without overshoot, and less bounces.
    damping: f64,
    /// Closer than this, it has arrived.
    precision: f64,
}

impl Spring {
    pub const fn new(frequency: f64, damping: f64, precision: f64) -> Self {
        Self {
            value: 0.0,
            velocity: 0.0,
            target: 0.0,
            frequency,
            damping,
            precision,
        }
    }

    /// Returns the acceleration.
    pub fn step(&mut self) -> f64 {
        let gap = self.target - self.value;
        if gap.abs() < self.precision && self.velocity.abs() < self.precision * self.frequency {
            self.snap();
            return 0.0;
        }
        let acceleration =
            self.frequency * (self.frequency * gap - 2.0 * self.damping * self.velocity);
        self.velocity += acceleration * STEP;
        self.value += self.velocity * STEP;
        acceleration
    }

    pub fn snap(&mut self) {
        self.value = self.target;
        self.velocity = 0.0;
    }

    pub fn is_at_rest(&self) -> bool {
        self.value == self.target && self.velocity == 0.0
    }
}
