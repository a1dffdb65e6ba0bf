//! How far an alert has got on its way to the user. It is saved with the board.

use std::collections::BTreeSet;

use pitlane_shared::Millis;
use serde::{Deserialize, Serialize};

/// Ids count up from 1 and are never used again, even after a restart.
pub type AlertId = u64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Delivery {
    pub stage: Stage,
    pub pushed: BTreeSet<PushTarget>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    #[default]
    Owed,
    /// Still owed, but the user had its terminal in front of them.
    Watched,
    Told(Told),
    /// It is not wanted, or the user has seen it happen.
    Waived,
}

/// The bell has been rung, and the dashboard has the alert.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Told {
    pub at: Millis,
    /// The id of the first alert in its notification.
    pub banner: AlertId,
    pub reached_desktop: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum PushTarget {
    Ntfy,
    Webhook,
}

/// What an outlet reports.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    Reached(Stage),
    Pushed(PushTarget),
}

impl Delivery {
    pub fn note(&mut self, progress: Progress) {
        match progress {
            Progress::Reached(stage) => self.stage = stage,
            Progress::Pushed(target) => {
                self.pushed.insert(target);
            }
        }
    }

    pub fn told(&self) -> Option<Told> {
        match self.stage {
            Stage::Told(told) => Some(told),
            _ => None,
        }
    }

    pub fn is_untold(&self) -> bool {
        matches!(self.stage, Stage::Owed | Stage::Watched)
    }
}

impl PushTarget {
    pub const ALL: [Self; 2] = [Self::Ntfy, Self::Webhook];

    pub fn title(self) -> &'static str {
        match self {
            Self::Ntfy => "ntfy",
            Self::Webhook => "the webhook",
        }
    }
}
