//! The engine: the whole board, and what clients ask of it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use pitlane_shared::{
    AlertSettings, Answer, Board, Delta, Detail, Exit, Health, Job, Mascot, Millis, Session,
};

use super::accounts::Accounts;
use super::car::Car;
use super::cars::{self, Cars, Setting};
use super::effect::{Effect, Step};
use super::places::{Places, parse_id};
use super::remote::Remotes;
use super::saved::SavedBoard;
use super::{detail, errands, orders, spent};
use crate::agent::Description;
use crate::alerts::Standing;
use crate::answering::{Dispatch, Refused};
use crate::host::Host;
use crate::jobs::JobSearch;
use crate::observation::{CarId, Observation, Part};
use crate::privacy;
use crate::process::Process;
use crate::rules::Rules;
use crate::session::SessionKey;
use crate::time::{self, earliest};

pub struct Engine {
    rules: Rules,
    started_at: Millis,
    cars: Cars,
    remotes: Remotes,
    accounts: Accounts,
    places: Places,
    /// Those that saved cars can be of.
    agents: Vec<&'static Description>,
    publishes: bool,
    skipped_messages: u64,
    health: Health,
    problems: BTreeMap<Part, Vec<String>>,
    /// The board apart from its sessions and notices: as it is, and as clients were last told.
    frame: Board,
    shown_frame: Board,
    seq: u64,
}

/// For `/metrics`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub tracked_pids: usize,
    pub waited_ms: Millis,
    pub skipped_messages: u64,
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
        let own: Vec<Arc<Session>> = self
            .places
            .sessions()
            .into_iter()
            .filter(is_own)
            .cloned()
            .collect();
        for session in own {
            self.places
                .effects
                .push(Effect::Publish(session.id.clone(), Some(session)));
        }
    }

    /// Turns it off, and takes their sessions off the board.
    pub fn leave_other_hosts(&mut self) {
        self.publishes = false;
        self.remotes.remove_all();
        self.set_problems(Part::Relay, Vec::new());
    }

    pub fn observe(&mut self, observation: Observation, now: Millis) {
        let places = &mut self.places;
        match observation {
            Observation::Sighted(key, sighting) => self.cars.sight(key, *sighting, places, now),
            Observation::Renamed(renames) => self.cars.rename(renames),
            Observation::Log(key, update) => self.cars.change(&key, places, now, |car| {
                spent::take_limits(
                    &car.known.sighting,
                    &update.reading,
                    &mut self.accounts,
                    now,
                );
                car.read_log(update, now);
                None
            }),
            Observation::Measured(measure) => {
                if let Some(car) = self
                    .cars
                    .car_of_session(&measure.agent_id, &measure.session_id)
                {
                    spent::take_measure(car, *measure, &mut self.accounts, now);
                }
            }
            Observation::SubagentsCost {
                agent_id,
                session_id,
                dollars,
            } => {
                if let Some(car) = self.cars.car_of_session(&agent_id, &session_id) {
                    car.marks.spent.of(session_id).by_subagents = Some(dollars);
                }
            }
            Observation::OldLimits(key, report) => {
                self.accounts
                    .change(key, |account| account.take(&report, now));
            }
            Observation::Today(total) => self.frame.today = total,
            Observation::HistoryCleared => self.frame.history_cleared_at = Some(now),
            Observation::Subagents(key, logs) => self.cars.change(&key, places, now, |car| {
                car.read_subagent_logs(logs, now);
                None
            }),
            Observation::Posted(key, mut post) => {
                if self.rules.hides_excerpts {
                    post.forget_excerpts();
                }
                self.cars
                    .change(&key, places, now, |car| car.take_post(&post, now));
            }
            Observation::Exited(key, exit) => self.cars.exit(&key, exit, places, now),
            Observation::Lost(key) => self.cars.lose(&key, places, now),
            Observation::FirstLookDone => self.cars.first_look_done(&self.agents, now),
            Observation::Line(id, line) => self.cars.take_line(id, line),
            Observation::Probed(probe, findings) => {
                let problems = findings.problem.clone().into_iter().collect();
                if self.cars.take_findings(probe, findings) {
                    self.set_problems(Part::Terminal(probe.car), problems);
                }
            }
            Observation::Vitals(process, vitals) => {
                self.cars.take_vitals(process, vitals, &self.rules, now)
            }
            Observation::Checkout(id, checkout) => self.cars.take_checkout(id, checkout),
            Observation::PortsLeftOpen(id, ports) => {
                let is_shown_ended = places.session(id).is_some_and(|shown| shown.exit.is_some());
                if let Some(car) = self.cars.car_mut(id).filter(|_| is_shown_ended) {
                    car.marks.ports_left_open = ports;
                }
            }
            Observation::Visited(id, done_at) => {
                let shown = places.session(id).map(Arc::as_ref);
                let has_exited = shown.is_some_and(|shown| shown.exit == Some(Exit::Clean));
                let is_that_turn = has_exited || errands::done_at(shown) == Some(done_at);
                if let Some(car) = self.cars.car_mut(id).filter(|_| is_that_turn) {
                    car.visit(now);
                }
            }
            Observation::Health(health) => {
                self.health = health;
                self.show_health();
            }
            Observation::Problems(part, problems) => self.set_problems(part, problems),
            Observation::Importing(percent) => {
                self.frame.importing = percent.is_some();
                self.frame.import_percent = percent;
            }
            Observation::Remote(key, session) => {
                self.remotes
                    .hear(key, session.map(|session| *session), places)
            }
            Observation::SkippedMessages(count) => self.skipped_messages = count,
            Observation::Delivered(id, progress) => places.ledger.note(id, progress, now),
            Observation::ClockJumped(by) => {
                self.started_at += by;
                self.cars.shift(by);
                places.ledger.shift(by);
                places.needs_saving(true);
            }
        }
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
        if let Some(is_urgent) = self.places.unsaved.take() {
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
        if let Some(is_urgent) = changes.unsaved {
            self.places.needs_saving(is_urgent);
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

    fn set_problems(&mut self, part: Part, problems: Vec<String>) {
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

    fn show_health(&mut self) {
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

/// What clients ask.
impl Engine {
    /// The board as of the last step, and that step's number.
    pub fn board(&self) -> (Board, u64) {
        let sessions = self
            .places
            .sessions()
            .into_iter()
            .map(|session| Session::clone(session))
            .collect();
        (
            Board {
                sessions,
                notices: self.places.ledger.notices.all(),
                ..self.shown_frame.clone()
            },
            self.seq,
        )
    }

    /// The number of the last step that changed the board.
    pub fn seq(&self) -> u64 {
        self.seq
    }

    pub fn car_of(&self, key: &SessionKey) -> Option<CarId> {
        self.cars.id_of(key)
    }

    pub fn mascot(&self) -> Mascot {
        self.shown_frame.mascot
    }

    /// As of the last step.
    pub fn standing_alerts(&self) -> Standing {
        self.places.ledger.standing()
    }

    /// The user has gone to the session's terminal. Like the next two, it returns false if there is no such session.
    pub fn visit(&mut self, id: &str, now: Millis) -> bool {
        let Some(id) = parse_id(id) else { return false };
        let Some(car) = self.cars.car_mut(id) else {
            return self.remotes.see_to(id, false);
        };
        car.visit(now);
        true
    }

    pub fn dismiss(&mut self, id: &str, now: Millis) -> bool {
        let Some(id) = parse_id(id) else { return false };
        let Some(car) = self.cars.car_mut(id) else {
            return self.remotes.see_to(id, true);
        };
        car.dismiss(now);
        true
    }

    pub fn mute(&mut self, id: &str, is_muted: bool) -> bool {
        let Some(id) = parse_id(id) else { return false };
        let Some(car) = self.cars.car_mut(id) else {
            return self.remotes.mute(id, is_muted);
        };
        car.marks.is_muted = is_muted;
        true
    }

    /// Returns false if there is no dismissal of that session's to undo.
    pub fn undo_dismissal(&mut self, id: &str, now: Millis) -> bool {
        let Some(id) = parse_id(id).filter(|&id| !self.cars.is_resumed(id)) else {
            return false;
        };
        match self.cars.car_mut(id) {
            Some(car) => car.undo_dismissal(now),
            None => self.remotes.undo_dismissal(id),
        }
    }

    /// How to find the jobs that its details lack.
    pub fn job_search(&self, id: &str) -> Option<JobSearch> {
        errands::job_search(self.cars.car(parse_id(id)?)?)
    }

    pub fn detail(&self, id: &str, host: &dyn Host) -> Option<Detail> {
        self.detail_with_jobs(id, Vec::new(), host)
    }

    pub fn detail_with_jobs(&self, id: &str, jobs: Vec<Job>, host: &dyn Host) -> Option<Detail> {
        if let Some((host_name, command)) = self.way_to_remote(id) {
            let blind_spot = Some(format!("It runs on {host_name}, which has the details."));
            return Some(Detail {
                terminal: Some(command),
                blind_spot,
                ..Detail::default()
            });
        }
        let mut detail = detail::detail(self.cars.car(parse_id(id)?)?, id, &self.rules, host);
        detail.jobs = jobs;
        if self.rules.privacy {
            privacy::hide_in_detail(&mut detail);
        }
        Some(detail)
    }

    /// For another host's session: that host, and a command for the user to run. Both are made of checked characters.
    pub fn way_to_remote(&self, id: &str) -> Option<(String, String)> {
        let id = parse_id(id).filter(|&id| self.remotes.contains(id))?;
        let Session {
            host, tmux_pane, ..
        } = self.places.session(id)?.as_ref();
        let command = match tmux_pane {
            Some(pane) => format!("ssh -t {host} tmux attach -t {pane}"),
            None => format!("ssh {host}"),
        };
        Some((host.clone(), command))
    }

    pub fn attach_command(&self, id: &str, host: &dyn Host) -> Option<String> {
        detail::attach_command(self.cars.car(parse_id(id)?)?, host)
    }

    pub fn terminal(&self, id: &str) -> Option<Arc<Process>> {
        self.cars
            .car(parse_id(id)?)?
            .known
            .sighting
            .terminal()
            .cloned()
    }

    pub fn counts(&self, now: Millis) -> Counts {
        let mut processes = BTreeSet::new();
        let mut waited_ms = self.cars.waited_ms;
        for (id, car) in self.cars.living() {
            processes.extend(car.known.sighting.process_id());
            if let Some(session) = self.places.session(id) {
                waited_ms += cars::waited_ms(session, self.started_at, now);
            }
        }
        Counts {
            tracked_pids: processes.len(),
            waited_ms,
            skipped_messages: self.skipped_messages,
        }
    }
}

/// Orders for agents. Each is only checked and addressed here: the caller sends it.
impl Engine {
    pub fn address_answer(&self, answer: &Answer) -> Result<(Dispatch, Arc<Session>), Refused> {
        let car_id = answer.request.split('r').next().unwrap_or_default();
        let (car, shown) = self.own_car(car_id).map_err(|_| Refused::Closed)?;
        Ok((
            orders::answer(car, shown, answer, &self.rules)?,
            shown.clone(),
        ))
    }

    pub fn address_prompt(
        &self,
        id: &str,
        text: &str,
    ) -> Result<(Dispatch, Arc<Session>), Refused> {
        let (car, shown) = self.own_car(id)?;
        Ok((
            orders::prompt(car, shown, text, &self.rules)?,
            shown.clone(),
        ))
    }

    pub fn address_interrupt(&self, id: &str) -> Result<(Dispatch, Arc<Session>), Refused> {
        let (car, shown) = self.own_car(id)?;
        Ok((orders::interrupt(car, shown, &self.rules)?, shown.clone()))
    }

    fn own_car(&self, id: &str) -> Result<(&Car, &Arc<Session>), Refused> {
        let id = parse_id(id).ok_or(Refused::NoSuchSession)?;
        let shown = self.places.session(id).ok_or(Refused::NoSuchSession)?;
        let elsewhere = || Refused::Cannot(format!("It takes answers only on {}.", shown.host));
        Ok((self.cars.car(id).ok_or_else(elsewhere)?, shown))
    }

    /// The questions that notices may quote.
    pub fn questions(&self) -> Vec<String> {
        privacy::questions(self.places.sessions().into_iter().map(Arc::as_ref))
    }
}
