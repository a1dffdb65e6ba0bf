//! Starts the alerting thread, and speaks to it.

use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;

use pitlane_core::alerts::Alert;
use pitlane_core::process::Process;
use pitlane_host::desktop::{LocalMachine, Terminal};
use pitlane_shared::{AlertKind, AlertSettings, Session};
use tokio::sync::oneshot;

use super::worker::{AlertWorker, Job, Outlets};
use crate::hub::Hub;
use crate::hub::queue::{Queue, Sender};

/// Further alerts are dropped, and logged: by then they would be stale.
const INBOX: usize = 128;
/// Alerts are given after this long even if the board is not back.
const RESTORE_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Alerts {
    jobs: Sender<Job>,
    /// Cloned for each page that its user is looking at.
    onlookers: Weak<()>,
}

impl Alerts {
    /// A demo has no `outlets`. The last run's notifications are checked against the board once
    /// `board_is_back` has been sent or dropped.
    pub fn start(hub: Hub, outlets: Option<Outlets>, board_is_back: mpsc::Receiver<()>) -> Self {
        let (jobs, inbox) = Queue::Alerts.open(INBOX);
        let onlookers = Arc::new(());
        let alerts = Self {
            jobs: jobs.clone(),
            onlookers: Arc::downgrade(&onlookers),
        };
        let mut worker = AlertWorker::new(hub, outlets, jobs, onlookers);
        std::thread::spawn(move || {
            let _ = board_is_back.recv_timeout(RESTORE_LIMIT);
            worker.restore();
            while let Some(jobs) = inbox.take(worker.save_due_in().unwrap_or(Duration::MAX), 1) {
                for job in jobs {
                    worker.work(job);
                }
                if worker.save_due_in() == Some(Duration::ZERO) {
                    worker.save();
                }
            }
        });
        alerts
    }

    pub fn alert(&self, alert: Box<Alert>, settings: &AlertSettings) {
        if !self.jobs.offer(Job::Alert(alert, settings.clone())) {
            tracing::warn!("an alert was dropped: {INBOX} are waiting for the desktop");
        }
    }

    pub fn reword(&self, session: Arc<Session>) {
        self.jobs.offer(Job::Reword(session));
    }

    pub fn resolved(&self, session: String, kind: AlertKind) {
        // At worst a notification stays up.
        self.jobs.offer(Job::Resolved(session, kind));
    }

    /// Shows a notification whatever the switches say, and tells how that went.
    pub async fn test(&self) -> Option<String> {
        let (reply, answer) = oneshot::channel();
        self.jobs.offer(Job::Test(reply));
        answer.await.ok()
    }

    /// While this is held, no terminal is raised by itself.
    pub fn onlooker(&self) -> Option<Arc<()>> {
        self.onlookers.upgrade()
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
