//! The alerts whose causes hold, each with how far its delivery has got. An alert stays here, and
//! so stays owed, through restarts and snoozes.

use std::collections::BTreeMap;
use std::sync::Arc;

use pitlane_shared::{AlertKind, Exit, Millis, Session};
use serde::{Deserialize, Serialize};

use super::effect::Saving;
use super::news::{self, News};
use super::notices::Notices;
use crate::alerts::{Alert, AlertId, Delivery, Origin, Progress, Stage, Standing, Told};
use crate::observation::CarId;
use crate::time::earliest;

/// A run that exits so soon after its turn was not closed by a user who had seen that turn.
const ONE_SHOT_MS: Millis = 5000;
/// After a restart, a notification stays up for so long in case its session is slow to show.
const AWAITED_FOR_MS: Millis = 15_000;
/// Its marks are kept for as long as the broker remembers another host's session.
const REMEMBERED_FOR_MS: Millis = 3_600_000;

/// A car has one alert of a kind at most.
type Key = (CarId, AlertKind);

#[derive(Default)]
pub struct Ledger {
    entries: BTreeMap<Key, Entry>,
    last_id: AlertId,
    pub notices: Notices,
    /// Zero means no reminder.
    remind_after_ms: Millis,
    awaited_until: Option<Millis>,
    deadline: Option<Millis>,
    changes: Changes,
}

/// What has changed since the last step.
#[derive(Default)]
pub struct Changes {
    /// The outlets must look at the standing alerts again.
    pub concerns_outlets: bool,
    /// Set when there is something to save.
    pub unsaved: Option<Saving>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Entry {
    id: AlertId,
    request: Option<String>,
    turn_ms: Option<Millis>,
    raised_at: Millis,
    /// When it was told, by a clock that stands still while the machine sleeps.
    told_at: Option<Millis>,
    is_reminder: bool,
    delivery: Delivery,
    /// It came with its car's end, so that end is not the end of its cause.
    is_of_the_end: bool,
    /// Set after a restart, until its car is back.
    expires_at: Option<Millis>,
    /// `None` after a restart, until its car is back.
    #[serde(skip)]
    subject: Option<Subject>,
}

/// What an alert is about.
#[derive(Clone, Debug)]
struct Subject {
    session: Arc<Session>,
    origin: Origin,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedLedger {
    last_id: AlertId,
    entries: Vec<(Key, Entry)>,
    latest: Option<Told>,
}

/// One step of one car.
pub struct CarStep<'a> {
    pub car: CarId,
    pub before: Option<&'a Session>,
    pub session: &'a Arc<Session>,
    pub has_left: bool,
    pub news: Vec<News>,
}

impl Entry {
    fn alert(&self, kind: AlertKind) -> Option<Alert> {
        let Subject { session, origin } = self.subject.clone()?;
        let is_wanted = self.delivery.stage != Stage::Waived;
        is_wanted.then(|| Alert {
            id: self.id,
            kind,
            session,
            turn_ms: self.turn_ms,
            origin,
            raised_at: self.raised_at,
            is_reminder: self.is_reminder,
            delivery: self.delivery.clone(),
        })
    }

    fn note_end(&mut self, kind: AlertKind, session: &Session, now: Millis) {
        let is_of_a_turn = matches!(kind, AlertKind::Done | AlertKind::Error);
        let has_just_ended =
            session.exit == Some(Exit::Clean) && now < self.raised_at + ONE_SHOT_MS;
        self.is_of_the_end |= is_of_a_turn && has_just_ended;
    }

    fn still_holds(&self, kind: AlertKind, session: &Session) -> bool {
        if self.is_of_the_end {
            session.exit.is_some() && session.is_unseen
        } else {
            news::still_holds(kind, self.request.as_deref(), session)
        }
    }

    fn reminder_due_at(&self, remind_after_ms: Millis) -> Option<Millis> {
        let gets_one = self.request.is_some() && !self.is_reminder && remind_after_ms > 0;
        let told_at = self
            .told_at
            .filter(|_| gets_one && self.subject.is_some())?;
        Some(told_at + remind_after_ms)
    }
}

/// Following the cars.
impl Ledger {
    /// Drops the alerts whose cause has gone, rewords those that stand, and raises the new ones.
    pub fn follow(&mut self, step: CarStep, origin: impl Fn() -> Origin, now: Millis) {
        let CarStep { car, session, .. } = step;
        let subject = || Subject {
            session: session.clone(),
            origin: origin(),
        };
        for key in self.keys_of(car) {
            self.keep_if_it_holds(key, subject(), now);
        }
        let warnings = step
            .before
            .into_iter()
            .flat_map(|before| news::warnings(before, session));
        let all = step.news.into_iter().chain(warnings).collect();
        for news in news::with_question(all, step.before, session) {
            self.raise(car, news, subject(), now);
        }
        if step.has_left {
            for key in self.keys_of(car) {
                self.remove(key);
            }
        }
    }

    /// For an account, whose alert stands for as long as it has `words`. They are worded once.
    pub fn follow_account(
        &mut self,
        key: Key,
        words: Option<Arc<Session>>,
        is_new: bool,
        now: Millis,
    ) {
        let (id, kind) = key;
        let origin = Origin {
            is_account: true,
            ..Origin::default()
        };
        let Some(session) = words else {
            return self.remove(key);
        };
        let subject = Subject { session, origin };
        if is_new {
            self.raise(id, News::of(kind, None), subject, now);
        } else if let Some(entry) = self.entries.get_mut(&key)
            && entry.subject.is_none()
        {
            entry.subject = Some(subject);
            entry.expires_at = None;
            self.note_change(key);
        }
    }

    /// Whether this request of a car's already has its alert.
    pub fn has_wait(&self, car: CarId, request: &str) -> bool {
        let entry = self.entries.get(&(car, AlertKind::NeedsYou));
        entry.is_some_and(|entry| entry.request.as_deref() == Some(request))
    }

    fn keys_of(&self, car: CarId) -> Vec<Key> {
        let all_kinds = (car, AlertKind::NeedsYou)..=(car, AlertKind::Test);
        self.entries.range(all_kinds).map(|(key, _)| *key).collect()
    }

    fn keep_if_it_holds(&mut self, key: Key, subject: Subject, now: Millis) {
        let (_, kind) = key;
        let session = subject.session.clone();
        let Some(entry) = self.entries.get_mut(&key) else {
            return;
        };
        entry.note_end(kind, &session, now);
        if !entry.still_holds(kind, &session) {
            return self.remove(key);
        }
        let before = entry.subject.replace(subject);
        entry.expires_at = None;
        if before.is_none_or(|before| concerns_alerts(&before.session, &session)) {
            self.note_change(key);
        }
    }

    fn raise(&mut self, car: CarId, news: News, subject: Subject, now: Millis) {
        let key = (car, news.kind);
        self.remove(key);
        self.last_id += 1;
        let mut entry = Entry {
            id: self.last_id,
            request: news.request,
            turn_ms: news.turn_ms,
            raised_at: now,
            ..Entry::default()
        };
        entry.note_end(news.kind, &subject.session, now);
        entry.subject = Some(subject);
        self.entries.insert(key, entry);
        self.note_change(key);
        self.needs_saving(key);
    }

    fn remove(&mut self, key: Key) {
        let Some(entry) = self.entries.remove(&key) else {
            return;
        };
        self.notices.remove(entry.id);
        self.changes.concerns_outlets |= entry.delivery.stage != Stage::Waived;
    }

    fn note_change(&mut self, key: Key) {
        let (_, kind) = key;
        if let Some(alert) = self.entries.get(&key).and_then(|entry| entry.alert(kind)) {
            self.notices.update(alert);
            self.changes.concerns_outlets = true;
        }
    }

    /// A kill that lost a wait's marks would cost the user more than one that lost a finished
    /// turn's.
    fn needs_saving(&mut self, (_, kind): Key) {
        let saving = match kind {
            AlertKind::NeedsYou => Saving::Urgent,
            _ => Saving::Later,
        };
        self.changes.unsaved = self.changes.unsaved.max(Some(saving));
    }
}

/// The outlets.
impl Ledger {
    pub fn standing(&self) -> Standing {
        let mut standing = Standing::default();
        for (&(_, kind), entry) in &self.entries {
            standing.alerts.extend(entry.alert(kind));
            if entry.subject.is_none() && self.awaited_until.is_some() {
                let banner = entry.delivery.told().map(|told| told.banner);
                standing.awaited_banners.extend(banner);
            }
        }
        standing
    }

    /// Progress with an alert whose cause has gone meanwhile is of no account.
    pub fn note(&mut self, id: AlertId, progress: Progress, now: Millis) {
        if let Progress::Reached(Stage::Told(told)) = progress
            && id == Alert::TEST_ID
        {
            return self.notices.set_latest(told);
        }
        let Some((&key, entry)) = self.entries.iter_mut().find(|(_, entry)| entry.id == id) else {
            return;
        };
        let before = entry.delivery.clone();
        entry.delivery.note(progress);
        if entry.delivery == before {
            return;
        }
        if let Some(told) = entry.delivery.told()
            && entry.told_at.is_none()
        {
            entry.told_at = Some(now);
            self.notices.set_latest(told);
        }
        if entry.delivery.stage == Stage::Waived {
            self.notices.remove(id);
            self.changes.concerns_outlets |= before.told().is_some();
        }
        self.note_change(key);
        self.needs_saving(key);
    }
}

/// Time, settings and restarts.
impl Ledger {
    pub fn configure(&mut self, remind_after_ms: Millis) {
        self.remind_after_ms = remind_after_ms;
        self.changes.concerns_outlets = true;
    }

    pub fn step(&mut self, now: Millis) -> Changes {
        let is_due = self.deadline.is_some_and(|at| at <= now);
        if is_due || self.changes.concerns_outlets || self.changes.unsaved.is_some() {
            self.keep_time(now);
        }
        std::mem::take(&mut self.changes)
    }

    pub fn deadline(&self) -> Option<Millis> {
        self.deadline
    }

    fn keep_time(&mut self, now: Millis) {
        let is_past = |time: Option<Millis>| time.is_some_and(|at| at <= now);
        if self.awaited_until.take_if(|until| *until <= now).is_some() {
            self.changes.concerns_outlets = true;
        }
        let mut expired = Vec::new();
        let mut unanswered = Vec::new();
        self.deadline = self.awaited_until;
        for (&key, entry) in &self.entries {
            let reminder_due_at = entry.reminder_due_at(self.remind_after_ms);
            if is_past(entry.expires_at) {
                expired.push(key);
            } else if is_past(reminder_due_at) {
                unanswered.push(key);
            } else {
                self.deadline = earliest(self.deadline, entry.expires_at.or(reminder_due_at));
            }
        }
        for key in expired {
            self.remove(key);
        }
        for key in unanswered {
            self.remind(key);
        }
    }

    /// The reminder takes the alert's place, and is owed to every outlet anew.
    fn remind(&mut self, key: Key) {
        let Some(entry) = self.entries.get_mut(&key) else {
            return;
        };
        self.notices.remove(entry.id);
        self.last_id += 1;
        entry.id = self.last_id;
        entry.is_reminder = true;
        entry.told_at = None;
        entry.delivery = Delivery::default();
        self.note_change(key);
        self.needs_saving(key);
    }

    pub fn shift(&mut self, by: Millis) {
        for entry in self.entries.values_mut() {
            entry.raised_at += by;
            for time in entry.told_at.iter_mut().chain(&mut entry.expires_at) {
                *time += by;
            }
        }
        self.awaited_until = self.awaited_until.map(|until| until + by);
        self.changes.concerns_outlets = true;
    }

    pub fn saved(&self) -> SavedLedger {
        let entries = self
            .entries
            .iter()
            .map(|(key, entry)| (*key, entry.clone()));
        SavedLedger {
            last_id: self.last_id,
            entries: entries.collect(),
            latest: self.notices.latest_told(),
        }
    }

    /// The clock has been set by `clock_step` since it was saved.
    pub fn restore(&mut self, saved: SavedLedger, clock_step: Millis, now: Millis) {
        self.last_id = saved.last_id;
        self.entries = saved.entries.into_iter().collect();
        self.shift(clock_step);
        if let Some(told) = saved.latest {
            self.notices.set_latest(told);
        }
        for entry in self.entries.values_mut() {
            entry.expires_at.get_or_insert(now + REMEMBERED_FOR_MS);
            self.awaited_until = Some(now + AWAITED_FOR_MS);
        }
    }
}

/// Whether an alert's words, or the rules' view of it, may have changed.
fn concerns_alerts(before: &Session, after: &Session) -> bool {
    let is_asking = after.is_asking || !after.requests.is_empty();
    before.is_muted != after.is_muted
        || before.is_unreachable != after.is_unreachable
        || before.is_delegate != after.is_delegate
        || before.name != after.name
        || before.title != after.title
        || before.branch != after.branch
        || before.requests != after.requests
        || (is_asking && before.last_reply != after.last_reply)
        || before.cwd != after.cwd
}
