//! The alerting thread: it rings, raises, notifies and pushes as the core's rules decide.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::bail;
use pitlane_agents::all;
use pitlane_agents::kit::files;
use pitlane_core::alerts::{Alert, Banner, Banners, Revision, SavedBanner, Visibility};
use pitlane_core::observation::{Cause, Notification, Observation};
use pitlane_core::process::Process;
use pitlane_host::clock;
use pitlane_host::desktop::{self, LocalMachine, Notifier, ShownNotifications, Terminal};
use pitlane_shared::{AlertKind, AlertSettings, Session};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::push::Pusher;
use crate::hub::Hub;
use crate::hub::queue::Sender;
use crate::settings::Settings;

/// While so many terminals are being checked, a further alert is given without a check.
const MAX_CHECKS: usize = 64;
/// In a flood of alerts, further changes to `notifications.json` wait for the period's end.
const SAVES_PER_PERIOD: u32 = 10;
const SAVE_PERIOD: Duration = Duration::from_secs(10);

pub enum Job {
    Alert(Box<Alert>, AlertSettings),
    /// The check of a terminal is over. The number is its alert's.
    Checked(u64, TerminalCheck),
    Reword(Arc<Session>),
    Resolved(String, AlertKind),
    Test(oneshot::Sender<String>),
}

pub struct TerminalCheck {
    visibility: Visibility,
    is_user_typing: bool,
}

impl TerminalCheck {
    /// The alert then rings and notifies, and raises nothing.
    const UNKNOWN: Self = Self {
        visibility: Visibility::Unknown,
        is_user_typing: false,
    };
}

pub struct Outlets {
    pub notifier: Notifier,
    pub pusher: Pusher,
    /// Where the notifications that are up are kept for the next run.
    pub file: PathBuf,
}

/// `notifications.json`. It holds ids, and none of the words.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Saved {
    banners: Vec<SavedBanner>,
    shown: ShownNotifications,
}

pub struct AlertWorker {
    hub: Hub,
    outlets: Option<Outlets>,
    own_jobs: Sender<Job>,
    onlookers: Arc<()>,
    banners: Banners,
    /// The alerts whose terminals are being checked.
    unchecked: BTreeMap<u64, (Alert, AlertSettings)>,
    last_check: u64,
    saved: Saved,
    saves_in_period: u32,
    period_ends: Instant,
    is_save_put_off: bool,
}

impl AlertWorker {
    pub fn new(
        hub: Hub,
        outlets: Option<Outlets>,
        own_jobs: Sender<Job>,
        onlookers: Arc<()>,
    ) -> Self {
        Self {
            hub,
            outlets,
            own_jobs,
            onlookers,
            banners: Banners::default(),
            unchecked: BTreeMap::new(),
            last_check: 0,
            saved: Saved::default(),
            saves_in_period: 0,
            period_ends: Instant::now(),
            is_save_put_off: false,
        }
    }

    /// Takes over the last run's notifications, and withdraws those whose cause has gone.
    pub fn restore(&mut self) {
        let Some(outlets) = &mut self.outlets else {
            return;
        };
        self.saved = files::load_json(&outlets.file).unwrap_or_default();
        outlets.notifier.restore(self.saved.shown.clone());
        let standing = |cause: &Cause| self.hub.ask(|engine, _| engine.standing_alert(cause));
        let revisions = self.banners.restore(self.saved.banners.clone(), standing);
        self.revise(revisions);
    }

    pub fn work(&mut self, job: Job) {
        match job {
            Job::Alert(alert, settings) => self.begin(*alert, settings),
            Job::Checked(number, check) => {
                if let Some((alert, settings)) = self.unchecked.remove(&number) {
                    self.give(alert, &check, &settings);
                }
            }
            Job::Reword(session) => self.reword(&session),
            Job::Resolved(session, kind) => self.resolve(&session, kind),
            Job::Test(reply) => {
                let _ = reply.send(self.test());
            }
        }
    }

    fn begin(&mut self, alert: Alert, settings: AlertSettings) {
        let settings = with_agent_s_settings(&alert, settings);
        if !alert.is_wanted(&settings, clock::now()) {
            return;
        }
        if let Some(outlets) = &self.outlets
            && outlets.pusher.waits_for_an_answer()
        {
            outlets.pusher.send(&alert);
        }
        let terminal = self
            .terminal_of(&alert)
            .filter(|_| self.unchecked.len() < MAX_CHECKS);
        let Some(process) = terminal else {
            return self.give(alert, &TerminalCheck::UNKNOWN, &settings);
        };
        // One terminal that is slow to answer must not hold up the alerts of the others.
        self.last_check += 1;
        let number = self.last_check;
        let may_be_raised = alert.kind == AlertKind::Done;
        let jobs = self.own_jobs.clone();
        self.unchecked.insert(number, (alert, settings));
        std::thread::spawn(move || {
            let check = log_failure(
                "tell whether a terminal is in front",
                check_terminal(&process, may_be_raised),
            );
            jobs.send(Job::Checked(
                number,
                check.unwrap_or(TerminalCheck::UNKNOWN),
            ));
        });
    }

    fn give(&mut self, alert: Alert, check: &TerminalCheck, settings: &AlertSettings) {
        if let Some(outlets) = &self.outlets
            && !outlets.pusher.waits_for_an_answer()
            && check.visibility != Visibility::InFront
        {
            outlets.pusher.send(&alert);
        }
        let process = self.terminal_of(&alert);
        let is_user_engaged = check.is_user_typing || Arc::strong_count(&self.onlookers) > 1;
        let Some(plan) = self.banners.plan(
            alert,
            check.visibility,
            is_user_engaged,
            settings,
            clock::now(),
        ) else {
            return;
        };
        if let Some(process) = &process {
            if plan.ring {
                log_failure("ring a terminal's bell", desktop::ring(process));
            }
            if plan.raise {
                let raised =
                    Terminal::of(process, &LocalMachine).and_then(|terminal| terminal.raise());
                log_failure("raise a terminal", raised);
            }
        }
        let shown = self.show(&plan.banner, plan.causes, process.as_deref());
        if self.outlets.is_some() {
            log_failure("show a notification", shown);
        }
    }

    /// A demo leaves terminals alone.
    fn terminal_of(&self, alert: &Alert) -> Option<Arc<Process>> {
        self.outlets.as_ref().and(alert.origin.terminal.clone())
    }

    fn reword(&mut self, session: &Arc<Session>) {
        for (alert, _) in self.unchecked.values_mut() {
            if alert.session.id == session.id {
                alert.session = session.clone();
            }
        }
        if let Some(outlets) = &self.outlets {
            outlets.pusher.reword(session);
        }
        let revisions = self.banners.reword(session);
        self.revise(revisions);
    }

    fn resolve(&mut self, session: &str, kind: AlertKind) {
        self.unchecked
            .retain(|_, (alert, _)| !alert.is_about(session, kind));
        if let Some(outlets) = &self.outlets {
            outlets.pusher.resolved(session, kind);
        }
        let revisions = self.banners.resolve(session, kind);
        self.revise(revisions);
    }

    fn revise(&mut self, revisions: Vec<Revision>) {
        let Some(outlets) = &mut self.outlets else {
            return;
        };
        for revision in revisions {
            let revised = match revision {
                Revision::Replace(banner) => outlets.notifier.revise(&banner),
                Revision::Withdraw(number) => outlets.notifier.withdraw(number),
            };
            log_failure("revise a notification", revised);
        }
        self.save();
    }

    /// Returns a sentence on how it went.
    fn test(&mut self) -> String {
        let alert = Alert::test();
        if let Some(outlets) = &self.outlets {
            outlets.pusher.send(&alert);
        }
        let banner = Banner {
            number: 0,
            kind: alert.kind,
            session: None,
            title: alert.title(),
            body: alert.body(),
        };
        match self.show(&banner, Vec::new(), None) {
            Ok(()) => "Sent a test alert.".into(),
            Err(error) => format!("No desktop notification: {error:#}."),
        }
    }

    /// On the desktop if it can, and in the dashboard anyway.
    fn show(
        &mut self,
        banner: &Banner,
        causes: Vec<Cause>,
        process: Option<&Process>,
    ) -> anyhow::Result<()> {
        let shown = self.show_on_desktop(banner, process);
        self.save();
        let notification = Notification {
            at: clock::now(),
            causes,
            reached_desktop: shown.is_ok(),
        };
        self.hub.observe(vec![Observation::Notified(notification)]);
        shown
    }

    fn show_on_desktop(
        &mut self,
        banner: &Banner,
        process: Option<&Process>,
    ) -> anyhow::Result<()> {
        let Some(outlets) = &mut self.outlets else {
            bail!("this is a demo");
        };
        outlets.notifier.show(banner, process)
    }

    /// How long until `save` must be called, if a save has been put off.
    pub fn save_due_in(&self) -> Option<Duration> {
        let rest = self.period_ends.saturating_duration_since(Instant::now());
        self.is_save_put_off.then_some(rest)
    }

    pub fn save(&mut self) {
        let Some(outlets) = &self.outlets else {
            return;
        };
        let now = Instant::now();
        if now >= self.period_ends {
            self.period_ends = now + SAVE_PERIOD;
            self.saves_in_period = 0;
        }
        self.is_save_put_off = self.saves_in_period == SAVES_PER_PERIOD;
        if self.is_save_put_off {
            return;
        }
        let current = Saved {
            banners: self.banners.saved(),
            shown: outlets.notifier.saved(),
        };
        if current != self.saved {
            let written = files::write_json(&outlets.file, &current);
            log_failure(
                "save the notifications that are up",
                written.map_err(anyhow::Error::from),
            );
            self.saved = current;
            self.saves_in_period += 1;
        }
    }
}

/// An agent's own settings can overrule Pitlane's for its sessions.
fn with_agent_s_settings(alert: &Alert, mut settings: AlertSettings) -> AlertSettings {
    let Some(home) = &alert.origin.home else {
        return settings;
    };
    let agent = all::by_released_name(alert.session.agent);
    for (key, value) in agent.hooks.alert_settings(home) {
        settings = Settings::with_alert_setting(settings, &key, &value);
    }
    settings
}

fn check_terminal(process: &Process, may_be_raised: bool) -> anyhow::Result<TerminalCheck> {
    let terminal = Terminal::of(process, &LocalMachine)?;
    let visibility = terminal.visibility()?;
    // Asking takes time, and matters only for a raise.
    let is_user_typing =
        may_be_raised && visibility == Visibility::Behind && terminal.is_user_typing();
    Ok(TerminalCheck {
        visibility,
        is_user_typing,
    })
}

fn log_failure<T>(attempt: &str, result: anyhow::Result<T>) -> Option<T> {
    if let Err(error) = &result {
        tracing::warn!("cannot {attempt}: {error:#}");
    }
    result.ok()
}
