//! Finds new programs among all processes, reading each as seldom as it can.

use std::collections::HashMap;

use pitlane_shared::Millis;
use sysinfo::{Pid, UpdateKind};

use super::{Glance, Invocation, arguments_of, basics, look_up, os};

/// A process may still `exec` or retitle itself for so long after its start. A shell may at any time.
const SETTLING_MS: Millis = 12_000;

pub struct Census {
    /// Only descendants of this PID are looked at.
    root: Option<u32>,
    seen: HashMap<u32, Seen>,
}

#[derive(Default)]
struct Seen {
    name: String,
    start: u64,
    /// The command line that was last reported.
    arguments: Vec<String>,
    needs_another_look: bool,
}

impl Census {
    pub fn new() -> Self {
        Self {
            root: crate::paths::variable("PITLANE_PROCESS_ROOT").and_then(|pid| pid.parse().ok()),
            seen: HashMap::new(),
        }
    }

    /// The PIDs, among those that are new or have changed, whose command line `is_wanted`.
    pub fn scan(&mut self, now: Millis, is_wanted: impl Fn(&Invocation) -> bool) -> Vec<u32> {
        let listed = os::list(|pid| {
            self.seen
                .get(&pid)
                .is_none_or(|seen| seen.needs_another_look)
        });
        let mut changed = Vec::new();
        let mut seen_now = HashMap::with_capacity(listed.len());
        for (pid, glance) in listed {
            let mut seen = self.seen.remove(&pid).unwrap_or_default();
            seen.needs_another_look = false;
            if let Some(glance) = glance.filter(|glance| self.is_in_scope(glance)) {
                let is_settling = now - glance.started_at < SETTLING_MS;
                seen.needs_another_look = is_settling || glance.is_shell();
                if is_settling || glance.name != seen.name {
                    changed.push(pid);
                }
                if std::mem::replace(&mut seen.start, glance.id.start) != glance.id.start {
                    seen.arguments.clear();
                }
                seen.name = glance.name;
            }
            seen_now.insert(pid, seen);
        }
        self.seen = seen_now;
        if changed.is_empty() {
            return changed;
        }
        let Some(system) = look_up(&changed, basics().with_cmd(UpdateKind::Always)) else {
            return Vec::new();
        };
        let arguments = |pid: u32| {
            system
                .process(Pid::from_u32(pid))
                .map(arguments_of)
                .unwrap_or_default()
        };
        changed.retain(|&pid| {
            let (arguments, seen) = (arguments(pid), self.seen.entry(pid).or_default());
            let is_news = arguments != seen.arguments && is_wanted(&Invocation::of(&arguments));
            if is_news {
                seen.arguments = arguments;
            }
            is_news
        });
        changed
    }

    fn is_in_scope(&self, glance: &Glance) -> bool {
        self.root
            .is_none_or(|root| glance.ancestors().any(|ancestor| ancestor.id.pid == root))
    }
}
