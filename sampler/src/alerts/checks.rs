//! Finds out whether the user is watching an alert's terminal. Each check has a thread of its own,
//! so a terminal that is slow to answer holds up no other's alert.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pitlane_core::alerts::rules::Desk;
use pitlane_core::alerts::{Alert, AlertId};
use pitlane_core::process::Process;
use pitlane_host::desktop::{LocalMachine, Terminal};
use pitlane_host::process::is_alive;

use super::job::Job;
use crate::hub::queue::Sender;

/// Further checks wait for one of these to end.
const MAX_RUNNING: usize = 64;
/// A check that failed is made again this often, to tell whether the failure lasts.
const RECHECK_INTERVAL: Duration = Duration::from_secs(5);

pub struct Checks {
    jobs: Sender<Job>,
    all: BTreeMap<AlertId, Check>,
    /// A terminal that could not be checked.
    failing: Option<Failing>,
}

enum Check {
    Running(Arc<Process>),
    Found(Desk),
    DueAt(Instant),
}

struct Failing {
    process: Arc<Process>,
    /// `None` while it is being checked.
    due_at: Option<Instant>,
    /// Set from the second failure on.
    lasting_error: Option<String>,
}

impl Checks {
    /// A recheck's outcome comes under this id, which no real alert has.
    const RECHECK: AlertId = Alert::TEST_ID;

    pub fn new(jobs: Sender<Job>) -> Self {
        Self {
            jobs,
            all: BTreeMap::new(),
            failing: None,
        }
    }

    /// What has just been found for this alert. If nothing has, a check is started when it is due.
    pub fn desk_for(&mut self, id: AlertId, process: &Arc<Process>) -> Option<Desk> {
        let is_running = |check: &&Check| matches!(check, Check::Running(_));
        match self.all.get(&id) {
            Some(&Check::Found(desk)) => return Some(desk),
            Some(Check::Running(_)) => return None,
            Some(Check::DueAt(at)) if *at > Instant::now() => return None,
            Some(Check::DueAt(_)) | None => _ = self.all.remove(&id),
        }
        if self.all.values().filter(is_running).count() < MAX_RUNNING {
            self.all.insert(id, Check::Running(process.clone()));
            start(id, process.clone(), self.jobs.clone());
        }
        None
    }

    pub fn repeat_after(&mut self, id: AlertId, pause: Duration) {
        self.all.insert(id, Check::DueAt(Instant::now() + pause));
    }

    /// A check that failed has found that nothing is known, which is a reason to alert.
    pub fn take_outcome(&mut self, id: AlertId, outcome: anyhow::Result<Desk>) {
        if id == Self::RECHECK {
            return self.take_recheck(outcome);
        }
        let Some(Check::Running(process)) = self.all.remove(&id) else {
            return;
        };
        let desk = outcome.unwrap_or_else(|error| {
            tracing::warn!("cannot tell whether a terminal is in front: {error:#}");
            self.failing.get_or_insert(Failing {
                process,
                due_at: Some(Instant::now() + RECHECK_INTERVAL),
                lasting_error: None,
            });
            Desk::default()
        });
        self.all.insert(id, Check::Found(desk));
    }

    fn take_recheck(&mut self, outcome: anyhow::Result<Desk>) {
        match (outcome, &mut self.failing) {
            (Err(error), Some(failing)) if is_alive(failing.process.id) => {
                failing.lasting_error = Some(format!("{error:#}"));
                failing.due_at = Some(Instant::now() + RECHECK_INTERVAL);
            }
            _ => self.failing = None,
        }
    }

    /// Forgets the checks of all alerts but the `untold`. Returns how soon one is due.
    pub fn advance(&mut self, untold: &[AlertId]) -> Option<Duration> {
        self.all.retain(|id, _| untold.contains(id));
        let now = Instant::now();
        if let Some(failing) = &mut self.failing
            && failing.due_at.take_if(|at| *at <= now).is_some()
        {
            start(Self::RECHECK, failing.process.clone(), self.jobs.clone());
        }
        let repeats = self.all.values().filter_map(|check| match check {
            Check::DueAt(at) => Some(*at),
            _ => None,
        });
        let recheck = self.failing.as_ref().and_then(|failing| failing.due_at);
        let first = repeats.chain(recheck).min()?;
        Some(first.saturating_duration_since(now))
    }

    pub fn problem(&self) -> Option<String> {
        let error = self.failing.as_ref()?.lasting_error.as_ref()?;
        Some(format!(
            "Cannot tell which terminal is in front, so alerts come even while you watch, \
             and raise nothing: {error}."
        ))
    }
}

fn start(id: AlertId, process: Arc<Process>, jobs: Sender<Job>) {
    std::thread::spawn(move || {
        let desk = Terminal::of(&process, &LocalMachine).and_then(|terminal| terminal.desk());
        jobs.send(Job::Checked(id, desk));
    });
}
