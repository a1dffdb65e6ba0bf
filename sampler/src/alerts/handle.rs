//! Starts the alerting thread, and speaks to it.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use pitlane_core::process::Process;
use pitlane_host::desktop::{LocalMachine, Reach, Terminal};
use tokio::sync::oneshot;

use super::job::{Job, TestReport};
use super::notifications::Notifications;
use super::onlookers::{Onlooker, Onlookers};
use super::worker::AlertWorker;
use crate::hub::Hub;
use crate::hub::queue::{Queue, Sender};
use crate::settings::LiveSettings;

const MAX_WAITING_JOBS: usize = 128;
/// The answer to a test waits for its pushes no longer than this.
const TEST_LIMIT: Duration = Duration::from_secs(3);
/// Alerts are given after this long even if the board is not back.
const RESTORE_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Alerts {
    jobs: Sender<Job>,
    onlookers: Onlookers,
}

impl Alerts {
    /// A demo has no `notifications`. The last run's notifications are checked against the board
    /// once `board_is_back` has been sent or dropped.
    pub fn start(
        hub: Hub,
        settings: LiveSettings,
        notifications: Option<Notifications>,
        board_is_back: mpsc::Receiver<()>,
    ) -> Self {
        let (jobs, inbox) = Queue::Alerts.open(MAX_WAITING_JOBS);
        let onlookers = Onlookers::default();
        let alerts = Self {
            jobs: jobs.clone(),
            onlookers: onlookers.clone(),
        };
        let mut worker = AlertWorker::new(hub, settings, notifications, jobs, onlookers);
        std::thread::spawn(move || {
            let _ = board_is_back.recv_timeout(RESTORE_LIMIT);
            worker.restore();
            loop {
                let pause = worker.round().unwrap_or(Duration::MAX);
                let Some(jobs) = inbox.take(pause, MAX_WAITING_JOBS) else {
                    return;
                };
                for job in jobs {
                    worker.take(job);
                }
            }
        });
        alerts
    }

    /// The standing alerts have changed. With no room for this, a round is coming anyway.
    pub fn wake(&self) {
        self.jobs.offer(Job::AlertsChanged);
    }

    /// Tries every outlet whatever the switches say, and tells what each did.
    pub async fn test(&self) -> Option<String> {
        let (reply, answer) = oneshot::channel();
        let jobs = self.jobs.clone();
        tokio::task::spawn_blocking(move || jobs.send(Job::Test(reply)));
        let TestReport { desktop, pushes } = answer.await.ok()?;
        let mut sentences = vec![match desktop {
            Ok(Reach::Confirmed) => "Sent a test alert. The desktop showed it.".to_owned(),
            Ok(Reach::HandedTo(program)) => {
                format!("Sent a test alert to {program}, which does not say whether it showed it.")
            }
            Err(error) => format!("No desktop notification: {error:#}."),
        }];
        let deadline = tokio::time::Instant::now() + TEST_LIMIT;
        for (target, outcome) in pushes {
            let target = target.title();
            sentences.push(match tokio::time::timeout_at(deadline, outcome).await {
                Ok(Ok(Ok(()))) => format!("Pushed to {target}."),
                Ok(Ok(Err(failure))) => format!("No push to {target}: {}.", failure.cause),
                _ => format!("No answer from {target} yet."),
            });
        }
        Some(sentences.join(" "))
    }

    /// While this is held, no terminal is raised by itself.
    pub fn onlooker(&self) -> Onlooker {
        self.onlookers.add()
    }

    /// On success, what could not be done exactly. It does not queue behind alerts.
    pub async fn go_to(&self, process: Option<Arc<Process>>) -> Result<Option<String>, String> {
        let process = process.ok_or("its terminal is not known")?;
        let raise = move || Terminal::of(&process, &LocalMachine)?.raise();
        match tokio::task::spawn_blocking(raise).await {
            Ok(raised) => raised.map_err(|error| format!("{error:#}")),
            Err(error) => Err(error.to_string()),
        }
    }
}
