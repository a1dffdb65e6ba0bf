//! Tells the user, on a thread of its own, so that no slow desktop can hold up the engine.

mod preferences;
mod push;
#[path = "../../core/src/alert_rules.rs"]
mod rules;

use std::sync::Arc;
use std::time::Duration;

use pitlane_shared::{AlertKind, AlertSettings, Notice};
use tokio::sync::oneshot;

pub use self::preferences::{Preferences, merge};
pub use self::push::Pusher;
pub use self::rules::Banner;
use self::rules::{Revision, Rules};
use crate::clock;
use crate::desktop::{self, Notifier, Sight, Terminal};
use crate::engine::{Incident, Observation};
use crate::hub::Hub;
use crate::process::Process;
use crate::queue::{Queue, Sender};

/// Further alerts are dropped, and logged: by then they would be stale.
const INBOX: usize = 128;

enum Job {
    Alert(Box<Incident>, AlertSettings),
    Resolved(String, AlertKind),
    Test(oneshot::Sender<String>),
}

/// A handle on the alerting thread.
#[derive(Clone)]
pub struct Alerts {
    jobs: Sender<Job>,
    /// Cloned for each page that its user is looking at.
    onlookers: std::sync::Weak<()>,
}

struct AlertWorker {
    rules: Rules,
    /// A demo leaves the desktop alone.
    notifier: Option<Notifier>,
    pusher: Option<Pusher>,
    hub: Hub,
    onlookers: Arc<()>,
}

impl Alerts {
    pub fn start(hub: Hub, outlets: Option<(Notifier, Pusher)>) -> Self {
        let ((jobs, inbox), (notifier, pusher)) = (Queue::Alerts.open(INBOX), outlets.unzip());
        let mut worker = AlertWorker {
            rules: Rules::default(),
            notifier,
            pusher,
            hub,
            onlookers: Arc::new(()),
        };
        let onlookers = Arc::downgrade(&worker.onlookers);
        std::thread::spawn(move || {
            std::iter::from_fn(|| inbox.take(Duration::MAX, 1))
                .flatten()
                .for_each(|job| worker.work(job))
        });
        Self { jobs, onlookers }
    }

    pub fn alert(&self, incident: Box<Incident>, settings: &AlertSettings) {
        if !self.jobs.offer(Job::Alert(incident, settings.clone())) {
            tracing::warn!("an alert was dropped: {INBOX} are waiting for the desktop");
        }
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
        let raise =
            move || Terminal::of(&process, &desktop::System).and_then(|terminal| terminal.raise());
        tokio::task::spawn_blocking(raise)
            .await
            .map_err(|error| error.to_string())?
            .map_err(|error| format!("{error:#}"))
    }
}

impl AlertWorker {
    fn work(&mut self, job: Job) {
        match job {
            Job::Alert(incident, settings) => {
                let settings = match &incident.home {
                    Some(home) => {
                        crate::agents::of(incident.session.agent).alert_settings(home, settings)
                    }
                    None => settings,
                };
                self.alert(*incident, &settings);
            }
            Job::Resolved(session, kind) => {
                self.pusher
                    .iter()
                    .for_each(|pusher| pusher.resolved(&session, kind));
                for revision in self.rules.resolve(&session, kind) {
                    let Some(notifier) = &mut self.notifier else {
                        continue;
                    };
                    log_failure(
                        "revise a notification",
                        match revision {
                            Revision::Replace(banner) => notifier.revise(&banner),
                            Revision::Withdraw(number) => notifier.withdraw(number),
                        },
                    );
                }
            }
            Job::Test(reply) => {
                let session = pitlane_shared::Session {
                    name: "Pitlane".into(),
                    ..Default::default()
                };
                let test = Incident {
                    kind: AlertKind::Test,
                    session,
                    duration_ms: None,
                    terminal: None,
                    home: None,
                    is_remote: false,
                };
                self.pusher.iter().for_each(|pusher| pusher.send(&test));
                let (title, body) = (rules::headline(&test), rules::particulars(&test));
                let shown = self.show(
                    Banner {
                        number: 0,
                        kind: AlertKind::Test,
                        session: None,
                        title,
                        body,
                    },
                    None,
                );
                let _ = reply.send(shown.map_or_else(
                    |error| format!("No desktop notification: {error:#}."),
                    |()| "Sent a test alert.".into(),
                ));
            }
        }
    }

    fn alert(&mut self, incident: Incident, settings: &AlertSettings) {
        if !rules::is_wanted(&incident, settings, clock::now()) {
            return;
        }
        let process = incident
            .terminal
            .clone()
            .filter(|_| self.notifier.is_some());
        let look = |process: &Arc<Process>| {
            let terminal = Terminal::of(process, &desktop::System)?;
            anyhow::Ok((terminal.look()?, Some(terminal)))
        };
        let pusher = self.pusher.as_ref();
        pusher
            .filter(|pusher| pusher.waits_for_an_answer())
            .inspect(|pusher| pusher.send(&incident));
        let looked = process.as_ref().map_or(Ok((Sight::Unknown, None)), look);
        let is_in_front = matches!(looked, Ok((Sight::InFront, _)));
        pusher
            .filter(|pusher| !pusher.waits_for_an_answer() && !is_in_front)
            .inspect(|pusher| pusher.send(&incident));
        // Better a missed alert than a window that jumps at someone who is using it.
        let Some((sight, terminal)) = log_failure("tell whether a terminal is in front", looked)
        else {
            return;
        };
        let is_engaged = || {
            Arc::strong_count(&self.onlookers) > 1
                || terminal.as_ref().is_some_and(Terminal::is_user_typing)
        };
        let Some(plan) = self
            .rules
            .plan(incident, sight, is_engaged, settings, clock::now())
        else {
            return;
        };
        if let Some(process) = process.as_ref().filter(|_| plan.ring) {
            log_failure("ring a terminal's bell", desktop::ring(process));
        }
        if let Some(terminal) = terminal.filter(|_| plan.raise) {
            log_failure("raise a terminal", terminal.raise());
        }
        let shown = self.show(plan.banner, process.as_deref());
        log_failure(
            "show a notification",
            shown.or_else(|error| self.notifier.as_ref().map_or(Ok(()), |_| Err(error))),
        );
    }

    /// On the desktop if it can, and in the dashboard anyway.
    fn show(&mut self, banner: Banner, process: Option<&Process>) -> anyhow::Result<()> {
        let shown = self.notifier.as_mut().map_or_else(
            || Err(anyhow::anyhow!("this is a demo")),
            |notifier| notifier.show(&banner, process),
        );
        let Banner {
            kind,
            session,
            title,
            body,
            ..
        } = banner;
        self.hub.observe(vec![Observation::Noticed(Notice {
            at: clock::now(),
            kind,
            session,
            title,
            body,
            reached_desktop: shown.is_ok(),
        })]);
        shown
    }
}

fn log_failure<T>(attempt: &str, result: anyhow::Result<T>) -> Option<T> {
    result
        .inspect_err(|error| tracing::warn!("cannot {attempt}: {error:#}"))
        .ok()
}

#[cfg(test)]
mod tests;
