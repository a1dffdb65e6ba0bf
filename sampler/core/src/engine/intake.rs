//! Hands each observation to the part of the engine that it concerns.

use std::sync::Arc;

use pitlane_shared::{Exit, Millis};

use super::board::Engine;
use super::effect::Saving;
use super::{errands, spent};
use crate::observation::{CarId, Measure, Observation, Part};

impl Engine {
    pub fn observe(&mut self, observation: Observation, now: Millis) {
        let places = &mut self.places;
        match observation {
            Observation::Sighted(key, sighting) => self.cars.sight(key, *sighting, places, now),
            Observation::Renamed(renames) => self.cars.rename(renames),
            Observation::Log(key, update) => self.cars.change(&key, places, now, |car| {
                let sighting = &car.known.sighting;
                spent::take_limits(sighting, &update.reading, &mut self.accounts, now);
                car.read_log(update, now);
                None
            }),
            Observation::Measured(measure) => self.take_measure(*measure, now),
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
            Observation::PortsLeftOpen(id, ports) => self.take_ports_left_open(id, ports),
            Observation::Visited(id, done_at) => self.take_visit(id, done_at, now),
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
                self.remotes.shift(by);
                places.ledger.shift(by);
                places.needs_saving(Saving::Urgent);
            }
        }
    }

    fn take_measure(&mut self, measure: Measure, now: Millis) {
        let car = self
            .cars
            .car_of_session(&measure.agent_id, &measure.session_id);
        if let Some(car) = car {
            spent::take_measure(car, measure, &mut self.accounts, now);
        }
    }

    fn take_ports_left_open(&mut self, id: CarId, ports: Vec<u16>) {
        let shown = self.places.session(id);
        let is_shown_ended = shown.is_some_and(|shown| shown.exit.is_some());
        if let Some(car) = self.cars.car_mut(id)
            && is_shown_ended
        {
            car.marks.ports_left_open = ports;
        }
    }

    /// A visit counts only for the turn that it was awaited for, or for a clean exit.
    fn take_visit(&mut self, id: CarId, done_at: Millis, now: Millis) {
        let shown = self.places.session(id).map(Arc::as_ref);
        let has_exited = shown.is_some_and(|shown| shown.exit == Some(Exit::Clean));
        let is_that_turn = has_exited || errands::done_at(shown) == Some(done_at);
        if let Some(car) = self.cars.car_mut(id)
            && is_that_turn
        {
            car.visit(now);
        }
    }
}
