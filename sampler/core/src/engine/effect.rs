//! What comes out of the engine.

use std::sync::Arc;

use pitlane_shared::{Delta, Millis, Session};

use crate::checkout::CheckoutQuery;
use crate::jobs::JobSearch;
use crate::observation::{CarId, ProbeId};
use crate::probe::Probe;
use crate::process::{Cadence, Process, ProcessId};
use crate::session::LogRef;
use crate::spending::Spending;

#[derive(Debug, Default)]
pub struct Step {
    pub delta: Option<Delta>,
    pub effects: Vec<Effect>,
    /// When to step again if nothing is observed first.
    pub deadline: Option<Millis>,
}

/// Whether to report that the user has been at a car's terminal.
#[derive(Clone, Debug, PartialEq)]
pub enum Awaited {
    At {
        terminal: Arc<Process>,
        done_at: Millis,
    },
    /// It has exited, which is most often its user's doing.
    OnceMore,
    NoLonger,
}

/// For the history: a session has changed. Privacy hides nothing here.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub session: Arc<Session>,
    pub log: Option<LogRef>,
    /// It has entered a state or another log. If not, only its calls or its subagents have changed.
    pub is_new_state: bool,
    /// That of all the calls in its own log. `None` until the whole log has been read.
    pub spending: Option<Spending>,
}

/// How soon a change must be saved, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Saving {
    /// The logs could tell it again.
    Later,
    Urgent,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// `None` stops the sampling.
    Sample(ProcessId, Option<Cadence>),
    /// It replaces the car's last probe. `None` ends that.
    Probe(ProbeId, Option<Probe>),
    /// `None` ends the following of a car's checkout.
    ReadCheckout(CarId, Option<CheckoutQuery>),
    /// Report the ports that an ended car has left open, until there are none. `None` ends that.
    WatchPorts(CarId, Option<JobSearch>),
    AwaitVisit(CarId, Awaited),
    Record(Record),
    /// For other hosts: a session of this one, by its id. `None` if it has left.
    Publish(String, Option<Arc<Session>>),
    /// The standing alerts have changed, or the settings that decide on them.
    AlertsChanged,
    /// What a restart must keep has changed. Unless it `is_urgent`, the logs could tell it again.
    Save {
        is_urgent: bool,
    },
}
