//! Finding Claude Code sessions, following them, and seeing them end.

use std::io::Write;
use std::net::TcpListener;

use pitlane_shared::{Evidence, Exit, MascotState, Pace, State};
use pitlane_tests::claude::Transcript;
use pitlane_tests::lab::{Lab, append};
use pitlane_tests::process::{Running, Signal};
use pitlane_tests::{READS_PROC, wait_until};

#[test]
fn a_session_goes_through_its_states_and_the_mascot_sleeps_after_it() {
    let lab = Lab::default();
    let sampler = lab.serve();
    assert_eq!(sampler.board().mascot.state, MascotState::Sleeping);

    // The agent's folder appears only now, and its name does not survive in the project folder's.
    let claude = lab.claude("my_proj.v2");
    let fresh = sampler.wait_for_state(claude.pid, State::Idle);
    assert_eq!(fresh.name, "my_proj.v2");
    assert_eq!(fresh.context_tokens, None);

    claude.begin_turn();
    sampler.wait_for_state(claude.pid, State::Thinking);
    claude.ask_to_run("make test");
    let asking = sampler.wait_for_session("the request", |session| {
        session.state == State::NeedsYou && session.tool_summary.is_some()
    });
    assert_eq!(
        pitlane_shared::words::request(&asking),
        "Allow Bash: make test"
    );
    claude.set_status("busy");
    assert_eq!(
        sampler
            .wait_for_state(claude.pid, State::Tool)
            .current_tool
            .as_deref(),
        Some("Bash")
    );
    claude.log.result();
    claude.end_turn(46_000);
    let done = sampler.wait_for_session("done", |session| session.is_done());
    assert_eq!(done.context_tokens, Some(46_000));
    assert_eq!(done.context_window, Some(200_000));
    assert_eq!(done.tool_calls, Some(1));
    assert_eq!(done.output_tokens, Some(200));
    assert_eq!(done.branch.as_deref(), Some("main"));
    assert_eq!(done.evidence, Evidence::Registry);
    assert_eq!(done.id, fresh.id);
    let everything = sampler.get("/api/state").text()
        + &sampler.get(&format!("/api/sessions/{}", done.id)).text();
    assert!(!everything.contains("secret output"), "{everything}");

    claude.begin_turn();
    claude.log.fail();
    claude.set_status("idle");
    let failed = sampler.wait_for_state(claude.pid, State::Error);
    assert_eq!(failed.reason.as_deref(), Some("Rate limited"));
    assert_eq!(failed.context_tokens, Some(46_000));

    let pid = claude.pid;
    claude.leave();
    assert_eq!(
        sampler.wait_for_state(pid, State::Ended).exit,
        Some(Exit::Clean)
    );
    sampler.wait_for_sleep();
}

#[test]
fn a_killed_agent_has_crashed_even_while_it_is_a_zombie() {
    let lab = Lab::default();
    let killed = lab.claude("app");
    let other = lab.claude("app");
    killed.begin_turn();
    let sampler = lab.serve();
    sampler.wait_for_state(killed.pid, State::Thinking);
    killed.process.signal(Signal::KILL);
    assert_eq!(
        sampler.wait_for_state(killed.pid, State::Ended).exit,
        Some(Exit::Crashed)
    );
    assert_eq!(sampler.board().mascot.state, MascotState::Idle);
    drop(other);
    sampler.wait_for_sleep();

    drop(sampler);
    std::fs::remove_file(lab.path(".local/state/pitlane/board.json")).unwrap();
    assert_eq!(
        lab.serve().board().sessions,
        [],
        "the entries that they left behind are no sessions"
    );
}

#[cfg(all(target_os = "linux", not(feature = "portable")))]
#[test]
fn an_entry_whose_pid_has_been_reused_is_no_session() {
    let lab = Lab::default();
    let bystander = lab.agent("editor", "app");
    let log = lab.transcript("app");
    log.register(bystander.pid(), "busy");
    let entry = lab
        .read(log.registry(bystander.pid()))
        .replace("\"procStart\":\"", "\"procStart\":\"1");
    lab.write(log.registry(bystander.pid()), entry);
    assert_eq!(lab.serve().board().sessions, []);
}

#[test]
fn two_agents_in_one_folder_are_two_cars_and_clearing_keeps_the_car() {
    let lab = Lab::default();
    let one = lab.claude("app");
    let other = lab.claude("app");
    one.end_turn(30_000);
    other.end_turn(70_000);
    let sampler = lab.serve();
    let before = sampler.wait_for_state(one.pid, State::Idle);
    assert_eq!(before.context_tokens, Some(30_000));
    assert_eq!(
        sampler
            .wait_for_state(other.pid, State::Idle)
            .context_tokens,
        Some(70_000)
    );

    let cleared = lab.transcript("app");
    cleared.register(one.pid, "idle");
    let after = sampler.wait_for_session("the new session", |session| {
        session.session_id.as_ref() == Some(&cleared.id)
    });
    assert_eq!(after.id, before.id);
    assert_eq!(after.context_tokens, Some(0));
    one.set_status("idle");
    let resumed = sampler.wait_for_session("the old session", |session| {
        session.context_tokens == Some(30_000)
    });
    assert_eq!(resumed.id, before.id);
    assert!(!resumed.is_unseen);
    assert_eq!(sampler.board().sessions.len(), 2);
}

#[test]
fn a_stale_registry_entry_gives_way_to_the_log_that_grows() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    claude.end_turn(30_000);
    claude.log.register_as_old_version(claude.pid, "idle");
    let sampler = lab.serve();
    let before = sampler.wait_for_state(claude.pid, State::Idle);
    let newer = lab.transcript("app");
    newer.prompt();
    newer.call("Bash", "ls", 9000);
    let after = sampler.wait_for_state(claude.pid, State::Tool);
    assert_eq!(after.id, before.id);
    assert_eq!(after.session_id, Some(newer.id));
    assert_eq!(sampler.board().sessions.len(), 1);
}

#[test]
fn without_a_registry_a_process_is_joined_to_its_transcript() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let process = lab.agent("claude", "app");
    let found = sampler.wait_for_state(process.pid(), State::Idle);
    assert_eq!(found.evidence, Evidence::Process);
    let log = lab.transcript("app");
    log.prompt();
    log.call("Bash", "sleep 60", 12_000);
    let joined = sampler.wait_for_state(process.pid(), State::Tool);
    assert_eq!(joined.id, found.id);
    assert_eq!(joined.evidence, Evidence::Log);
    assert_eq!(joined.context_tokens, Some(12_000));
}

#[test]
fn twins_without_a_registry_are_two_cars_with_no_guessed_pid() {
    let lab = Lab::default();
    let _twins = [lab.agent("claude", "app"), lab.agent("claude", "app")];
    lab.transcript("app").answer(11_000);
    lab.transcript("app").answer(22_000);
    let board = lab.serve().wait_for_board("two fills", |board| {
        board
            .sessions
            .iter()
            .filter(|session| session.context_tokens.is_some())
            .count()
            == 2
    });
    assert_eq!(
        board
            .sessions
            .iter()
            .map(|session| session.pid)
            .collect::<Vec<_>>(),
        [None, None]
    );
}

#[test]
fn a_growing_transcript_with_no_process_is_shown_and_a_touched_one_is_not() {
    let lab = Lab::default();
    let touched = lab.transcript("old");
    let growing = lab.transcript("boxed");
    lab.write(
        &touched.path,
        touched
            .line(touched.answer_record(5000))
            .replace("\"timestamp\":\"2", "\"timestamp\":\"1"),
    );
    growing.answer(5000);
    let sampler = lab.serve();
    append(&touched.path, "{\"type\":\"cost-state\"}\n");
    growing.prompt();
    let session = sampler.wait_for_session("the car", |session| session.state == State::Thinking);
    assert_eq!(session.name, "boxed");
    assert_eq!(session.pid, None);
    assert_eq!(sampler.board().sessions.len(), 1);
}

#[test]
fn other_config_folders_are_watched() {
    let mut lab = Lab::default();
    lab.configure("folders:\n  claude: [~/from-settings]\n");
    let mut serve = lab.pitlane(&["serve", "--port", "0"]);
    let sampler = lab.launch(serve.env("CLAUDE_CONFIG_DIR", lab.path("from-variable")));
    // An agent's own folder is named only in its environment.
    let its_own = (!cfg!(feature = "portable")).then_some("its-own");
    for config in ["from-settings", "from-variable"]
        .into_iter()
        .chain(its_own)
    {
        lab.set("CLAUDE_CONFIG_DIR", lab.path(config).display());
        let process = lab.agent("claude", config);
        let log = Transcript::new(&lab.path(config), &lab.path(config));
        log.register(process.pid(), "waiting");
        sampler.wait_for_state(process.pid(), State::NeedsYou);
    }
}

#[cfg(unix)]
#[test]
fn helpers_launchers_and_another_home_s_agents_are_not_cars() {
    let lab = Lab::default();
    let elsewhere = Lab::default();
    let stand_in =
        |arguments: &[&str]| Running::start(lab.stand_in_command("claude").args(arguments));
    let _not_sessions = [
        stand_in(&["mcp", "serve"]),
        stand_in(&["daemon", "run"]),
        elsewhere.agent("claude", "app"),
    ];
    lab.write(
        "wrapper/claude",
        format!("{}; exit", lab.stand_in("claude").display()),
    );
    let launcher = Running::start(
        lab.command("sh")
            .arg(lab.path("wrapper/claude"))
            .stdin(std::process::Stdio::piped()),
    );
    let board = lab
        .serve()
        .wait_for_board("a car", |board| !board.sessions.is_empty());
    assert_eq!(board.sessions.len(), 1, "{board:#?}");
    assert_ne!(board.sessions[0].pid, Some(launcher.pid()));
}

#[test]
fn the_window_follows_the_agent_s_settings() {
    let lab = Lab::default();
    lab.write(
        ".claude/settings.json",
        "\u{feff}{\"model\": \"sonnet[1m]\"}",
    );
    let claude = lab.claude("app");
    claude.end_turn(46_000);
    assert_eq!(
        lab.serve().wait_for_state(claude.pid, State::Idle).fill(),
        Some(0.046)
    );
}

#[test]
fn a_large_log_shows_its_present_and_then_its_totals() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    let log = &claude.log;
    let step = |_| {
        log.line(log.call_record("Read", "x", 50_000))
            + &log.line(log.result_record(&"x".repeat(20_000)))
    };
    lab.write(&log.path, (0..500).map(step).collect::<String>());
    claude.end_turn(60_000);
    let sampler = lab.serve();
    let first = sampler.wait_for_state(claude.pid, State::Idle);
    assert_eq!(first.context_tokens, Some(60_000));
    assert!(
        matches!(first.tool_calls, None | Some(500)),
        "a part is never shown as the total"
    );
    let whole = sampler.wait_for_session("the totals", |session| session.tool_calls.is_some());
    assert_eq!(whole.tool_calls, Some(500));
    assert_eq!(whole.output_tokens, Some(50_100));
    assert!(!whole.is_unseen);
    assert_eq!(whole.skipped_lines, 0);
}

#[test]
fn a_car_churns_on_its_own_socket_and_streams_when_bytes_come() {
    let lab = Lab::default();
    lab.configure("monitor:\n  process_poll_interval: 100ms\n");
    let mut claude = lab.claude("app");
    let neighbour = lab.claude("app");
    let api = TcpListener::bind("127.0.0.1:0").unwrap();
    let sampler = lab.serve();
    let pace = |pid, pace| {
        sampler.wait_for_session(&format!("{pace:?}"), |session| {
            session.pid == Some(pid) && session.pace == Some(pace)
        })
    };
    claude.begin_turn();
    neighbour.begin_turn();
    assert!(!pace(claude.pid, Pace::Coasting).is_churning);

    claude
        .process
        .tell(&format!("connect {}", api.local_addr().unwrap()));
    let (mut connection, _) = api.accept().unwrap();
    assert!(pace(claude.pid, Pace::Revving).is_churning);
    assert!(!pace(neighbour.pid, Pace::Coasting).is_churning);
    if READS_PROC || cfg!(target_os = "macos") {
        let is_streaming = |session: &pitlane_shared::Session| {
            session.pace == Some(Pace::Streaming) && session.byte_rate > Some(1000)
        };
        wait_until("streaming", || {
            connection.write_all(&[0; 500]).unwrap();
            let mut sessions = sampler.board().sessions.into_iter();
            sessions.find(is_streaming).ok_or("not yet")
        });
    }
    claude.end_turn(1000);
    assert!(
        !sampler.wait_for_state(claude.pid, State::Idle).is_churning,
        "its socket is still open"
    );
}

#[cfg(feature = "portable")]
#[test]
fn byte_counts_from_nettop_show_a_reply_streaming() {
    let lab = Lab::default();
    lab.configure("monitor:\n  process_poll_interval: 100ms\n");
    let mut claude = lab.claude("app");
    let api = TcpListener::bind("127.0.0.1:0").unwrap();
    claude
        .process
        .tell(&format!("connect {}", api.local_addr().unwrap()));
    let (_connection, own_end) = api.accept().unwrap();
    // Each sample has a thousand bytes more.
    let table = format!(
        ",bytes_in,bytes_out,\nclaude.{},0,0,\n\
         tcp4 {own_end}<->192.0.2.1:443,$(wc -c < ~/samples)000,900,",
        claude.pid
    );
    lab.script("nettop", &format!("echo >> ~/samples; echo \"{table}\""));
    claude.begin_turn();
    lab.serve()
        .wait_for_session("streaming", |session| session.pace == Some(Pace::Streaming));
}

#[test]
fn a_busy_process_churns_before_it_has_any_file() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let mut process = lab.agent("claude", "app");
    process.tell("spin");
    assert!(
        sampler
            .wait_for_state(process.pid(), State::Thinking)
            .is_churning
    );
}

#[test]
fn an_entry_that_was_right_after_all_gets_its_car_back() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    let neighbour = lab.transcript("app");
    claude.end_turn(1000);
    claude.log.register_as_old_version(claude.pid, "idle");
    let sampler = lab.serve();
    let follows = |id: &String| {
        sampler.wait_for_session(id, |session| {
            session.pid == Some(claude.pid) && session.session_id.as_ref() == Some(id)
        })
    };
    neighbour.prompt();
    neighbour.answer(2000);
    follows(&neighbour.id);
    claude.begin_turn();
    follows(&claude.log.id);
}
