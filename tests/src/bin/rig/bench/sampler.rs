//! What the sampler costs, and how soon it tells.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use pitlane_shared::{Board, ServerMessage};
use pitlane_tests::claude::Claude;
use pitlane_tests::lab::append;
use pitlane_tests::now_ms;
use pitlane_tests::sampler::Sampler;
use pitlane_tests::socket::Mirror;

use super::load::{Load, fill};
use crate::meter::{Meter, figure, peak_mib, resident_mib, spread};

/// A new session is sampled more often for a while.
const SETTLING: Duration = Duration::from_secs(15);
/// As long as the slowest of the sampler's rounds, so that it holds one of each.
const WINDOW: Duration = Duration::from_secs(30);

fn listen(mirror: &mut Mirror, time: Duration) {
    let end = Instant::now() + time;
    while mirror
        .step(end.saturating_duration_since(Instant::now()))
        .is_some()
    {}
}

fn at_rest(what: &str, sampler: &Sampler) {
    let (mut mirror, pid) = (Mirror::of(sampler), sampler.process.pid());
    listen(&mut mirror, SETTLING);
    let (meter, bytes, written) = (
        Meter::start(vec![pid]),
        mirror.bytes,
        figure(pid, "io", "write_bytes:"),
    );
    listen(&mut mirror, WINDOW);
    println!(
        "{what}: {:.3}% CPU, {:.1} MiB, {} bytes a second to the client, {} bytes to disk",
        meter.cpu_percent(),
        resident_mib(pid),
        (mirror.bytes - bytes) as u64 / WINDOW.as_secs(),
        figure(pid, "io", "write_bytes:") - written
    );
}

pub fn idle(load: &Load) {
    let sessions = load.sessions(10 * load.scale);
    at_rest(
        &format!("{} idle sessions", sessions.len()),
        &load.serve(sessions.len()),
    );
}

/// The other four have had no prompt, so the sampler is still looking out for their logs.
pub fn five_agents(load: &Load) {
    let start =
        |name: &'static str| ["a", "b"].map(|twin| load.lab.agent(name, &format!("{name}-{twin}")));
    let _sessions = (
        load.sessions(2),
        ["codex", "pi", "gemini", "opencode"].map(start),
    );
    at_rest("2 idle sessions of each agent", &load.serve(10));
}

/// Two lines a second for each session until `end`, at uneven gaps and in turns of eleven tool calls.
/// `before` hears of each that moves the context.
pub fn keep_busy(sessions: &mut [Claude], end: Instant, before: impl Fn(u32, u64)) {
    const LINES_A_TURN: u64 = 24;
    let (started, mut rng) = (Instant::now(), fastrand::Rng::with_seed(1));
    let mut gap = |from: f64| Duration::from_secs_f64((from + rng.f64()) / 2.0);
    let mut due: BTreeSet<_> = (0..sessions.len())
        .map(|place| (started + gap(0.0), place, 0))
        .collect();
    while let Some((at, place, count)) = due.pop_first().filter(|(at, ..)| *at < end) {
        std::thread::sleep(at.saturating_duration_since(Instant::now()));
        let (claude, tokens) = (&sessions[place], 60_000 + count * 500);
        // Their turns are out of step.
        match (count + place as u64 * 2) % LINES_A_TURN {
            line if line == 0 || count == 0 => claude.begin_turn(),
            line if line == LINES_A_TURN - 1 => claude.end_turn(tokens),
            line if line % 2 == 0 => claude
                .log
                .write(claude.log.result_record(&"ok\n".repeat(600))),
            _ => {
                let line = claude
                    .log
                    .line(claude.log.call_record("Bash", "cargo test", tokens));
                before(claude.pid, tokens);
                append(&claude.log.path, line);
            }
        }
        due.insert((at + gap(0.5), place, count + 1));
    }
}

/// Keeps the sessions busy to the end of `timed`, or until `is_over`. Says how long its appends took to reach a client.
pub fn time_appends(
    sessions: &mut [Claude],
    sampler: &Sampler,
    timed: Range<Duration>,
    is_over: impl Fn(&Board) -> bool,
) -> String {
    let (mut mirror, start, end) = (
        Mirror::of(sampler),
        Instant::now() + timed.start,
        Instant::now() + timed.end,
    );
    let (written, mut delays) = (Mutex::new(HashMap::new()), Vec::new());
    let mut pids: HashMap<String, Option<u32>> = mirror
        .board
        .sessions
        .iter()
        .map(|session| (session.id.clone(), session.pid))
        .collect();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            keep_busy(sessions, end, |pid, tokens| {
                _ = written
                    .lock()
                    .unwrap()
                    .insert((pid, tokens), Instant::now())
            })
        });
        while Instant::now() < end + Duration::from_millis(500) && !is_over(&mirror.board) {
            let Some(ServerMessage::Delta(delta)) = mirror.step(Duration::from_millis(100)) else {
                continue;
            };
            for patch in delta.changed {
                let pid = *pids.entry(patch.id).or_insert(patch.pid.flatten());
                let appended = pid
                    .zip(patch.context_tokens.flatten())
                    .and_then(|key| written.lock().unwrap().remove(&key));
                delays.extend(appended.filter(|&at| at >= start).map(|at| at.elapsed()));
            }
        }
        let is_all_seen = || written.lock().unwrap().values().all(|&at| at < start);
        assert!(
            is_over(&mirror.board) || is_all_seen(),
            "some appends were never seen"
        );
    });
    format!("append to client {}", spread(delays))
}

fn at_work(load: &Load, sessions: usize, clients: usize) {
    let mut sessions = load.sessions(sessions);
    let (sampler, count) = (load.serve(sessions.len()), sessions.len());
    let (others, pid): (Vec<_>, _) = (
        (1..clients).map(|_| Mirror::of(&sampler)).collect(),
        sampler.process.pid(),
    );
    let measure = || {
        std::thread::sleep(SETTLING);
        let meter = Meter::start(vec![pid]);
        std::thread::sleep(WINDOW);
        format!(
            "{:.2}% CPU, {:.1} MiB",
            meter.cpu_percent(),
            resident_mib(pid)
        )
    };
    std::thread::scope(|scope| {
        others
            .into_iter()
            .for_each(|mut mirror| _ = scope.spawn(move || listen(&mut mirror, SETTLING + WINDOW)));
        let cost = scope.spawn(measure);
        let delays = time_appends(&mut sessions, &sampler, SETTLING..SETTLING + WINDOW, |_| {
            false
        });
        println!(
            "{count} busy sessions, clients {clients}: {}; {delays}",
            cost.join().unwrap()
        );
    });
}

pub fn busy(load: &Load) {
    at_work(load, 10 * load.scale, 1);
    at_work(load, 100 * load.scale, 1);
}

pub fn many_clients(load: &Load) {
    at_work(load, 10, 10 * load.scale);
}

pub fn start_on_a_huge_log(load: &Load) {
    let sessions = load.sessions(10);
    fill(
        &sessions[0].log,
        200_000_000 * load.scale,
        now_ms(),
        &mut fastrand::Rng::with_seed(1),
    );
    rustix::fs::sync();
    let (token, mut peak) = (load.lab.token(), 0.0);
    let time = |run| {
        let started = Instant::now();
        let sampler = load
            .lab
            .serve_afresh(&load.lab.path(format!("first-run-{run}")), &token);
        Mirror::of(&sampler).follow_until("every fill", |board| {
            board
                .sessions
                .iter()
                .filter(|session| session.context_tokens == Some(50_000))
                .count()
                == sessions.len()
        });
        peak = peak_mib(sampler.process.pid()).max(peak);
        started.elapsed()
    };
    let times = spread((0..9).map(time).collect());
    println!(
        "a first start to every fill, with a log of {} MB: {times}; peak {peak:.1} MiB",
        200 * load.scale
    );
    std::fs::remove_file(&sessions[0].log.path).unwrap();
}

pub fn status_line(load: &Load) {
    for count in [10, 100] {
        let _sessions = load.sessions(count);
        let _sampler = load.serve(count);
        let time = |_| {
            let started = Instant::now();
            let output = load.lab.pitlane(&["status", "--line"]).output().unwrap();
            assert_eq!(output.stdout, format!("{count} idle\n").as_bytes());
            started.elapsed()
        };
        let times = spread((0..200).map(time).collect());
        println!("status --line, with {count} sessions: {times}");
    }
}
