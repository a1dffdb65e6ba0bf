//! The cars of this host: which session each is, and what has changed of it since the last step.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use pitlane_shared::{Evidence, Exit, Millis, Session, State};

use super::car::Car;
use super::editors::{self, Editors};
use super::effect::{Effect, Record};
use super::errands;
use super::ledger::{CarStep, Ledger};
use super::news::News;
use super::orders::Lines;
use super::places::{Places, public_id};
use super::probing;
use super::recap::Recap;
use super::saved::SavedCar;
use super::spent;
use super::view;
use crate::agent::Description;
use crate::alerts::Origin;
use crate::answering::{Line, LineId};
use crate::checkout::Checkout;
use crate::observation::{CarId, ProbeId, Rename};
use crate::privacy;
use crate::probe::{Findings, Probe};
use crate::process::{Cadence, ProcessId, Vitals};
use crate::rules::Rules;
use crate::session::{SessionKey, Sighting};

/// A saved car keeps its number for so long after the start, in case its session is slow to show.
const EXPECTED_FOR_MS: Millis = 15_000;

#[derive(Default)]
pub struct Cars {
    all: BTreeMap<CarId, Slot>,
    by_key: HashMap<SessionKey, CarId>,
    /// By the process that is a car's alone.
    by_process: HashMap<ProcessId, CarId>,
    /// Those that may have changed.
    dirty: BTreeSet<CarId>,
    deadlines: BTreeSet<(Millis, CarId)>,
    lines: Lines,
    editors: Editors,
    recap: Recap,
    /// Saved cars whose sessions have not been sighted yet.
    expected: Vec<SavedCar>,
    expected_until: Option<Millis>,
    /// How far the clock was set while the sampler was down.
    clock_step: Millis,
    /// The waits that are over, added up.
    pub waited_ms: Millis,
}

/// What a step needs besides the cars.
pub struct Setting<'a> {
    pub rules: &'a Rules,
    pub host_name: &'a str,
    pub publishes: bool,
    /// A turn that ended before this is no news, unless its car was saved.
    pub started_at: Millis,
}

/// A car, and what has been told of it so far.
struct Slot {
    car: Car,
    /// `None` while it is off the board.
    number: Option<u32>,
    news: Vec<News>,
    sampling: Option<(ProcessId, Cadence)>,
    probe: Option<Probe>,
    probes_made: u64,
    /// What a car shows whose process had gone before a restart.
    last_shown: Option<Session>,
    /// As it is on the board, with nothing hidden.
    whole: Option<Arc<Session>>,
}

impl Slot {
    fn new(car: Car) -> Self {
        Self {
            car,
            number: None,
            news: Vec::new(),
            sampling: None,
            probe: None,
            probes_made: 0,
            last_shown: None,
            whole: None,
        }
    }

    fn origin(&self) -> Origin {
        let sighting = &self.car.known.sighting;
        Origin {
            terminal: sighting.terminal().cloned(),
            home: sighting.home.clone(),
            ..Origin::default()
        }
    }
}

/// Observations.
impl Cars {
    pub fn sight(&mut self, key: SessionKey, sighting: Sighting, places: &mut Places, now: Millis) {
        let may_have_switched = sighting.is_process_shared;
        self.add_or_update(key, sighting, places, now);
        if may_have_switched {
            self.see_to_switched(now);
        }
    }

    /// Whoever has moved a terminal on to another session has seen the one that it showed.
    fn see_to_switched(&mut self, now: Millis) {
        let viewers: BTreeSet<ProcessId> = self
            .living()
            .filter_map(|(_, car)| car.known.sighting.viewer_id())
            .collect();
        for (&id, slot) in &mut self.all {
            if slot
                .car
                .left_by
                .take_if(|viewer| viewers.contains(viewer))
                .is_some()
            {
                slot.car.visit(now);
                self.dirty.insert(id);
            }
        }
    }

    fn add_or_update(
        &mut self,
        key: SessionKey,
        sighting: Sighting,
        places: &mut Places,
        now: Millis,
    ) {
        if self.by_key.contains_key(&key) {
            return self.change(&key, places, now, |car| {
                car.set_sighting(sighting, now);
                None
            });
        }
        let id = match self
            .expected
            .iter()
            .position(|saved| saved.is_of(&sighting))
        {
            Some(index) => {
                let saved = self.expected.remove(index);
                self.bring_back(saved, sighting, now)
            }
            None => self.add(places.new_id(), Slot::new(Car::new(sighting, now))),
        };
        self.by_key.insert(key, id);
    }

    pub fn rename(&mut self, renames: Vec<Rename>) {
        // Two processes can swap sessions, so all the old keys go before any new one comes.
        let moved: Vec<_> = renames
            .into_iter()
            .filter_map(|rename| Some((rename.to, self.by_key.remove(&rename.from)?)))
            .collect();
        self.by_key.extend(moved);
    }

    pub fn change(
        &mut self,
        key: &SessionKey,
        places: &mut Places,
        now: Millis,
        change: impl FnOnce(&mut Car) -> Option<News>,
    ) {
        let Some(&id) = self.by_key.get(key) else {
            return;
        };
        let Some(slot) = self.all.get_mut(&id) else {
            return;
        };
        self.dirty.insert(id);
        let had_left = slot.number.is_none() && slot.car.has_left(now);
        slot.news.extend(change(&mut slot.car));
        // A car that had left the board arrives as a new one.
        if had_left
            && slot.car.marks.ending.is_none()
            && let Some(slot) = self.all.remove(&id)
        {
            let id = self.add(places.new_id(), slot);
            self.by_key.insert(key.clone(), id);
        }
    }

    /// The car stays for a while, and the key is free for a later session.
    pub fn exit(&mut self, key: &SessionKey, exit: Option<Exit>, places: &mut Places, now: Millis) {
        self.change(key, places, now, |car| {
            let was_never_shown = !car.is_judged && car.is_from_before_restart;
            let news = car.leave(exit, true, now);
            // It ended while the sampler was down, and is worth showing only with news.
            if was_never_shown && !car.marks.is_unseen {
                car.clear(now);
            }
            news
        });
        self.by_key.remove(key);
    }

    pub fn lose(&mut self, key: &SessionKey, places: &mut Places, now: Millis) {
        self.change(key, places, now, |car| {
            car.end(Some(Exit::Clean), true, now);
            car.clear(now);
            None
        });
        self.by_key.remove(key);
    }

    /// Returns false if the findings are of a probe that has been replaced.
    pub fn take_findings(&mut self, probe: ProbeId, findings: Findings) -> bool {
        let is_current =
            |slot: &&mut Slot| slot.probe.is_some() && slot.probes_made == probe.serial;
        let Some(slot) = self.all.get_mut(&probe.car).filter(is_current) else {
            return false;
        };
        slot.car.findings = Some(findings);
        self.dirty.insert(probe.car);
        true
    }

    pub fn take_checkout(&mut self, id: CarId, mut checkout: Option<Checkout>) {
        if let Some(latest) = &checkout {
            let living = self
                .all
                .iter_mut()
                .filter(|(_, slot)| slot.car.marks.ending.is_none());
            for (&other, slot) in living {
                if slot
                    .car
                    .checkout
                    .as_mut()
                    .is_some_and(|own| own.share_lines_of(latest))
                {
                    self.dirty.insert(other);
                }
            }
        }
        let Some(car) = self.car_mut(id) else { return };
        // The last figures stand while git is being asked again.
        if let Some((new, old)) = checkout.as_mut().zip(car.checkout.take())
            && new.root == old.root
        {
            new.work = new.work.take().or(old.work);
        }
        if let Some(work) = checkout.as_ref().and_then(Checkout::work) {
            car.marks.base_commit.clone_from(&work.base);
        }
        car.checkout = checkout;
    }

    pub fn take_line(&mut self, id: LineId, line: Option<Line>) {
        let Some(pid) = self.lines.set(id, line) else {
            return;
        };
        for (&id, slot) in &self.all {
            if slot
                .car
                .known
                .sighting
                .process_id()
                .is_some_and(|process| process.pid == pid)
            {
                self.dirty.insert(id);
            }
        }
    }

    pub fn take_vitals(&mut self, process: ProcessId, vitals: Vitals, rules: &Rules, now: Millis) {
        if let Some(&id) = self.by_process.get(&process)
            && let Some(slot) = self.all.get_mut(&id)
            && slot.car.known.signals.record(vitals, now, &rules.monitor)
        {
            self.dirty.insert(id);
        }
    }

    pub fn shift(&mut self, by: Millis) {
        for slot in self.all.values_mut() {
            slot.car.shift(by);
        }
        self.clock_step += by;
        self.expected_until = self.expected_until.map(|until| until + by);
        self.touch_all();
    }

    pub fn touch_all(&mut self) {
        self.dirty.extend(self.all.keys());
    }

    fn add(&mut self, id: CarId, slot: Slot) -> CarId {
        self.all.insert(id, slot);
        self.dirty.insert(id);
        id
    }
}

/// What clients ask.
impl Cars {
    pub fn car(&self, id: CarId) -> Option<&Car> {
        self.all
            .get(&id)
            .filter(|slot| slot.number.is_some())
            .map(|slot| &slot.car)
    }

    pub fn id_of(&self, key: &SessionKey) -> Option<CarId> {
        self.by_key.get(key).copied()
    }

    /// For a change to its marks.
    pub fn car_mut(&mut self, id: CarId) -> Option<&mut Car> {
        let slot = self.all.get_mut(&id)?;
        self.dirty.insert(id);
        Some(&mut slot.car)
    }

    /// The latest car of a session, for a change.
    pub fn car_of_session(&mut self, agent_id: &str, session_id: &str) -> Option<&mut Car> {
        let is_its = |car: &Car| {
            car.known.sighting.agent.id == agent_id
                && view::session_id(car).as_deref() == Some(session_id)
        };
        let (&id, _) = self.all.iter().rfind(|(_, slot)| is_its(&slot.car))?;
        self.car_mut(id)
    }

    /// Whether it has ended, and a later car has taken up its session.
    pub fn is_resumed(&self, id: CarId) -> bool {
        let name = |slot: &Slot| {
            Some((
                slot.car.known.sighting.agent.id,
                view::session_id(&slot.car)?,
            ))
        };
        let ended = self.all.get(&id).filter(|_| self.has_ended(id));
        let Some(own_name) = ended.and_then(name) else {
            return false;
        };
        let mut later = self.all.range(id + 1..);
        later.any(|(_, slot)| name(slot).as_ref() == Some(&own_name))
    }

    pub fn is_probing(&self, id: CarId) -> bool {
        self.all.get(&id).is_some_and(|slot| slot.probe.is_some())
    }

    pub fn living(&self) -> impl Iterator<Item = (CarId, &Car)> {
        let cars = self.all.iter().map(|(&id, slot)| (id, &slot.car));
        cars.filter(|(_, car)| car.marks.ending.is_none_or(|ending| !ending.is_final))
    }
}

/// Restarts.
impl Cars {
    pub fn saved(&self, places: &Places, rules: &Rules) -> Vec<SavedCar> {
        let save = |(&id, slot): (&CarId, &Slot)| {
            let mut saved = SavedCar::of(&slot.car);
            saved.id = id;
            saved.number = slot.number.unwrap_or(0);
            if slot.car.marks.ending.is_some_and(|ending| ending.is_final)
                && places.session(id).is_some()
            {
                saved.last_shown = Some(privacy::without_excerpts(&full_session(slot, id, rules)));
            }
            saved
        };
        // One that has been dismissed for good is here only so that this can be undone.
        let is_kept = |(_, slot): &(&CarId, &Slot)| {
            slot.number.is_some() || slot.car.marks.ending.is_none_or(|ending| !ending.is_final)
        };
        self.all
            .iter()
            .filter(is_kept)
            .map(save)
            .chain(self.expected.iter().cloned())
            .collect()
    }

    pub fn expect(&mut self, mut saved: Vec<SavedCar>, clock_step: Millis, places: &mut Places) {
        // A file that was damaged and still parses must not give two cars one id or number.
        let mut ids = BTreeSet::new();
        saved.retain(|car| {
            ids.insert(car.id) && (car.number == 0 || places.keep_number(car.number))
        });
        places.last_id = places.last_id.max(ids.last().copied().unwrap_or(0));
        self.expected = saved;
        self.clock_step = clock_step;
    }

    /// Brings back the cars that had ended, which nothing will sight.
    pub fn first_look_done(&mut self, agents: &[&'static Description], now: Millis) {
        let ended: Vec<SavedCar> = self
            .expected
            .extract_if(.., |saved| saved.last_shown.is_some())
            .collect();
        for saved in ended {
            let agent = agents.iter().find(|agent| agent.id == saved.agent).copied();
            let sighting = saved.last_sighting(Sighting::of(agent.unwrap_or(&Description::OTHER)));
            self.bring_back(saved, sighting, now);
        }
        self.expected_until = (!self.expected.is_empty()).then_some(now + EXPECTED_FOR_MS);
    }

    fn bring_back(&mut self, mut saved: SavedCar, sighting: Sighting, now: Millis) -> CarId {
        let id = saved.id;
        let number = Some(saved.number).filter(|&number| number > 0);
        let last_shown = saved.last_shown.take();
        let car = saved.into_car(sighting, self.clock_step, now);
        self.add(
            id,
            Slot {
                number,
                last_shown,
                ..Slot::new(car)
            },
        )
    }
}

/// Steps.
impl Cars {
    pub fn deadline(&self) -> Option<Millis> {
        let first = self.deadlines.first().map(|&(at, _)| at);
        crate::time::earliest(first, self.expected_until)
    }

    /// Judges again the cars that may have changed, and compares each with what was shown.
    pub fn step(&mut self, places: &mut Places, setting: &Setting, now: Millis) {
        if self.expected_until.take_if(|until| *until <= now).is_some() {
            for saved in self.expected.drain(..) {
                places.free_number(saved.number);
            }
        }
        let due = self.deadlines.extract_if(..=(now, CarId::MAX), |_| true);
        self.dirty.extend(due.map(|(_, id)| id));
        while let Some(id) = self.dirty.pop_first() {
            self.judge(id, places, setting, now);
            self.show(id, places, setting, now);
        }
    }

    fn judge(&mut self, id: CarId, places: &mut Places, setting: &Setting, now: Millis) {
        let Some(slot) = self.all.get_mut(&id) else {
            return;
        };
        if let Some(at) = slot.car.deadline {
            self.deadlines.remove(&(at, id));
        }
        let is_first_sight = !slot.car.is_judged && !slot.car.is_from_before_restart;
        self.lines.connect(&mut slot.car, now);
        let news = slot.car.judge(&setting.rules.monitor, now);
        spent::follow_limit(&mut slot.car, now);
        let is_old = is_first_sight && slot.car.marks.since < setting.started_at;
        if !is_old {
            slot.news.extend(news);
        }
        if let Some(turn_ms) = slot.news.iter().find_map(|news| news.turn_ms) {
            slot.car.marks.turn_ms = Some(turn_ms);
        }
        update_probe(slot, id, places, now);
        note_new_request(slot, id, &places.ledger, now);
        if let Some(at) = slot.car.deadline {
            self.deadlines.insert((at, id));
        }
        let sampling = sampling_for(&slot.car);
        if sampling == slot.sampling {
            return;
        }
        if let Some((process, _)) = slot.sampling
            && sampling.is_none_or(|(next, _)| next != process)
            && self.by_process.get(&process) == Some(&id)
        {
            self.by_process.remove(&process);
            places.effects.push(Effect::Sample(process, None));
        }
        if let Some((process, cadence)) = sampling {
            self.by_process.insert(process, id);
            places.effects.push(Effect::Sample(process, Some(cadence)));
        }
        slot.sampling = sampling;
    }

    fn show(&mut self, id: CarId, places: &mut Places, setting: &Setting, now: Millis) {
        // Both may end at once, which is still no news of this one.
        let was_delegate = places.session(id).is_some_and(|shown| shown.is_delegate);
        let is_delegate = (was_delegate && self.has_ended(id)) || self.is_delegate(id);
        let Some(slot) = self.all.get_mut(&id) else {
            return;
        };
        // The agent that ran it has had its result.
        if is_delegate && slot.car.marks.ending.is_some() {
            slot.car.visit(now);
            if let Some(at) = slot.car.leaves_at().filter(|&at| at > now) {
                self.deadlines.insert((at, id));
            }
        }
        let edited = editors::edited_checkout(&slot.car).filter(|_| !is_delegate);
        self.dirty.extend(self.editors.set(id, edited));
        let has_left = slot.car.has_left(now);
        if slot.number.is_none() && !has_left {
            slot.number = Some(places.take_number());
        }
        let mut session = full_session(slot, id, setting.rules);
        session.host = setting.host_name.to_owned();
        session.is_delegate = is_delegate;
        session.shares_checkout_with = self.editors.beside(id).map(public_id).collect();
        let mut session = Arc::new(session);
        let whole = (!has_left).then(|| session.clone());
        let errands = errands::of_change(id, &slot.car, slot.whole.as_deref(), whole.as_deref());
        places.effects.extend(errands);
        slot.whole = whole;
        if is_worth_recording(places.session(id), &session, &slot.car) {
            places.effects.push(Effect::Record(Record {
                session: session.clone(),
                log: slot.car.known.sighting.log.clone(),
                spending: spent::in_own_log(&slot.car),
            }));
        }
        if setting.rules.privacy {
            privacy::hide_in_session(Arc::make_mut(&mut session));
        }
        let shown = (!has_left).then(|| session.clone());
        let before = places.show(id, shown.clone());
        if setting.publishes && before != shown {
            places
                .effects
                .push(Effect::Publish(session.id.clone(), shown.clone()));
        }
        if let Some(is_urgent) = change_to_save(before.as_deref(), shown.as_deref(), &slot.car) {
            places.needs_saving(is_urgent);
        }
        if let Some(before) = before
            .as_ref()
            .filter(|before| before.state != session.state)
        {
            self.waited_ms += waited_ms(before, setting.started_at, now);
        }

        let step = CarStep {
            car: id,
            before: before.as_deref(),
            session: &session,
            has_left,
            news: std::mem::take(&mut slot.news),
        };
        places.ledger.follow(step, || slot.origin(), now);
        if has_left {
            if let Some(number) = slot.number.take() {
                places.free_number(number);
            }
            let is_final = slot.car.marks.ending.is_some_and(|ending| ending.is_final);
            if is_final && slot.car.dismissal.is_none() {
                self.all.remove(&id);
            }
        }
        for stale in self.recap.follow(id, before.as_deref(), shown.as_deref()) {
            if let Some(car) = self.car_mut(stale) {
                car.clear(now);
            }
        }
    }

    fn has_ended(&self, id: CarId) -> bool {
        let slot = self.all.get(&id);
        slot.is_some_and(|slot| slot.car.marks.ending.is_some())
    }

    /// Whether another agent runs this one as a tool. It is then that agent's business, like a subagent.
    fn is_delegate(&self, id: CarId) -> bool {
        let slot = self.all.get(&id);
        let terminal = slot.and_then(|slot| slot.car.known.sighting.terminal());
        let Some(process) = terminal.filter(|process| process.tty.is_none()) else {
            return false;
        };
        let mut cars_above = process
            .ancestors
            .iter()
            .filter_map(|ancestor| self.all.get(self.by_process.get(&ancestor.id)?));
        cars_above.any(|slot| !slot.car.known.sighting.agent.is_other())
    }
}

/// How long a session has been blocked on its user, since the sampler started.
pub fn waited_ms(session: &Session, started_at: Millis, now: Millis) -> Millis {
    if session.state == State::NeedsYou {
        now - session.state_since.max(started_at)
    } else {
        0
    }
}

/// The session with nothing hidden.
fn full_session(slot: &Slot, id: CarId, rules: &Rules) -> Session {
    let marks = &slot.car.marks;
    let mut session = match &slot.last_shown {
        Some(last) => Session {
            id: public_id(id),
            state_since: marks.since,
            is_unseen: marks.is_unseen,
            is_asking: last.is_asking && marks.is_unseen,
            is_muted: marks.is_muted,
            ports_left_open: marks.ports_left_open.clone(),
            ..last.clone()
        },
        None => view::session(&slot.car, public_id(id), rules),
    };
    session.number = slot.number.unwrap_or(0);
    session
}

fn update_probe(slot: &mut Slot, id: CarId, places: &mut Places, now: Millis) {
    let probe = probing::probe(&slot.car, now);
    if probe != slot.probe {
        slot.probes_made += 1;
        slot.car.findings = None;
        slot.probe.clone_from(&probe);
        places.effects.push(Effect::Probe(
            ProbeId {
                car: id,
                serial: slot.probes_made,
            },
            probe,
        ));
    }
}

/// The user is told of one request at a time, and of the next when that one has closed.
fn note_new_request(slot: &mut Slot, id: CarId, ledger: &Ledger, now: Millis) {
    let has_findings = slot.probe.is_none() || slot.car.findings.is_some();
    let Some(request) = slot.car.requests.ready_to_announce(has_findings, now) else {
        return;
    };
    let request = request.shown(&public_id(id));
    if !ledger.has_wait(id, request.lasting_id()) {
        let turn_ms = slot
            .car
            .marks
            .turn_started_at
            .map(|at| (request.since - at).max(0));
        slot.news
            .push(News::of_wait(request.lasting_id().into(), turn_ms));
    }
}

fn sampling_for(car: &Car) -> Option<(ProcessId, Cadence)> {
    let process = car
        .known
        .sighting
        .own_process()
        .filter(|_| car.marks.ending.is_none())?;
    let judgement = car.marks.judgement;
    // Where nothing else tells of work, the samples are the only sign of it.
    let is_only_sign = judgement.evidence == Evidence::Process && car.known.turn().is_none();
    Some((
        process,
        if judgement.state.is_working() || is_only_sign {
            Cadence::Busy
        } else {
            Cadence::Quiet
        },
    ))
}

fn is_worth_recording(before: Option<&Arc<Session>>, session: &Session, car: &Car) -> bool {
    let is_new = before.is_none_or(|before| {
        before.state != session.state || before.session_id != session.session_id
    });
    let is_burst_of_cpu = session.state.is_in_turn()
        && session.evidence == Evidence::Process
        && car.known.turn().is_none();
    is_new && !is_burst_of_cpu
}

/// Whether a change is to be saved, and if so, whether urgently.
fn change_to_save(before: Option<&Session>, after: Option<&Session>, car: &Car) -> Option<bool> {
    let (before, after) = match (before, after) {
        (Some(before), Some(after)) => (before, after),
        (None, None) => return None,
        _ => return Some(true),
    };
    let is_urgent = before.requests != after.requests
        || before.session_id != after.session_id
        || before.exit != after.exit
        || before.is_muted != after.is_muted;
    // A log tells again of each call in a turn, so those are not saved.
    let has_moved_on = match car.known.sighting.log {
        Some(_) => {
            before.state.is_in_turn() != after.state.is_in_turn()
                || before.compactions != after.compactions
        }
        None => before.state_since != after.state_since && after.evidence != Evidence::Process,
    };
    let has_news = before.is_unseen != after.is_unseen || before.changes != after.changes;
    (is_urgent || has_moved_on || has_news).then_some(is_urgent)
}
