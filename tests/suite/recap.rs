//! What stays for the user's return, and what clears it.

use pitlane_shared::{Session, State};
use pitlane_tests::lab::{Lab, built};
use pitlane_tests::process::{Running, Signal, send_signal};
use pitlane_tests::sampler::Sampler;
#[cfg(unix)]
use pitlane_tests::tmux::Tmux;
use pitlane_tests::{wait_to_see, wait_until};
use serde_json::json;

fn post(sampler: &Sampler, kind: &str, id: &str) -> u16 {
    sampler
        .post("/api/command", json!({"type": kind, "id": id}).to_string())
        .status
}

#[test]
fn finished_work_outlasts_its_agent_and_a_restart_until_it_is_dismissed() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    let sampler = lab.serve();
    claude.begin_turn();
    sampler.wait_for_state(claude.pid, State::Thinking);
    claude.end_turn(1000);
    let id = sampler.wait_for_session("done", Session::is_done).id;
    claude.leave();
    let ended = sampler.wait_for_session("its end", |session| session.exit.is_some());
    assert!(ended.is_unseen);
    assert_eq!(ended.last_reply.as_deref(), Some("a secret reply"));
    sampler.wait_for_sleep();

    assert_eq!(
        [
            post(&sampler, "dismiss", &id),
            post(&sampler, "dismiss", &id)
        ],
        [200; 2]
    );
    assert_eq!(sampler.board().sessions, []);
    assert_eq!(
        [
            post(&sampler, "restore", &id),
            post(&sampler, "restore", &id)
        ],
        [200, 409]
    );
    assert_eq!(sampler.board().sessions, [ended]);

    drop(sampler);
    let sampler = lab.serve();
    assert!(
        sampler
            .wait_for_session("it to be back", |session| session.id == id)
            .is_unseen
    );
    assert!(
        sampler
            .detail(&id)
            .resume_command
            .unwrap()
            .contains("claude --resume")
    );
    post(&sampler, "dismiss", &id);
    drop(sampler);
    assert_eq!(lab.serve().board().sessions, []);
}

#[cfg(unix)]
#[test]
fn a_job_shows_with_its_port_and_is_mentioned_for_as_long_as_it_outlives_its_agent() {
    let lab = Lab::default();
    let mut claude = lab.claude("app");
    let sampler = lab.serve();
    let port_in = |file: &str| wait_until("a port", || lab.read(file).parse::<u16>());
    let mut by_hand = lab.command(built("stand-in"));
    claude.begin_turn();
    let id = sampler.wait_for_state(claude.pid, State::Thinking).id;
    let _users_own = Running::start(
        by_hand
            .args(["listen", "own"])
            .current_dir(lab.folder("app")),
    );
    claude.process.tell(&format!(
        "run {} listen port &",
        built("stand-in").display()
    ));
    let port = port_in("app/port");
    port_in("app/own");
    claude.end_turn(1000);
    sampler.wait_for_session("done", Session::is_done);
    let job = wait_until("the job", || sampler.detail(&id).jobs.pop().ok_or("none"));
    assert_eq!(job.command.as_deref(), Some("stand-in listen port"));
    assert_eq!(job.ports, vec![port]);

    post(&sampler, "dismiss", &id);
    claude.leave();
    let left =
        sampler.wait_for_session("the mention", |session| !session.ports_left_open.is_empty());
    assert_eq!(left.ports_left_open, [port]);
    send_signal(job.pid, Signal::KILL);
    wait_to_see(0, || sampler.board().sessions.len());
}

#[cfg(target_os = "linux")]
#[test]
fn going_to_a_finished_session_s_pane_by_hand_clears_its_mark() {
    let lab = Lab::default();
    let tmux = Tmux::start(&lab, "tmux");
    let claude = lab.stand_in("claude").display().to_string();
    tmux.open(&["new-session"], "other", &["cat"]);
    let agents = ["visited", "passed-over"].map(|project| {
        let (pane, pid) = tmux.open(&["new-window"], project, &[&claude]);
        let log = lab.transcript(project);
        log.begin_turn(pid);
        (pane, pid, log)
    });
    let mut user = tmux.attach("");
    wait_to_see(1, || tmux.run(&["list-clients"]).lines().count());
    let sampler = lab.serve();
    for (_, pid, log) in &agents {
        sampler.wait_for_state(*pid, State::Thinking);
        log.end_turn(*pid, 1000);
        sampler.wait_for_done(*pid);
    }

    let (visited_pane, ..) = &agents[0];
    tmux.run(&["select-window", "-t", visited_pane]);
    wait_to_see(["passed-over"], || {
        user.tell("");
        sampler.done_names()
    });
}
