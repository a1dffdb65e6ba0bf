//! Runs the engine's probes. Each has a thread of its own, so that a terminal that does not answer
//! holds up no other session.

use std::collections::HashMap;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use pitlane_core::observation::{CarId, Observation, ProbeId};
use pitlane_core::probe::{Probe, Prober};
use pitlane_host::{System, clock};

use crate::hub::Hub;

/// A prompt comes soon after its call, and most are answered soon after that.
const EARLY_TIME: Duration = Duration::from_secs(15);
const EARLY_INTERVAL: Duration = Duration::from_millis(250);
const LATER_INTERVAL: Duration = Duration::from_secs(1);

pub struct Probes {
    system: &'static System,
    hub: Hub,
    /// A car's thread ends when its sender is dropped.
    threads: HashMap<CarId, Sender<(ProbeId, Probe)>>,
}

impl Probes {
    pub fn new(system: &'static System, hub: Hub) -> Self {
        Self {
            system,
            hub,
            threads: HashMap::new(),
        }
    }

    /// Replaces a car's probe. `None` ends it.
    pub fn set(&mut self, id: ProbeId, probe: Option<Probe>) {
        let Some(probe) = probe else {
            self.threads.remove(&id.car);
            return;
        };
        let thread = self.threads.entry(id.car).or_insert_with(|| {
            let (sender, probes) = mpsc::channel();
            let system = self.system;
            let hub = self.hub.clone();
            std::thread::spawn(move || run(&probes, system, &hub));
            sender
        });
        let _ = thread.send((id, probe));
    }
}

fn run(probes: &Receiver<(ProbeId, Probe)>, system: &System, hub: &Hub) {
    let mut next = probes.recv().ok();
    while let Some(first) = next {
        let (id, probe) = probes.try_iter().last().unwrap_or(first);
        next = repeat_until_replaced(id, probe, probes, system, hub);
    }
}

/// Returns the probe that replaces it, if there is one.
fn repeat_until_replaced(
    id: ProbeId,
    probe: Probe,
    probes: &Receiver<(ProbeId, Probe)>,
    system: &System,
    hub: &Hub,
) -> Option<(ProbeId, Probe)> {
    let began = Instant::now();
    // With no request open, the first look can wait: most calls are over before it is due.
    let mut pause = if probe.has_request {
        Duration::ZERO
    } else {
        EARLY_INTERVAL
    };
    let mut prober = Prober::new(probe);
    let mut reported = None;
    loop {
        match probes.recv_timeout(pause) {
            Ok(next) => return Some(next),
            Err(RecvTimeoutError::Disconnected) => return None,
            Err(RecvTimeoutError::Timeout) => {}
        }
        let findings = prober.look(system, clock::now());
        if reported.as_ref() != Some(&findings) {
            reported = Some(findings.clone());
            hub.observe(vec![Observation::Probed(id, findings)]);
        }
        pause = if began.elapsed() < EARLY_TIME {
            EARLY_INTERVAL
        } else {
            LATER_INTERVAL
        };
    }
}
