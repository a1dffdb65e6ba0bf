//! Whether, and how loudly, to tell the user. Pure: the time and what the desktop showed go in.

use pitlane_shared::{AlertKind, AlertSettings, Millis, Switch, words};

use crate::desktop::Sight;
use crate::engine::Incident;

/// Alerts that follow one within this time join its notification, with no bell of their own.
const BURST_MS: Millis = 3000;
/// The user may be about to type into a terminal that was just raised.
const RAISE_GAP_MS: Millis = 10_000;
/// Older notifications are no longer withdrawn.
const MAX_BANNERS: usize = 64;

/// Decided before the desktop is asked anything.
pub fn is_wanted(incident: &Incident, settings: &AlertSettings, now: Millis) -> bool {
    let switch = match incident.kind {
        AlertKind::NeedsYou => Switch::NeedsYou,
        AlertKind::Error => Switch::Error,
        AlertKind::Crash => Switch::Crash,
        AlertKind::Stall => Switch::Stall,
        AlertKind::Done => Switch::Done,
        AlertKind::ContextFull => Switch::ContextFull,
        AlertKind::Test => return true,
    };
    let is_long_enough = incident.kind != AlertKind::Done
        || incident.duration_ms.unwrap_or(0) >= settings.threshold_ms;
    let is_held =
        incident.session.is_muted || settings.snoozed_until.is_some_and(|until| now < until);
    settings.is_on(Switch::Enabled) && settings.is_on(switch) && is_long_enough && !is_held
}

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
}

#[derive(Debug, PartialEq, Eq)]
pub enum Revision {
    Replace(Banner),
    Withdraw(u64),
}

/// The notifications that are up.
#[derive(Default)]
pub struct Rules {
    bursts: Vec<Burst>,
    last_number: u64,
    raised_at: Option<Millis>,
}

struct Burst {
    number: u64,
    began_at: Millis,
    incidents: Vec<Incident>,
}

impl Rules {
    /// `is_engaged` tells whether the user is typing or looking at the dashboard. It is asked only if that matters.
    pub fn plan(
        &mut self,
        incident: Incident,
        sight: Sight,
        is_engaged: impl FnOnce() -> bool,
        settings: &AlertSettings,
        now: Millis,
    ) -> Option<Plan> {
        if sight == Sight::InFront {
            return None;
        }
        let is_recent = |at: Millis, span| (at..at + span).contains(&now);
        if let Some(burst) = self
            .bursts
            .last_mut()
            .filter(|burst| is_recent(burst.began_at, BURST_MS))
        {
            burst.incidents.push(incident);
            return Some(Plan {
                ring: false,
                raise: false,
                banner: burst.banner()?,
            });
        }
        // Keys meant for something else must never answer a prompt, so only a finished turn is raised.
        let raise = incident.kind == AlertKind::Done
            && sight == Sight::Behind
            && settings.is_on(Switch::BringToFront)
            && self.raised_at.is_none_or(|at| !is_recent(at, RAISE_GAP_MS))
            && !is_engaged();
        self.raised_at = raise.then_some(now).or(self.raised_at);
        self.last_number += 1;
        if self.bursts.len() == MAX_BANNERS {
            self.bursts.remove(0);
        }
        self.bursts.push(Burst {
            number: self.last_number,
            began_at: now,
            incidents: vec![incident],
        });
        Some(Plan {
            ring: settings.is_on(Switch::Beep),
            raise,
            banner: self.bursts.last()?.banner()?,
        })
    }

    pub fn resolve(&mut self, session: &str, kind: AlertKind) -> Vec<Revision> {
        let revise = |burst: &mut Burst| {
            let resolved = burst
                .incidents
                .extract_if(.., |incident| {
                    incident.kind == kind && incident.session.id == session
                })
                .count();
            (resolved > 0).then(|| {
                burst
                    .banner()
                    .map_or(Revision::Withdraw(burst.number), Revision::Replace)
            })
        };
        let revisions = self.bursts.iter_mut().filter_map(revise).collect();
        self.bursts.retain(|burst| !burst.incidents.is_empty());
        revisions
    }
}

impl Burst {
    fn banner(&self) -> Option<Banner> {
        const LISTED: usize = 4;
        let first = self.incidents.iter().min_by_key(|incident| incident.kind)?;
        let (title, body) = match self.incidents.len() {
            1 => (headline(first), particulars(first)),
            count => {
                let others = self
                    .incidents
                    .iter()
                    .filter(|other| !std::ptr::eq(*other, first));
                (
                    format!("{}, and {} more", headline(first), count - 1),
                    others
                        .take(LISTED)
                        .map(headline)
                        .collect::<Vec<_>>()
                        .join("\n"),
                )
            }
        };
        Some(Banner {
            number: self.number,
            kind: first.kind,
            session: Some(first.session.id.clone()),
            title,
            body,
        })
    }
}

pub fn headline(incident: &Incident) -> String {
    let outcome = match incident.kind {
        AlertKind::NeedsYou => "needs you",
        AlertKind::Error => "failed",
        AlertKind::Crash => "crashed",
        AlertKind::Stall => "has stalled",
        AlertKind::Done => "is done",
        AlertKind::Test => return incident.session.name.clone(),
        AlertKind::ContextFull => "is nearly out of context",
    };
    let place = if incident.is_remote {
        format!(" on {}", incident.session.host)
    } else {
        String::new()
    };
    format!("{}{place} {outcome}", incident.session.name)
}

pub fn particulars(incident: &Incident) -> String {
    let session = &incident.session;
    let after = incident
        .duration_ms
        .map(|ms| format!(" after {}", words::duration(ms)))
        .unwrap_or_default();
    match incident.kind {
        AlertKind::NeedsYou => words::request(session),
        AlertKind::Error => format!("{}{after}", session.reason.as_deref().unwrap_or("Error")),
        AlertKind::Crash => format!("{} died{after}", session.agent.title()),
        AlertKind::Stall => "No reply is arriving".into(),
        AlertKind::Done => format!("Finished{after}"),
        AlertKind::Test => "This is what an alert looks like.".into(),
        AlertKind::ContextFull => format!(
            "{} used: {}",
            words::percent(session),
            words::context(session)
        ),
    }
}
