//! For agents whose logs cannot tell a running tool from one that waits for approval, looks for real
//! evidence: the title of the terminal, or the approved command starting. Silence is never evidence.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use pitlane_shared::Evidence;

use crate::engine::{ApprovalProbe, CarKey, Observation};
use crate::hub::Hub;
use crate::orders::Orders;
use crate::process::{self, Process};
use crate::{agents, clock, desktop};

/// Each look may start a process, so they are close together only just after a change.
const EAGER: (Duration, Duration) = (Duration::from_secs(15), Duration::from_millis(250));
const PATIENT: Duration = Duration::from_secs(1);
/// A hook's own processes are gone sooner than this.
const COMMAND_AGE_MS: i64 = 350;

struct Case {
    probe: ApprovalProbe,
    changed_at: Instant,
    due: Instant,
    answer: Option<bool>,
    /// The processes from before the prompt, which say nothing of it.
    bystanders: Option<HashSet<u32>>,
}

/// A handle on the thread that looks.
pub struct Approvals(Arc<Orders<CarKey, Option<ApprovalProbe>>>);

impl Approvals {
    pub fn start(hub: Hub) -> Self {
        let orders = Orders::new();
        let approvals = Self(orders.clone());
        std::thread::spawn(move || run(&orders, &hub));
        approvals
    }

    /// `None` ends the search.
    pub fn set(&self, key: CarKey, probe: Option<ApprovalProbe>) {
        self.0.give(key, probe);
    }
}

fn run(orders: &Orders<CarKey, Option<ApprovalProbe>>, hub: &Hub) {
    let mut cases: HashMap<CarKey, Case> = HashMap::new();
    loop {
        for (key, probe) in orders.take(cases.values().map(|case| case.due).min()) {
            let now = Instant::now();
            cases.remove(&key);
            cases.extend(probe.map(|probe| {
                (
                    key,
                    Case {
                        probe,
                        changed_at: now,
                        due: now,
                        answer: None,
                        bystanders: None,
                    },
                )
            }));
        }
        let due = cases
            .iter_mut()
            .filter(|(_, case)| case.due <= Instant::now());
        hub.observe(due.filter_map(|(key, case)| case.look(key)).collect());
    }
}

impl Case {
    fn look(&mut self, key: &CarKey) -> Option<Observation> {
        let mark = agents::of(self.probe.agent).asking_title()?;
        let title = self
            .probe
            .terminal
            .as_ref()
            .and_then(|terminal| desktop::title(terminal, &desktop::System));
        let (answer, evidence) = match title.map(|title| title.contains(mark)) {
            Some(true) => (Some(true), Evidence::Title),
            // Titles can be switched off, so one that has never asked does not overrule a hook.
            Some(false) if self.answer.is_some() => (Some(false), Evidence::Title),
            _ => (
                self.has_command_started(key)
                    .then_some(false)
                    .or(self.answer),
                Evidence::Process,
            ),
        };
        let has_changed = std::mem::replace(&mut self.answer, answer) != answer;
        if has_changed {
            self.changed_at = Instant::now();
        }
        self.due = Instant::now()
            + if self.changed_at.elapsed() < EAGER.0 {
                EAGER.1
            } else {
                PATIENT
            };
        has_changed.then(|| Observation::Asking(key.clone(), answer, evidence))
    }

    fn has_command_started(&mut self, key: &CarKey) -> bool {
        let Some(runner) = self.probe.blocked_runner.filter(|_| self.answer.is_none()) else {
            return false;
        };
        let Some(bystanders) = &mut self.bystanders else {
            self.bystanders = Some(
                process::list(|_| false)
                    .into_iter()
                    .map(|(pid, _)| pid)
                    .collect(),
            );
            return false;
        };
        let newcomers = process::list(|pid| !bystanders.contains(&pid))
            .into_iter()
            .filter_map(|(_, glance)| glance);
        let belongs_to_thread = |pid| match (key, agents::of(self.probe.agent).thread_variable()) {
            (CarKey::Session(_, thread), Some(variable)) => Process::describe(pid)
                .is_some_and(|process| process.variable(variable) == Some(thread)),
            _ => true,
        };
        for newcomer in newcomers
            .filter(|newcomer| clock::now() - newcomer.started_at >= COMMAND_AGE_MS)
            .collect::<Vec<_>>()
        {
            bystanders.insert(newcomer.id.pid);
            // A command runs in a shell, and the agent's own helpers do not.
            let mut below_runner = std::iter::once(newcomer.clone())
                .chain(newcomer.ancestors())
                .take_while(|process| process.id != runner);
            let is_command = newcomer.ancestors().any(|ancestor| ancestor.id == runner)
                && (matches!(key, CarKey::Session(..))
                    || below_runner.any(|process| process.is_shell()));
            if is_command && belongs_to_thread(newcomer.id.pid) {
                return true;
            }
        }
        false
    }
}
