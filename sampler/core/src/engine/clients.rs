//! What clients ask of the engine: the board, details, marks, and orders for agents.

use std::collections::BTreeSet;
use std::sync::Arc;

use pitlane_shared::{Answer, Board, Detail, Job, Mascot, Millis, Session};

use super::board::Engine;
use super::car::Car;
use super::places::parse_id;
use super::{cars, detail, errands, orders};
use crate::alerts::Standing;
use crate::answering::{Dispatch, Refused};
use crate::host::Host;
use crate::jobs::JobSearch;
use crate::observation::CarId;
use crate::privacy;
use crate::process::Process;
use crate::requests::OpenRequest;
use crate::session::SessionKey;

/// For `/metrics`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub tracked_pids: usize,
    pub waited_ms: Millis,
    pub skipped_messages: u64,
}

impl Engine {
    /// The board as of the last step, and that step's number.
    pub fn board(&self) -> (Board, u64) {
        let sessions = self.places.sessions().into_iter().map(Arc::as_ref);
        let board = Board {
            sessions: sessions.cloned().collect(),
            notices: self.places.ledger.notices.all(),
            ..self.shown_frame.clone()
        };
        (board, self.seq)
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

    /// The user has gone to the session's terminal. Like the next two, it returns false if there is
    /// no such session.
    pub fn visit(&mut self, id: &str, now: Millis) -> bool {
        let Some(id) = parse_id(id) else { return false };
        let Some(car) = self.cars.car_mut(id) else {
            return self.remotes.visit(id);
        };
        car.visit(now);
        true
    }

    pub fn dismiss(&mut self, id: &str, now: Millis) -> bool {
        let Some(id) = parse_id(id) else { return false };
        let Some(car) = self.cars.car_mut(id) else {
            return self.remotes.dismiss(id);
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
        errands::job_search(self.car(id)?)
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
        let mut detail = detail::detail(self.car(id)?, id, &self.rules, host);
        detail.jobs = jobs;
        if self.rules.privacy {
            privacy::hide_in_detail(&mut detail);
        }
        Some(detail)
    }

    /// For another host's session: that host, and a command for the user to run. Both are made of
    /// checked characters.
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
        detail::attach_command(self.car(id)?, host)
    }

    pub fn terminal(&self, id: &str) -> Option<Arc<Process>> {
        self.car(id)?.known.sighting.terminal().cloned()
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

    /// The questions that notices may quote.
    pub fn questions(&self) -> Vec<String> {
        privacy::questions(self.places.sessions().into_iter().map(Arc::as_ref))
    }

    fn car(&self, id: &str) -> Option<&Car> {
        self.cars.car(parse_id(id)?)
    }
}

/// Orders for agents. Each is only checked and addressed here: the caller sends it.
impl Engine {
    pub fn address_answer(&self, answer: &Answer) -> Result<(Dispatch, Arc<Session>), Refused> {
        let car_id = OpenRequest::car_in_id(&answer.request);
        let (car, shown) = self.own_car(car_id).map_err(|_| Refused::Closed)?;
        let dispatch = orders::answer(car, shown, answer, &self.rules)?;
        Ok((dispatch, shown.clone()))
    }

    pub fn address_prompt(
        &self,
        id: &str,
        text: &str,
    ) -> Result<(Dispatch, Arc<Session>), Refused> {
        let (car, shown) = self.own_car(id)?;
        let dispatch = orders::prompt(car, shown, text, &self.rules)?;
        Ok((dispatch, shown.clone()))
    }

    pub fn address_interrupt(&self, id: &str) -> Result<(Dispatch, Arc<Session>), Refused> {
        let (car, shown) = self.own_car(id)?;
        let dispatch = orders::interrupt(car, shown, &self.rules)?;
        Ok((dispatch, shown.clone()))
    }

    fn own_car(&self, id: &str) -> Result<(&Car, &Arc<Session>), Refused> {
        let id = parse_id(id).ok_or(Refused::NoSuchSession)?;
        let shown = self.places.session(id).ok_or(Refused::NoSuchSession)?;
        let elsewhere = || Refused::Cannot(format!("It takes answers only on {}.", shown.host));
        Ok((self.cars.car(id).ok_or_else(elsewhere)?, shown))
    }
}
