//! What the sampler costs, and how soon it tells.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use pitlane_tests::claude::Claude;
use pitlane_tests::lab::append;
use pitlane_tests::now_ms;
use pitlane_tests::sampler::Sampler;
use pitlane_tests::socket::Mirror;

use super::load::{Load, OLD_BYTES, fill};
use super::meter::{Meter, figure, peak_mib, resident_mib, spread};

/// A new session is sampled more often for a while.
const SETTLING: Duration = Duration::from_secs(15);
const WINDOW: Duration = Duration::from_secs(20);

pub fn import(load: &Load) {
    let started = Instant::now();
    let sampler = load.serve(0);
    let rate = OLD_BYTES as f64 / 1e6 / started.elapsed().as_secs_f64();
    println!("history import: {rate:.0} MB/s, peak {:.1} MiB", peak_mib(sampler.process.pid()));
}

fn listen(mirror: &mut Mirror, time: Duration) {
    let end = Instant::now() + time;
    while mirror.step(end.saturating_duration_since(Instant::now())).is_some() {}
}

fn at_rest(what: &str, sampler: &Sampler) {
    let (mut mirror, pid) = (Mirror::of(sampler), sampler.process.pid());
    listen(&mut mirror, SETTLING);
    let (meter, bytes, written) = (Meter::start(vec![pid]), mirror.bytes, figure(pid, "io", "write_bytes:"));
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
    let _sessions = load.sessions(10);
    at_rest("10 idle sessions", &load.serve(10));
}

/// The other four have had no prompt, so the sampler is still looking out for their logs.
pub fn five_agents(load: &Load) {
    let start = |name: &'static str| ["a", "b"].map(|twin| load.lab.agent(name, &format!("{name}-{twin}")));
    let _sessions = (load.sessions(2), ["codex", "pi", "gemini", "opencode"].map(start));
    at_rest("2 idle sessions of each agent", &load.serve(10));
}

/// Two lines a second for each session, until `end`. `before` hears of each that moves the context.
pub fn keep_busy(sessions: &mut [Claude], end: Instant, before: impl Fn(u32, u64)) {
    sessions.iter().for_each(Claude::begin_turn);
    let (started, gap) = (Instant::now(), Duration::from_millis(500) / sessions.len() as u32);
    for step in (0..).take_while(|_| Instant::now() < end) {
        std::thread::sleep((started + gap * step as u32).saturating_duration_since(Instant::now()));
        let (Claude { log, pid, .. }, round) = (&sessions[step % sessions.len()], (step / sessions.len()) as u64);
        if round % 2 == 0 {
            let tokens = 60_000 + round * 500;
            let line = log.line(log.call_record("Bash", "cargo test", tokens));
            before(*pid, tokens);
            append(&log.path, line);
        } else {
            log.write(log.result_record(&"ok\n".repeat(600)));
        }
    }
}

pub fn busy(load: &Load) {
    for count in [10, 100] {
        let mut sessions = load.sessions(count);
        let sampler = load.serve(count);
        let (mut mirror, meter) = (Mirror::of(&sampler), Meter::start(vec![sampler.process.pid()]));
        let (end, written, mut delays) = (Instant::now() + WINDOW, Mutex::new(HashMap::new()), Vec::new());
        std::thread::scope(|scope| {
            scope.spawn(|| {
                keep_busy(&mut sessions, end, |pid, tokens| {
                    _ = written.lock().unwrap().insert((pid, tokens), Instant::now())
                })
            });
            while Instant::now() < end + Duration::from_millis(200) {
                mirror.step(Duration::from_millis(100));
                let mut written = written.lock().unwrap();
                let shown = mirror.board.sessions.iter().filter_map(|session| session.pid.zip(session.context_tokens));
                delays.extend(shown.filter_map(|key| written.remove(&key)).map(|at| at.elapsed()));
            }
        });
        println!(
            "{count} busy sessions: {:.2}% CPU, {:.1} MiB; append to client {}, {} never seen",
            meter.cpu_percent(),
            resident_mib(sampler.process.pid()),
            spread(delays),
            written.lock().unwrap().len()
        );
    }
}

pub fn start_on_a_huge_log(load: &Load) {
    let sessions = load.sessions(10);
    fill(&sessions[0].log, 200_000_000, now_ms(), &mut fastrand::Rng::with_seed(1));
    let started = Instant::now();
    let sampler = load.lab.serve();
    Mirror::of(&sampler).follow_until("every fill", |board| {
        board.sessions.iter().filter(|session| session.context_tokens == Some(50_000)).count() == sessions.len()
    });
    let (took, peak) = (started.elapsed().as_millis(), peak_mib(sampler.process.pid()));
    println!("start to every fill, with a log of 200 MB: {took} ms, peak {peak:.1} MiB");
    std::fs::remove_file(&sessions[0].log.path).unwrap();
}
