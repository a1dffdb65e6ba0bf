//! The processes that are being watched, each described once.

use std::collections::HashMap;
use std::sync::Arc;

use crate::process::{Process, ProcessId};

pub struct Roster {
    processes: HashMap<ProcessId, Arc<Process>>,
    /// Called for each new process, to arrange word of its exit.
    on_new: Box<dyn Fn(ProcessId) + Send>,
}

impl Roster {
    pub fn new(on_new: impl Fn(ProcessId) + Send + 'static) -> Self {
        Self {
            processes: HashMap::new(),
            on_new: Box::new(on_new),
        }
    }

    pub fn add(&mut self, process: Process) -> Arc<Process> {
        let process = Arc::new(process);
        if self.processes.insert(process.id, process.clone()).is_none() {
            (self.on_new)(process.id);
        }
        process
    }

    /// `None` if it died before it could be described.
    pub fn get(&mut self, id: ProcessId) -> Option<Arc<Process>> {
        let known = self.processes.get(&id).cloned();
        known.or_else(|| {
            Some(self.add(Process::describe(id.pid).filter(|process| process.id == id)?))
        })
    }

    pub fn remove(&mut self, id: ProcessId) {
        self.processes.remove(&id);
    }
}
