//! One step of the engine: the cars that may have changed are judged again, and compared with what was shown.

use std::collections::BTreeSet;
use std::sync::Arc;

use pitlane_shared::{Agent, AlertKind, Delta, Evidence, Mascot, Millis, Session};

use super::announce::{Whereabouts, announce, warnings};
use super::car::{Car, News};
use super::{CarId, CarKey, Effect, Engine, Step, private};
use crate::process::{Cadence, ProcessId};

impl Engine {
    pub fn step(&mut self, now: Millis) -> Step {
        self.dirty.extend(
            self.deadlines
                .extract_if(..=(now, CarId::MAX), |_| true)
                .map(|(_, id)| id),
        );
        self.frame
            .alerts
            .snoozed_until
            .take_if(|until| *until <= now);

        // Only the cars that may have changed are compared.
        let (mut changed, mut removed) = (Vec::new(), Vec::new());
        while let Some(id) = self.dirty.pop_first() {
            let [old, new] = if self.remotes.contains_key(&id) {
                self.update_remote(id)
            } else {
                self.update(id, now)
            };
            let (old, new) = (old.as_deref(), new.as_deref());
            old.into_iter()
                .for_each(|old| *self.moods.entry(Mascot::of([old]).state).or_default() -= 1);
            new.into_iter()
                .for_each(|new| *self.moods.entry(Mascot::of([new]).state).or_default() += 1);
            match (old, new) {
                (None, Some(new)) => drop(self.numbers.insert(new.number)),
                (Some(old), None) => {
                    self.numbers.remove(&old.number);
                    self.frame
                        .notice
                        .take_if(|notice| notice.session.as_ref() == Some(&old.id));
                    removed.push(old.id.clone());
                }
                _ => {}
            }
            changed.extend(
                new.filter(|&new| old != Some(new))
                    .map(|new| new.patch_from(old)),
            );
        }
        self.frame.mascot.state = self
            .moods
            .iter()
            .rfind(|(_, count)| **count > 0)
            .map(|(mood, _)| *mood)
            .unwrap_or_default();
        let mut delta = Delta {
            changed,
            removed,
            ..self.show_frame()
        };
        let has_changed = !delta.is_empty();
        if has_changed {
            self.seq += 1;
            (delta.seq, delta.now) = (self.seq, now);
        }
        let deadlines = self
            .deadlines
            .first()
            .map(|&(at, _)| at)
            .into_iter()
            .chain(self.frame.alerts.snoozed_until);
        Step {
            delta: has_changed.then_some(delta),
            effects: std::mem::take(&mut self.effects),
            deadline: deadlines.min(),
        }
    }

    /// What has changed of the board apart from its sessions.
    fn show_frame(&mut self) -> Delta {
        if self.shown_frame == self.frame {
            return Delta::default();
        }
        std::mem::replace(&mut self.shown_frame, self.frame.clone()).diff(&self.frame)
    }

    /// Returns the session as it was shown and as it now is.
    fn update(&mut self, id: CarId, now: Millis) -> [Option<Arc<Session>>; 2] {
        let is_delegate = self.is_delegate(id);
        let Some(car) = self.cars.get_mut(&id) else {
            return [None, None];
        };
        if car.shown.is_none() {
            car.number = lowest_free(&self.numbers);
        }
        let probe = car.dossier.probe().filter(|_| car.ending.is_none());
        if car.probe != probe {
            car.probe.clone_from(&probe);
            car.dossier
                .asking
                .take_if(|(_, evidence)| *evidence != Evidence::Registry);
            self.effects
                .push(Effect::LookForApproval(car.key.clone(), probe));
        }
        let mut news: Vec<News> = self
            .news
            .extract_if(.., |(about, _)| *about == id)
            .map(|(_, news)| news)
            .collect();
        if let Some(at) = car.deadline {
            self.deadlines.remove(&(at, id));
        }
        news.extend(car.judge(now, self.started_at, &self.settings.monitor));
        self.deadlines.extend(car.deadline.map(|at| (at, id)));
        car.turn_ms = news
            .iter()
            .find_map(|&(kind, duration)| duration.filter(|_| kind != AlertKind::NeedsYou))
            .or(car.turn_ms);

        let sampling = sampling_for(car);
        let sampled = std::mem::replace(&mut car.sampling, sampling);
        if let Some((process, _)) = sampling.or(sampled).filter(|_| sampling != sampled) {
            self.effects.push(Effect::Sample(
                process,
                sampling.map(|(_, cadence)| cadence),
            ));
        }
        let session = Arc::new(car.session(format!("c{id}"), &self.frame.host, &self.settings));
        let is_in_new_state = car
            .shown
            .as_ref()
            .is_none_or(|old| (old.state, &old.session_id) != (session.state, &session.session_id));
        // A burst of CPU is no turn.
        if is_in_new_state
            && (session.evidence != Evidence::Process
                || car.dossier.story().is_some()
                || !session.state.is_in_turn())
        {
            self.effects.push(Effect::Record(
                session.clone(),
                car.dossier.sighting.log.clone(),
            ));
        }
        let session = if self.settings.privacy {
            Arc::new(private(Arc::unwrap_or_clone(session)))
        } else {
            session
        };
        let has_left = car.ending.is_some_and(|ending| ending.leaves_at <= now);
        let old = std::mem::replace(&mut car.shown, (!has_left).then(|| session.clone()));
        if self.publishes && old != car.shown {
            self.effects
                .push(Effect::Publish(session.id.clone(), car.shown.clone()));
        }

        news.extend(old.iter().flat_map(|old| warnings(old, &session)));
        let sighting = &car.dossier.sighting;
        let whereabouts = Whereabouts {
            terminal: sighting.terminal(),
            home: sighting.home.as_ref(),
            is_remote: false,
        };
        let news = news.into_iter().filter(|_| !is_delegate);
        announce(
            &mut car.raised,
            (&*session, whereabouts),
            news,
            &mut self.frame,
            &mut self.effects,
        );
        if has_left && car.ending.is_some_and(|ending| ending.is_final) {
            self.cars.remove(&id);
        }
        self.counts.waited_ms += old
            .as_ref()
            .filter(|old| old.state != session.state)
            .map_or(0, |old| self.waited(old, now));
        [old, (!has_left).then_some(session)]
    }

    /// Whether another agent runs this one as a tool. It is then that agent's business, like a subagent.
    fn is_delegate(&self, id: CarId) -> bool {
        let Some(process) = self
            .cars
            .get(&id)
            .and_then(|car| car.dossier.sighting.terminal())
            .filter(|process| process.tty.is_none())
        else {
            return false;
        };
        let mut employers = process
            .ancestors
            .iter()
            .filter_map(|ancestor| self.cars.get(self.ids.get(&CarKey::Process(ancestor.id))?));
        employers.any(|car| car.dossier.sighting.agent != Agent::Other)
    }
}

pub(super) fn lowest_free(numbers: &BTreeSet<u32>) -> u32 {
    let next = numbers.len() as u32 + 1;
    // With no gap, which is usual, there is nothing to search for.
    if numbers.last().is_none_or(|&last| last < next) {
        next
    } else {
        (1..)
            .zip(numbers)
            .find(|(free, taken)| free != *taken)
            .map_or(next, |(free, _)| free)
    }
}

fn sampling_for(car: &Car) -> Option<(ProcessId, Cadence)> {
    let process = car
        .dossier
        .sighting
        .own_process()
        .filter(|_| car.ending.is_none())?;
    // Where nothing else tells of work, the samples are the only sign of it.
    let is_only_sign = car.belief.evidence == Evidence::Process && car.dossier.story().is_none();
    Some((
        process,
        if car.belief.state.is_working() || is_only_sign {
            Cadence::Busy
        } else {
            Cadence::Quiet
        },
    ))
}
