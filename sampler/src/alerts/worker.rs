//! The alerting thread. Each round it reads the standing alerts, and does for each what the core's
//! rules say is still owed. It keeps nothing that a restart would miss.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use pitlane_agents::all;
use pitlane_core::alerts::rules::{self, Attention, Desk, Pacing, Timing, Wish};
use pitlane_core::alerts::{Alert, AlertId, Banner, Progress, PushTarget, Stage, Told, banners};
use pitlane_core::observation::{Observation, Part};
use pitlane_core::process::Process;
use pitlane_core::time;
use pitlane_host::desktop::Reach;
use pitlane_host::{clock, desktop};
use pitlane_shared::{AlertSettings, Millis, Switch};
use tokio::sync::oneshot;

use super::checks::Checks;
use super::job::{Job, TestReport};
use super::notifications::Notifications;
use super::onlookers::Onlookers;
use super::push::{Failure, Pushes};
use super::raising;
use crate::hub::Hub;
use crate::hub::queue::{Queue, Sender};
use crate::settings::{LiveSettings, Settings};

pub struct AlertWorker {
    hub: Hub,
    settings: LiveSettings,
    own_jobs: Sender<Job>,
    onlookers: Onlookers,
    /// A demo has none, and leaves terminals and push alone too.
    notifications: Option<Notifications>,
    checks: Checks,
    pushes: Pushes,
    pacing: Pacing,
    is_raising: bool,
    /// The alert whose terminal is to be raised, now that the desk is idle.
    to_raise: Option<AlertId>,
    /// What the engine has yet to be told.
    news: Vec<Observation>,
    listed_problems: Problems,
}

#[derive(Clone, Default, PartialEq)]
struct Problems {
    of_outlets: Vec<String>,
    of_checks: Vec<String>,
}

/// What a round goes by.
struct Round {
    switches: AlertSettings,
    timing: Timing,
    now: Millis,
}

impl AlertWorker {
    pub fn new(
        hub: Hub,
        settings: LiveSettings,
        notifications: Option<Notifications>,
        own_jobs: Sender<Job>,
        onlookers: Onlookers,
    ) -> Self {
        Self {
            hub,
            settings,
            checks: Checks::new(own_jobs.clone()),
            own_jobs,
            onlookers,
            notifications,
            pushes: Pushes::default(),
            pacing: Pacing::default(),
            is_raising: false,
            to_raise: None,
            news: Vec::new(),
            listed_problems: Problems::default(),
        }
    }

    pub fn restore(&mut self) {
        if let Some(notifications) = &mut self.notifications {
            notifications.restore();
        }
    }

    pub fn take(&mut self, job: Job) {
        match job {
            Job::AlertsChanged => {}
            Job::Checked(id, outcome) => self.checks.take_outcome(id, outcome),
            Job::WaitedForIdleDesk(id) => {
                self.is_raising = false;
                self.to_raise = id;
            }
            Job::Pushed(id, target, outcome) => {
                if outcome.is_ok() {
                    let pushed = Progress::Pushed(target);
                    self.news.push(Observation::Delivered(id, pushed));
                }
                self.pushes.take_outcome(id, target, outcome);
            }
            Job::Test(reply) => _ = reply.send(self.test()),
        }
    }

    /// Returns how soon the next round is due if nothing happens first.
    pub fn round(&mut self) -> Option<Duration> {
        self.report();
        let timing = self.read_settings().alert_timing;
        let (mut standing, round) = self.hub.ask(|engine, now| {
            let standing = engine.standing_alerts();
            let switches = engine.alert_settings().clone();
            (
                standing,
                Round {
                    switches,
                    timing,
                    now,
                },
            )
        });
        standing.alerts.sort_by_key(|alert| (alert.kind, alert.id));
        if let Some(notifications) = &mut self.notifications {
            notifications.follow(&standing);
        }

        let wanted = self.waive_unwanted(&mut standing.alerts, &round);
        let check_in = self.tell_the_untold(&mut standing.alerts, &wanted, &round);
        let is_wanted =
            |alert: &&Alert| wanted.contains(&alert.id) && alert.delivery.stage != Stage::Waived;
        let wanted: Vec<&Alert> = standing.alerts.iter().filter(is_wanted).collect();
        let push_in = self.push(&wanted, round.now);
        let retry_in = self.retry_the_desktop(&standing.alerts, &wanted);
        self.finish_raising(&wanted);
        self.report();
        [check_in, push_in, retry_in].into_iter().flatten().min()
    }

    fn read_settings(&mut self) -> Arc<Settings> {
        let settings = self.settings.borrow().clone();
        if self.notifications.is_some() {
            self.pushes.configure(&settings.push);
        }
        settings
    }

    /// Waives what will never be wanted. Returns the ids of what is wanted now.
    fn waive_unwanted(&mut self, alerts: &mut [Alert], round: &Round) -> Vec<AlertId> {
        let mut wanted = Vec::new();
        for alert in alerts {
            match rules::wish(alert, &switches_for(alert, round)) {
                Wish::Now => wanted.push(alert.id),
                Wish::NotNow => {}
                Wish::Never => self.set_stage(alert, Stage::Waived),
            }
        }
        wanted
    }

    /// Returns how soon a terminal is to be checked again.
    fn tell_the_untold(
        &mut self,
        alerts: &mut [Alert],
        wanted: &[AlertId],
        round: &Round,
    ) -> Option<Duration> {
        let mut untold = Vec::new();
        let mut just_told = None;
        for alert in alerts.iter_mut() {
            if !alert.delivery.is_untold() || !wanted.contains(&alert.id) {
                continue;
            }
            let desk = match self.terminal_of(alert) {
                Some(process) => self.checks.desk_for(alert.id, process),
                None => Some(Desk::default()),
            };
            let Some(desk) = desk else {
                untold.push(alert.id);
                continue;
            };
            match rules::attention(alert, desk, &round.timing, round.now) {
                Attention::Seen => self.set_stage(alert, Stage::Waived),
                Attention::Watching(pause_ms) => {
                    self.set_stage(alert, Stage::Watched);
                    self.checks.repeat_after(alert.id, time::duration(pause_ms));
                    untold.push(alert.id);
                }
                Attention::Elsewhere => just_told = Some(self.tell_at_terminal(alert, desk, round)),
            }
        }
        // All that are told in one round share a banner.
        if let Some(told) = just_told {
            self.show_banner(told.banner, alerts);
        }
        self.checks.advance(&untold)
    }

    /// A demo leaves terminals alone.
    fn terminal_of<'a>(&self, alert: &'a Alert) -> Option<&'a Arc<Process>> {
        self.notifications.as_ref()?;
        alert.origin.terminal.as_ref()
    }

    /// Gives the alert its banner. The first in a banner rings, and may be raised.
    fn tell_at_terminal(&mut self, alert: &mut Alert, desk: Desk, round: &Round) -> Told {
        let told = Told {
            at: round.now,
            banner: self.pacing.banner_for(alert, round.now),
            reached_desktop: false,
        };
        alert.delivery.stage = Stage::Told(told);
        if told.banner != alert.id {
            return told;
        }
        let Some(process) = self.terminal_of(alert).cloned() else {
            return told;
        };
        let switches = switches_for(alert, round);
        if switches.is_on(Switch::Beep)
            && let Err(error) = desktop::ring(&process)
        {
            tracing::warn!("cannot ring a terminal's bell: {error:#}");
        }
        let may_raise = rules::may_raise(alert, desk, &switches) && self.onlookers.is_empty();
        if may_raise && !self.is_raising && self.pacing.take_turn_to_raise(round.now) {
            self.is_raising = true;
            let idle_span = round.timing.raise_after_idle;
            raising::begin(alert.id, process, desk, idle_span, self.own_jobs.clone());
        }
        told
    }

    /// Shows it on the desktop if it can, and on the dashboard anyway.
    fn show_banner(&mut self, number: AlertId, alerts: &[Alert]) {
        let members = banners(alerts).remove(&number).unwrap_or_default();
        let terminal = members
            .iter()
            .find_map(|alert| alert.origin.terminal.as_deref());
        let is_shown = match (&mut self.notifications, Banner::of(number, members.clone())) {
            (Some(notifications), Some(banner)) => {
                is_confirmed(&notifications.show(banner, terminal))
            }
            _ => false,
        };
        for alert in members {
            if let Some(mut told) = alert.delivery.told() {
                told.reached_desktop |= is_shown;
                let progress = Progress::Reached(Stage::Told(told));
                self.news.push(Observation::Delivered(alert.id, progress));
            }
        }
    }

    /// Shows one banner that the desktop did not take. Returns how soon to try the next.
    fn retry_the_desktop(&mut self, alerts: &[Alert], wanted: &[&Alert]) -> Option<Duration> {
        let notifications = self.notifications.as_ref()?;
        let missed = wanted.iter().find_map(|alert| {
            let told = alert.delivery.told()?;
            let has_missed = !told.reached_desktop
                && !notifications.is_up(told.banner)
                && desktop::is_present_for(alert.origin.terminal.as_deref());
            has_missed.then_some(told)
        })?;
        if notifications.retry_in().is_none_or(|pause| pause.is_zero()) {
            self.show_banner(missed.banner, alerts);
        }
        self.notifications.as_ref()?.retry_in()
    }

    fn finish_raising(&mut self, wanted: &[&Alert]) {
        let Some(id) = self.to_raise.take() else {
            return;
        };
        if !self.onlookers.is_empty() {
            return;
        }
        let alert = wanted.iter().find(|alert| alert.id == id);
        if let Some(process) = alert.and_then(|alert| alert.origin.terminal.clone()) {
            raising::finish(process);
        }
    }

    fn push(&mut self, wanted: &[&Alert], now: Millis) -> Option<Duration> {
        let report = |id: AlertId, target: PushTarget| {
            let jobs = self.own_jobs.clone();
            move |outcome: Result<(), Failure>| _ = jobs.send(Job::Pushed(id, target, outcome))
        };
        let backlog = self.pushes.advance(wanted, now, report);
        Queue::Push.set_depth(backlog.owed);
        backlog.next_in
    }

    /// Tries every outlet, whatever the switches say.
    fn test(&mut self) -> TestReport {
        self.read_settings();
        let alert = Alert::test();
        let mut pushes = Vec::new();
        for target in self.pushes.targets() {
            let (reply, answer) = oneshot::channel();
            let jobs = self.own_jobs.clone();
            self.pushes
                .send(&alert, target, move |outcome: Result<(), Failure>| {
                    jobs.send(Job::Pushed(Alert::TEST_ID, target, outcome.clone()));
                    let _ = reply.send(outcome);
                });
            pushes.push((target, answer));
        }
        let desktop = match (&mut self.notifications, Banner::of(alert.id, vec![&alert])) {
            (Some(notifications), Some(banner)) => notifications.show(banner, None),
            _ => Err(anyhow!("this is a demo")),
        };
        let told = Stage::Told(Told {
            at: clock::now(),
            banner: alert.id,
            reached_desktop: is_confirmed(&desktop),
        });
        self.news
            .push(Observation::Delivered(alert.id, Progress::Reached(told)));
        self.report();
        TestReport { desktop, pushes }
    }

    fn set_stage(&mut self, alert: &mut Alert, stage: Stage) {
        if alert.delivery.stage != stage {
            alert.delivery.stage = stage;
            let progress = Progress::Reached(stage);
            self.news.push(Observation::Delivered(alert.id, progress));
        }
    }

    fn report(&mut self) {
        let of_desktop = self.notifications.as_ref().and_then(Notifications::problem);
        let of_outlets = of_desktop.into_iter().chain(self.pushes.problems());
        let problems = Problems {
            of_outlets: of_outlets.collect(),
            of_checks: Vec::from_iter(self.checks.problem()),
        };
        if problems != self.listed_problems {
            self.listed_problems = problems.clone();
            self.news.extend([
                Observation::Problems(Part::Outlets, problems.of_outlets),
                Observation::Problems(Part::Desk, problems.of_checks),
            ]);
        }
        self.hub.observe(std::mem::take(&mut self.news));
    }
}

/// Of any other notification the page shows its own too, since two are better than none.
fn is_confirmed(shown: &anyhow::Result<Reach>) -> bool {
    matches!(shown, Ok(Reach::Confirmed))
}

/// An agent's own settings can overrule Pitlane's for its sessions.
fn switches_for(alert: &Alert, round: &Round) -> AlertSettings {
    let mut switches = round.switches.clone();
    let Some(home) = &alert.origin.home else {
        return switches;
    };
    let agent = all::by_id(&alert.session.agent_id);
    for (key, value) in agent.hooks.alert_settings(home) {
        switches = Settings::with_alert_setting(switches, &key, &value);
    }
    switches
}
