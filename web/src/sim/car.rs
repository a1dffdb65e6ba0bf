//! One car: its session's state becomes a mode, and each step moves it as that mode asks.

use fastrand::Rng;
use pitlane_shared::{Exit, Livery, Millis, Pace, Session, State, activity};

use super::particles::{Kind, Particles};
use super::spring::Spring;
use super::{CALM_AFTER_MS, STEP, sine};
use crate::lineup::{self, Lane};
use crate::track;

const CHURNING_WHEEL_SPEED: f64 = 1.2;
const CHURNING_PUFFS: f64 = 3.0;
/// In seconds.
const FLAG_WAVE: f64 = 4.0;
const PIT_STOP: f64 = 3.0;
const ROLL_OFF: f64 = 2.5;
/// How much motion is played ahead to compose a still picture.
const STILL_LEAD: f64 = 1.4;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mode {
    #[default]
    Parked,
    Done,
    Churning,
    /// From 0 to 1, by the byte rate.
    Streaming(f64),
    Coasting,
    Tool,
    Waiting,
    Stalled,
    Broken,
    Leaving,
    Wrecked,
    /// Its state is only the last one known.
    Unreachable,
}

impl Mode {
    fn of(session: &Session) -> Self {
        match (session.state, session.pace) {
            _ if session.is_unreachable => Self::Unreachable,
            (State::Idle, _) if session.is_asking => Self::Waiting,
            (State::Idle, _) if session.is_unseen => Self::Done,
            (State::Idle, _) => Self::Parked,
            (State::Thinking | State::Tool, _) if session.has_activity(activity::SUSPENDED) => {
                Self::Parked
            }
            (State::Thinking, _) if session.is_stalled => Self::Stalled,
            (State::Thinking, Some(Pace::Revving)) => Self::Churning,
            // From 64 bytes a second to 16 kB, on a logarithmic scale.
            (State::Thinking, Some(Pace::Streaming)) => Self::Streaming(
                (f64::from(session.byte_rate.unwrap_or(0).max(64).ilog2()) - 6.0).min(8.0) / 8.0,
            ),
            (State::Thinking, Some(Pace::Coasting)) => Self::Coasting,
            (State::Thinking, _) => Self::Streaming(0.4),
            (State::Tool, _) => Self::Tool,
            (State::NeedsYou, _) => Self::Waiting,
            (State::Error, _) => Self::Broken,
            (State::Ended, _) if session.exit == Some(Exit::Crashed) => Self::Wrecked,
            (State::Ended, _) if lineup::is_in_pits(session) => Self::Parked,
            (State::Ended, _) => Self::Leaving,
        }
    }

    /// In radians a second.
    fn wheel_speed(self) -> f64 {
        match self {
            Self::Churning => CHURNING_WHEEL_SPEED,
            Self::Streaming(rate) => 9.0 + 17.0 * rate,
            Self::Tool => 11.0,
            Self::Coasting => 4.0,
            _ => 0.0,
        }
    }
}

/// What sets a car apart from others in its mode.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Markings {
    pub livery: Livery,
    pub number: u32,
    pub is_fill_known: bool,
    pub subagents: u32,
    pub is_in_pits: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Car {
    pub mode: Mode,
    pub markings: Markings,
    /// The nose, as a share of the track.
    pub fill: Spring,
    /// The ground under it.
    pub ground: Spring,
    pub scale: f64,
    /// The body on its suspension: how far down, and how many radians nose down.
    pub heave: Spring,
    pub pitch: Spring,
    pub shake: f64,
    pub wheel_angle: f64,
    wheel_speed: Spring,
    pub particles: Particles,
    /// Seconds in this mode.
    pub age: f64,
    /// Seconds left of a pit stop.
    pub pit_stop: f64,
    /// It is a still picture of its mode, and takes no steps.
    pub is_still: bool,
    since: Millis,
    compactions: u32,
    rng: Rng,
}

impl Car {
    pub fn new(session: &Session) -> Self {
        Self {
            mode: Mode::Parked,
            markings: Markings::default(),
            fill: Spring::new(3.2, 0.9, 0.0002),
            ground: Spring::new(9.0, 1.0, 0.2),
            scale: 1.0,
            heave: Spring::new(15.0, 0.38, 0.03),
            pitch: Spring::new(13.0, 0.5, 0.0004),
            shake: 0.0,
            wheel_angle: 0.0,
            wheel_speed: Spring::new(5.0, 1.0, 0.03),
            particles: Particles::default(),
            age: 0.0,
            pit_stop: 0.0,
            is_still: false,
            since: 0,
            compactions: session.compactions,
            rng: Rng::with_seed(session.number.into()),
        }
    }

    pub fn follow(&mut self, session: &Session, lane: &Lane, is_live: bool) {
        let mode = if is_live {
            Mode::of(session)
        } else {
            Mode::Unreachable
        };
        if std::mem::discriminant(&mode) != std::mem::discriminant(&self.mode) {
            self.begin(mode);
        }
        if std::mem::replace(&mut self.compactions, session.compactions) < session.compactions {
            self.pit_stop = PIT_STOP;
        }
        self.mode = mode;
        self.since = session.state_since;
        self.scale = lane.car_scale;
        self.fill.target = track::place_of(session.fill().unwrap_or(0.0));
        self.ground.target =
            lane.top + lane.height - (14.0 * lane.car_scale * lane.car_scale).round();
        self.markings = Markings {
            livery: session.livery,
            number: session.number,
            is_fill_known: session.fill().is_some(),
            subagents: session.subagents,
            is_in_pits: lane.is_in_pits,
        };
    }

    fn begin(&mut self, mode: Mode) {
        if std::mem::take(&mut self.is_still) {
            self.particles = Particles::default();
        }
        self.age = 0.0;
        match mode {
            Mode::Churning => self.heave.velocity -= 110.0,
            Mode::Wrecked => {
                self.heave.velocity -= 170.0;
                (0..16).for_each(|_| self.particles.emit(Kind::Debris, 1.0, &mut self.rng));
            }
            _ => {}
        }
    }

    /// `track_length` turns shares of the track into pixels.
    pub fn step(&mut self, track_length: f64) {
        const WHEEL_RADIUS: f64 = 13.0;
        self.age += STEP;
        self.pit_stop = (self.pit_stop - STEP).max(0.0);
        self.ground.step();
        self.wheel_speed.target = if self.mode == Mode::Leaving {
            14.0 * self.opacity()
        } else {
            self.mode.wheel_speed()
        };
        self.wheel_speed.step();
        let acceleration = self.fill.step() * track_length
            + (self.wheel_speed.target - self.wheel_speed.value) * 45.0;
        let rolling = self.fill.velocity * track_length / WHEEL_RADIUS;
        self.wheel_angle =
            (self.wheel_angle + (self.wheel_speed.value + rolling) * STEP) % std::f64::consts::TAU;

        // It squats as it pulls away, and dives as it brakes.
        let (droop, sag) = match self.mode {
            Mode::Wrecked => (0.085, 4.0),
            Mode::Broken => (0.02, 1.5),
            _ => (0.0, 0.0),
        };
        let is_jacked_up = (0.4..1.6).contains(&self.pit_stop);
        self.pitch.target = droop - (acceleration / 16_000.0).clamp(-0.045, 0.045);
        self.heave.target = if is_jacked_up { -7.0 } else { sag };
        self.pitch.step();
        self.heave.step();
        self.work_engine();
        self.particles.step();
    }

    fn work_engine(&mut self) {
        let particles = &mut self.particles;
        let rng = &mut self.rng;
        let tremor = |hertz: f64, size: f64| sine(self.age * hertz * std::f64::consts::TAU) * size;
        self.shake = 0.0;
        match self.mode {
            Mode::Churning => {
                self.shake = tremor(11.0, 0.7);
                particles.flow(Kind::Puff, CHURNING_PUFFS, 0.0, rng);
            }
            Mode::Streaming(rate) => {
                self.shake = tremor(2.3, 0.45);
                particles.flow(Kind::Exhaust, 7.0 + 9.0 * rate, rate, rng);
                particles.flow(Kind::Streak, 4.0 + 12.0 * rate, rate, rng);
            }
            Mode::Tool => {
                self.shake = tremor(3.1, 0.4);
                particles.flow(Kind::Spark, 34.0, 1.0, rng);
                particles.flow(Kind::Exhaust, 5.0, 0.0, rng);
            }
            // It coughs about once a second, with no rhythm.
            Mode::Stalled if rng.f64() < 1.3 * STEP || self.age == STEP => {
                self.heave.velocity -= 45.0;
                self.pitch.velocity += 0.35;
                self.wheel_speed.velocity += 25.0;
                (0..3).for_each(|_| particles.emit(Kind::Soot, 0.0, rng));
            }
            Mode::Broken | Mode::Wrecked => particles.flow(Kind::Smoke, 6.0, 0.0, rng),
            _ => {}
        }
    }

    /// Puts the car where it is going, with nothing left to play out.
    pub fn arrive(&mut self) {
        self.fill.snap();
        self.ground.snap();
        self.pit_stop = 0.0;
        self.age = self.age.max(FLAG_WAVE);
        self.particles
            .live
            .retain(|particle| particle.kind != Kind::Debris);
    }

    /// Becomes a picture that still tells its mode: puffs, sparks or smoke hang where they were.
    pub fn pose_still(&mut self) {
        self.arrive();
        if !std::mem::replace(&mut self.is_still, true) {
            if self.particles.live.is_empty() {
                (0..(STILL_LEAD / STEP) as u32).for_each(|_| self.step(0.0));
            }
            if self.mode == Mode::Stalled {
                (0..4).for_each(|_| self.particles.emit(Kind::Soot, 0.0, &mut self.rng));
                (0..100).for_each(|_| self.particles.step());
            }
            [&mut self.heave, &mut self.pitch, &mut self.wheel_speed]
                .into_iter()
                .for_each(Spring::snap);
            self.shake = 0.0;
        }
    }

    /// Trouble may last all night, so after a minute it stops asking for frames.
    pub fn has_calmed(&self, now: Millis) -> bool {
        let has_arrived = self.fill.is_at_rest() && self.ground.is_at_rest();
        matches!(self.mode, Mode::Waiting | Mode::Broken | Mode::Wrecked)
            && now - self.since >= CALM_AFTER_MS
            && has_arrived
    }

    pub fn is_moving(&self) -> bool {
        let has_motion = match self.mode {
            Mode::Parked | Mode::Unreachable => false,
            Mode::Done => self.age < FLAG_WAVE,
            Mode::Leaving => self.age < ROLL_OFF,
            _ => true,
        };
        let springs = [
            &self.fill,
            &self.ground,
            &self.heave,
            &self.pitch,
            &self.wheel_speed,
        ];
        !self.is_still
            && (has_motion
                || self.pit_stop > 0.0
                || !self.particles.live.is_empty()
                || !springs.iter().all(|spring| spring.is_at_rest()))
    }

    /// How far it has rolled on past its place, in pixels.
    pub fn overrun(&self) -> f64 {
        if self.mode == Mode::Leaving && !self.is_still {
            70.0 * self.age.min(ROLL_OFF).powi(2)
        } else {
            0.0
        }
    }

    pub fn opacity(&self) -> f64 {
        match self.mode {
            Mode::Leaving if !self.is_still => (1.0 - self.age / ROLL_OFF).max(0.0),
            Mode::Leaving | Mode::Unreachable => 0.3,
            Mode::Parked if self.markings.is_in_pits => 0.62,
            _ => 1.0,
        }
    }

    /// How hard the chequered flag waves, from 0 to 1.
    pub fn flag_wave(&self) -> f64 {
        (1.0 - self.age / FLAG_WAVE).max(0.0)
    }
}
