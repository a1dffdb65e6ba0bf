//! The ways in for outside bytes, for the fuzzer in `fuzz/`. A panic is a finding.

use std::sync::Arc;

use pitlane_shared::{Agent, Board, Millis, words};

use crate::agents;
use crate::engine::{CarKey, Engine, Observation, Sighting};
use crate::files;
use crate::history::Recorder;
use crate::hooks::Payload;
use crate::log::{Reader, Reading};
use crate::relay::Peers;

const NOW: Millis = 1_800_000_000_000;

/// `input` is the name of a folder in `fuzz/seeds`.
pub fn feed(input: &str, bytes: &[u8]) {
    match input {
        "opencode" => opencode_rows(bytes),
        "hooks" => hook_posts(bytes),
        "broker" => broker_messages(bytes),
        agent => log(agent, bytes),
    }
}

/// An engine, and a client's copy of its board.
struct Bench {
    engine: Engine,
    copy: Board,
    now: Millis,
}

impl Bench {
    fn new() -> Self {
        let engine = Engine::new(Arc::default(), "here".into(), false, NOW);
        Self {
            copy: engine.board().0,
            engine,
            now: NOW,
        }
    }

    fn with_car(agent: Agent) -> (Self, CarKey) {
        let (mut bench, key) = (Self::new(), CarKey::Session(agent, "s".into()));
        bench.observe(Observation::Sighted(
            key.clone(),
            Box::new(Sighting {
                agent,
                ..Sighting::default()
            }),
        ));
        (bench, key)
    }

    fn observe(&mut self, observation: Observation) {
        self.now += 700;
        self.engine.observe(observation, self.now);
        if let Some(delta) = self.engine.step(self.now).delta {
            self.copy.apply(delta);
        }
        assert_eq!(
            self.copy,
            self.engine.board().0,
            "the deltas rebuild the board"
        );
        for session in &self.copy.sessions {
            let shown = [
                words::context(session),
                words::percent(session),
                words::request(session),
                session.name.clone(),
                words::duration(self.now - session.state_since),
            ];
            assert!(!shown.concat().contains(char::is_control), "{shown:?}");
            self.engine.detail(&session.id);
        }
    }
}

/// A log of the agent with this key, a line at a time.
fn log(agent: &str, bytes: &[u8]) {
    let agent = Agent::from_key(agent).unwrap_or_default();
    let reader = || Reader::new(agents::of(agent).parser()());
    let (mut live, mut reading, (mut bench, key)) =
        (reader(), Reading::default(), Bench::with_car(agent));
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        live.push(line, &mut reading);
        let (key, assumed_window) = (
            key.clone(),
            reading.model.as_deref().and_then(crate::models::window),
        );
        bench.observe(Observation::Log {
            key,
            reading: Box::new(reading.clone()),
            assumed_window,
            is_history: false,
        });
    }
    let (mut at_once, mut recorder) = (Reading::default(), Recorder::new(agent, 0));
    reader().push(bytes, &mut at_once);
    assert_eq!(reading, at_once, "chunking changes nothing");
    reader().push(bytes, &mut recorder);
    recorder.take();
}

/// Messages of opencode's store. Each line is one, with its parts after it behind tabs.
fn opencode_rows(bytes: &[u8]) {
    let (mut bench, key) = Bench::with_car(Agent::Opencode);
    let reading = Box::new(agents::opencode::read_rows(&String::from_utf8_lossy(bytes)));
    bench.observe(Observation::Log {
        key,
        reading,
        assumed_window: None,
        is_history: false,
    });
}

/// Hook bodies, a line each.
fn hook_posts(bytes: &[u8]) {
    let (mut reading, (mut bench, key)) = (Reading::default(), Bench::with_car(Agent::Other));
    for payload in crate::text::decode(bytes)
        .lines()
        .filter_map(|body| Payload::read(body).ok())
    {
        payload.apply(&mut reading, bench.now);
        bench.observe(Observation::Hooks(key.clone(), Box::new(reading.clone())));
    }
}

/// Messages from the host `box`, a line each.
fn broker_messages(bytes: &[u8]) {
    let (mut peers, mut bench) = (Peers::default(), Bench::new());
    for payload in bytes.split(|&byte| byte == b'\n') {
        peers.hear("pitlane.box.1.1", payload, bench.now, "here.0");
        peers.check(bench.now);
        peers
            .take_changes()
            .into_iter()
            .for_each(|change| bench.observe(change));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each finding is kept among the seeds.
    #[test]
    fn every_seed_keeps_the_invariants() {
        let seeds = files::walk(
            &std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../fuzz/seeds"),
            1,
        );
        assert!(seeds.len() >= 7);
        for seed in seeds {
            feed(
                seed.parent()
                    .unwrap()
                    .file_name()
                    .unwrap()
                    .to_str()
                    .unwrap(),
                &std::fs::read(&seed).unwrap(),
            );
        }
    }
}
