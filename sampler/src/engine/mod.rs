//! The rules. Observations and the time go in; changes, effects and the next deadline come out.
//! There is no clock and no I/O here, so an hour of silence is an instant test.

mod car;
mod evidence;
mod observation;
mod signals;
mod view;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use pitlane_shared::{Agent, AlertKind, AlertSettings, Board, Detail, Evidence, Exit, Health, Mascot, Millis, Session, State};

use self::car::{Car, News};
pub use self::observation::{CarKey, Effect, Incident, Observation, Report, Sighting, Status, Step, SubagentActivity};
use crate::process::{Cadence, Process, ProcessId};
use crate::settings::Settings;

/// Ids count up and are never used again.
type CarId = u64;

pub struct Engine {
    settings: Arc<Settings>,
    started_at: Millis,
    cars: BTreeMap<CarId, Car>,
    ids: HashMap<CarKey, CarId>,
    next_id: CarId,
    dirty: BTreeSet<CarId>,
    news: Vec<(CarId, News)>,
    effects: Vec<Effect>,
    health: Health,
    /// The board apart from its sessions: as it is, and as clients were last told.
    frame: Board,
    shown_frame: Board,
    seq: u64,
}

impl Engine {
    pub fn new(settings: Arc<Settings>, host: String, is_demo: bool, now: Millis) -> Self {
        let frame = Board { host, is_demo, alerts: settings.notify.clone(), ..Board::default() };
        Self {
            settings,
            started_at: now,
            cars: BTreeMap::new(),
            ids: HashMap::new(),
            next_id: 1,
            dirty: BTreeSet::new(),
            news: Vec::new(),
            effects: Vec::new(),
            health: Health::default(),
            shown_frame: frame.clone(),
            frame,
            seq: 0,
        }
    }

    pub fn configure(&mut self, settings: Arc<Settings>) {
        self.settings = settings;
        self.dirty.extend(self.cars.keys());
        self.show_health();
    }

    /// For when the source of [`Observation::Asking`] is switched off.
    #[cfg(unix)]
    pub fn forget_answers(&mut self) {
        self.cars.values_mut().for_each(|car| _ = car.dossier.asking.take_if(|(_, evidence)| *evidence == Evidence::Registry));
        self.dirty.extend(self.cars.keys());
    }

    pub fn alerts(&mut self) -> &mut AlertSettings {
        &mut self.frame.alerts
    }

    pub fn observe(&mut self, observation: Observation, now: Millis) {
        match observation {
            Observation::Sighted(key, sighting) => match self.touch(&key) {
                Some(car) => car.sight(*sighting, now),
                None => self.enter(Car::new(key, *sighting, now)),
            },
            Observation::Log { key, reading, assumed_window, is_history } => self.change(&key, now, |car| {
                car.dossier.assumed_window = assumed_window;
                car.read_log(reading, is_history, now);
                None
            }),
            Observation::Subagents(key, activity) => self.change(&key, now, |car| {
                car.dossier.subagent_activity = activity;
                None
            }),
            Observation::Hooks(key, reading) => self.change(&key, now, |car| {
                car.read_hooks(reading, now);
                None
            }),
            Observation::SignedOff(key, exit) => self.change(&key, now, |car| car.end(Some(exit), false, now)),
            Observation::Exited(key, exit) => {
                self.change(&key, now, |car| car.end(exit, true, now));
                self.ids.remove(&key);
            }
            Observation::Lost(key) => {
                self.change(&key, now, |car| {
                    car.end(Some(Exit::Clean), true, now);
                    car.dismiss(now);
                    None
                });
                self.ids.remove(&key);
            }
            Observation::Asking(key, is_asking, evidence) => self.change(&key, now, |car| {
                // An answer can arrive after its question has lapsed.
                if car.doubt.is_some() || evidence == Evidence::Registry {
                    car.dossier.asking = is_asking.map(|is_asking| (is_asking, evidence));
                }
                None
            }),
            Observation::Vitals(process, vitals) => {
                let settings = self.settings.clone();
                if let Some(car) = self.touch(&CarKey::Process(process)) {
                    car.dossier.signals.record(vitals, now, &settings.monitor);
                }
            }
            Observation::Health(health) => {
                self.health = health;
                self.show_health();
            }
            Observation::Noticed(notice) => {
                let is_raised = |id: &String| self.car(id).is_some_and(|car| car.raised.contains(&notice.kind));
                if notice.session.as_ref().is_none_or(is_raised) {
                    self.frame.notice = Some(notice);
                }
            }
            Observation::ClockJumped(by) => {
                self.started_at += by;
                self.cars.values_mut().for_each(|car| car.shift(by));
                self.dirty.extend(self.cars.keys());
            }
        }
    }

    fn show_health(&mut self) {
        self.frame.health = self.health.clone();
        if self.settings.privacy {
            self.frame.health.folders.clear();
            self.frame.health.problems.fill("Something is wrong: run `pitlane doctor`.".into());
            self.frame.health.problems.truncate(1);
        }
    }

    fn enter(&mut self, car: Car) {
        self.ids.insert(car.key.clone(), self.next_id);
        self.cars.insert(self.next_id, car);
        self.dirty.insert(self.next_id);
        self.next_id += 1;
    }

    fn touch(&mut self, key: &CarKey) -> Option<&mut Car> {
        let id = *self.ids.get(key)?;
        self.dirty.insert(id);
        self.cars.get_mut(&id)
    }

    fn change(&mut self, key: &CarKey, now: Millis, change: impl FnOnce(&mut Car) -> Option<News>) {
        let Some(car) = self.touch(key) else { return };
        let has_left = car.shown.is_none() && car.ending.is_some_and(|ending| ending.leaves_at <= now);
        let news = change(car);
        let has_come_back = has_left && car.ending.is_none();
        let id = self.ids[key];
        self.news.extend(news.map(|news| (id, news)));
        // The board is in order of arrival, so a car that had left arrives anew.
        if has_come_back && let Some(car) = self.cars.remove(&id) {
            self.enter(car);
        }
    }

    fn car(&self, id: &str) -> Option<&Car> {
        self.cars.get(&parse_id(id)?).filter(|car| car.shown.is_some())
    }

    /// Returns false if there is no such session.
    fn mark(&mut self, id: &str, mark: impl FnOnce(&mut Car)) -> bool {
        let Some((id, car)) = parse_id(id).and_then(|id| Some((id, self.cars.get_mut(&id)?))) else { return false };
        mark(car);
        self.dirty.insert(id);
        true
    }

    /// The user has gone to the session's terminal.
    pub fn visit(&mut self, id: &str) -> bool {
        self.mark(id, |car| car.is_unseen = false)
    }

    pub fn dismiss(&mut self, id: &str, now: Millis) -> bool {
        self.mark(id, |car| car.dismiss(now))
    }

    pub fn mute(&mut self, id: &str, is_muted: bool) -> bool {
        self.mark(id, |car| car.is_muted = is_muted)
    }

    pub fn detail(&self, id: &str) -> Option<Detail> {
        Some(self.car(id)?.detail(&self.settings))
    }

    pub fn terminal(&self, id: &str) -> Option<Arc<Process>> {
        self.car(id)?.dossier.sighting.terminal().cloned()
    }

    /// The board as of the last step, and that step's number.
    pub fn board(&self) -> (Board, u64) {
        (Board { sessions: self.sessions().cloned().collect(), ..self.shown_frame.clone() }, self.seq)
    }

    pub fn mascot(&self) -> Mascot {
        self.shown_frame.mascot
    }

    fn sessions(&self) -> impl Iterator<Item = &Session> {
        self.cars.values().filter_map(|car| car.shown.as_ref())
    }

    pub fn step(&mut self, now: Millis) -> Step {
        let is_due = |car: &Car| car.deadline.is_some_and(|deadline| deadline <= now);
        self.dirty.extend(self.cars.iter().filter(|(_, car)| is_due(car)).map(|(id, _)| id));
        self.frame.alerts.snoozed_until.take_if(|until| *until <= now);

        // Only the cars that may have changed are compared.
        let (mut before, mut after) = (self.shown_frame.clone(), Vec::new());
        for id in std::mem::take(&mut self.dirty) {
            let (old, new) = self.update(id, now);
            before.sessions.extend(old);
            after.extend(new);
        }
        self.frame.mascot = Mascot::of(self.sessions());
        let mut delta = before.diff(&Board { sessions: after, ..self.frame.clone() });
        let has_changed = !delta.is_empty();
        if has_changed {
            self.seq += 1;
            (delta.seq, delta.now) = (self.seq, now);
            self.shown_frame.clone_from(&self.frame);
        }
        let deadlines = self.cars.values().filter_map(|car| car.deadline).chain(self.frame.alerts.snoozed_until);
        Step { delta: has_changed.then_some(delta), effects: std::mem::take(&mut self.effects), deadline: deadlines.min() }
    }

    /// Returns the session as it was shown and as it now is.
    fn update(&mut self, id: CarId, now: Millis) -> (Option<Session>, Option<Session>) {
        let is_arriving = self.cars.get(&id).is_some_and(|car| car.shown.is_none());
        let free_number = is_arriving.then(|| self.free_number());
        let is_delegate = self.is_delegate(id);
        let Some(car) = self.cars.get_mut(&id) else { return (None, None) };
        car.number = free_number.unwrap_or(car.number);
        let doubt = car.dossier.doubt().filter(|_| car.ending.is_none());
        if car.doubt != doubt {
            car.doubt.clone_from(&doubt);
            car.dossier.asking.take_if(|(_, evidence)| *evidence != Evidence::Registry);
            self.effects.push(Effect::LookForApproval(car.key.clone(), doubt));
        }
        let mut news: Vec<News> = self.news.extract_if(.., |(about, _)| *about == id).map(|(_, news)| news).collect();
        news.extend(car.judge(now, self.started_at, &self.settings.monitor));

        let has_left = car.ending.is_some_and(|ending| ending.leaves_at <= now);
        let session = car.session(format!("c{id}"), &self.frame.host, &self.settings);
        let old = std::mem::replace(&mut car.shown, (!has_left).then(|| session.clone()));
        if old.as_ref().is_some_and(|old| session.is_stalled && !old.is_stalled) {
            news.push((AlertKind::Stall, None));
        }
        if old.as_ref().is_some_and(|old| old.fill().is_some() && !old.is_nearly_full() && session.is_nearly_full()) {
            news.push((AlertKind::ContextFull, None));
        }

        for kind in car.raised.extract_if(.., |kind| !still_holds(*kind, &session)) {
            self.frame.notice.take_if(|notice| notice.kind == kind && notice.session.as_ref() == Some(&session.id));
            self.effects.push(Effect::Resolved { session: session.id.clone(), kind });
        }
        for (kind, duration_ms) in news.into_iter().filter(|_| !is_delegate) {
            car.raised.retain(|&raised| raised != kind);
            car.raised.push(kind);
            let (terminal, home) = (car.dossier.sighting.terminal().cloned(), car.dossier.sighting.home.clone());
            self.effects.push(Effect::Alert(Box::new(Incident { kind, session: session.clone(), duration_ms, terminal, home })));
        }

        let sampling = sampling_for(car);
        let sampled = std::mem::replace(&mut car.sampling, sampling);
        if let Some((process, _)) = sampling.or(sampled).filter(|_| sampling != sampled) {
            self.effects.push(Effect::Sample(process, sampling.map(|(_, cadence)| cadence)));
        }
        if has_left {
            self.frame.notice.take_if(|notice| notice.session.as_ref() == Some(&session.id));
            if car.ending.is_some_and(|ending| ending.is_final) {
                self.cars.remove(&id);
            }
        }
        (old, (!has_left).then_some(session))
    }

    /// Whether another agent runs this one as a tool. It is then that agent's business, like a subagent.
    fn is_delegate(&self, id: CarId) -> bool {
        let Some(process) = self.cars.get(&id).and_then(|car| car.dossier.sighting.terminal()).filter(|process| process.tty.is_none()) else {
            return false;
        };
        let mut employers = process.ancestors.iter().filter_map(|ancestor| self.cars.get(self.ids.get(&CarKey::Process(ancestor.id))?));
        employers.any(|car| car.dossier.sighting.agent != Agent::Other)
    }

    fn free_number(&self) -> u32 {
        let taken: BTreeSet<u32> = self.sessions().map(|session| session.number).collect();
        (1..).find(|number| !taken.contains(number)).unwrap_or(0)
    }
}

fn parse_id(id: &str) -> Option<CarId> {
    id.strip_prefix('c')?.parse().ok()
}

fn sampling_for(car: &Car) -> Option<(ProcessId, Cadence)> {
    let process = car.dossier.sighting.own_process().filter(|_| car.ending.is_none())?;
    // Where nothing else tells of work, the samples are the only sign of it.
    let is_only_sign = car.belief.evidence == Evidence::Process && car.dossier.story().is_none();
    Some((process, if car.belief.state.is_working() || is_only_sign { Cadence::Busy } else { Cadence::Quiet }))
}

fn still_holds(kind: AlertKind, session: &Session) -> bool {
    // A one-shot run is gone by the time that anyone reads of it.
    let ended_with_its_turn = session.exit == Some(Exit::Clean) && !session.is_unseen;
    match kind {
        AlertKind::NeedsYou => session.state == State::NeedsYou,
        AlertKind::Done | AlertKind::Error => session.is_unseen || ended_with_its_turn,
        AlertKind::Crash => session.is_unseen,
        AlertKind::Stall => session.is_stalled,
        AlertKind::ContextFull => session.is_nearly_full() && session.is_live(),
        AlertKind::Test => false,
    }
}

#[cfg(test)]
mod tests;
