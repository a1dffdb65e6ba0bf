//! The accounts on the board: their gauges, and their two alerts.

use std::collections::BTreeMap;
use std::sync::Arc;

use pitlane_shared::{Agent, AlertKind, Millis, Quota, Session};
use serde::{Deserialize, Serialize};

use super::effect::Saving;
use super::places::Places;
use crate::observation::CarId;
use crate::quotas::{Account, AccountKey};
use crate::rules::Rules;
use crate::text::{last_part, one_line};
use crate::time::earliest;

const MAX_ACCOUNTS: usize = 32;
/// That a limit has lifted is news for so long.
const LIFT_IS_NEWS_MS: Millis = 3_600_000;
const RUNNING_OUT: AlertKind = AlertKind::ContextFull;
const LIFTED: AlertKind = AlertKind::Done;

#[derive(Default)]
pub struct Accounts {
    all: BTreeMap<AccountKey, Entry>,
    has_changed: bool,
    deadline: Option<Millis>,
}

pub type SavedAccounts = Vec<(AccountKey, Entry)>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    account: Account,
    /// The ledger keeps its alerts under this, as if it were a car. It is taken at the first.
    id: Option<CarId>,
    /// As of the last step.
    blocked_until: Option<Millis>,
    lifted_at: Option<Millis>,
    /// The scope and the window of the limit that its standing warning is about.
    warned_of: Option<(Option<String>, Option<u64>)>,
}

impl Accounts {
    pub fn restore(&mut self, saved: SavedAccounts) {
        self.all = saved.into_iter().collect();
        self.has_changed = true;
    }

    pub fn saved(&self) -> SavedAccounts {
        self.all.clone().into_iter().collect()
    }

    pub fn change(&mut self, key: AccountKey, change: impl FnOnce(&mut Account)) {
        if self.all.len() < MAX_ACCOUNTS || self.all.contains_key(&key) {
            let account = &mut self.all.entry(key).or_default().account;
            let before = account.clone();
            change(account);
            self.has_changed |= *account != before;
        }
    }

    pub fn deadline(&self) -> Option<Millis> {
        self.deadline
    }

    /// Returns all the quotas, if any may have changed.
    pub fn step(&mut self, places: &mut Places, rules: &Rules, now: Millis) -> Option<Vec<Quota>> {
        let is_due = self.deadline.is_some_and(|at| at <= now);
        if !std::mem::take(&mut self.has_changed) && !is_due {
            return None;
        }
        for entry in self.all.values_mut() {
            entry.account.forget_the_past(now);
        }
        let owners: Vec<Quota> = self.all.keys().map(|key| self.owner(key)).collect();
        let mut quotas = Vec::new();
        self.deadline = None;
        for (entry, owner) in self.all.values_mut().zip(owners) {
            let own = entry.account.quotas(&owner, now);
            entry.follow_pace(&own, places, rules, now);
            entry.follow_lift(&owner, places, now);
            quotas.extend(own);
            let news_ends_at = entry.lifted_at.map(|at| at + LIFT_IS_NEWS_MS);
            self.deadline = earliest(
                self.deadline,
                earliest(entry.account.deadline(now), news_ends_at),
            );
        }
        self.all
            .retain(|_, entry| !entry.account.is_empty() || entry.lifted_at.is_some());
        places.needs_saving(Saving::Later);
        Some(quotas)
    }

    /// A quota that has only its agent and its account.
    fn owner(&self, key: &AccountKey) -> Quota {
        let name_of = |key: &AccountKey| one_line(last_part(&key.home.to_string_lossy()));
        let mut others = self
            .all
            .iter()
            .filter(|(other, entry)| {
                *other != key && other.agent_id == key.agent_id && !entry.account.is_empty()
            })
            .peekable();
        let has_others = others.peek().is_some();
        let name = if others.any(|(other, _)| name_of(other) == name_of(key)) {
            let parent = key.home.parent().unwrap_or(&key.home).to_string_lossy();
            one_line(&format!("{}/{}", last_part(&parent), name_of(key)))
        } else {
            name_of(key)
        };
        Quota {
            agent_id: key.agent_id.clone(),
            account: has_others.then_some(name),
            ..Quota::default()
        }
    }
}

impl Entry {
    fn follow_pace(&mut self, quotas: &[Quota], places: &mut Places, rules: &Rules, now: Millis) {
        let name_of = |quota: &Quota| (quota.scope.clone(), quota.window_minutes);
        let mut is_new = false;
        while let Some(place) = self.account.take_warning(now) {
            self.warned_of = quotas.get(place).map(name_of);
            is_new = true;
        }
        let quota = quotas
            .iter()
            .find(|quota| Some(name_of(quota)) == self.warned_of);
        let words = quota.and_then(|quota| words_of_warning(quota, rules, now));
        if words.is_none() {
            self.warned_of = None;
        }
        self.follow(RUNNING_OUT, words, is_new, places, now);
    }

    fn follow_lift(&mut self, owner: &Quota, places: &mut Places, now: Millis) {
        let before = std::mem::replace(&mut self.blocked_until, self.account.blocked_until());
        let has_just_lifted = before.is_some() && self.blocked_until.is_none();
        if has_just_lifted {
            self.lifted_at = before.min(Some(now));
        }
        self.lifted_at
            .take_if(|at| self.blocked_until.is_some() || now >= *at + LIFT_IS_NEWS_MS);
        let words = self.lifted_at.map(|_| {
            let title = format!("{} can work again", owner.owner());
            stand_in(owner, title, "Its limit has lifted".into())
        });
        self.follow(LIFTED, words, has_just_lifted, places, now);
    }

    fn follow(
        &mut self,
        kind: AlertKind,
        words: Option<Arc<Session>>,
        is_new: bool,
        places: &mut Places,
        now: Millis,
    ) {
        if words.is_some() && self.id.is_none() {
            self.id = Some(places.new_id());
        }
        if let Some(id) = self.id {
            places.ledger.follow_account((id, kind), words, is_new, now);
        }
    }
}

fn words_of_warning(quota: &Quota, rules: &Rules, now: Millis) -> Option<Arc<Session>> {
    let runs_out = rules.name_time(quota.runs_out_at?, now);
    let resets = rules.name_time(quota.resets_at?, now);
    let title = format!(
        "{} is running out of its {} limit",
        quota.owner(),
        quota.window()
    );
    let body = format!(
        "{} used. At this pace it lasts until {runs_out}, and it resets at {resets}",
        quota.percent()
    );
    Some(stand_in(quota, title, body))
}

/// What an account's alert has in place of a session.
fn stand_in(owner: &Quota, title: String, body: String) -> Arc<Session> {
    Arc::new(Session {
        agent: Agent::from_key(&owner.agent_id).unwrap_or_default(),
        agent_id: owner.agent_id.clone(),
        name: title,
        reason: Some(body),
        ..Session::default()
    })
}
