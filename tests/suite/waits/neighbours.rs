//! A session keeps its car and its requests beside others in its folder or its process.

use pitlane_shared::State;
use pitlane_tests::claude::user;
use pitlane_tests::lab::Lab;
use pitlane_tests::now_ms;
use pitlane_tests::process::Running;
use serde_json::json;

use super::{
    PUSH, THREAD, busy_claude, car_of, merged, register, wait_for_approval, write_rollout,
};

#[test]
fn a_waiting_session_keeps_its_car_when_another_log_in_its_folder_grows() {
    for is_today_s_version in [true, false] {
        let lab = Lab::default();
        let sampler = lab.serve();
        let (process, log) = busy_claude(&lab, &sampler);
        log.call("Bash", PUSH, 9000);
        if is_today_s_version {
            register(&log, &process, Some("waiting"));
        } else {
            log.register_as_old_version(process.pid(), "waiting");
        }
        let request = wait_for_approval(&sampler, "Bash", PUSH);

        let other = lab.transcript("app");
        other.prompt();
        other.answer(2000);
        let board = sampler.wait_for_board("the other log's reply", |board| {
            car_of(board, &other).is_some_and(|car| car.context_tokens == Some(2000))
        });
        assert_eq!(board.sessions.len(), 2, "{board:#?}");
        assert_eq!(car_of(&board, &other).unwrap().pid, None);
        let waiting = car_of(&board, &log).unwrap();
        assert_eq!(waiting.pid, Some(process.pid()));
        assert_eq!(waiting.state, State::NeedsYou);
        assert_eq!(waiting.requests, [request]);
    }
}

#[test]
fn a_busy_lead_keeps_its_session_while_a_teammate_finishes_a_turn() {
    let lab = Lab::default();
    lab.configure("notify:\n  threshold_ms: 0\n");
    let sampler = lab.serve();
    let (lead, log) = busy_claude(&lab, &sampler);
    let before = sampler.wait_for_state(lead.pid(), State::Thinking);

    let mut teammate = lab.stand_in_command("claude");
    teammate.args(["--agent-id", "tester@review"]);
    let _teammate = Running::start(teammate.current_dir(&log.cwd));
    let teammate_s_log = lab.transcript("app");
    let team = json!({"teamName": "review", "agentName": "tester"});
    teammate_s_log.write(merged(user("test it".into()), team.clone()));
    teammate_s_log.write(merged(teammate_s_log.answer_record(2000), team));
    // This later log gets its car no sooner than the teammate's would.
    let later = lab.transcript("later");
    later.prompt();
    let board = sampler.wait_for_board("the later log", |board| {
        let lead = car_of(board, &log).unwrap();
        assert_eq!(lead.state, State::Thinking, "{board:#?}");
        car_of(board, &later).is_some()
    });
    assert_eq!(board.sessions.len(), 2, "{board:#?}");

    log.call("Bash", "make", 9000);
    let after = sampler.wait_for_state(lead.pid(), State::Tool);
    assert_eq!(after.id, before.id);
    assert_eq!(after.session_id, Some(log.id));
    assert!(!after.is_unseen);
    let alerted = sampler.board().notice.and_then(|notice| notice.session);
    assert_ne!(alerted, Some(after.id));
}

#[cfg(target_os = "linux")]
#[test]
fn each_thread_of_codex_s_daemon_is_a_car_with_its_own_requests() {
    const OTHER_THREAD: &str = "01a2ac73-5806-7670-a9e3-000000000002";
    let lab = Lab::default();
    let sampler = lab.serve();
    let mut daemon = Running::start(lab.stand_in_command("codex").arg("app-server"));
    let locks = lab.folder(".codex/thread-writer-locks");
    for (thread, project) in [(THREAD, "app"), (OTHER_THREAD, "site")] {
        daemon.tell(&format!("lock {}/{thread}.lock", locks.display()));
        write_rollout(&lab, thread, project, now_ms(), &["task_started"]);
        sampler.wait_for_session(project, |session| {
            let is_the_daemon_s = session.pid == Some(daemon.pid());
            session.name == project && session.state == State::Thinking && is_the_daemon_s
        });
    }

    sampler.hook(json!({
        "hook_event_name": "PermissionRequest", "agent": "codex", "pid": daemon.pid(),
        "session_id": THREAD, "tool_name": "Bash", "tool_input": {"command": PUSH},
    }));
    wait_for_approval(&sampler, "Bash", PUSH);
    let board = sampler.board();
    let sessions = board.sessions.iter();
    let mut states: Vec<_> = sessions.map(|car| (car.name.as_str(), car.state)).collect();
    states.sort_by_key(|(name, _)| *name);
    assert_eq!(
        states,
        [("app", State::NeedsYou), ("site", State::Thinking)]
    );
}
