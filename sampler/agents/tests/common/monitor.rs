//! The sampler without its threads: the tracker, the engine and the probes, on a fake clock.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pitlane_agents::all;
use pitlane_core::engine::{Effect, Engine, SavedBoard};
use pitlane_core::host::Host;
use pitlane_core::observation::{CarId, Observation, ProbeId};
use pitlane_core::probe::{Findings, Prober};
use pitlane_core::process::ProcessId;
use pitlane_core::rules::Rules;
use pitlane_core::source::Wake;
use pitlane_core::tracker::{AgentSource, SavedPost, Tracker};
use pitlane_host::fake::FakeHost;
use pitlane_shared::{Board, Millis};

const PROBE_INTERVAL_MS: Millis = 250;
const POLL_INTERVAL_MS: Millis = 1000;

/// What a monitor watches.
pub struct Surroundings {
    pub host: &'static FakeHost,
    pub sources: Vec<AgentSource>,
    pub user_home: PathBuf,
}

pub struct Monitor {
    /// A client's copy, made from the deltas.
    pub board: Board,
    pub engine: Engine,
    host: &'static FakeHost,
    tracker: Tracker,
    deadline: Option<Millis>,
    next_poll: Millis,
    probes: BTreeMap<CarId, RunningProbe>,
    /// Each with its command line, which can change.
    scanned: BTreeSet<(ProcessId, Vec<String>)>,
    watched: BTreeSet<ProcessId>,
}

struct RunningProbe {
    id: ProbeId,
    prober: Prober,
    due_at: Millis,
    reported: Option<Findings>,
}

impl Monitor {
    /// `saved` is what an earlier monitor left. The clock has been set by `clock_step` since.
    pub fn start(
        around: &Surroundings,
        saved: Option<&str>,
        clock_step: Millis,
        now: Millis,
    ) -> Self {
        let (board, posts): (SavedBoard, Vec<SavedPost>) = saved
            .map(|json| serde_json::from_str(json).unwrap())
            .unwrap_or_default();
        let wake: Wake = Arc::new(|| {});
        let mut tracker = Tracker::new(
            &around.sources,
            around.host,
            around.user_home.clone(),
            &wake,
        );
        for agent in all::with_own_files() {
            let home = (agent.description.home)(&around.user_home, &|_| None);
            tracker.configure(agent.description.id, Vec::from_iter(home), false);
        }
        tracker.restore(posts, board.known_sessions(), now);
        let mut engine = Engine::new(Rules::default(), "here".into(), false, now);
        engine.restore(board, all::descriptions().collect(), clock_step, now);
        let mut monitor = Self {
            board: engine.board().0,
            host: around.host,
            tracker,
            engine,
            deadline: None,
            next_poll: now + POLL_INTERVAL_MS,
            probes: BTreeMap::new(),
            scanned: BTreeSet::new(),
            watched: BTreeSet::new(),
        };
        monitor.tracker.poll_registries(true, true);
        monitor.scan_processes();
        monitor.tracker.advance(false, now);
        monitor.report(vec![Observation::FirstLookDone], now);
        monitor
    }

    pub fn saved(&self) -> String {
        serde_json::to_string(&(self.engine.saved(), self.tracker.saved_posts())).unwrap()
    }

    pub fn file_changed(&mut self, path: &Path, now: Millis) {
        if !self.tracker.followed_file_changed(path, now)
            && self.tracker.other_file_changed(path, now)
        {
            self.scan_processes();
        }
        self.advance(now);
    }

    pub fn post(&mut self, agent: &str, pid: u32, body: &str, now: Millis) {
        let payload = all::read_post(body, Some(agent)).unwrap();
        if let Some(addressee) = self.tracker.addressee(all::sender_of(&payload, Some(pid))) {
            let post = all::translate(&payload, addressee.agent).unwrap();
            self.tracker.take_post(addressee, post, now).unwrap();
        }
        self.advance(now);
    }

    pub fn process_exited(&mut self, process: ProcessId, now: Millis) {
        if self.watched.remove(&process) {
            self.tracker.remove_exited(process, now);
            self.advance(now);
        }
    }

    pub fn clock_jumped(&mut self, by: Millis, now: Millis) {
        self.next_poll += by;
        for probe in self.probes.values_mut() {
            probe.due_at += by;
        }
        self.tracker.clock_jumped(by, now);
        self.report(vec![Observation::ClockJumped(by)], now);
    }

    /// Puts off the polls and probes, which have nothing to find while nothing happens.
    pub fn rest_until(&mut self, at: Millis) {
        self.next_poll = at;
        for probe in self.probes.values_mut() {
            probe.due_at = at;
        }
    }

    pub fn due_at(&self) -> Millis {
        let probes = self.probes.values().map(|probe| probe.due_at);
        probes
            .chain(self.deadline)
            .chain(self.tracker.due_at())
            .fold(self.next_poll, Millis::min)
    }

    /// Does all that is due.
    pub fn advance(&mut self, now: Millis) {
        if now >= self.next_poll {
            self.next_poll = now + POLL_INTERVAL_MS;
            self.tracker.poll_registries(false, true);
            self.tracker.poll_logs(now - POLL_INTERVAL_MS, now);
            self.scan_processes();
        }
        self.tracker.advance(true, now);
        let mut found = Vec::new();
        for probe in self.probes.values_mut().filter(|probe| probe.due_at <= now) {
            probe.due_at = now + PROBE_INTERVAL_MS;
            let findings = probe.prober.look(self.host, now);
            if probe.reported.as_ref() != Some(&findings) {
                probe.reported = Some(findings.clone());
                found.push(Observation::Probed(probe.id, findings));
            }
        }
        self.report(found, now);
    }

    fn scan_processes(&mut self) {
        let host = self.host;
        for entry in host.entries(&|_| true) {
            let process = host.describe(entry.id.pid).unwrap();
            let is_new = self.scanned.insert((entry.id, process.arguments.clone()));
            if is_new && self.tracker.adopt(process) {
                self.tracker.poll_registries(true, true);
            }
        }
    }

    /// Hands the engine the tracker's observations, and then `more`.
    pub fn report(&mut self, more: Vec<Observation>, now: Millis) {
        self.watched.extend(self.tracker.take_new_processes());
        let mut observations = self.tracker.take_observations();
        observations.extend(more);
        if observations.is_empty() && self.deadline.is_none_or(|deadline| now < deadline) {
            return;
        }
        for observation in observations {
            self.engine.observe(observation, now);
        }
        let step = self.engine.step(now);
        assert!(
            step.deadline.is_none_or(|deadline| deadline > now),
            "a deadline is in the future"
        );
        self.deadline = step.deadline;
        if let Some(delta) = step.delta {
            self.board.apply(delta);
        }
        for effect in step.effects {
            match effect {
                Effect::Probe(id, Some(probe)) => {
                    let due_at = if probe.has_request {
                        now
                    } else {
                        now + PROBE_INTERVAL_MS
                    };
                    self.probes.insert(
                        id.car,
                        RunningProbe {
                            id,
                            prober: Prober::new(probe),
                            due_at,
                            reported: None,
                        },
                    );
                }
                Effect::Probe(id, None) => {
                    self.probes.remove(&id.car);
                }
                _ => {}
            }
        }
    }
}
