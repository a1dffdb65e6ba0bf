//! The ways to mistreat a sampler. The sessions go on working through each.

use std::fs;
use std::time::Duration;

use pitlane_tests::claude::Claude;
use pitlane_tests::device::answer;
use pitlane_tests::lab::append;
use pitlane_tests::process::Signal;
use pitlane_tests::socket::Mirror;
use serde_json::json;

use super::{SESSIONS, STATE, Soak};

type Fault = (&'static str, fn(&mut Soak));

pub const ALL: [Fault; 11] = [
    ("turnover", turnover),
    ("logs", spoil_logs),
    ("watches", exhaust_watches),
    ("events", overflow_events),
    ("clients", add_deaf_client),
    ("posts", flood_with_posts),
    ("disk", fill_disk),
    ("answers", answer_from_a_new_device),
    ("git", change_a_checkout),
    ("agents", super::recordings::play_each_agent),
    ("kill", kill),
];

/// Three seconds of it.
fn work(soak: &mut Soak) {
    for _ in 0..150 {
        let claude = &soak.sessions[soak.rng.usize(..SESSIONS)];
        let tokens = soak.rng.u64(1000..190_000);
        claude.begin_turn();
        match soak.rng.u8(..5) {
            0 => claude.ask_to_run("ls"),
            1 => claude.log.call("Grep", "todo", tokens),
            2 => append(&claude.log.path, b"\xff not JSON\n"),
            _ => claude.end_turn(tokens),
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn turnover(soak: &mut Soak) {
    // A place can come up twice, so that an agent comes and goes unseen and leaves only its log.
    for _ in 0..SESSIONS / 2 {
        let place = soak.rng.usize(..SESSIONS);
        // Half of them join another session in its folder.
        let project = if soak.rng.bool() {
            let neighbour = &soak.sessions[soak.rng.usize(..SESSIONS)];
            neighbour.log.cwd.to_string_lossy().into_owned()
        } else {
            format!("app-{}", soak.rng.u8(..100))
        };
        let newcomer = soak.lab.claude(&project);
        newcomer.end_turn(1000);
        let leaver = std::mem::replace(&mut soak.sessions[place], newcomer);
        // The rest crash.
        if soak.rng.u8(..10) > 0 {
            leaver.leave();
        }
        soak.has_come_and_gone += 1;
    }
    work(soak);
}

fn spoil_logs(soak: &mut Soak) {
    work(soak);
    for Claude { log, .. } in &soak.sessions {
        let line = log.line(log.answer_record(soak.rng.u64(1000..190_000)));
        match soak.rng.u8(..6) {
            0 => drop(soak.lab.write(&log.path, line)),
            1 => fs::rename(soak.lab.write("spare", line), &log.path).unwrap(),
            2 => fs::remove_file(&log.path)
                .and_then(|()| fs::write(&log.path, line))
                .unwrap(),
            _ => {}
        }
    }
}

fn exhaust_watches(soak: &mut Soak) {
    const LIMIT: &str = "/proc/sys/user/max_inotify_watches";
    let is_own_namespace = soak
        .lab
        .read("/proc/self/uid_map")
        .split_whitespace()
        .last()
        == Some("1");
    assert!(
        is_own_namespace,
        "outside a user namespace this would lower the whole machine's limit"
    );
    let before = soak.lab.read(LIMIT);
    fs::write(LIMIT, "1").unwrap();
    let unwatched = soak.lab.folder(".claude/projects/unwatched");
    soak.sampler.wait_for_board("the complaint", |board| {
        board.health.problems.concat().contains("limit on watches")
    });
    turnover(soak);
    fs::write(LIMIT, before)
        .and_then(|()| fs::remove_dir(unwatched))
        .unwrap();
}

/// More than the kernel queues for a reader that is stopped.
fn overflow_events(soak: &mut Soak) {
    let queued: usize = soak
        .lab
        .read("/proc/sys/fs/inotify/max_queued_events")
        .trim()
        .parse()
        .unwrap();
    soak.sampler.process.signal(Signal::STOP);
    // Equal events in a row would be merged.
    (0..=queued).for_each(|number| {
        append(
            &soak
                .lab
                .path(format!(".claude/projects/noise/{}", number % 2)),
            "x",
        )
    });
    turnover(soak);
    soak.sampler.process.signal(Signal::CONT);
}

fn add_deaf_client(soak: &mut Soak) {
    soak.deaf_clients.insert(0, Mirror::of(&soak.sampler));
    soak.deaf_clients.truncate(3);
    work(soak);
}

/// With no PID they are a session of their own, which no fresh read could know of.
fn flood_with_posts(soak: &mut Soak) {
    for number in 0..5000 {
        let event = ["PreToolUse", "PostToolUse", "Stop", "Nonsense"][number % 4];
        let padding = "x".repeat(if number == 0 { 8 << 20 } else { 100 });
        let body = json!({"event": event, "session_id": "flood", "output": padding}).to_string();
        assert!([200, 400, 429].contains(&soak.sampler.post("/api/hooks/event", body).status));
    }
    work(soak);
}

fn fill_disk(soak: &mut Soak) {
    let ballast = soak.lab.path(STATE).join("ballast");
    std::io::copy(
        &mut std::io::repeat(0),
        &mut fs::File::create(&ballast).unwrap(),
    )
    .unwrap_err();
    work(soak);
    work(soak);
    fs::remove_file(ballast).unwrap();
    soak.sampler
        .wait_for_board("the history to recover", |board| {
            !board.health.problems.concat().contains("History")
        });
}

fn answer_from_a_new_device(soak: &mut Soak) {
    let Soak { lab, sampler, .. } = soak;
    let mut plugin = lab.plugin("answered");
    let device = lab.pair(sampler, "phone", &[]);
    for decision in ["allow", "deny", "allow_always"] {
        plugin.ask_to_run(decision);
        let session = sampler.wait_for_session("the offer", |session| {
            let is_its = session.pid == Some(plugin.claude.pid)
                && session.tool_summary.as_deref() == Some(decision);
            is_its && !session.requests[0].answers.is_empty()
        });
        std::thread::scope(|scope| {
            scope.spawn(|| plugin.obey());
            assert_eq!(
                device
                    .command(sampler, answer(&session.requests[0], decision))
                    .status,
                200
            );
        });
    }
    lab.cli(&["devices", "revoke", "phone"]).succeeded();
    assert_eq!(
        device.request(sampler, "GET", "/api/state", b"").status,
        401
    );
    plugin.claude.leave();
    fs::remove_dir_all(lab.path("answered")).unwrap();
    work(soak);
}

fn change_a_checkout(soak: &mut Soak) {
    let Soak {
        lab, sampler, rng, ..
    } = soak;
    let script = "git init -q shop; cd shop; : > lines; git add .; git -c user.name=Test -c user.email=test@example.com commit -qm First";
    lab.run(lab.command("sh").args(["-ec", script])).succeeded();
    let claude = lab.claude("shop");
    let lines = rng.u64(1..500);
    claude.begin_turn();
    sampler.wait_for_state(claude.pid, pitlane_shared::State::Thinking);
    lab.write("shop/lines", "line\n".repeat(lines as usize));
    claude.end_turn(1000);
    sampler.wait_for_session("its changes", |session| {
        session.pid == Some(claude.pid)
            && session
                .changes
                .is_some_and(|changes| changes.added == lines)
    });
    claude.leave();
    fs::remove_dir_all(lab.path("shop")).unwrap();
    work(soak);
}

fn kill(soak: &mut Soak) {
    work(soak);
    soak.sampler.process.signal(Signal::KILL);
    soak.sampler.process.exit_code();
    turnover(soak);
    soak.sampler = soak.lab.serve();
}
