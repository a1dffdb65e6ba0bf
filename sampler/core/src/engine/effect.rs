//! What comes out of the engine.

use std::sync::Arc;

use pitlane_shared::{Delta, Millis, Session};

use crate::observation::ProbeId;
use crate::probe::Probe;
use crate::process::{Cadence, ProcessId};
use crate::session::LogRef;

#[derive(Debug, Default)]
pub struct Step {
    pub delta: Option<Delta>,
    pub effects: Vec<Effect>,
    /// When to step again if nothing is observed first.
    pub deadline: Option<Millis>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// `None` stops the sampling.
    Sample(ProcessId, Option<Cadence>),
    /// It replaces the car's last probe. `None` ends that.
    Probe(ProbeId, Option<Probe>),
    /// A session has entered a state or another log. Privacy hides nothing here.
    Record(Arc<Session>, Option<LogRef>),
    /// For other hosts: a session of this one, by its id. `None` if it has left.
    Publish(String, Option<Arc<Session>>),
    /// The standing alerts have changed, or the settings that decide on them.
    AlertsChanged,
    /// What a restart must keep has changed. Unless it `is_urgent`, the logs could tell it again.
    Save { is_urgent: bool },
}
