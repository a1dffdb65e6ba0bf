//! The alerts that have been told, as clients see them.

use std::collections::{BTreeMap, BTreeSet};

use pitlane_shared::{Delta, Notice};

use crate::alerts::{Alert, AlertId, Banner, Told};

#[derive(Default)]
pub struct Notices {
    told: BTreeMap<AlertId, Alert>,
    /// As clients last heard of them.
    shown: BTreeMap<AlertId, Notice>,
    touched: BTreeSet<AlertId>,
    latest: Option<Told>,
    is_latest_outdated: bool,
}

impl Notices {
    /// Does nothing with an alert that has not been told.
    pub fn update(&mut self, alert: Alert) {
        if alert.delivery.told().is_some() {
            self.touch(alert.id);
            self.told.insert(alert.id, alert);
        }
    }

    pub fn remove(&mut self, id: AlertId) {
        if self.told.remove(&id).is_some() {
            self.touch(id);
        }
    }

    fn touch(&mut self, id: AlertId) {
        self.touched.insert(id);
        self.is_latest_outdated = true;
    }

    pub fn set_latest(&mut self, told: Told) {
        self.latest = Some(told);
        self.is_latest_outdated = true;
    }

    pub fn latest_told(&self) -> Option<Told> {
        self.latest
    }

    /// As of the last step.
    pub fn all(&self) -> Vec<Notice> {
        self.shown.values().cloned().collect()
    }

    /// Brings `notice` up to date: it is the latest notification, while any of its causes holds.
    pub fn update_latest(&mut self, notice: &mut Option<Notice>) {
        if std::mem::take(&mut self.is_latest_outdated) {
            *notice = self.latest.and_then(|latest| self.banner_notice(latest));
        }
    }

    fn banner_notice(&self, latest: Told) -> Option<Notice> {
        if latest.banner == Alert::TEST_ID {
            return notice_of(latest, vec![&Alert::test()]);
        }
        let is_in_it = |alert: &&Alert| {
            let told = alert.delivery.told();
            told.is_some_and(|told| told.banner == latest.banner)
        };
        notice_of(latest, self.told.values().filter(is_in_it).collect())
    }

    /// Adds what has changed since the last step.
    pub fn add_changes(&mut self, delta: &mut Delta) {
        for id in std::mem::take(&mut self.touched) {
            let alert = self.told.get(&id);
            let notice = alert.and_then(|alert| notice_of(alert.delivery.told()?, vec![alert]));
            match notice {
                Some(notice) if self.shown.get(&id) != Some(&notice) => {
                    self.shown.insert(id, notice.clone());
                    delta.changed_notices.push(notice);
                }
                None if self.shown.remove(&id).is_some() => delta.removed_notices.push(id),
                _ => {}
            }
        }
    }
}

fn notice_of(told: Told, alerts: Vec<&Alert>) -> Option<Notice> {
    let first = *alerts.iter().min_by_key(|alert| (alert.kind, alert.id))?;
    let banner = Banner::of(told.banner, alerts)?;
    Some(Notice {
        id: first.id,
        at: told.at,
        kind: banner.kind,
        topic: first.topic().map(String::from),
        session: banner.session,
        title: banner.title,
        body: banner.body,
        reached_desktop: told.reached_desktop,
    })
}
