//! What the sampler costs, and how soon it tells.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use pitlane_shared::{Board, ServerMessage, State};
use pitlane_tests::claude::Claude;
use pitlane_tests::lab::{Lab, append};
use pitlane_tests::now_ms;
use pitlane_tests::sampler::Sampler;
use pitlane_tests::socket::Mirror;

use super::load::{Load, fill};
use super::peer::{self, Abtop};
use crate::meter::{peak_mib, spread};

pub const SETTLING: Duration = Duration::from_secs(5);
/// It is as long as the slowest of the sampler's rounds at rest, so that it holds one.
pub const IDLE_WINDOW: Duration = Duration::from_secs(30);

pub fn listen(mirror: &mut Mirror, time: Duration) {
    let end = Instant::now() + time;
    while mirror
        .step(end.saturating_duration_since(Instant::now()))
        .is_some()
    {}
}

fn at_rest(what: &str, lab: &Lab, sampler: &Sampler) {
    let mut mirror = Mirror::of(sampler);
    let abtop = Abtop::start(lab, "live-");
    listen(&mut mirror, SETTLING);
    println!("{what}: {}", abtop.compare(sampler, IDLE_WINDOW));
}

pub fn idle(load: &Load) {
    let sessions = load.sessions(10 * load.scale);
    let what = format!("{} idle sessions", sessions.len());
    at_rest(&what, &load.lab, &load.serve(sessions.len()));
}

/// The others have had no prompt, so the sampler is still looking out for their logs.
pub fn ten_agents(load: &Load) {
    let others = [
        "codex",
        "pi",
        "gemini",
        "opencode",
        "copilot",
        "qwen",
        "kilo",
        "cline",
        "vibe-app-server",
    ];
    let _sessions = (
        load.sessions(1),
        others.map(|name| load.lab.agent(name, name)),
    );
    at_rest("an idle session of each agent", &load.lab, &load.serve(10));
}

/// What a busy session is about to write.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum News {
    Context(u64),
    TurnEnd,
}

/// Two lines a second for each session until `end`, at uneven gaps and in turns of eleven tool calls.
pub fn keep_busy(sessions: &mut [Claude], end: Instant, before: impl Fn(u32, News)) {
    const LINES_A_TURN: u64 = 24;
    let started = Instant::now();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut gap = |from: f64| Duration::from_secs_f64((from + rng.f64()) / 2.0);
    let mut due: BTreeSet<_> = (0..sessions.len())
        .map(|place| (started + gap(0.0), place, 0))
        .collect();
    while let Some((at, place, count)) = due.pop_first().filter(|(at, ..)| *at < end) {
        std::thread::sleep(at.saturating_duration_since(Instant::now()));
        let claude = &sessions[place];
        let tokens = 60_000 + count * 500;
        // Their turns are out of step.
        match (count + place as u64 * 2) % LINES_A_TURN {
            line if line == 0 || count == 0 => claude.begin_turn(),
            line if line == LINES_A_TURN - 1 => {
                before(claude.pid, News::TurnEnd);
                claude.end_turn(tokens);
            }
            line if line % 2 == 0 => claude
                .log
                .write(claude.log.result_record(&"ok\n".repeat(600))),
            _ => {
                let line = claude
                    .log
                    .line(claude.log.call_record("Bash", "cargo test", tokens));
                before(claude.pid, News::Context(tokens));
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
    let mut mirror = Mirror::of(sampler);
    let start = Instant::now() + timed.start;
    let end = Instant::now() + timed.end;
    let written = Mutex::new(HashMap::new());
    let mut delays = [Vec::new(), Vec::new()];
    let mut pids: HashMap<String, Option<u32>> = mirror
        .board
        .sessions
        .iter()
        .map(|session| (session.id.clone(), session.pid))
        .collect();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            keep_busy(sessions, end, |pid, news| {
                _ = written.lock().unwrap().insert((pid, news), Instant::now())
            })
        });
        while Instant::now() < end + Duration::from_millis(500) && !is_over(&mirror.board) {
            let Some(ServerMessage::Delta(delta)) = mirror.step(Duration::from_millis(100)) else {
                continue;
            };
            for patch in delta.changed {
                let pid = *pids.entry(patch.id).or_insert(patch.pid.flatten());
                let context = patch.context_tokens.flatten().map(News::Context);
                let end = (patch.state == Some(State::Idle)).then_some(News::TurnEnd);
                for (news, delays) in [context, end].into_iter().zip(&mut delays) {
                    let at = pid
                        .zip(news)
                        .and_then(|key| written.lock().unwrap().remove(&key));
                    delays.extend(at.filter(|&at| at >= start).map(|at| at.elapsed()));
                }
            }
        }
        let is_all_seen = || written.lock().unwrap().values().all(|&at| at < start);
        assert!(
            is_over(&mirror.board) || is_all_seen(),
            "some appends were never seen"
        );
    });
    let [context, end] = delays.map(spread);
    format!("to the client, a turn's end: {end}; a context's size: {context}")
}

fn at_work(load: &Load, sessions: usize, clients: usize) {
    let mut sessions = load.sessions(sessions);
    let sampler = load.serve(sessions.len());
    let count = sessions.len();
    let others: Vec<_> = (1..clients).map(|_| Mirror::of(&sampler)).collect();
    let abtop = Abtop::start(&load.lab, "live-");
    let end = SETTLING + load.busy_window;
    std::thread::scope(|scope| {
        for mut mirror in others {
            scope.spawn(move || listen(&mut mirror, end));
        }
        let delays =
            scope.spawn(|| time_appends(&mut sessions, &sampler, SETTLING..end, |_| false));
        std::thread::sleep(SETTLING);
        let cost = abtop.compare_at_work(&sampler, load.busy_window);
        println!(
            "{count} busy sessions, clients {clients}: {cost}\n  {}",
            delays.join().unwrap()
        );
    });
}

pub fn busy(load: &Load) {
    at_work(load, 10 * load.scale, 1);
}

pub fn crowd(load: &Load) {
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
    let token = load.lab.token();
    let mut peak = 0.0;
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
    println!(
        "  abtop: {}",
        spread((0..3).map(|_| peer::time_a_look(&load.lab)).collect())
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
