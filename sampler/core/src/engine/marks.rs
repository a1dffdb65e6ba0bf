//! What a car remembers that no file of its agent's could tell again. It is saved with the board.

use pitlane_shared::{Exit, Millis};
use serde::{Deserialize, Serialize};

use super::judge::Judgement;
use super::resume::Resume;
use crate::spending::Spent;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Marks {
    pub judgement: Judgement,
    pub since: Millis,
    /// When its process started, or else when it was first seen.
    pub started_at: Millis,
    /// The commit that was checked out then.
    pub base_commit: Option<String>,
    /// No command of its is older than this.
    pub first_turn_at: Option<Millis>,
    pub ports_left_open: Vec<u16>,
    pub is_unseen: bool,
    pub is_muted: bool,
    pub is_failure_dismissed: bool,
    pub compactions: u32,
    /// How long its last turn ran.
    pub turn_ms: Option<Millis>,
    /// When the turn began whose end is yet to be announced.
    pub turn_started_at: Option<Millis>,
    pub ending: Option<Ending>,
    pub is_closed_mid_turn: bool,
    pub resume: Resume,
    pub spent: Spent,
    /// Set once its process has moved on to another session, as at `/clear`.
    pub carried_over: Option<CarriedOver>,
    /// The program that showed it has gone, so it ends when its turn does.
    pub(super) is_abandoned: bool,
    /// Its user dismissed its wait, so it is off the board only until its turn moves on.
    pub(super) is_wait_dismissed: bool,
    pub(super) has_worked: bool,
    /// When it last came to rest, out of any turn.
    pub rested_at: Millis,
    /// The tool call that `since` counts from.
    pub(super) timed_call: Option<String>,
}

/// What stays the same in a process's next session, whose log does not tell it before a reply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CarriedOver {
    pub model: Option<String>,
    pub window: Option<u64>,
    pub assumed_window: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub exit: Exit,
    /// `None` keeps it on the board until it is dismissed.
    pub leaves_at: Option<Millis>,
    /// False while the process lives, so that a new prompt can bring the car back.
    pub is_final: bool,
}

impl Marks {
    pub fn shift(&mut self, by: Millis) {
        let leaves_at = self
            .ending
            .as_mut()
            .and_then(|ending| ending.leaves_at.as_mut());
        let times = [
            Some(&mut self.since),
            Some(&mut self.rested_at),
            Some(&mut self.started_at),
            self.first_turn_at.as_mut(),
            self.turn_started_at.as_mut(),
            leaves_at,
        ];
        for time in times.into_iter().flatten() {
            *time += by;
        }
    }
}
