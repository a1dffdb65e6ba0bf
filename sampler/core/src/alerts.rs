//! Whether, how loudly and in which words to tell the user.

use std::path::PathBuf;
use std::sync::Arc;

use pitlane_shared::{AlertKind, AlertSettings, Millis, Session, Switch, words};
use serde::{Deserialize, Serialize};

use crate::observation::Cause;
use crate::process::Process;

/// Alerts that follow one within this time join its banner, with no bell of their own.
const BURST_MS: Millis = 3000;
/// The user may be about to type into a terminal that was just raised.
const RAISE_GAP_MS: Millis = 10_000;
/// Older banners are no longer withdrawn.
const MAX_BANNERS: usize = 64;
/// A banner names so many sessions besides its first.
const MAX_LISTED: usize = 4;

/// Something that the user would want to hear of.
#[derive(Clone, Debug, PartialEq)]
pub struct Alert {
    pub kind: AlertKind,
    pub session: Arc<Session>,
    /// How long the turn had run.
    pub turn_ms: Option<Millis>,
    pub origin: Origin,
}

/// What an alert needs to know of its session beyond the board.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    pub terminal: Option<Arc<Process>>,
    /// The folder of its agent.
    pub home: Option<PathBuf>,
    pub is_remote: bool,
}

/// How a session's terminal stands on the desktop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    InFront,
    /// Its window is not in front, so raising it takes nothing from under the user's hands.
    Behind,
    /// Its window is in front, or may be, but shows another tab or pane.
    Covered,
    /// This desktop cannot tell.
    Unknown,
}

/// A desktop notification, for one alert or a burst of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Banner {
    /// Showing a banner with the same number again replaces it.
    pub number: u64,
    pub kind: AlertKind,
    /// Where a click goes.
    pub session: Option<String>,
    pub title: String,
    pub body: String,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Plan {
    pub ring: bool,
    pub raise: bool,
    pub banner: Banner,
    /// The most urgent first.
    pub causes: Vec<Cause>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Revision {
    Replace(Banner),
    Withdraw(u64),
}

/// The banners that are up.
#[derive(Default)]
pub struct Banners {
    bursts: Vec<Burst>,
    last_number: u64,
    raised_at: Option<Millis>,
}

struct Burst {
    number: u64,
    began_at: Millis,
    /// The most urgent first.
    alerts: Vec<Alert>,
}

/// A banner as it outlasts a restart. Its words come from its sessions again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedBanner {
    pub number: u64,
    pub causes: Vec<Cause>,
}

impl Alert {
    pub fn test() -> Self {
        let session = Session {
            name: "Pitlane".into(),
            ..Session::default()
        };
        Self {
            kind: AlertKind::Test,
            session: Arc::new(session),
            turn_ms: None,
            origin: Origin::default(),
        }
    }

    /// Decided before the desktop is asked anything.
    pub fn is_wanted(&self, settings: &AlertSettings, now: Millis) -> bool {
        let switch = match self.kind {
            AlertKind::NeedsYou => Switch::NeedsYou,
            AlertKind::Error => Switch::Error,
            AlertKind::Crash => Switch::Crash,
            AlertKind::Stall => Switch::Stall,
            AlertKind::Done => Switch::Done,
            AlertKind::ContextFull => Switch::ContextFull,
            AlertKind::Test => return true,
        };
        let is_too_short =
            self.kind == AlertKind::Done && self.turn_ms.unwrap_or(0) < settings.threshold_ms;
        let is_held =
            self.session.is_muted || settings.snoozed_until.is_some_and(|until| now < until);
        settings.is_on(Switch::Enabled) && settings.is_on(switch) && !is_too_short && !is_held
    }

    pub fn is_about(&self, session: &str, kind: AlertKind) -> bool {
        self.kind == kind && self.session.id == session
    }

    pub fn title(&self) -> String {
        let Session { name, host, .. } = self.session.as_ref();
        let name = if self.origin.is_remote {
            format!("{name} on {host}")
        } else {
            name.clone()
        };
        words::alert_title(self.kind, &name, None)
    }

    pub fn body(&self) -> String {
        words::alert_body(self.kind, &self.session, self.turn_ms)
    }

    fn cause(&self) -> Cause {
        Cause {
            session: self.session.id.clone(),
            kind: self.kind,
            turn_ms: self.turn_ms,
        }
    }
}

impl Banner {
    /// The most urgent of the `alerts` comes first. `None` if there are none.
    pub fn of(number: u64, alerts: &[Alert]) -> Option<Self> {
        let (first, others) = alerts.split_first()?;
        let session = Some(first.session.id.clone()).filter(|_| first.kind != AlertKind::Test);
        let mut banner = Self {
            number,
            kind: first.kind,
            session,
            title: first.title(),
            body: first.body(),
        };
        if !others.is_empty() {
            banner.title = format!("{}, and {} more", banner.title, others.len());
            let lines = others.iter().take(MAX_LISTED).map(Alert::title);
            // What is asked, or why it failed, must not be crowded out.
            let has_reason = matches!(first.kind, AlertKind::NeedsYou | AlertKind::Error);
            let reason = has_reason.then(|| first.body());
            banner.body = reason
                .into_iter()
                .chain(lines)
                .collect::<Vec<_>>()
                .join("\n");
        }
        Some(banner)
    }
}

impl Banners {
    /// `is_user_engaged` is whether the user is typing or looking at the dashboard.
    pub fn plan(
        &mut self,
        alert: Alert,
        visibility: Visibility,
        is_user_engaged: bool,
        settings: &AlertSettings,
        now: Millis,
    ) -> Option<Plan> {
        if visibility == Visibility::InFront {
            return None;
        }
        let is_within = |at: Millis, span: Millis| (at..at + span).contains(&now);
        if let Some(burst) = self
            .bursts
            .last_mut()
            .filter(|burst| is_within(burst.began_at, BURST_MS))
        {
            burst.alerts.push(alert);
            burst.alerts.sort_by_key(|alert| alert.kind);
            return burst.plan();
        }
        // Keys meant for something else must never answer a prompt, so only a finished turn is raised.
        let raise = alert.kind == AlertKind::Done
            && visibility == Visibility::Behind
            && settings.is_on(Switch::BringToFront)
            && self.raised_at.is_none_or(|at| !is_within(at, RAISE_GAP_MS))
            && !is_user_engaged;
        if raise {
            self.raised_at = Some(now);
        }
        if self.bursts.len() == MAX_BANNERS {
            self.bursts.remove(0);
        }
        self.last_number += 1;
        let burst = Burst {
            number: self.last_number,
            began_at: now,
            alerts: vec![alert],
        };
        let plan = burst.plan()?;
        self.bursts.push(burst);
        Some(Plan {
            ring: settings.is_on(Switch::Beep),
            raise,
            ..plan
        })
    }

    pub fn resolve(&mut self, session: &str, kind: AlertKind) -> Vec<Revision> {
        self.revise(|alerts| alerts.retain(|alert| !alert.is_about(session, kind)))
    }

    pub fn reword(&mut self, session: &Arc<Session>) -> Vec<Revision> {
        self.revise(|alerts| {
            for alert in alerts
                .iter_mut()
                .filter(|alert| alert.session.id == session.id)
            {
                alert.session = session.clone();
            }
        })
    }

    fn revise(&mut self, change: impl Fn(&mut Vec<Alert>)) -> Vec<Revision> {
        let mut revisions = Vec::new();
        for burst in &mut self.bursts {
            let before = burst.banner();
            change(&mut burst.alerts);
            match burst.banner() {
                None => revisions.push(Revision::Withdraw(burst.number)),
                Some(after) if before.as_ref() != Some(&after) => {
                    revisions.push(Revision::Replace(after))
                }
                Some(_) => {}
            }
        }
        self.bursts.retain(|burst| !burst.alerts.is_empty());
        revisions
    }

    pub fn saved(&self) -> Vec<SavedBanner> {
        let save = |burst: &Burst| SavedBanner {
            number: burst.number,
            causes: burst.causes(),
        };
        self.bursts.iter().map(save).collect()
    }

    /// Takes over the banners of an earlier run. `standing` gives the alert of each cause that still holds.
    pub fn restore(
        &mut self,
        saved: Vec<SavedBanner>,
        standing: impl Fn(&Cause) -> Option<Alert>,
    ) -> Vec<Revision> {
        let mut revisions = Vec::new();
        for SavedBanner { number, causes } in saved.into_iter().take(MAX_BANNERS) {
            let burst = Burst {
                number,
                began_at: 0,
                alerts: causes.iter().filter_map(&standing).collect(),
            };
            self.last_number = self.last_number.max(number);
            match burst.banner() {
                None => revisions.push(Revision::Withdraw(number)),
                Some(banner) if burst.alerts.len() < causes.len() => {
                    revisions.push(Revision::Replace(banner))
                }
                Some(_) => {}
            }
            if !burst.alerts.is_empty() {
                self.bursts.push(burst);
            }
        }
        revisions
    }
}

impl Burst {
    fn banner(&self) -> Option<Banner> {
        Banner::of(self.number, &self.alerts)
    }

    fn causes(&self) -> Vec<Cause> {
        self.alerts.iter().map(Alert::cause).collect()
    }

    /// To show it, and do nothing else.
    fn plan(&self) -> Option<Plan> {
        Some(Plan {
            ring: false,
            raise: false,
            banner: self.banner()?,
            causes: self.causes(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn alert(name: &str, kind: AlertKind, seconds: Millis) -> Alert {
        let session = Session {
            id: name.into(),
            name: name.into(),
            ..Session::default()
        };
        Alert {
            kind,
            session: Arc::new(session),
            turn_ms: Some(seconds * 1000),
            origin: Origin::default(),
        }
    }

    fn without(switch: Switch) -> AlertSettings {
        AlertSettings {
            off: vec![switch],
            ..AlertSettings::default()
        }
    }

    fn show(banners: &mut Banners, alert: Alert, now: Millis) -> Plan {
        banners
            .plan(
                alert,
                Visibility::Behind,
                false,
                &AlertSettings::default(),
                now,
            )
            .unwrap()
    }

    #[test]
    fn only_a_finished_turn_has_to_be_long_and_every_cause_has_its_switch() {
        let defaults = AlertSettings::default();
        assert_eq!(
            [4, 5].map(|seconds| alert("a", AlertKind::Done, seconds).is_wanted(&defaults, 0)),
            [false, true]
        );
        let causes = [
            (AlertKind::NeedsYou, Switch::NeedsYou),
            (AlertKind::Error, Switch::Error),
            (AlertKind::Crash, Switch::Crash),
            (AlertKind::Stall, Switch::Stall),
            (AlertKind::ContextFull, Switch::ContextFull),
        ];
        for (kind, switch) in causes {
            let wanted = [&defaults, &without(switch), &without(Switch::Enabled)]
                .map(|settings| alert("a", kind, 0).is_wanted(settings, 0));
            assert_eq!(wanted, [true, false, false], "{kind:?}");
        }
    }

    #[test]
    fn a_mute_or_a_snooze_holds_an_alert() {
        let mut asking = alert("a", AlertKind::NeedsYou, 0);
        let snoozed = AlertSettings {
            snoozed_until: Some(100),
            ..AlertSettings::default()
        };
        assert_eq!(
            [99, 100].map(|now| asking.is_wanted(&snoozed, now)),
            [false, true]
        );
        Arc::make_mut(&mut asking.session).is_muted = true;
        assert!(!asking.is_wanted(&snoozed, 100));
    }

    #[test]
    fn keystrokes_never_land_in_the_wrong_agent() {
        let acts = |kind, visibility, is_engaged, settings: AlertSettings| {
            let plan =
                Banners::default().plan(alert("a", kind, 9), visibility, is_engaged, &settings, 0);
            plan.map(|plan| (plan.ring, plan.raise))
        };
        let defaults = AlertSettings::default;
        assert_eq!(
            acts(AlertKind::Done, Visibility::Behind, false, defaults()),
            Some((true, true))
        );
        assert_eq!(
            acts(AlertKind::Done, Visibility::InFront, false, defaults()),
            None
        );
        assert_eq!(
            acts(
                AlertKind::Done,
                Visibility::Behind,
                false,
                without(Switch::Beep)
            ),
            Some((false, true))
        );
        let unraised = [
            acts(AlertKind::NeedsYou, Visibility::Behind, false, defaults()),
            acts(AlertKind::Done, Visibility::Covered, false, defaults()),
            acts(AlertKind::Done, Visibility::Unknown, false, defaults()),
            acts(AlertKind::Done, Visibility::Behind, true, defaults()),
            acts(
                AlertKind::Done,
                Visibility::Behind,
                false,
                without(Switch::BringToFront),
            ),
        ];
        assert_eq!(unraised, [Some((true, false)); 5]);
    }

    #[test]
    fn a_burst_becomes_one_banner_that_shrinks_as_its_causes_go() {
        let mut banners = Banners::default();
        let first = show(&mut banners, alert("api", AlertKind::Done, 62), 0).banner;
        assert_eq!(
            [&first.title, &first.body],
            ["api is done", "Finished after 1m 02s"]
        );
        let joined = show(&mut banners, alert("web", AlertKind::NeedsYou, 62), 2900);
        assert!(!joined.ring && !joined.raise);
        assert_eq!(joined.banner.number, first.number);
        assert_eq!(joined.banner.title, "web needs you, and 1 more");
        assert_eq!(joined.banner.body, "Waiting for you\napi is done");
        assert_eq!(joined.banner.session.as_deref(), Some("web"));
        let later = show(&mut banners, alert("db", AlertKind::Done, 62), 3000);
        assert!(
            later.ring && !later.raise,
            "the user may be about to type into the first"
        );

        assert_eq!(
            banners.resolve("web", AlertKind::NeedsYou),
            [Revision::Replace(first.clone())]
        );
        assert_eq!(
            banners.resolve("api", AlertKind::Done),
            [Revision::Withdraw(first.number)]
        );
        assert_eq!(banners.resolve("api", AlertKind::Done), []);
    }

    #[test]
    fn a_banner_names_four_more_and_only_the_latest_can_be_withdrawn() {
        let mut banners = Banners::default();
        let mut done = |number: Millis, now| {
            show(
                &mut banners,
                alert(&number.to_string(), AlertKind::Done, 9),
                now,
            )
            .banner
        };
        let burst = (0..10).map(|number| done(number, 0)).last().unwrap();
        assert_eq!(burst.title, "0 is done, and 9 more");
        assert_eq!(burst.body.lines().count(), 4);
        for number in 10..74 {
            done(number, number * 10_000);
        }
        assert_eq!(
            ["0", "10"].map(|session| banners.resolve(session, AlertKind::Done).len()),
            [0, 1]
        );
    }
}
