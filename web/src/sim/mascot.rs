//! The mascot's poses, and the springs between them.

use fastrand::Rng;
use pitlane_shared::{Board, MascotState, Millis};

use super::spring::Spring;
use super::{CALM_AFTER_MS, STEP};

/// A finish takes over from work for so long.
const CELEBRATION_MS: Millis = 4000;
/// In seconds.
const BLINK: f64 = 0.16;
const WAKING: f64 = 0.9;
const DOZING_OFF: f64 = 3.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pose {
    #[default]
    Sleeping,
    Idle,
    Thinking,
    Working,
    NeedsYou,
    Error,
    Finished,
}

impl Pose {
    pub fn of(board: &Board, now: Millis) -> Self {
        let finished_at = board
            .sessions
            .iter()
            .filter(|session| session.is_done() && session.is_live())
            .map(|session| session.state_since)
            .max();
        let has_crash = board
            .sessions
            .iter()
            .any(|session| session.has_crashed() && session.is_unseen);
        let finished_at = finished_at.filter(|_| !has_crash);
        match board.mascot.state {
            MascotState::Sleeping => Self::Sleeping,
            MascotState::NeedsYou => Self::NeedsYou,
            MascotState::Error => Self::Error,
            MascotState::Idle if has_crash => Self::Error,
            MascotState::Idle if finished_at.is_some() => Self::Finished,
            _ if finished_at.is_some_and(|at| now - at < CELEBRATION_MS) => Self::Finished,
            MascotState::Working => Self::Working,
            MascotState::Thinking => Self::Thinking,
            MascotState::Idle => Self::Idle,
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Sleeping => "sleeping",
            Self::Idle => "idle",
            Self::Thinking => "thinking",
            Self::Working => "working",
            Self::NeedsYou => "needs you",
            Self::Error => "error",
            Self::Finished => "turn finished",
        }
    }

    /// The head's tilt in degrees, and how high each hand is from 0 to 1.
    fn stance(self) -> (f64, f64, f64) {
        match self {
            Self::Sleeping => (12.0, 0.0, 0.0),
            Self::Idle => (0.0, 0.0, 0.0),
            Self::Thinking => (-8.0, 0.0, 0.0),
            Self::Working => (0.0, 0.0, 0.55),
            Self::NeedsYou => (0.0, 0.0, 1.0),
            Self::Error => (6.0, 0.0, 0.0),
            Self::Finished => (0.0, 1.0, 1.0),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mascot {
    pub pose: Pose,
    pub tilt: Spring,
    pub left_hand: Spring,
    pub right_hand: Spring,
    /// How far off the ground.
    pub hop: Spring,
    /// The size of what it holds or thinks.
    pub prop: Spring,
    /// Seconds of motion in this pose.
    pub age: f64,
    is_waking: bool,
    blink: f64,
    next_blink_at: Millis,
    rng: Rng,
}

impl Default for Mascot {
    fn default() -> Self {
        let limb = Spring::new(13.0, 0.5, 0.004);
        let tilt = Spring::new(11.0, 0.4, 0.05);
        let hop = Spring::new(12.0, 0.45, 0.05);
        let mut mascot = Self {
            pose: Pose::Sleeping,
            tilt,
            left_hand: limb,
            right_hand: limb,
            hop,
            prop: limb,
            age: 0.0,
            is_waking: false,
            blink: 0.0,
            next_blink_at: 0,
            rng: Rng::with_seed(1),
        };
        mascot.aim();
        mascot.arrive();
        mascot
    }
}

impl Mascot {
    pub fn take(&mut self, pose: Pose) {
        let before = std::mem::replace(&mut self.pose, pose);
        if before != pose {
            self.age = 0.0;
            self.prop.value = 0.0;
            self.is_waking = before == Pose::Sleeping;
            if self.is_waking || matches!(pose, Pose::NeedsYou | Pose::Finished) {
                self.hop.velocity += 210.0;
            }
            self.aim();
        }
    }

    fn aim(&mut self) {
        // It stretches as it wakes.
        let stretch = (-6.0, 1.0, 1.0);
        let (tilt, left_hand, right_hand) = if self.is_waking {
            stretch
        } else {
            self.pose.stance()
        };
        self.tilt.target = tilt;
        self.left_hand.target = left_hand;
        self.right_hand.target = right_hand;
        self.prop.target = if self.is_waking { 0.0 } else { 1.0 };
    }

    fn springs(&mut self) -> [&mut Spring; 5] {
        [
            &mut self.tilt,
            &mut self.left_hand,
            &mut self.right_hand,
            &mut self.hop,
            &mut self.prop,
        ]
    }

    pub fn step(&mut self) {
        self.age += STEP;
        self.blink = (self.blink - STEP).max(0.0);
        if self.is_waking && self.age > WAKING {
            self.is_waking = false;
            self.aim();
        }
        self.springs()
            .into_iter()
            .for_each(|spring| _ = spring.step());
    }

    pub fn arrive(&mut self) {
        self.is_waking = false;
        self.blink = 0.0;
        self.aim();
        self.springs().into_iter().for_each(Spring::snap);
    }

    /// Starts a blink if one is due. Returns when the next is, unless its eyes do not blink in this pose.
    pub fn blink(&mut self, now: Millis) -> Option<Millis> {
        if now >= self.next_blink_at {
            self.blink = BLINK;
            self.next_blink_at = now + self.rng.i64(5000..11_000);
        }
        let has_open_eyes = !matches!(self.pose, Pose::Sleeping | Pose::Error | Pose::Finished);
        if !has_open_eyes {
            self.blink = 0.0;
        }
        has_open_eyes.then_some(self.next_blink_at)
    }

    /// From 0, shut, to 1.
    pub fn eyes_open(&self) -> f64 {
        let waking = if self.is_waking {
            (self.age / WAKING * 2.0).min(1.0)
        } else {
            1.0
        };
        waking * (2.0 * self.blink / BLINK - 1.0).abs()
    }

    /// How much its flag, wrench or thoughts move, from 0 to 1. They wind down, so that the page can rest.
    pub fn liveliness(&self) -> f64 {
        let lasts = match self.pose {
            Pose::Thinking | Pose::Working => return 1.0,
            Pose::Idle | Pose::Error => return 0.0,
            Pose::Sleeping => DOZING_OFF,
            Pose::Finished => CELEBRATION_MS as f64 / 1000.0,
            Pose::NeedsYou => CALM_AFTER_MS as f64 / 1000.0,
        };
        (lasts - self.age).clamp(0.0, 1.0)
    }

    pub fn is_moving(&mut self) -> bool {
        self.is_waking
            || self.blink > 0.0
            || self.liveliness() > 0.0
            || !self.springs().iter().all(|spring| spring.is_at_rest())
    }
}
