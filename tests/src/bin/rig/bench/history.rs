//! How fast old logs are read, what that does to the live board, and how fast a day is reported.

use std::time::{Duration, Instant};

use pitlane_tests::lab::Lab;
use pitlane_tests::now_ms;

use super::load::{Load, OLD_BYTES, fill, wait_for_import};
use super::sampler::time_appends;
use crate::meter::{peak_mib, resident_mib, spread};

const DAY_MS: i64 = 86_400_000;

pub fn import(load: &Load) {
    let started = Instant::now();
    let sampler = load.serve(0);
    let rate = (OLD_BYTES * load.scale) as f64 / 1e6 / started.elapsed().as_secs_f64();
    let pid = sampler.process.pid();
    println!(
        "history import: {rate:.0} MB/s, peak {:.1} MiB, {:.1} MiB afterwards",
        peak_mib(pid),
        resident_mib(pid)
    );
}

pub fn latency_meanwhile(load: &Load) {
    let mut sessions = load.sessions(100);
    let sampler = load
        .lab
        .serve_afresh(&load.lab.path("importing"), &load.lab.token());
    let delays = time_appends(
        &mut sessions,
        &sampler,
        Duration::ZERO..Duration::from_secs(10),
        |board| !board.importing,
    );
    println!("100 busy sessions during an import: {delays}");
}

/// In a home of its own. Each session has a few turns.
pub fn day_of_a_year(_load: &Load) {
    const A_DAY: i64 = 50;
    let lab = Lab::default();
    let mut rng = fastrand::Rng::with_seed(1);
    let now = now_ms();
    lab.configure("history: {retention: 400d}");
    for number in 0..365 * A_DAY {
        fill(
            &lab.transcript(&format!("old-{}", number % 80)),
            200_000,
            now - number * DAY_MS / A_DAY,
            &mut rng,
        );
    }
    let sampler = lab.serve();
    wait_for_import(&sampler);
    let time = |week: i64| {
        let to = now - week * 7 * DAY_MS;
        let started = Instant::now();
        let day = sampler.get(&format!(
            "/api/history?from={}&to={to}&timeline",
            to - DAY_MS
        ));
        let took = started.elapsed();
        assert!(day.json()["sessions"].as_array().unwrap().len() >= A_DAY as usize);
        took
    };
    let megabytes = lab
        .path(".local/state/pitlane/history.db")
        .metadata()
        .unwrap()
        .len()
        / 1_000_000;
    println!(
        "a day from a year of {A_DAY} sessions a day ({megabytes} MB stored): {}",
        spread((0..52).map(time).collect())
    );
}
