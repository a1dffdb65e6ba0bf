//! Finds new programs among all processes, reading each as seldom as it can.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use pitlane_core::host::ancestors;
use pitlane_core::process::{Invocation, ProcessEntry};
use pitlane_shared::Millis;
use sysinfo::{Pid, UpdateKind};

use super::os;
use super::table::{arguments_of, basics, look_up};

/// A process may still `exec` or change its title for this long after its start. A shell may do so
/// at any time.
const SETTLING_MS: Millis = 12_000;
/// With no more new PIDs than this, trying each costs less than listing all processes.
const MAX_TRIED_PIDS: u32 = 200;
/// All are listed this often anyway, to forget those that have gone.
const LISTING_INTERVAL_MS: Millis = 30_000;

pub struct ProcessScanner {
    /// Only descendants of this PID are looked at.
    root: Option<u32>,
    seen: HashMap<u32, SeenProcess>,
    /// The last PID that had been given out at the last scan.
    last_pid: Option<u32>,
    /// The same at the scan before. A search starts here, since a process shows a moment after it
    /// has its PID.
    earlier_last_pid: Option<u32>,
    listed_at: Millis,
}

/// What the last scan knew of a PID.
#[derive(Default)]
struct SeenProcess {
    name: String,
    start: u64,
    /// The command line that was last reported.
    arguments: Vec<String>,
    /// It is looked at again until a scan at or after this time.
    settles_at: Option<Millis>,
    /// As it was just before the last look. A process that has not run since cannot have changed.
    cpu_time: Option<Duration>,
}

impl Default for ProcessScanner {
    fn default() -> Self {
        let root = crate::environment::variable("PITLANE_PROCESS_ROOT");
        Self {
            root: root.and_then(|pid| pid.parse().ok()),
            seen: HashMap::new(),
            last_pid: None,
            earlier_last_pid: None,
            listed_at: 0,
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

    /// Looks for new processes and forgets those that have gone. It returns the PIDs whose command
    /// line may have changed.
    fn refresh(&mut self, now: Millis) -> Vec<u32> {
        let mut looked_at = HashMap::new();
        let tried = self.pids_to_try(now);
        let is_wanted = |pid| {
            let seen = self.seen.get(&pid);
            if seen.is_some_and(|seen| seen.settles_at.is_none()) {
                return false;
            }
            let cpu_time = os::cpu_time(pid);
            let may_have_changed =
                cpu_time.is_none() || seen.is_none_or(|seen| seen.cpu_time != cpu_time);
            if may_have_changed {
                looked_at.insert(pid, cpu_time);
            }
            may_have_changed
        };
        let listed = match &tried {
            Some(pids) => os::list_some(pids.iter().copied(), is_wanted),
            None => os::list(is_wanted),
        };
        let mut candidates = Vec::new();
        let running: HashSet<u32> = listed.iter().map(|(pid, _)| *pid).collect();
        self.seen.retain(|pid, _| {
            let was_tried = tried.as_ref().is_none_or(|tried| tried.contains(pid));
            !was_tried || running.contains(pid)
        });
        for (pid, entry) in listed {
            let Some(&cpu_time) = looked_at.get(&pid) else {
                continue;
            };
            let mut seen = self.seen.remove(&pid).unwrap_or_default();
            seen.settles_at = None;
            seen.cpu_time = cpu_time;
            if let Some(entry) = entry
                && self.is_in_scope(&entry)
            {
                let is_settling = now - entry.started_at < SETTLING_MS;
                if is_settling || entry.name != seen.name {
                    candidates.push(pid);
                }
                seen.update(entry);
            }
            self.seen.insert(pid, seen);
        }
        for seen in self.seen.values_mut() {
            seen.settles_at.take_if(|at| *at <= now);
        }
        candidates
    }

    /// The PIDs that are new or need another look. `None` if all processes must be listed.
    fn pids_to_try(&mut self, now: Millis) -> Option<BTreeSet<u32>> {
        let earlier = self.earlier_last_pid;
        self.earlier_last_pid = self.last_pid;
        self.last_pid = os::last_pid();
        let is_listing_due = !(0..LISTING_INTERVAL_MS).contains(&(now - self.listed_at));
        // PIDs that have wrapped round give no count.
        if !is_listing_due
            && let Some(earlier) = earlier
            && let Some(latest) = self.last_pid
            && let Some(count) = latest.checked_sub(earlier)
            && count <= MAX_TRIED_PIDS
        {
            let unsettled = self
                .seen
                .iter()
                .filter(|(_, seen)| seen.settles_at.is_some());
            let unsettled = unsettled.map(|(pid, _)| *pid);
            return Some((earlier + 1..=latest).chain(unsettled).collect());
        }
        self.listed_at = now;
        None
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
    fn update(&mut self, entry: ProcessEntry) {
        let is_another_process = entry.id.start != self.start;
        if is_another_process {
            self.arguments.clear();
        }
        self.settles_at = Some(if entry.is_shell() {
            Millis::MAX
        } else {
            entry.started_at + SETTLING_MS
        });
        self.start = entry.id.start;
        self.name = entry.name;
    }
}

#[cfg(all(test, target_os = "linux", not(feature = "portable")))]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;
    use crate::clock;

    #[test]
    fn a_process_that_sleeps_through_its_settling_is_left_alone_afterwards() {
        let mut cat = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let pid = cat.id();
        let mut scanner = ProcessScanner {
            root: Some(std::process::id()),
            ..ProcessScanner::default()
        };
        let now = clock::now();
        while scanner.refresh(now).contains(&pid) {}
        assert!(scanner.seen[&pid].settles_at.is_some());
        scanner.refresh(now + 2 * SETTLING_MS);
        assert_eq!(scanner.seen[&pid].settles_at, None);
        cat.wait().unwrap();
    }
}
