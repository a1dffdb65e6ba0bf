//! The rules. Observations and the time go in; changes, effects and the next deadline come out.
//! There is no clock and no I/O here, so an hour of silence is an instant test.

mod announce;
mod car;
mod evidence;
mod observation;
mod remote;
mod requests;
mod signals;
mod step;
mod view;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use pitlane_shared::{AlertSettings, Board, Evidence, Exit, Health, MascotState, Millis};

use self::car::{Car, News};
pub use self::observation::{
    ApprovalProbe, CarKey, Counts, Effect, Incident, Observation, RemoteKey, Report, Sighting,
    Status, Step, SubagentActivity,
};
use self::remote::Remote;
pub use self::view::private;
use crate::settings::Settings;

/// With privacy on it stands for any problem, since those name paths.
pub const PRIVATE_PROBLEM: &str =
    "Something is wrong: run `pitlane doctor`, and see the log that it names.";

/// Ids count up and are never used again.
type CarId = u64;

pub struct Engine {
    settings: Arc<Settings>,
    started_at: Millis,
    cars: BTreeMap<CarId, Car>,
    ids: HashMap<CarKey, CarId>,
    remotes: BTreeMap<CarId, Remote>,
    remote_ids: HashMap<RemoteKey, CarId>,
    /// The numbers on the doors of the cars that are shown.
    numbers: BTreeSet<u32>,
    /// How many of those would put the mascot in each state.
    moods: BTreeMap<MascotState, usize>,
    deadlines: BTreeSet<(Millis, CarId)>,
    publishes: bool,
    counts: Counts,
    relay_problems: Vec<String>,
    next_id: CarId,
    dirty: BTreeSet<CarId>,
    news: Vec<(CarId, News)>,
    effects: Vec<Effect>,
    health: Health,
    history_problem: Option<String>,
    /// The board apart from its sessions: as it is, and as clients were last told.
    frame: Board,
    shown_frame: Board,
    seq: u64,
}

impl Engine {
    pub fn new(settings: Arc<Settings>, host: String, is_demo: bool, now: Millis) -> Self {
        // Until the history has looked, there may be old logs to read.
        let frame = Board {
            host,
            importing: true,
            is_demo,
            alerts: settings.notify.clone(),
            ..Board::default()
        };
        Self {
            settings,
            started_at: now,
            cars: BTreeMap::new(),
            ids: HashMap::new(),
            remotes: BTreeMap::new(),
            remote_ids: HashMap::new(),
            numbers: BTreeSet::new(),
            moods: BTreeMap::new(),
            deadlines: BTreeSet::new(),
            publishes: false,
            counts: Counts::default(),
            relay_problems: Vec::new(),
            next_id: 1,
            dirty: BTreeSet::new(),
            news: Vec::new(),
            effects: Vec::new(),
            health: Health::default(),
            history_problem: None,
            shown_frame: frame.clone(),
            frame,
            seq: 0,
        }
    }

    pub fn configure(&mut self, settings: Arc<Settings>) {
        self.settings = settings;
        self.dirty
            .extend(self.cars.keys().chain(self.remotes.keys()));
        self.show_health();
    }

    /// Turns on [`Effect::Publish`], beginning with all that is shown.
    pub fn join_other_hosts(&mut self) {
        self.publishes = true;
        let shown = self.cars.values().filter_map(|car| car.shown.clone());
        self.effects
            .extend(shown.map(|session| Effect::Publish(session.id.clone(), Some(session))));
    }

    /// Turns it off, and takes their sessions off the board.
    pub fn leave_other_hosts(&mut self) {
        self.publishes = false;
        self.remote_ids
            .keys()
            .cloned()
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|key| self.hear(key, None));
        self.relay_problems.clear();
        self.show_health();
    }

    /// For when the source of [`Observation::Asking`] is switched off.
    #[cfg(unix)]
    pub fn forget_answers(&mut self) {
        self.cars.values_mut().for_each(|car| {
            _ = car
                .dossier
                .asking
                .take_if(|(_, evidence)| *evidence == Evidence::Registry)
        });
        self.dirty.extend(self.cars.keys());
    }

    pub fn alerts(&mut self) -> &mut AlertSettings {
        &mut self.frame.alerts
    }

    pub fn observe(&mut self, observation: Observation, now: Millis) {
        match observation {
            Observation::Sighted(key, sighting) if self.ids.contains_key(&key) => {
                self.change(&key, now, |car| {
                    car.sight(*sighting, now);
                    None
                })
            }
            Observation::Sighted(key, sighting) => self.enter(Car::new(key, *sighting, now)),
            Observation::Log {
                key,
                reading,
                assumed_window,
                is_history,
            } => self.change(&key, now, |car| {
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
            Observation::SignedOff(key, exit) => {
                self.change(&key, now, |car| car.end(Some(exit), false, now))
            }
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
                if car.probe.is_some() || evidence == Evidence::Registry {
                    car.dossier.asking = is_asking.map(|is_asking| (is_asking, evidence));
                }
                None
            }),
            Observation::Vitals(process, vitals) => {
                if let Some(&id) = self.ids.get(&CarKey::Process(process))
                    && let Some(car) = self.cars.get_mut(&id)
                    && car
                        .dossier
                        .signals
                        .record(vitals, now, &self.settings.monitor)
                {
                    self.dirty.insert(id);
                }
            }
            Observation::Health(health) => {
                self.health = health;
                self.show_health();
            }
            Observation::HistoryIs { progress, problem } => {
                (
                    self.frame.importing,
                    self.frame.import_percent,
                    self.history_problem,
                ) = (progress.is_some(), progress, problem);
                self.show_health();
            }
            Observation::Remote(key, session) => self.hear(key, session.map(|session| *session)),
            Observation::RelayIs { problems, skipped } => {
                (self.relay_problems, self.counts.skipped_messages) = (problems, skipped);
                self.show_health();
            }
            Observation::Noticed(notice) => {
                let is_raised = |id: &String| {
                    self.car(id)
                        .map(|car| &car.raised)
                        .or(self.remote(id).map(|remote| &remote.raised))
                        .is_some_and(|raised| raised.contains(&notice.kind))
                };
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
        self.frame.health.problems.extend(
            self.history_problem
                .iter()
                .chain(&self.relay_problems)
                .cloned(),
        );
        if self.settings.privacy {
            self.frame.health.folders.clear();
            self.frame.health.problems.fill(PRIVATE_PROBLEM.into());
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
        let has_left =
            car.shown.is_none() && car.ending.is_some_and(|ending| ending.leaves_at <= now);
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
        self.cars
            .get(&parse_id(id)?)
            .filter(|car| car.shown.is_some())
    }

    fn remote(&self, id: &str) -> Option<&Remote> {
        self.remotes.get(&parse_id(id)?)
    }
}

fn parse_id(id: &str) -> Option<CarId> {
    id.strip_prefix('c')?.parse().ok()
}

#[cfg(test)]
mod tests;
