//! How long a hook holds up an agent, and how soon the bell rings.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::{Duration, Instant};

use pitlane_shared::State;
use pitlane_tests::process::{Running, family};
use pitlane_tests::wait_until;
use serde_json::json;

use super::load::Load;
use crate::meter::spread;

/// Longer than a burst of alerts, which would become one.
const TURN: Duration = Duration::from_secs(4);

pub fn hook(load: &Load) {
    let payload = json!({"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Bash"})
        .to_string();
    let time = |_| {
        let started = Instant::now();
        let mut hook = load
            .lab
            .pitlane(&["hook", "--agent", "claude"])
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        hook.stdin
            .take()
            .unwrap()
            .write_all(payload.as_bytes())
            .unwrap();
        assert!(hook.wait().unwrap().success());
        started.elapsed()
    };
    let sampler = load.serve(0);
    println!(
        "a hook, with the sampler running: {}",
        spread((0..200).map(time).collect())
    );
    drop(sampler);
    println!(
        "a hook, with the sampler stopped: {}",
        spread((0..200).map(time).collect())
    );
    // The hooks have made a car of this very process.
    std::fs::remove_file(load.lab.path(".local/state/pitlane/tracked.json")).unwrap();
}

pub fn bell(load: &Load) {
    let lab = &load.lab;
    let settings = lab.configure("notify: {threshold_ms: 0}");
    // `script` gives the agent a terminal, and passes on what is written to it.
    let mut script = lab.command("script");
    script
        .arg("-qfc")
        .arg(lab.stand_in("claude"))
        .arg("/dev/null")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut terminal = Running::start(&mut script);
    let is_agent = |pid: &u32| lab.read(format!("/proc/{pid}/comm")) == "claude\n";
    let pid = wait_until("the agent", || {
        family(terminal.pid())
            .into_iter()
            .find(is_agent)
            .ok_or("not yet")
    });
    let log = lab.transcript("ringing");
    let mut screen = BufReader::new(terminal.0.stdout.take().unwrap());
    log.register(pid, "idle");
    let sampler = load.serve(1);
    let time = |_| {
        log.begin_turn(pid);
        sampler.wait_for_state(pid, State::Thinking);
        std::thread::sleep(TURN);
        let ended = Instant::now();
        log.end_turn(pid, 1000);
        screen.skip_until(0x07).unwrap();
        ended.elapsed()
    };
    println!("turn end to bell: {}", spread((0..5).map(time).collect()));
    std::fs::remove_file(settings).unwrap();
}
