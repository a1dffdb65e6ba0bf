//! What the trackers of all agents share.

use std::collections::HashMap;
use std::sync::Arc;

use pitlane_shared::Millis;

use crate::host::Host;
use crate::observation::Observation;
use crate::process::{Process, ProcessId};

pub struct Context {
    pub host: &'static dyn Host,
    pub out: Vec<Observation>,
    pub keeps_excerpts: bool,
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
            keeps_excerpts: true,
            processes: HashMap::new(),
            new_processes: Vec::new(),
        }
    }

    pub fn watch(&mut self, mut process: Process) -> Arc<Process> {
        if let Some(known) = self.processes.get(&process.id) {
            // See `keep_earlier_start`.
            process.started_at = process.started_at.min(known.started_at);
        }
        let process = Arc::new(process);
        if self.processes.insert(process.id, process.clone()).is_none() {
            self.new_processes.push(process.id);
        }
        process
    }

    pub fn known(&self, id: ProcessId) -> Option<&Arc<Process>> {
        self.processes.get(&id)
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

    /// For a process that may have changed its folder since it was described.
    pub fn refresh_folder(&mut self, id: ProcessId) {
        if let Some(known) = self.processes.get_mut(&id)
            && let Some(current) = self.host.describe(id.pid)
            && current.id == id
            && current.cwd != known.cwd
        {
            Arc::make_mut(known).cwd = current.cwd;
        }
    }

    pub fn remove_exited(&mut self, id: ProcessId) {
        self.processes.remove(&id);
    }

    /// A process's start moves when the clock is set, and the dates in its log do not. So the
    /// earliest start that it has had is kept, or its own lines could look older than it is.
    pub fn keep_earlier_start(&mut self, id: ProcessId, started_at: Millis) {
        if self
            .process(id)
            .is_some_and(|process| started_at < process.started_at)
            && let Some(process) = self.processes.get_mut(&id)
        {
            Arc::make_mut(process).started_at = started_at;
        }
    }

    pub fn refresh_start_times(&mut self) {
        let ids: Vec<ProcessId> = self.processes.keys().copied().collect();
        for id in ids {
            if let Some(entry) = self.host.entry(id.pid).filter(|entry| entry.id == id) {
                self.keep_earlier_start(id, entry.started_at);
            }
        }
    }
}
