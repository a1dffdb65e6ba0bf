//! What the trackers of all agents share.

use std::collections::HashMap;
use std::sync::Arc;

use crate::host::Host;
use crate::observation::Observation;
use crate::process::{Process, ProcessId};

pub struct Context {
    pub host: &'static dyn Host,
    pub out: Vec<Observation>,
    /// The processes that are being watched, each described once.
    processes: HashMap<ProcessId, Arc<Process>>,
    /// Those of them whose exit nobody has been asked to report yet.
    pub new_processes: Vec<ProcessId>,
}

impl Context {
    pub fn new(host: &'static dyn Host) -> Self {
        Self {
            host,
            out: Vec::new(),
            processes: HashMap::new(),
            new_processes: Vec::new(),
        }
    }

    pub fn watch(&mut self, process: Process) -> Arc<Process> {
        let process = Arc::new(process);
        if self.processes.insert(process.id, process.clone()).is_none() {
            self.new_processes.push(process.id);
        }
        process
    }

    /// `None` if it died before it could be described.
    pub fn process(&mut self, id: ProcessId) -> Option<Arc<Process>> {
        if let Some(known) = self.processes.get(&id) {
            return Some(known.clone());
        }
        let process = self
            .host
            .describe(id.pid)
            .filter(|process| process.id == id)?;
        Some(self.watch(process))
    }

    pub fn remove_exited(&mut self, id: ProcessId) {
        self.processes.remove(&id);
    }

    /// Start times are on the clock, so they are read again when that has been set.
    pub fn refresh_start_times(&mut self) {
        for process in self.processes.values_mut() {
            if let Some(entry) = self
                .host
                .entry(process.id.pid)
                .filter(|entry| entry.id == process.id)
            {
                Arc::make_mut(process).started_at = entry.started_at;
            }
        }
    }
}
