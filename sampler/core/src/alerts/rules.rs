//! The one set of rules behind the bell, the desktop, the dashboard's sounds and notifications, and
//! push.

use std::time::Duration;

use pitlane_shared::{AlertKind, AlertSettings, Millis, Switch};

use super::alert::Alert;
use super::delivery::{AlertId, PushTarget, Stage};
use crate::time;

/// Alerts that follow one within this time join its banner, with no bell of their own.
const BURST_MS: Millis = 3000;
/// The user may be about to type into a terminal that was just raised.
const RAISE_GAP_MS: Millis = 10_000;
/// While the user watches a wait, this is how soon their looking away is noticed.
const WATCHED_WAIT_CHECK_MS: Millis = 5000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    /// With no input for so long, a terminal in front is not being watched.
    pub away_after: Duration,
    /// A raise that takes the keyboard waits for so long without input.
    pub raise_after_idle: Duration,
    /// Zero means no reminder.
    pub remind_after: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            away_after: Duration::from_secs(60),
            raise_after_idle: Duration::from_secs(30),
            remind_after: Duration::from_secs(600),
        }
    }
}

/// What the switches, the snooze and the session's mute say of an alert.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wish {
    Now,
    NotNow,
    Never,
}

pub fn wish(alert: &Alert, settings: &AlertSettings) -> Wish {
    let switch = match alert.kind {
        // It is not about a turn or a context, so their switches say nothing of it.
        _ if alert.origin.is_account => Switch::Enabled,
        AlertKind::NeedsYou => Switch::NeedsYou,
        AlertKind::Error => Switch::Error,
        AlertKind::Crash => Switch::Crash,
        AlertKind::Stall => Switch::Stall,
        AlertKind::Done => Switch::Done,
        AlertKind::ContextFull => Switch::ContextFull,
        AlertKind::Test => return Wish::Now,
    };
    let session = &alert.session;
    let is_switched_off = !settings.is_on(Switch::Enabled) || !settings.is_on(switch);
    let is_too_short = switch == Switch::Done && alert.turn_ms.unwrap_or(0) < settings.threshold_ms;
    let is_refused = is_switched_off || is_too_short || session.is_muted || session.is_delegate;
    // An agent that waits is still blocked when alerts come back on. Anything else is old news by
    // then.
    if is_refused && !alert.is_wait() {
        Wish::Never
    } else if is_refused || settings.snoozed_until.is_some() || session.is_unreachable {
        Wish::NotNow
    } else {
        Wish::Now
    }
}

/// How a session's terminal stands on the desktop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    InFront,
    /// Its window is not in front.
    Behind,
    /// Its window is in front, or may be, but shows another tab or pane.
    Covered,
    /// This desktop cannot tell, or asking it failed.
    #[default]
    Unknown,
}

impl Visibility {
    /// Whether it is known not to be in front.
    pub(super) fn is_hidden(self) -> bool {
        matches!(self, Self::Behind | Self::Covered)
    }
}

/// What one look at a session's terminal has found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Desk {
    pub visibility: Visibility,
    /// The time since the user's last input, where that can be told.
    pub idle_ms: Option<Millis>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attention {
    Elsewhere,
    /// They may be watching. Look again after so long.
    Watching(Millis),
    /// They were there when it happened.
    Seen,
}

/// Whether the user needs telling. Only its answer ends a wait, so a wait is never `Seen`.
pub fn attention(alert: &Alert, desk: Desk, timing: &Timing, now: Millis) -> Attention {
    let age_ms = (now - alert.raised_at).max(0);
    let has_moved_on = desk.visibility.is_hidden();
    let has_acted_since = desk
        .idle_ms
        .map_or(has_moved_on, |idle_ms| idle_ms < age_ms);
    if alert.delivery.stage == Stage::Watched && has_acted_since && !alert.is_wait() {
        return Attention::Seen;
    }
    let until_away = time::span(timing.away_after) - desk.idle_ms.unwrap_or(age_ms);
    if desk.visibility != Visibility::InFront || until_away <= 0 {
        Attention::Elsewhere
    } else if alert.is_wait() {
        Attention::Watching(until_away.min(WATCHED_WAIT_CHECK_MS))
    } else {
        Attention::Watching(until_away)
    }
}

/// When an alert that is wanted is to be pushed to `target`, if that is known yet. With no delay
/// that is when it is told. With one, its terminal may be in front.
pub fn push_due_at(alert: &Alert, target: PushTarget, delay: Duration) -> Option<Millis> {
    let may_be_pushed = !delay.is_zero() || alert.delivery.told().is_some();
    let is_owed = may_be_pushed && !alert.delivery.pushed.contains(&target);
    is_owed.then(|| alert.raised_at + time::span(delay))
}

/// Only a finished turn is raised, so that stray keys can never answer a prompt.
pub fn may_raise(alert: &Alert, desk: Desk, settings: &AlertSettings) -> bool {
    alert.kind == AlertKind::Done
        && desk.visibility == Visibility::Behind
        && settings.is_on(Switch::BringToFront)
}

/// Keeps alerts that come close together from each making a noise of its own.
#[derive(Debug, Default)]
pub struct Pacing {
    burst: Option<Burst>,
    raised_at: Option<Millis>,
}

/// The latest banner, which further alerts may join.
#[derive(Debug)]
struct Burst {
    banner: AlertId,
    began_at: Millis,
}

impl Pacing {
    /// The number of the banner that an alert goes in. If it is the alert's own id, the banner is
    /// new.
    pub fn banner_for(&mut self, alert: &Alert, now: Millis) -> AlertId {
        self.burst
            .take_if(|burst| !is_within(burst.began_at, BURST_MS, now));
        let new = Burst {
            banner: alert.id,
            began_at: now,
        };
        self.burst.get_or_insert(new).banner
    }

    /// Returns false if a terminal was raised too lately for another to be.
    pub fn take_turn_to_raise(&mut self, now: Millis) -> bool {
        let is_too_soon = self
            .raised_at
            .is_some_and(|at| is_within(at, RAISE_GAP_MS, now));
        if !is_too_soon {
            self.raised_at = Some(now);
        }
        !is_too_soon
    }
}

/// False too if the clock has been set back.
fn is_within(start: Millis, span: Millis, now: Millis) -> bool {
    (start..start + span).contains(&now)
}
