//! Finds new programs among all processes, reading each as seldom as it can.

use std::collections::HashMap;

use pitlane_core::host::ancestors;
use pitlane_core::process::{Invocation, ProcessEntry};
use pitlane_shared::Millis;
use sysinfo::{Pid, UpdateKind};

use super::os;
use super::table::{arguments_of, basics, look_up};

/// A process may still `exec` or change its title for this long after its start. A shell may do so
/// at any time.
const SETTLING_MS: Millis = 12_000;

pub struct ProcessScanner {
    /// Only descendants of this PID are looked at.
    root: Option<u32>,
    seen: HashMap<u32, SeenProcess>,
}

/// What the last scan knew of a PID.
#[derive(Default)]
struct SeenProcess {
    name: String,
    start: u64,
    /// The command line that was last reported.
    arguments: Vec<String>,
    needs_another_look: bool,
}

impl Default for ProcessScanner {
    fn default() -> Self {
        let root = crate::environment::variable("PITLANE_PROCESS_ROOT");
        Self {
            root: root.and_then(|pid| pid.parse().ok()),
            seen: HashMap::new(),
        }
    }
}

impl ProcessScanner {
    /// The PIDs, among those that are new or have changed, whose command line `is_wanted`.
    pub fn scan(&mut self, now: Millis, is_wanted: impl Fn(&Invocation) -> bool) -> Vec<u32> {
        let candidates = self.refresh(now);
        if candidates.is_empty() {
            return Vec::new();
        }
        let Some(system) = look_up(&candidates, basics().with_cmd(UpdateKind::Always)) else {
            return Vec::new();
        };
        let mut wanted = Vec::new();
        for pid in candidates {
            let process = system.process(Pid::from_u32(pid));
            let arguments = process.map(arguments_of).unwrap_or_default();
            let seen = self.seen.entry(pid).or_default();
            if arguments != seen.arguments && is_wanted(&Invocation::of(&arguments)) {
                seen.arguments = arguments;
                wanted.push(pid);
            }
        }
        wanted
    }

    /// Lists all processes and forgets those that have gone. It returns the PIDs whose command
    /// line may have changed.
    fn refresh(&mut self, now: Millis) -> Vec<u32> {
        let listed = os::list(|pid| self.needs_a_look(pid));
        let mut candidates = Vec::new();
        let mut still_running = HashMap::with_capacity(listed.len());
        for (pid, entry) in listed {
            let mut seen = self.seen.remove(&pid).unwrap_or_default();
            seen.needs_another_look = false;
            if let Some(entry) = entry
                && self.is_in_scope(&entry)
            {
                let is_settling = now - entry.started_at < SETTLING_MS;
                if is_settling || entry.name != seen.name {
                    candidates.push(pid);
                }
                seen.update(entry, is_settling);
            }
            still_running.insert(pid, seen);
        }
        self.seen = still_running;
        candidates
    }

    fn needs_a_look(&self, pid: u32) -> bool {
        self.seen
            .get(&pid)
            .is_none_or(|seen| seen.needs_another_look)
    }

    fn is_in_scope(&self, entry: &ProcessEntry) -> bool {
        let Some(root) = self.root else {
            return true;
        };
        ancestors(entry, os::entry)
            .iter()
            .any(|ancestor| ancestor.id.pid == root)
    }
}

impl SeenProcess {
    fn update(&mut self, entry: ProcessEntry, is_settling: bool) {
        let is_another_process = entry.id.start != self.start;
        if is_another_process {
            self.arguments.clear();
        }
        self.needs_another_look = is_settling || entry.is_shell();
        self.start = entry.id.start;
        self.name = entry.name;
    }
}
