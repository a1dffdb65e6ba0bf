//! The rules. Observations and the time go in; changes, effects and the next deadline come out.
//! There is no clock and no I/O here, so an hour of silence is an instant test.

mod car;
mod evidence;
mod observation;
mod remote;
mod signals;
mod view;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use pitlane_shared::{
    Agent, AlertKind, AlertSettings, Board, Detail, Evidence, Exit, Health, Mascot, Millis, Session, State,
};

use self::car::{Car, News};
pub use self::observation::{
    CarKey, Counts, Effect, Incident, Observation, RemoteKey, Report, Sighting, Status, Step, SubagentActivity,
};
use self::remote::Remote;
pub use self::view::private;
use crate::process::{Cadence, Process, ProcessId};
use crate::settings::Settings;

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
        let frame = Board { host, importing: true, is_demo, alerts: settings.notify.clone(), ..Board::default() };
        Self {
            settings,
            started_at: now,
            cars: BTreeMap::new(),
            ids: HashMap::new(),
            remotes: BTreeMap::new(),
            remote_ids: HashMap::new(),
            numbers: BTreeSet::new(),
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
        self.dirty.extend(self.cars.keys().chain(self.remotes.keys()));
        self.show_health();
    }

    /// Turns on [`Effect::Publish`].
    pub fn publish(&mut self) {
        self.publishes = true;
    }

    /// For when the source of [`Observation::Asking`] is switched off.
    #[cfg(unix)]
    pub fn forget_answers(&mut self) {
        self.cars
            .values_mut()
            .for_each(|car| _ = car.dossier.asking.take_if(|(_, evidence)| *evidence == Evidence::Registry));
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
            Observation::HistoryIs { progress, problem } => {
                (self.frame.importing, self.frame.import_percent, self.history_problem) =
                    (progress.is_some(), progress, problem);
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
        self.frame.health.problems.extend(self.history_problem.iter().chain(&self.relay_problems).cloned());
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

    fn remote(&self, id: &str) -> Option<&Remote> {
        self.remotes.get(&parse_id(id)?)
    }

    fn hear(&mut self, key: RemoteKey, session: Option<Session>) {
        let known = if session.is_some() { self.remote_ids.get(&key).copied() } else { self.remote_ids.remove(&key) };
        match (known.and_then(|id| Some((id, self.remotes.get_mut(&id)?))), session) {
            // One that was dismissed for good arrives anew, and so at the end of the board.
            (Some((id, remote)), Some(session))
                if remote.shown.is_none() && !self.dirty.contains(&id) && remote.heard.as_ref() != Some(&session) =>
            {
                self.remotes.remove(&id);
                self.hear(key, Some(session));
            }
            (Some((id, remote)), session) => {
                self.news.extend(remote.hear(session).into_iter().map(|news| (id, news)));
                self.dirty.insert(id);
            }
            (None, Some(session)) => {
                self.remote_ids.insert(key, self.next_id);
                self.remotes.insert(self.next_id, Remote::new(session));
                self.dirty.insert(self.next_id);
                self.next_id += 1;
            }
            (None, None) => {}
        }
    }

    /// Returns false if there is no such session.
    fn mark(&mut self, id: &str, own: impl FnOnce(&mut Car), remote: impl FnOnce(&mut Remote)) -> bool {
        let Some(id) = parse_id(id) else { return false };
        let is_marked = self.cars.get_mut(&id).map(own).or_else(|| self.remotes.get_mut(&id).map(remote)).is_some();
        self.dirty.extend(is_marked.then_some(id));
        is_marked
    }

    /// The user has gone to the session's terminal.
    pub fn visit(&mut self, id: &str) -> bool {
        self.mark(id, |car| car.is_unseen = false, |remote| remote.see_to(false))
    }

    pub fn dismiss(&mut self, id: &str, now: Millis) -> bool {
        self.mark(id, |car| car.dismiss(now), |remote| remote.see_to(true))
    }

    pub fn mute(&mut self, id: &str, is_muted: bool) -> bool {
        self.mark(id, |car| car.is_muted = is_muted, |remote| remote.is_muted = is_muted)
    }

    pub fn detail(&self, id: &str) -> Option<Detail> {
        let elsewhere = |(host, command)| Detail {
            terminal: Some(command),
            blind_spot: Some(format!("It runs on {host}, which has the details.")),
            ..Detail::default()
        };
        self.car(id).map(|car| car.detail(&self.settings)).or_else(|| self.way_to_remote(id).map(elsewhere))
    }

    /// For another host's session: that host, and a command for the user to run. Both are made of checked characters.
    pub fn way_to_remote(&self, id: &str) -> Option<(String, String)> {
        let Session { host, tmux_pane, .. } = self.remote(id)?.shown.as_ref()?;
        Some((
            host.clone(),
            tmux_pane
                .as_ref()
                .map_or_else(|| format!("ssh {host}"), |pane| format!("ssh -t {host} tmux attach -t {pane}")),
        ))
    }

    pub fn counts(&self, now: Millis) -> Counts {
        let living = || self.cars.values().filter(|car| car.ending.is_none_or(|ending| !ending.is_final));
        let pids: BTreeSet<_> = living().filter_map(|car| Some(car.dossier.sighting.process.as_ref()?.id)).collect();
        let waiting: Millis =
            living().filter_map(|car| car.shown.as_ref()).map(|session| self.waited(session, now)).sum();
        Counts { tracked_pids: pids.len(), waited_ms: self.counts.waited_ms + waiting, ..self.counts }
    }

    fn waited(&self, session: &Session, now: Millis) -> Millis {
        if session.state == State::NeedsYou { now - session.state_since.max(self.started_at) } else { 0 }
    }

    pub fn terminal(&self, id: &str) -> Option<Arc<Process>> {
        self.car(id)?.dossier.sighting.terminal().cloned()
    }

    /// The board as of the last step, and that step's number.
    pub fn board(&self) -> (Board, u64) {
        let mut sessions: Vec<Session> = self.sessions().cloned().collect();
        sessions.sort_by_cached_key(|session| parse_id(&session.id));
        (Board { sessions, ..self.shown_frame.clone() }, self.seq)
    }

    pub fn mascot(&self) -> Mascot {
        self.shown_frame.mascot
    }

    fn sessions(&self) -> impl Iterator<Item = &Session> {
        self.cars
            .values()
            .filter_map(|car| car.shown.as_ref())
            .chain(self.remotes.values().filter_map(|remote| remote.shown.as_ref()))
    }

    pub fn step(&mut self, now: Millis) -> Step {
        let is_due = |car: &Car| car.deadline.is_some_and(|deadline| deadline <= now);
        self.dirty.extend(self.cars.iter().filter(|(_, car)| is_due(car)).map(|(id, _)| id));
        self.frame.alerts.snoozed_until.take_if(|until| *until <= now);

        // Only the cars that may have changed are compared.
        let (mut before, mut after, mut has_mood_changed) = (self.shown_frame.clone(), Vec::new(), false);
        for id in std::mem::take(&mut self.dirty) {
            let (old, new) = if self.remotes.contains_key(&id) { self.update_remote(id) } else { self.update(id, now) };
            let mood = |session: &Option<Session>| Mascot::of(session);
            has_mood_changed |= mood(&old) != mood(&new);
            match (&old, &new) {
                (None, Some(new)) => drop(self.numbers.insert(new.number)),
                (Some(old), None) => {
                    self.numbers.remove(&old.number);
                    self.frame.notice.take_if(|notice| notice.session.as_ref() == Some(&old.id));
                }
                _ => {}
            }
            before.sessions.extend(old);
            after.extend(new);
        }
        if has_mood_changed {
            self.frame.mascot = Mascot::of(self.sessions());
        }
        let mut delta = before.diff(&Board { sessions: after, ..self.frame.clone() });
        let has_changed = !delta.is_empty();
        if has_changed {
            self.seq += 1;
            (delta.seq, delta.now) = (self.seq, now);
            self.shown_frame.clone_from(&self.frame);
        }
        let deadlines = self.cars.values().filter_map(|car| car.deadline).chain(self.frame.alerts.snoozed_until);
        Step {
            delta: has_changed.then_some(delta),
            effects: std::mem::take(&mut self.effects),
            deadline: deadlines.min(),
        }
    }

    /// Returns the session as it was shown and as it now is.
    fn update(&mut self, id: CarId, now: Millis) -> (Option<Session>, Option<Session>) {
        let is_delegate = self.is_delegate(id);
        let Some(car) = self.cars.get_mut(&id) else { return (None, None) };
        if car.shown.is_none() {
            car.number = lowest_free(&self.numbers);
        }
        let doubt = car.dossier.doubt().filter(|_| car.ending.is_none());
        if car.doubt != doubt {
            car.doubt.clone_from(&doubt);
            car.dossier.asking.take_if(|(_, evidence)| *evidence != Evidence::Registry);
            self.effects.push(Effect::LookForApproval(car.key.clone(), doubt));
        }
        let mut news: Vec<News> = self.news.extract_if(.., |(about, _)| *about == id).map(|(_, news)| news).collect();
        news.extend(car.judge(now, self.started_at, &self.settings.monitor));
        car.turn_ms =
            news.iter().find_map(|&(kind, duration)| duration.filter(|_| kind != AlertKind::NeedsYou)).or(car.turn_ms);

        let sampling = sampling_for(car);
        let sampled = std::mem::replace(&mut car.sampling, sampling);
        if let Some((process, _)) = sampling.or(sampled).filter(|_| sampling != sampled) {
            self.effects.push(Effect::Sample(process, sampling.map(|(_, cadence)| cadence)));
        }
        let session = car.session(format!("c{id}"), &self.frame.host, &self.settings);
        let is_in_new_state =
            car.shown.as_ref().is_none_or(|old| (old.state, &old.session_id) != (session.state, &session.session_id));
        // A burst of CPU is no turn.
        if is_in_new_state
            && (session.evidence != Evidence::Process || car.dossier.story().is_some() || !session.state.is_in_turn())
        {
            self.effects.push(Effect::Record(Box::new(session.clone()), car.dossier.sighting.log.clone()));
        }
        let session = if self.settings.privacy { private(session) } else { session };
        let has_left = car.ending.is_some_and(|ending| ending.leaves_at <= now);
        let old = std::mem::replace(&mut car.shown, (!has_left).then(|| session.clone()));
        if self.publishes && old != car.shown {
            self.effects.push(Effect::Publish(session.id.clone(), car.shown.clone().map(Box::new)));
        }

        news.extend(old.iter().flat_map(|old| warnings(old, &session)));
        let (terminal, home) = (car.dossier.sighting.terminal(), &car.dossier.sighting.home);
        let incident = |(kind, duration_ms)| Incident {
            kind,
            session: session.clone(),
            duration_ms,
            terminal: terminal.cloned(),
            home: home.clone(),
            is_remote: false,
        };
        announce(
            &mut car.raised,
            &session,
            news.into_iter().filter(|_| !is_delegate).map(incident),
            &mut self.frame,
            &mut self.effects,
        );
        if has_left && car.ending.is_some_and(|ending| ending.is_final) {
            self.cars.remove(&id);
        }
        self.counts.waited_ms +=
            old.as_ref().filter(|old| old.state != session.state).map_or(0, |old| self.waited(old, now));
        (old, (!has_left).then_some(session))
    }

    fn update_remote(&mut self, id: CarId) -> (Option<Session>, Option<Session>) {
        let Some(remote) = self.remotes.get_mut(&id) else { return (None, None) };
        let number = remote.shown.as_ref().map_or_else(|| lowest_free(&self.numbers), |shown| shown.number);
        let new = remote
            .session(format!("c{id}"), number)
            .map(|session| if self.settings.privacy { private(session) } else { session });
        let old = std::mem::replace(&mut remote.shown, new.clone());
        let gone = || Session { id: format!("c{id}"), state: State::Ended, ..Session::default() };
        let session = new.clone().unwrap_or_else(gone);
        let news = self
            .news
            .extract_if(.., |(about, _)| *about == id)
            .map(|(_, news)| news)
            .chain(old.iter().flat_map(|old| warnings(old, &session)));
        let incident = |(kind, duration_ms)| Incident {
            kind,
            session: session.clone(),
            duration_ms,
            terminal: None,
            home: None,
            is_remote: true,
        };
        announce(&mut remote.raised, &session, news.map(incident), &mut self.frame, &mut self.effects);
        if remote.heard.is_none() {
            self.remotes.remove(&id);
        }
        (old, new)
    }

    /// Whether another agent runs this one as a tool. It is then that agent's business, like a subagent.
    fn is_delegate(&self, id: CarId) -> bool {
        let Some(process) =
            self.cars.get(&id).and_then(|car| car.dossier.sighting.terminal()).filter(|process| process.tty.is_none())
        else {
            return false;
        };
        let mut employers =
            process.ancestors.iter().filter_map(|ancestor| self.cars.get(self.ids.get(&CarKey::Process(ancestor.id))?));
        employers.any(|car| car.dossier.sighting.agent != Agent::Other)
    }
}

fn lowest_free(numbers: &BTreeSet<u32>) -> u32 {
    let next = numbers.len() as u32 + 1;
    // With no gap, which is usual, there is nothing to search for.
    if numbers.last().is_none_or(|&last| last < next) {
        next
    } else {
        (1..).zip(numbers).find(|(free, taken)| free != *taken).map_or(next, |(free, _)| free)
    }
}

/// A stall or a nearly full context that has just begun.
fn warnings(before: &Session, after: &Session) -> impl Iterator<Item = News> + use<> {
    let is_newly_full = before.fill().is_some() && !before.is_nearly_full() && after.is_nearly_full();
    [(AlertKind::Stall, after.is_stalled && !before.is_stalled), (AlertKind::ContextFull, is_newly_full)]
        .into_iter()
        .filter(|(_, is_so)| *is_so)
        .map(|(kind, _)| (kind, None))
}

/// Withdraws those of a session's `raised` alerts whose cause has gone, and raises the new ones.
fn announce(
    raised: &mut Vec<AlertKind>,
    session: &Session,
    incidents: impl Iterator<Item = Incident>,
    frame: &mut Board,
    effects: &mut Vec<Effect>,
) {
    for kind in raised.extract_if(.., |kind| !still_holds(*kind, session)) {
        frame.notice.take_if(|notice| notice.kind == kind && notice.session.as_ref() == Some(&session.id));
        effects.push(Effect::Resolved { session: session.id.clone(), kind });
    }
    for incident in incidents {
        raised.retain(|&kind| kind != incident.kind);
        raised.push(incident.kind);
        effects.push(Effect::Alert(Box::new(incident)));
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
