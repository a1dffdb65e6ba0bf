//! What one join leaves for the next.

use std::collections::{HashMap, HashSet};

use pitlane_shared::Millis;

use crate::process::ProcessId;
use crate::session::LogRef;
use crate::source::LogHead;
use crate::tracker::pairing::Links;

/// The guesses of the last join, which stand until the facts speak against them.
#[derive(Clone, Debug, Default)]
pub struct Guesses {
    pub links: Links,
    /// By the process whose claim is outdated.
    pub replacements: HashMap<ProcessId, Replacement>,
    /// When each program stopped showing a daemon's thread, or `None` while it still does. One that
    /// dies with its daemon is no new session.
    pub viewed_at: HashMap<ProcessId, Option<Millis>>,
    /// The programs that take over their launcher's car, and so need no probation.
    pub heirs: HashSet<ProcessId>,
}

#[derive(Clone, Debug)]
pub struct Replacement {
    /// The log that the claim names.
    pub claimed: Option<LogRef>,
    /// The one that is being written.
    pub head: LogHead,
}
