//! The alerting thread. Each round it reads the standing alerts, and does for each what the core's
//! rules say is still owed. It keeps nothing that a restart would miss.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use pitlane_agents::all;
use pitlane_core::alerts::rules::{self, Attention, Desk, Pacing, Timing, Wish};
use pitlane_core::alerts::{Alert, AlertId, Banner, Progress, PushTarget, Stage, Told, banners};
use pitlane_core::observation::{Observation, Part};
use pitlane_core::time;
use pitlane_host::desktop::Reach;
use pitlane_host::{clock, desktop};
use pitlane_shared::{AlertSettings, Millis, Switch};
use tokio::sync::oneshot;

use super::checks::Checks;
use super::job::{Job, TestReport};
use super::push::{Failure, Pushes};
use super::raising;
use super::screen::Screen;
use crate::hub::Hub;
use crate::hub::queue::{Queue, Sender};
use crate::settings::{LiveSettings, Settings};

pub struct AlertWorker {
    hub: Hub,
    settings: LiveSettings,
    own_jobs: Sender<Job>,
    onlookers: Arc<()>,
    /// A demo has none, and leaves terminals and push alone too.
    screen: Option<Screen>,
    checks: Checks,
    pushes: Pushes,
    pacing: Pacing,
    is_raising: bool,
    /// The alert whose terminal is to be raised, now that the desk is idle.
    to_raise: Option<AlertId>,
    /// What the engine has yet to be told.
    news: Vec<Observation>,
    listed_problems: [Vec<String>; 2],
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
        screen: Option<Screen>,
        own_jobs: Sender<Job>,
        onlookers: Arc<()>,
    ) -> Self {
        Self {
            hub,
            settings,
            checks: Checks::new(own_jobs.clone()),
            own_jobs,
            onlookers,
            screen,
            pushes: Pushes::default(),
            pacing: Pacing::default(),
            is_raising: false,
            to_raise: None,
            news: Vec::new(),
            listed_problems: Default::default(),
        }
    }

    pub fn restore(&mut self) {
        self.screen.iter_mut().for_each(Screen::restore);
    }

    pub fn take(&mut self, job: Job) {
        match job {
            Job::Look => {}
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
        let (mut standing, switches, now) = self.hub.ask(|engine, now| {
            (
                engine.standing_alerts(),
                engine.alert_settings().clone(),
                now,
            )
        });
        let settings = self.read_settings();
        let round = Round {
            switches,
            timing: settings.alert_timing,
            now,
        };
        standing.alerts.sort_by_key(|alert| (alert.kind, alert.id));
        if let Some(screen) = &mut self.screen {
            screen.follow(&standing);
        }

        let wanted = self.sift(&mut standing.alerts, &round);
        let check_in = self.tell_the_untold(&mut standing.alerts, &wanted, &round);
        let is_wanted =
            |alert: &&Alert| wanted.contains(&alert.id) && alert.delivery.stage != Stage::Waived;
        let wanted: Vec<&Alert> = standing.alerts.iter().filter(is_wanted).collect();
        let push_in = self.push(&wanted, now);
        let retry_in = self.retry_the_desktop(&standing.alerts, &wanted);
        self.finish_raising(&wanted);
        self.report();
        [check_in, push_in, retry_in].into_iter().flatten().min()
    }

    fn read_settings(&mut self) -> Arc<Settings> {
        let settings = self.settings.borrow().clone();
        if self.screen.is_some() {
            self.pushes.configure(&settings.push);
        }
        settings
    }

    /// Waives what will never be wanted. Returns the ids of what is wanted now.
    fn sift(&mut self, alerts: &mut [Alert], round: &Round) -> Vec<AlertId> {
        let mut wanted = Vec::new();
        for alert in alerts {
            match rules::wish(alert, &switches_for(alert, round)) {
                Wish::Now => wanted.push(alert.id),
                Wish::NotNow => {}
                Wish::Never => self.reach(alert, Stage::Waived),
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
            let terminal = self.screen.as_ref().and(alert.origin.terminal.as_ref());
            let desk = match terminal {
                Some(process) => self.checks.desk_for(alert.id, process),
                None => Some(Desk::default()),
            };
            match desk.map(|desk| {
                (
                    desk,
                    rules::attention(alert, desk, &round.timing, round.now),
                )
            }) {
                None => untold.push(alert.id),
                Some((_, Attention::Seen)) => self.reach(alert, Stage::Waived),
                Some((_, Attention::Watching(pause_ms))) => {
                    self.reach(alert, Stage::Watched);
                    self.checks.repeat_after(alert.id, time::duration(pause_ms));
                    untold.push(alert.id);
                }
                Some((desk, Attention::Elsewhere)) => {
                    just_told = Some(self.tell_at_terminal(alert, desk, round));
                }
            }
        }
        // All that are told in one round share a banner.
        if let Some(told) = just_told {
            self.show_banner(told.banner, alerts);
        }
        self.checks.advance(&untold)
    }

    /// Gives the alert its banner. The first in a banner rings, and may be raised.
    fn tell_at_terminal(&mut self, alert: &mut Alert, desk: Desk, round: &Round) -> Told {
        let told = Told {
            at: round.now,
            banner: self.pacing.banner_for(alert, round.now),
            reached_desktop: false,
        };
        alert.delivery.stage = Stage::Told(told);
        let terminal = self.screen.as_ref().and(alert.origin.terminal.clone());
        let Some(process) = terminal.filter(|_| told.banner == alert.id) else {
            return told;
        };
        let switches = switches_for(alert, round);
        if switches.is_on(Switch::Beep)
            && let Err(error) = desktop::ring(&process)
        {
            tracing::warn!("cannot ring a terminal's bell: {error:#}");
        }
        let may_raise = rules::may_raise(alert, desk, &switches) && !self.has_onlooker();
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
        let is_shown = match (&mut self.screen, Banner::of(number, members.clone())) {
            (Some(screen), Some(banner)) => is_confirmed(&screen.show(banner, terminal)),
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
        let screen = self.screen.as_ref()?;
        let has_missed_its_desktop = |alert: &&&Alert| {
            let told = alert.delivery.told();
            told.is_some_and(|told| !told.reached_desktop && !screen.is_up(told.banner))
                && desktop::is_present_for(alert.origin.terminal.as_deref())
        };
        let missed = wanted
            .iter()
            .find(has_missed_its_desktop)?
            .delivery
            .told()?;
        if screen.retry_in().is_none_or(|pause| pause.is_zero()) {
            self.show_banner(missed.banner, alerts);
        }
        self.screen.as_ref()?.retry_in()
    }

    fn finish_raising(&mut self, wanted: &[&Alert]) {
        let Some(id) = self.to_raise.take().filter(|_| !self.has_onlooker()) else {
            return;
        };
        let alert = wanted.iter().find(|alert| alert.id == id);
        if let Some(process) = alert.and_then(|alert| alert.origin.terminal.clone()) {
            raising::finish(process);
        }
    }

    /// Whether the user is looking at a dashboard.
    fn has_onlooker(&self) -> bool {
        Arc::strong_count(&self.onlookers) > 1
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
        let desktop = match (&mut self.screen, Banner::of(alert.id, vec![&alert])) {
            (Some(screen), Some(banner)) => screen.show(banner, None),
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

    fn reach(&mut self, alert: &mut Alert, stage: Stage) {
        if alert.delivery.stage != stage {
            alert.delivery.stage = stage;
            let progress = Progress::Reached(stage);
            self.news.push(Observation::Delivered(alert.id, progress));
        }
    }

    fn report(&mut self) {
        let of_desktop = self.screen.as_ref().and_then(Screen::problem);
        let of_outlets = of_desktop.into_iter().chain(self.pushes.problems());
        let problems = [of_outlets.collect(), Vec::from_iter(self.checks.problem())];
        if problems != self.listed_problems {
            self.listed_problems = problems.clone();
            let by_part = [Part::Outlets, Part::Desk].into_iter().zip(problems);
            self.news
                .extend(by_part.map(|(part, problems)| Observation::Problems(part, problems)));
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
