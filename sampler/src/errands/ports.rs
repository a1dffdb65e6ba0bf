//! Watches for servers that have outlived their agents.

use std::collections::HashMap;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use pitlane_core::jobs::{JobSearch, ports_of};
use pitlane_core::observation::{CarId, Observation};
use pitlane_host::System;

use crate::hub::Hub;

/// What goes down with its agent takes a moment to.
const FIRST_LOOK_AFTER: Duration = Duration::from_secs(2);
/// How often a server that has outlived its agent is looked for again.
const INTERVAL: Duration = Duration::from_secs(10);

pub struct Ports {
    system: &'static System,
    hub: Hub,
    /// A car's thread ends when its sender is dropped.
    threads: HashMap<CarId, Sender<()>>,
}

impl Ports {
    pub fn new(system: &'static System, hub: Hub) -> Self {
        Self {
            system,
            hub,
            threads: HashMap::new(),
        }
    }

    /// `None` ends the watch.
    pub fn watch(&mut self, car: CarId, search: Option<JobSearch>) {
        self.threads.remove(&car);
        let Some(search) = search else { return };
        let (keep_going, stop) = mpsc::channel();
        let system = self.system;
        let hub = self.hub.clone();
        std::thread::spawn(move || report_until_closed(car, &search, &stop, system, &hub));
        self.threads.insert(car, keep_going);
    }
}

fn report_until_closed(
    car: CarId,
    search: &JobSearch,
    stop: &Receiver<()>,
    system: &System,
    hub: &Hub,
) {
    let mut pause = FIRST_LOOK_AFTER;
    while stop.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let ports = ports_of(&search.find(system));
        let are_all_closed = ports.is_empty();
        hub.observe(vec![Observation::PortsLeftOpen(car, ports)]);
        if are_all_closed {
            return;
        }
        pause = INTERVAL;
    }
}
