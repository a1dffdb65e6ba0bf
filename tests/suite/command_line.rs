//! The commands, the settings and the doctor.

use std::process::Stdio;

use pitlane_shared::{Board, State};
use pitlane_tests::lab::{Lab, append};
use pitlane_tests::process::Running;
use pitlane_tests::{wait_for, wait_to_see};
use serde_json::{Value, json};

#[cfg(unix)]
#[test]
fn with_no_command_it_starts_a_sampler_and_opens_it_and_then_only_opens_it() {
    let mut lab = Lab::default();
    lab.script("browser", "echo \"$1\" >> ~/opened");
    lab.set("BROWSER", "browser");
    lab.set("PITLANE_TOKEN", "a+b/c=");
    lab.cli(&["open"]).failed_with("no sampler is running");
    let sampler = lab.launch(&mut lab.pitlane(&["--port", "0"]));
    wait_to_see(1, || lab.read("opened").lines().count());
    assert!(
        !lab.cli(&[]).succeeded().contains("a%2Bb"),
        "its output may be a log"
    );
    wait_to_see(2, || lab.read("opened").lines().count());
    // A command line is public, so it has a code that works once and is worth no more than the
    // token.
    for link in lab.read("opened").lines() {
        let code = json!(
            link.strip_prefix(&format!("http://{}/#code=", sampler.address))
                .unwrap()
        );
        assert_eq!(sampler.offer_code(&code, "").json()["key"], "a+b/c=");
        assert_eq!(sampler.offer_code(&code, "").status, 403);
    }
}

#[test]
fn status_prints_and_follows_the_board() {
    let lab = Lab::default();
    let claude = lab.claude("billing");
    claude.end_turn(50_000);
    let sampler = lab.serve();
    let table = lab.cli(&["status"]).succeeded();
    assert!(
        ["billing", "Idle", "25% 50k of 200k"]
            .iter()
            .all(|cell| table.contains(cell)),
        "{table}"
    );
    wait_for("the two to agree, once the board is still", || {
        let printed = lab.cli(&["status", "--json"]).succeeded();
        serde_json::from_str::<Board>(&printed).unwrap() == sampler.board()
    });

    let mut watcher = Running::start(
        lab.pitlane(&["status", "--watch", "--json"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null()),
    );
    let mut states = watcher.take_lines().map(|line| {
        let board: Board = serde_json::from_str(&line).unwrap();
        board.sessions[0].state
    });
    assert_eq!(states.next(), Some(State::Idle));
    claude.begin_turn();
    assert!(states.any(|state| state == State::Thinking));
    drop(sampler);
    assert_eq!(watcher.exit_code(), Some(1));
}

#[test]
fn inspect_reads_a_log_by_its_content_and_names_what_is_wrong_with_anything_else() {
    let lab = Lab::default();
    let log = lab.transcript("app");
    log.prompt();
    log.call("Bash", "ls", 21_000);
    lab.write("notes.txt", lab.read(&log.path).trim_end());
    let sessions: Value =
        serde_json::from_str(&lab.cli(&["inspect", "notes.txt", "--json"]).succeeded()).unwrap();
    let fields = [
        "agent",
        "sessionId",
        "state",
        "currentTool",
        "contextTokens",
        "toolCalls",
        "pid",
    ]
    .map(|field| sessions[0][field].clone());
    assert_eq!(
        json!(fields),
        json!(["claude", log.id, "tool", "Bash", 21_000, 1, null])
    );

    let wrong: [(&[u8], &str); 5] = [
        (b"", "empty"),
        (b"hello\n", "not JSON"),
        (b"{\"type\":\"progress\"}\n", "no line of it"),
        (b"\x1f\x8b\x08", "compressed"),
        (b"\xff\xfe{\0", "UTF-16"),
    ];
    for (content, cause) in wrong {
        lab.write("wrong", content);
        lab.cli(&["inspect", "wrong"]).failed_with(cause);
    }
    lab.cli(&["inspect", "missing"]).failed_with("(os error 2)");
    lab.cli(&["inspect", "app"]).failed_with("a folder");
}

#[test]
fn the_demo_is_marked_and_keeps_apart_from_real_sessions() {
    let lab = Lab::default();
    let claude = lab.claude("real");
    let real = lab.serve();
    let demo = lab.launch(&mut lab.pitlane(&["demo", "--port", "0", "--no-open"]));
    let board = demo.wait_for_board("a blocked car", |board| {
        board
            .sessions
            .iter()
            .any(|session| session.state == State::NeedsYou)
    });
    assert!(
        board.is_demo
            && board
                .sessions
                .iter()
                .all(|session| session.pid != Some(claude.pid))
    );
    assert!(!real.board().is_demo);
    assert_eq!(real.board().sessions.len(), 1);
}

#[test]
fn flags_beat_the_environment_which_beats_the_file() {
    let mut lab = Lab::default();
    lab.cli(&["config", "--init"]).succeeded_with("config.yaml");
    lab.cli(&["config"]).succeeded_with("port: 7223");
    lab.cli(&["config", "--init"]).failed_with("exists already");
    lab.configure("server:\n  port: 1\n");
    lab.cli(&["config"]).succeeded_with("port: 1\n");
    lab.set("PITLANE_PORT", 2);
    lab.cli(&["config"]).succeeded_with("port: 2\n");
    lab.cli(&["config", "--port", "3"])
        .succeeded_with("port: 3\n");
    lab.set("PITLANE_PORT", "two");
    lab.cli(&["config"])
        .failed_with("PITLANE_PORT must be a whole number");
}

#[test]
fn a_wrong_setting_or_a_taken_port_stops_the_start_with_one_line() {
    let lab = Lab::default();
    let other = Lab::default();
    let path = lab.configure("monitor:\n  poll_interval: soon\n");
    let expected = format!(
        "pitlane: {}, line 2: `monitor.poll_interval` must be a time with its unit, \
         from 50ms to 1h, not `soon`\n",
        path.display()
    );
    assert_eq!(lab.cli(&["serve"]).failed(), expected);
    lab.cli(&["serve", "--config", "nowhere.yaml"])
        .failed_with("nowhere.yaml does not exist");
    lab.configure("");
    let first = other.serve();
    let port = first.port();
    assert_eq!(
        lab.cli(&["serve", "--port", port]).failed(),
        format!(
            "pitlane: port {port} is taken by another program: stop it, \
             or choose another with --port or server.port in the settings\n"
        )
    );
}

#[test]
fn edits_apply_at_once_and_a_broken_one_keeps_the_last_good_settings() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    claude
        .log
        .write(json!({"type": "ai-title", "aiTitle": "Private title"}));
    claude.ask_to_run("private command");
    let sampler = lab.serve();
    let id = sampler
        .wait_for_session("the title", |session| session.title.is_some())
        .id;

    lab.configure("privacy: yes\ncontext_windows:\n  claude-sonnet: 40000\n");
    assert_eq!(
        sampler
            .wait_for_session("privacy", |session| session.title.is_none())
            .fill(),
        Some(0.5)
    );
    lab.configure("privacy: maybe\n");
    sampler.wait_for_board("the complaint", |board| !board.health.problems.is_empty());
    let shown =
        sampler.get("/api/state").text() + &sampler.get(&format!("/api/sessions/{id}")).text();
    assert!(
        !shown.to_lowercase().contains("private") && !shown.contains(lab.home.to_str().unwrap()),
        "{shown}"
    );

    lab.configure("privacy: no\n");
    sampler.wait_for_board("the mended settings", |board| {
        board.health.problems.is_empty() && board.sessions[0].title.is_some()
    });
    lab.configure("privcy: no\n");
    sampler.wait_for_problem("line 1: `privcy` is not a setting; the nearest is `privacy`");
}

#[test]
fn the_doctor_finds_problems_with_their_fixes_and_is_content_without() {
    let lab = Lab::default();
    // The machine's own desktop may refuse notifications.
    lab.configure("notify: {enabled: false}");
    let sick = lab.cli(&["doctor"]);
    assert_eq!(sick.code, Some(1), "{}", sick.out);
    for word in ["PROBLEM", "Fix:"] {
        assert_eq!(sick.out.matches(word).count(), 2, "{}", sick.out);
    }
    assert!(
        sick.out.contains("no sampler is running") && sick.out.contains("no agent's folder exists")
    );

    let claude = lab.claude("app");
    let fresh = lab.claude("fresh");
    claude.end_turn(1000);
    append(&claude.log.path, "broken\n");
    let _sampler = lab.serve();
    let report = lab.cli(&["doctor"]).succeeded();
    for fact in [
        "3 files",
        "Claude Code 2.1.358",
        "1 line skipped",
        &format!("PID {}) has no log", fresh.pid),
        "not installed",
        "0 problems",
    ] {
        assert!(report.contains(fact), "{fact} in {report}");
    }
}
