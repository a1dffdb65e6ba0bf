//! A restart of the sampler, clean or by force, changes nothing that the user can see.

use pitlane_shared::{Exit, Request, Session, State};
use pitlane_tests::claude::Claude;
use pitlane_tests::lab::{Lab, STATE_FOLDER};
use pitlane_tests::process::{Running, Signal};
use pitlane_tests::sampler::Sampler;
use pitlane_tests::wait_to_see;
use serde_json::json;

const BOARD_FILE: &str = ".local/state/pitlane/board.json";

/// What a restart must keep of a session.
#[derive(Debug, PartialEq)]
struct Kept {
    name: String,
    id: String,
    number: u32,
    state: State,
    state_since: i64,
    reason: Option<String>,
    exit: Option<Exit>,
    is_unseen: bool,
    is_muted: bool,
    requests: Vec<Request>,
}

impl Kept {
    fn of(session: Session) -> Self {
        Self {
            name: session.name,
            id: session.id,
            number: session.number,
            state: session.state,
            state_since: session.state_since,
            reason: session.reason,
            exit: session.exit,
            is_unseen: session.is_unseen,
            is_muted: session.is_muted,
            requests: session.requests,
        }
    }
}

fn mute(lab: &Lab, sampler: &Sampler, pid: u32) {
    let id = sampler.wait_for_pid(pid).id;
    sampler.save_by_muting(&id, lab);
    assert!(sampler.wait_for_pid(pid).is_muted);
}

fn stop(mut sampler: Sampler, signal: Signal) {
    assert_eq!(sampler.end(signal), signal == Signal::TERM);
}

fn thinking(lab: &Lab, sampler: &Sampler, project: &str) -> Claude {
    let claude = lab.claude(project);
    sampler.wait_for_state(claude.pid, State::Idle);
    claude.begin_turn();
    sampler.wait_for_state(claude.pid, State::Thinking);
    claude
}

fn done(lab: &Lab, sampler: &Sampler, project: &str) -> Claude {
    let claude = thinking(lab, sampler, project);
    claude.end_turn(1000);
    sampler.wait_for_done(claude.pid);
    claude
}

fn crashed_in_a_call(lab: &Lab, sampler: &Sampler, project: &str) -> Claude {
    let claude = thinking(lab, sampler, project);
    claude.log.call("Bash", "a secret command", 1000);
    sampler.wait_for_state(claude.pid, State::Tool);
    claude.process.signal(Signal::KILL);
    let ended = sampler.wait_for_state(claude.pid, State::Ended);
    assert_eq!(ended.exit, Some(Exit::Crashed));
    claude
}

fn failed_and_dismissed(lab: &Lab, sampler: &Sampler, project: &str) -> Claude {
    let claude = thinking(lab, sampler, project);
    claude.log.fail();
    claude.set_status("idle");
    let failed = sampler.wait_for_state(claude.pid, State::Error);
    assert!(failed.is_unseen);
    sampler.command(json!({"type": "dismiss", "id": failed.id}));
    assert!(!sampler.wait_for_pid(claude.pid).is_unseen);
    claude
}

fn waiting(lab: &Lab, sampler: &Sampler, project: &str) -> Claude {
    let claude = thinking(lab, sampler, project);
    claude.ask_to_run("a secret command");
    wait_for_the_command(sampler, claude.pid);
    claude
}

#[track_caller]
fn wait_for_the_command(sampler: &Sampler, pid: u32) {
    sampler.wait_for_session("the request with its command", |session| {
        let summary = session
            .requests
            .first()
            .and_then(|request| request.summary.as_deref());
        session.pid == Some(pid) && summary == Some("a secret command")
    });
}

/// It has neither a registry entry nor a log.
fn waiting_by_hooks_alone(lab: &Lab, sampler: &Sampler, project: &str) -> Running {
    let process = lab.agent("claude", project);
    sampler.hook(json!({
        "hook_event_name": "UserPromptSubmit",
        "pid": process.pid(),
        "session_id": "hooked",
        "prompt": "a secret prompt",
    }));
    post_about_a_call(sampler, process.pid(), "PreToolUse");
    post_about_a_call(sampler, process.pid(), "PermissionRequest");
    wait_for_the_command(sampler, process.pid());
    process
}

fn post_about_a_call(sampler: &Sampler, pid: u32, event: &str) {
    let mut payload = json!({
        "hook_event_name": event,
        "pid": pid,
        "session_id": "hooked",
        "tool_name": "Bash",
        "tool_input": {"command": "a secret command"},
    });
    // Claude Code leaves the call's id out of a request.
    if event != "PermissionRequest" {
        payload["tool_use_id"] = json!("call_1");
    }
    sampler.hook(payload);
}

#[track_caller]
fn assert_no_secret_is_stored(lab: &Lab) {
    assert_ne!(lab.read(BOARD_FILE), "");
    let mut unread = vec![lab.path(STATE_FOLDER)];
    while let Some(path) = unread.pop() {
        if path.is_dir() {
            unread.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let content = lab.read(&path);
        assert!(!content.contains("secret"), "{path:?} holds {content}");
    }
}

fn check_that_the_board_is_kept(signal: Signal) {
    let lab = Lab::default();
    let sampler = lab.serve();
    let crashed = crashed_in_a_call(&lab, &sampler, "crashed");
    let finished = done(&lab, &sampler, "done");
    let dismissed = failed_and_dismissed(&lab, &sampler, "dismissed");
    let asking = waiting(&lab, &sampler, "asking");
    let hooked = waiting_by_hooks_alone(&lab, &sampler, "hooked");
    let muted = thinking(&lab, &sampler, "muted");
    mute(&lab, &sampler, muted.pid);

    let pids = [
        crashed.pid,
        finished.pid,
        dismissed.pid,
        asking.pid,
        hooked.pid(),
        muted.pid,
    ];
    let look = |sampler: &Sampler| pids.map(|pid| Kept::of(sampler.wait_for_pid(pid)));
    let mut expected = look(&sampler);
    let by_hooks = expected.iter_mut().find(|kept| kept.name == "hooked");
    by_hooks.unwrap().requests[0].summary = None;

    stop(sampler, signal);
    let sampler = lab.serve();
    wait_for_the_command(&sampler, asking.pid);
    assert_eq!(look(&sampler), expected);
    assert_eq!(sampler.board().sessions.len(), pids.len());

    // What a restarted sampler saves is as good as what the first one did.
    mute(&lab, &sampler, muted.pid);
    stop(sampler, signal);
    let sampler = lab.serve();
    wait_for_the_command(&sampler, asking.pid);
    assert_eq!(look(&sampler), expected);

    let newcomer = lab.claude("newcomer");
    let arrived = sampler.wait_for_pid(newcomer.pid);
    for kept in &expected {
        assert_ne!(arrived.id, kept.id);
        assert_ne!(arrived.number, kept.number);
    }
}

#[test]
fn ids_numbers_marks_and_requests_outlast_a_clean_stop() {
    check_that_the_board_is_kept(Signal::TERM);
}

#[test]
fn ids_numbers_marks_and_requests_outlast_a_kill() {
    check_that_the_board_is_kept(Signal::KILL);
}

#[test]
fn a_turn_that_ends_while_no_sampler_runs_is_done_and_a_death_is_a_crash() {
    for signal in [Signal::TERM, Signal::KILL] {
        let lab = Lab::default();
        let sampler = lab.serve();
        let dying = thinking(&lab, &sampler, "dying");
        let finishing = thinking(&lab, &sampler, "finishing");
        let bystander = lab.claude("bystander");
        mute(&lab, &sampler, bystander.pid);
        let before = [dying.pid, finishing.pid].map(|pid| sampler.wait_for_pid(pid));
        stop(sampler, signal);

        finishing.end_turn(1000);
        drop(dying);
        let sampler = lab.serve();
        let finished = sampler.wait_for_done(finishing.pid);
        let dead = sampler.wait_for_session("the crash", |session| {
            session.name == "dying" && session.exit == Some(Exit::Crashed)
        });
        assert!(dead.is_unseen, "{signal:?}");
        for (before, after) in before.into_iter().zip([dead, finished]) {
            assert_eq!(after.id, before.id, "{signal:?}");
            assert_eq!(after.number, before.number, "{signal:?}");
            assert_eq!(after.pid, before.pid, "{signal:?}");
        }
    }
}

#[test]
fn a_request_known_only_from_hooks_still_closes_when_its_call_ends() {
    for signal in [Signal::TERM, Signal::KILL] {
        let lab = Lab::default();
        let sampler = lab.serve();
        let hooked = waiting_by_hooks_alone(&lab, &sampler, "app");
        mute(&lab, &sampler, hooked.pid());
        stop(sampler, signal);

        let sampler = lab.serve();
        let asking = sampler.wait_for_state(hooked.pid(), State::NeedsYou);
        assert_eq!(asking.tool_summary, None);
        sampler.hook(json!({
            "hook_event_name": "PostToolUse",
            "pid": hooked.pid(),
            "session_id": "hooked",
            "tool_name": "Read",
            "tool_use_id": "another_call",
        }));
        assert_eq!(sampler.wait_for_pid(hooked.pid()).requests, asking.requests);

        post_about_a_call(&sampler, hooked.pid(), "PostToolUse");
        let answered = sampler.wait_for_state(hooked.pid(), State::Thinking);
        assert_eq!(answered.requests, []);
        assert_eq!(answered.id, asking.id);
    }
}

#[test]
fn no_file_in_the_state_folder_holds_a_command_or_a_prompt() {
    for signal in [Signal::TERM, Signal::KILL] {
        let lab = Lab::default();
        let sampler = lab.serve();
        let _crashed = crashed_in_a_call(&lab, &sampler, "crashed");
        let _asking = waiting(&lab, &sampler, "asking");
        let _hooked = waiting_by_hooks_alone(&lab, &sampler, "hooked");
        let dying = waiting(&lab, &sampler, "dying");
        dying.process.signal(Signal::KILL);
        let finished = done(&lab, &sampler, "done");
        sampler.wait_for_state(dying.pid, State::Ended);
        mute(&lab, &sampler, finished.pid);
        assert_eq!(sampler.get("/api/history").status, 200);
        assert_no_secret_is_stored(&lab);
        stop(sampler, signal);
        assert_no_secret_is_stored(&lab);
    }
}

#[test]
fn a_damaged_board_file_costs_only_the_marks() {
    let damages: [fn(&str) -> &str; 3] = [
        |_| "\0\u{1}rubbish",
        |whole| &whole[..whole.len() / 2],
        |_| "",
    ];
    for damage in damages {
        let lab = Lab::default();
        let sampler = lab.serve();
        let asking = waiting(&lab, &sampler, "asking");
        let finished = done(&lab, &sampler, "done");
        mute(&lab, &sampler, finished.pid);
        let token = sampler.token.clone();
        stop(sampler, Signal::TERM);
        lab.write(BOARD_FILE, damage(&lab.read(BOARD_FILE)));

        let sampler = lab.serve();
        assert_eq!(sampler.token, token);
        wait_for_the_command(&sampler, asking.pid);
        let unmarked = sampler.wait_for_state(finished.pid, State::Idle);
        assert!(!unmarked.is_muted && !unmarked.is_unseen, "{unmarked:#?}");
        assert_eq!(unmarked.context_tokens, Some(1000));
        assert_eq!(sampler.board().sessions.len(), 2);
        assert!(sampler.board().health.problems.is_empty());
        wait_to_see(200, || {
            sampler.get("/api/history").json()["total"]["tokens"]["output"].take()
        });

        mute(&lab, &sampler, finished.pid);
        stop(sampler, Signal::KILL);
        let is_kept = lab.serve().wait_for_pid(finished.pid).is_muted;
        assert!(is_kept, "marks are saved again");
    }
}

#[cfg(target_os = "linux")]
mod notifications {
    use pitlane_tests::desktop::{notifications_shown, start_x11, wait_for_notifications};

    use super::*;

    /// Leaves a session waiting, with its notification up and no sampler running.
    fn notify_and_stop(lab: &Lab, signal: Signal) -> Claude {
        let sampler = lab.serve();
        let claude = waiting(lab, &sampler, "app");
        wait_for_notifications(lab, 1);
        // The notice appears once the notification's id has been saved.
        sampler.wait_for_board("the notice", |board| board.notice.is_some());
        let bystander = lab.claude("bystander");
        mute(lab, &sampler, bystander.pid);
        stop(sampler, signal);
        assert_eq!(notifications_shown(lab), Some(1));
        assert_no_secret_is_stored(lab);
        claude
    }

    #[test]
    fn one_from_before_a_restart_is_withdrawn_when_its_prompt_is_answered() {
        for signal in [Signal::TERM, Signal::KILL] {
            let mut lab = Lab::default();
            let _desktop = start_x11(&mut lab);
            let claude = notify_and_stop(&lab, signal);

            let sampler = lab.serve();
            wait_for_the_command(&sampler, claude.pid);
            // The second is the test alert. One that was doubled would make three.
            sampler.flush_alerts();
            wait_for_notifications(&lab, 2);

            claude.set_status("busy");
            wait_for_notifications(&lab, 1);
        }
    }

    #[test]
    fn one_whose_prompt_was_answered_while_no_sampler_ran_is_withdrawn_at_the_start() {
        for signal in [Signal::TERM, Signal::KILL] {
            let mut lab = Lab::default();
            let _desktop = start_x11(&mut lab);
            let claude = notify_and_stop(&lab, signal);

            claude.set_status("busy");
            let _sampler = lab.serve();
            wait_for_notifications(&lab, 0);
        }
    }
}
