//! The engine: the whole board, its settings and its steps.

use std::collections::BTreeMap;
use std::sync::Arc;

use pitlane_shared::{AlertSettings, Board, Delta, Health, Millis, Session};

use super::accounts::Accounts;
use super::cars::{Cars, Setting};
use super::effect::{Effect, Saving, Step};
use super::places::{Places, parse_id};
use super::remote::Remotes;
use super::saved::SavedBoard;
use crate::agent::Description;
use crate::observation::Part;
use crate::privacy;
use crate::rules::Rules;
use crate::time::{self, earliest};

pub struct Engine {
    pub(super) rules: Rules,
    pub(super) started_at: Millis,
    pub(super) cars: Cars,
    pub(super) remotes: Remotes,
    pub(super) accounts: Accounts,
    pub(super) places: Places,
    /// Those that saved cars can be of.
    pub(super) agents: Vec<&'static Description>,
    publishes: bool,
    pub(super) skipped_messages: u64,
    pub(super) health: Health,
    problems: BTreeMap<Part, Vec<String>>,
    /// The board apart from its sessions and notices: as it is, and as clients were last told.
    pub(super) frame: Board,
    pub(super) shown_frame: Board,
    pub(super) seq: u64,
}

impl Engine {
    pub fn new(rules: Rules, host_name: String, is_demo: bool, now: Millis) -> Self {
        // Until the history has looked, there may be old logs to read.
        let frame = Board {
            host: host_name,
            importing: true,
            is_demo,
            privacy: rules.privacy,
            is_answering: !rules.answered_agents.is_empty(),
            ..Board::default()
        };
        let mut engine = Self {
            rules: Rules::default(),
            started_at: now,
            cars: Cars::default(),
            remotes: Remotes::default(),
            accounts: Accounts::default(),
            places: Places::default(),
            agents: Vec::new(),
            publishes: false,
            skipped_messages: 0,
            health: Health::default(),
            problems: BTreeMap::new(),
            shown_frame: frame.clone(),
            frame,
            seq: 0,
        };
        engine.configure(rules);
        engine
    }

    /// Each saved car comes back when its session is sighted. The clock has been set by
    /// `clock_step` since the board was saved.
    pub fn restore(
        &mut self,
        saved: SavedBoard,
        agents: Vec<&'static Description>,
        clock_step: Millis,
        now: Millis,
    ) {
        self.agents = agents;
        self.places.last_id = saved.last_id;
        self.cars.expect(saved.cars, clock_step, &mut self.places);
        self.remotes.expect(saved.remotes, &mut self.places, now);
        self.places.ledger.restore(saved.alerts, clock_step, now);
        self.accounts.restore(saved.accounts);
        self.configure(self.rules.clone());
    }

    pub fn saved(&self) -> SavedBoard {
        SavedBoard {
            last_id: self.places.last_id,
            cars: self.cars.saved(&self.places, &self.rules),
            remotes: self.remotes.saved(),
            alerts: self.places.ledger.saved(),
            accounts: self.accounts.saved(),
        }
    }

    pub fn configure(&mut self, rules: Rules) {
        self.frame.privacy = rules.privacy;
        self.frame.is_answering = !rules.answered_agents.is_empty();
        let remind_after_ms = time::span(rules.alert_timing.remind_after);
        self.places.ledger.configure(remind_after_ms);
        self.rules = rules;
        self.cars.touch_all();
        self.remotes.touch_all();
        self.show_health();
    }

    /// It lasts until the next `configure`.
    pub fn set_privacy(&mut self, privacy: bool) {
        self.configure(Rules {
            privacy,
            ..self.rules.clone()
        });
    }

    pub fn alert_settings(&mut self) -> &mut AlertSettings {
        &mut self.frame.alerts
    }

    /// Turns on [`Effect::Publish`], beginning with all that is shown.
    pub fn join_other_hosts(&mut self) {
        self.publishes = true;
        let is_own = |session: &&Arc<Session>| {
            parse_id(&session.id).is_some_and(|id| !self.remotes.contains(id))
        };
        let publish =
            |session: &Arc<Session>| Effect::Publish(session.id.clone(), Some(session.clone()));
        let own = self.places.sessions().into_iter().filter(is_own);
        let effects: Vec<Effect> = own.map(publish).collect();
        self.places.effects.extend(effects);
    }

    /// Turns it off, and takes their sessions off the board.
    pub fn leave_other_hosts(&mut self) {
        self.publishes = false;
        self.remotes.remove_all();
        self.set_problems(Part::Relay, Vec::new());
    }

    pub fn step(&mut self, now: Millis) -> Step {
        self.frame
            .alerts
            .snoozed_until
            .take_if(|until| *until <= now);
        let setting = Setting {
            rules: &self.rules,
            host_name: &self.frame.host,
            publishes: self.publishes,
            started_at: self.started_at,
        };
        self.cars.step(&mut self.places, &setting, now);
        self.remotes.step(&mut self.places, self.rules.privacy, now);
        self.frame.mascot = self.places.mascot();
        if let Some(quotas) = self.accounts.step(&mut self.places, &self.rules, now) {
            self.frame.quotas = quotas;
        }
        self.step_alerts(now);
        self.forget_ended_probes();
        if let Some(saving) = self.places.unsaved.take() {
            let is_urgent = saving == Saving::Urgent;
            self.places.effects.push(Effect::Save { is_urgent });
        }
        let alerts_deadline = earliest(
            self.places.ledger.deadline(),
            self.frame.alerts.snoozed_until,
        );
        let board_deadline = earliest(self.cars.deadline(), self.accounts.deadline());
        Step {
            delta: self.take_delta(now),
            effects: std::mem::take(&mut self.places.effects),
            deadline: earliest(board_deadline, alerts_deadline),
        }
    }

    fn step_alerts(&mut self, now: Millis) {
        let ledger = &mut self.places.ledger;
        let changes = ledger.step(now);
        ledger.notices.update_latest(&mut self.frame.notice);
        if changes.concerns_outlets || self.frame.alerts != self.shown_frame.alerts {
            self.places.effects.push(Effect::AlertsChanged);
        }
        if let Some(saving) = changes.unsaved {
            self.places.needs_saving(saving);
        }
    }

    fn take_delta(&mut self, now: Millis) -> Option<Delta> {
        let mut delta = Delta::default();
        if self.shown_frame != self.frame {
            delta = self.shown_frame.diff(&self.frame);
            self.shown_frame = self.frame.clone();
        }
        delta.changed = std::mem::take(&mut self.places.changed);
        delta.removed = std::mem::take(&mut self.places.removed);
        self.places.ledger.notices.add_changes(&mut delta);
        if delta.is_empty() {
            return None;
        }
        self.seq += 1;
        delta.seq = self.seq;
        delta.now = now;
        Some(delta)
    }

    pub(super) fn set_problems(&mut self, part: Part, problems: Vec<String>) {
        if self.problems.get(&part).map_or(&[][..], Vec::as_slice) == problems {
            return;
        }
        self.problems.insert(part, problems);
        self.problems.retain(|_, problems| !problems.is_empty());
        self.show_health();
    }

    fn forget_ended_probes(&mut self) {
        let count = self.problems.len();
        self.problems
            .retain(|part, _| !matches!(part, Part::Terminal(car) if !self.cars.is_probing(*car)));
        if self.problems.len() != count {
            self.show_health();
        }
    }

    pub(super) fn show_health(&mut self) {
        let mut health = self.health.clone();
        let mut of_outlets = Vec::new();
        for (part, problems) in &self.problems {
            match part {
                Part::Outlets => of_outlets.extend_from_slice(problems),
                _ => health.problems.extend_from_slice(problems),
            }
        }
        health.problems.dedup();
        if self.rules.privacy {
            privacy::hide_in_health(&mut health);
        }
        health.problems.append(&mut of_outlets);
        self.frame.health = health;
    }
}
