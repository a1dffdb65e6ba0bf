//! One board of many simulated hosts, through a real NATS server.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use pitlane_shared::{ServerMessage, Session, State};
use pitlane_tests::broker::{Broker, PASSWORD, Publisher};
use pitlane_tests::lab::Lab;
use pitlane_tests::now_ms;
use pitlane_tests::socket::Mirror;
use serde_json::{Value, json};

use super::load::Load;
use crate::meter::{Meter, peak_mib, spread};

const HOSTS: u64 = 200;
const SESSIONS: u64 = HOSTS * 10;
/// So each session changes every two seconds.
const GAP: Duration = Duration::from_millis(1);
const CHANGES: u64 = 20_000;

fn send(publisher: &mut Publisher, host: u64, slot: &str, (key, body): (&str, Value)) -> usize {
    let message =
        json!({"v": 1, "host": format!("host{host}"), "run": 1, "now": now_ms(), key: body})
            .to_string();
    publisher.publish(&format!("pitlane.host{host}.1.{slot}"), &message);
    message.len()
}

/// The change's own number is its count of tokens. Returns the message's size.
fn change(publisher: &mut Publisher, number: u64) -> usize {
    let host = number % HOSTS;
    let car = number / HOSTS % 10;
    if number % (2 * SESSIONS) < HOSTS {
        send(
            publisher,
            host,
            "beat",
            ("ids", (0..10).map(|car| format!("c{car}")).collect()),
        );
    }
    let session = Session {
        id: format!("c{car}"),
        name: format!("project-{car}"),
        session_id: Some(format!("{car:036}")),
        model: Some("claude-sonnet-4-5".into()),
        state: if (number / SESSIONS).is_multiple_of(2) {
            State::Thinking
        } else {
            State::Tool
        },
        state_since: now_ms(),
        context_tokens: Some(number),
        context_window: Some(200_000),
        ..Session::default()
    };
    send(
        publisher,
        host,
        &car.to_string(),
        ("session", json!(session)),
    )
}

pub fn one_board(_load: &Load) {
    let broker = Broker::start();
    let lab = Lab::default();
    let sampler = broker.serve(&lab, "viewer", PASSWORD);
    let mut publisher = broker.publisher();
    let pid = sampler.process.pid();
    let mut size = 0;
    // Until the sampler has made the stream, the broker keeps nothing.
    pitlane_tests::wait_for("every session", || {
        (0..SESSIONS).for_each(|number| size = change(&mut publisher, number));
        sampler.board().sessions.len() == SESSIONS as usize
    });
    let mut mirror = Mirror::of(&sampler);
    let sent = Mutex::new(HashMap::new());
    let mut delays = Vec::new();
    let meter = Meter::start(vec![pid]);
    let broker_meter = Meter::start(vec![broker.process.pid()]);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let started = Instant::now();
            for step in 0..CHANGES {
                std::thread::sleep(
                    (started + GAP * step as u32).saturating_duration_since(Instant::now()),
                );
                sent.lock().unwrap().insert(SESSIONS + step, Instant::now());
                change(&mut publisher, SESSIONS + step);
            }
        });
        while let Some(ServerMessage::Delta(delta)) = mirror.step(Duration::from_millis(500)) {
            let numbers = delta
                .changed
                .iter()
                .filter_map(|patch| patch.context_tokens?);
            delays.extend(
                numbers
                    .filter_map(|number| sent.lock().unwrap().remove(&number))
                    .map(|at| at.elapsed()),
            );
        }
    });
    assert!(
        sent.lock().unwrap().is_empty(),
        "some changes were never seen"
    );
    println!(
        "{HOSTS} hosts, 1,000 changes of {size} bytes a second: viewer {:.1}% CPU, peak {:.1} MiB; broker {:.1}% CPU, peak {:.1} MiB; change to client {}",
        meter.cpu_percent(),
        peak_mib(pid),
        broker_meter.cpu_percent(),
        peak_mib(broker.process.pid()),
        spread(delays)
    );
}
