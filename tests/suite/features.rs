//! What the recorded cases cannot show of the agents' features: real processes and terminals, the
//! commands, and the history.

use pitlane_shared::{State, words};
use pitlane_tests::claude::{Transcript, user};
use pitlane_tests::lab::{Lab, append};
use pitlane_tests::process::{Running, Signal, send_signal};
#[cfg(unix)]
use pitlane_tests::tmux::Tmux;
use pitlane_tests::{READS_PROC, now_ms, wait_for};
use serde_json::{Value, json};

#[cfg(unix)]
#[test]
fn a_stopped_process_is_suspended_until_it_goes_on() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    let sampler = lab.serve();
    claude.begin_turn();
    sampler.wait_for_state(claude.pid, State::Thinking);
    send_signal(claude.pid, Signal::STOP);
    let session =
        sampler.wait_for_session("suspended", |session| words::label(session) == "Suspended");
    assert_eq!(session.state, State::Thinking);
    assert!(!session.is_churning);
    send_signal(claude.pid, Signal::CONT);
    sampler.wait_for_session("going on", |session| session.activity.is_none());
}

#[cfg(unix)]
#[test]
fn a_session_closed_in_its_turn_keeps_its_resume_command_through_a_restart() {
    let lab = Lab::default();
    let config = lab.folder("work's claude");
    let log = Transcript::new(&config, &lab.folder("app"));
    if cfg!(feature = "portable") {
        lab.configure(format!("folders: {{claude: [{config:?}]}}"));
    }
    let mut command = lab.stand_in_command("claude");
    command
        .env("CLAUDE_CONFIG_DIR", &config)
        .current_dir(&log.cwd);
    let process = Running::start(&mut command);
    let pid = process.pid();
    let mut sampler = lab.serve();
    log.register(pid, "idle");
    let id = sampler.wait_for_state(pid, State::Idle).id;
    assert_eq!(
        sampler.detail(&id).resume_command,
        None,
        "it has no log yet"
    );
    log.begin_turn(pid);
    log.call("Bash", "make", 1000);
    sampler.wait_for_state(pid, State::Tool);
    std::fs::remove_file(log.registry(pid)).unwrap();
    drop(process);
    let board = sampler.wait_for_board("the alert", |board| board.notice.is_some());
    assert_eq!(board.notice.unwrap().title, "app was closed mid-turn");
    sampler.end(Signal::TERM);

    let sampler = lab.serve();
    sampler.wait_for_session("the closed one", |session| {
        words::label(session) == "Closed mid-turn"
    });
    lab.script("claude", "echo \"$CLAUDE_CONFIG_DIR $*\"");
    let resume = sampler.detail(&id).resume_command.unwrap();
    let printed = lab.run(lab.command("sh").args(["-c", &resume])).succeeded();
    assert_eq!(
        printed,
        format!("{} --resume {}\n", config.display(), log.id)
    );
}

#[test]
fn going_to_a_background_session_offers_the_command_that_attaches_to_it() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    let file = claude.log.registry(claude.pid);
    let mut entry: Value = serde_json::from_str(&lab.read(&file)).unwrap();
    entry["jobId"] = "12921b24".into();
    lab.write(&file, entry.to_string());
    let sampler = lab.serve();
    sampler.wait_for_state(claude.pid, State::Idle);
    let said = lab.cli(&["focus", "app"]).succeeded();
    assert!(said.contains("run: claude attach 12921b24"), "{said}");
}

#[cfg(unix)]
#[test]
fn a_pi_whose_terminal_reads_whole_lines_is_a_subcommand() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let tmux = Tmux::start(&lab, "tmux");
    let pi = lab.stand_in("pi").display().to_string();
    tmux.open(&["new-session"], "login", &[&pi]);
    let script = format!("stty -icanon; exec {pi}");
    tmux.open(&["new-session"], "session", &["sh", "-c", &script]);
    let board = sampler.wait_for_board("a car", |board| !board.sessions.is_empty());
    let names: Vec<&str> = board
        .sessions
        .iter()
        .map(|session| session.name.as_str())
        .collect();
    assert_eq!(names, ["session"]);
}

#[test]
fn unknown_records_are_a_problem_only_when_a_newer_version_s_log_stops_making_sense() {
    let lab = Lab::default();
    let [tested, newer] = ["tested", "newer"].map(|name| lab.claude(name));
    let sampler = lab.serve();
    for (claude, version) in [(&tested, "2.1.358"), (&newer, "2.10.0")] {
        let mut line: Value = serde_json::from_str(&claude.log.line(user(json!("Go")))).unwrap();
        line["version"] = version.into();
        append(&claude.log.path, format!("{line}\n"));
        append(&claude.log.path, "{\"type\":\"reply-v2\"}\n".repeat(10));
    }
    let board = sampler.wait_for_board("a problem", |board| !board.health.problems.is_empty());
    let [problem] = &board.health.problems[..] else {
        panic!("{board:#?}")
    };
    assert!(
        problem.starts_with("Claude Code 2.10.0 is newer than 2.1.358"),
        "{problem}"
    );
    assert!(
        board
            .sessions
            .iter()
            .all(|session| session.skipped_lines == 0)
    );
    assert!(lab.cli(&["doctor"]).out.contains(problem));

    newer.log.answer(1000);
    sampler.wait_for_no_problem();
}

#[test]
fn the_history_gives_a_lead_the_tokens_of_its_advisor_its_workflow_and_its_teammate() {
    let lab = Lab::default();
    let lead = lab.transcript("app");
    let mut reply = lead.answer_record(1000);
    reply["message"]["usage"]["iterations"] = json!([{
        "type": "advisor_message",
        "model": "claude-opus-4-7",
        "input_tokens": 9,
        "output_tokens": 2000,
    }]);
    lead.prompt();
    lead.write(reply);

    let run = lead
        .path
        .with_extension("")
        .join("subagents/workflows/wf_1");
    let mut agent: Value = serde_json::from_str(&lead.line(lead.answer_record(1000))).unwrap();
    agent["isSidechain"] = true.into();
    agent["agentId"] = "a1".into();
    lab.write(run.join("agent-a1.jsonl"), format!("{agent}\n"));
    lab.write(run.join("journal.jsonl"), "{\"type\":\"launched\"}\n");

    let teammate = lab.transcript("app");
    for mut record in [user(json!("Read")), teammate.answer_record(1000)] {
        record["teamName"] = format!("session-{}", lead.id).into();
        record["agentName"] = "reader".into();
        teammate.write(record);
    }
    let history = lab.history();
    assert_eq!(history.sessions.len(), 1);
    assert_eq!(history.total.tokens.output, 2300);
}

#[test]
fn of_a_server_s_sessions_from_before_the_start_only_one_in_a_turn_gets_a_car() {
    let lab = Lab::default();
    let server = Running::start(lab.stand_in_command("opencode").arg("serve"));
    // A file's date trails the clock by a tick, and these must not seem older than their server.
    let now = now_ms() + if READS_PROC { 20 } else { 1000 };
    wait_for("the next tick", || now_ms() > now);
    let store = lab.path(".local/share/opencode/storage");
    let question =
        json!({"type": "tool", "tool": "question", "callID": "c", "state": {"status": "running"}});
    lab.write(store.join("part/msg_asking/prt.json"), question.to_string());
    for (name, completed) in [("asking", None), ("resting", Some(now))] {
        let time = json!({"created": now, "updated": now, "completed": completed});
        let session = json!({"id": name, "directory": format!("/{name}"), "time": time});
        let reply = json!({"id": format!("msg_{name}"), "role": "assistant", "time": time});
        lab.write(
            store.join(format!("message/{name}/msg.json")),
            reply.to_string(),
        );
        lab.write(
            store.join(format!("session/project/{name}.json")),
            session.to_string(),
        );
    }
    let board = lab
        .serve()
        .wait_for_board("a car", |board| !board.sessions.is_empty());
    let cars: Vec<_> = board
        .sessions
        .iter()
        .map(|car| (car.name.as_str(), car.state, car.pid))
        .collect();
    assert_eq!(cars, [("asking", State::NeedsYou, Some(server.pid()))]);
}
