//! The ways in for outside bytes, for the fuzzer in `fuzz/`. A panic is a finding.

use std::sync::Arc;

use pitlane_agents::agent::KnownAgent;
use pitlane_agents::all;
use pitlane_agents::answering::{Asked, Report};
use pitlane_agents::log::Reader;
use pitlane_core::agent::Description;
use pitlane_core::answering::{Dispatch, Line, Offer, Order};
use pitlane_core::engine::Engine;
use pitlane_core::models;
use pitlane_core::observation::{LogUpdate, Observation};
use pitlane_core::reading::Reading;
use pitlane_core::rules::Rules;
use pitlane_core::session::{SessionKey, Sighting};
use pitlane_core::text;
use pitlane_history::Recorder;
use pitlane_host::System;
use pitlane_shared::{Answer, Board, Millis, words};

use crate::relay::Peers;

const NOW: Millis = 1_800_000_000_000;

/// `input` is the name of a folder in `fuzz/seeds`: `hooks`, `broker`, `answers`, or an agent's id.
pub fn feed(input: &str, bytes: &[u8]) {
    match input {
        "hooks" => hook_posts(bytes),
        "broker" => broker_messages(bytes),
        "answers" => offers_and_commands(bytes),
        agent => recorded_session(all::by_id(agent), bytes),
    }
}

/// An engine, and a client's copy of its board.
struct Bench {
    engine: Engine,
    system: System,
    copy: Board,
    now: Millis,
}

impl Bench {
    fn new() -> Self {
        let engine = Engine::new(Rules::default(), "here".into(), false, NOW);
        let (copy, _) = engine.board();
        Self {
            engine,
            system: System::new(std::iter::empty()),
            copy,
            now: NOW,
        }
    }

    fn add_car(&mut self, agent: &'static Description) -> SessionKey {
        let key = SessionKey::with_id(agent.id, "s");
        self.observe(Observation::Sighted(
            key.clone(),
            Box::new(Sighting::of(agent)),
        ));
        key
    }

    fn read_log(&mut self, key: &SessionKey, reading: &Reading) {
        let update = LogUpdate {
            reading: Box::new(reading.clone()),
            assumed_window: reading.model.as_deref().and_then(models::window),
            is_history: false,
        };
        self.observe(Observation::Log(key.clone(), update));
    }

    fn observe(&mut self, observation: Observation) {
        self.now += 700;
        self.engine.observe(observation, self.now);
        if let Some(delta) = self.engine.step(self.now).delta {
            self.copy.apply(delta);
        }
        let (board, _) = self.engine.board();
        assert_eq!(self.copy, board, "the deltas rebuild the board");
        for session in &self.copy.sessions {
            let shown = [
                words::context(session),
                words::percent(session),
                words::request(session),
                session.name.clone(),
                words::duration(self.now - session.state_since),
            ];
            assert!(!shown.concat().contains(char::is_control), "{shown:?}");
            self.engine.detail(&session.id, &self.system);
        }
    }
}

/// A log, a line at a time, or the rows of a store.
fn recorded_session(agent: &KnownAgent, bytes: &[u8]) {
    let mut bench = Bench::new();
    let key = bench.add_car(agent.description);
    if let Some(reading) = agent.archive.read_rows(&String::from_utf8_lossy(bytes)) {
        return bench.read_log(&key, &reading);
    }
    let new_reader = || Reader::new(agent.archive.parser());
    let mut live = new_reader();
    let mut reading = Reading::default();
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        live.push(line, &mut reading);
        bench.read_log(&key, &reading);
    }

    let mut at_once = Reading::default();
    new_reader().push(bytes, &mut at_once);
    assert_eq!(reading, at_once, "chunking changes nothing");
    let mut recorder = Recorder::new(agent.description.id, 0);
    new_reader().push(bytes, &mut recorder);
    recorder.take();
}

/// Hook bodies, a line each, in every dialect.
fn hook_posts(bytes: &[u8]) {
    let bodies = text::decode(bytes);
    for agent in all::descriptions() {
        let mut bench = Bench::new();
        let key = bench.add_car(agent);
        for body in bodies.lines() {
            if let Ok(post) =
                all::read_post(body, None).and_then(|payload| all::translate(&payload, agent))
            {
                bench.observe(Observation::Posted(key.clone(), Box::new(post)));
            }
        }
    }
}

/// A line each of what a plugin reports, and of the commands that a device posts.
fn offers_and_commands(bytes: &[u8]) {
    for agent in all::ALL {
        let Some(answering) = agent.answering else {
            continue;
        };
        let mut bench = Bench::new();
        let id = agent.description.id;
        bench.engine.configure(Rules {
            answered_agents: vec![id.into()],
            ..Rules::default()
        });
        let sighting = Sighting {
            process: Some(Arc::default()),
            ..Sighting::of(agent.description)
        };
        bench.observe(Observation::Sighted(
            SessionKey::with_id(id, "s"),
            Box::new(sighting),
        ));
        let mut requests = Vec::new();
        for line in bytes.split(|&byte| byte == b'\n') {
            if let Ok(mut answer) = serde_json::from_slice::<Answer>(line) {
                // No fuzzer would guess the hash in a request's id.
                let open = bench
                    .copy
                    .sessions
                    .iter()
                    .flat_map(|session| &session.requests)
                    .next();
                answer.request = open.map_or(answer.request, |request| request.id.clone());
                if let Ok((
                    Dispatch {
                        order: Order::Answer { stamp, verdict },
                        ..
                    },
                    _,
                )) = bench.engine.address_answer(&answer)
                {
                    let asked = requests
                        .iter()
                        .find(|asked: &&Asked| asked.stamp() == stamp);
                    assert!(asked.is_some(), "only what is on offer is answered");
                    asked.map(|asked| answering.reply(&asked.request, &verdict));
                }
            } else if let Ok(report) = serde_json::from_slice::<Report>(line) {
                requests = report.requests;
                let offer = |asked: &Asked| {
                    let proposal = answering.read(&asked.request)?.revealed();
                    Some(Arc::new(Offer {
                        line: 1,
                        stamp: asked.stamp(),
                        session: asked.session.clone(),
                        proposal,
                    }))
                };
                let offers = requests.iter().filter_map(offer).collect();
                bench.observe(Observation::Line(
                    1,
                    Some(Line {
                        agent: id,
                        pid: 0,
                        sessions: report.sessions,
                        offers,
                    }),
                ));
            }
        }
    }
}

/// Messages from the host `box`, a line each.
fn broker_messages(bytes: &[u8]) {
    let mut peers = Peers::default();
    let mut bench = Bench::new();
    for payload in bytes.split(|&byte| byte == b'\n') {
        peers.hear("pitlane.box.1.1", payload, bench.now, "here.0");
        peers.check(bench.now);
        for change in peers.take_changes() {
            bench.observe(change);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use pitlane_agents::kit::files;

    use super::*;

    /// Each finding is kept among the seeds.
    #[test]
    fn every_seed_keeps_the_invariants() {
        let seeds = files::walk(
            &Path::new(env!("CARGO_MANIFEST_DIR")).join("../fuzz/seeds"),
            1,
        );
        assert!(seeds.len() >= 12);
        for seed in seeds {
            let folder = seed.parent().unwrap().file_name().unwrap();
            feed(folder.to_str().unwrap(), &std::fs::read(&seed).unwrap());
        }
    }
}
