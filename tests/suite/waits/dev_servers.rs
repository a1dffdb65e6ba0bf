//! Processes that look like the command asked about do not end its wait.

use std::fs;

use pitlane_shared::State;
use pitlane_tests::wait_for;

use super::hooked::{Dialect, Hooked};

/// It takes half a second, or once `approved` exists, for as long as that does.
const BUILD: &str = "sh build.sh";

/// The dev server even runs the very command that is asked about.
fn check_that_only_the_agent_s_own_command_ends_its_wait(dialect: Dialect) {
    let mut agent = Hooked::start(dialect);
    let script = "sleep 0.5; echo >> builds; while [ -e approved ]; do sleep 0.2; done";
    agent.lab.write("app/build.sh", script);
    let serving = agent.lab.write("app/serving", "");
    agent
        .process
        .tell(&format!("run while [ -e serving ]; do {BUILD}; done"));
    let builds = || agent.lab.read("app/builds").lines().count();
    wait_for("the dev server to run", || builds() >= 3);

    agent.prompt();
    agent.start_and_ask(&agent.command("call_1", BUILD));
    let request = agent.wait_for_approval(BUILD);
    let builds_before = builds();
    agent
        .sampler
        .wait_for_board("five seconds of builds", |board| {
            assert_eq!(board.sessions[0].requests, std::slice::from_ref(&request));
            assert_eq!(board.sessions[0].state, State::NeedsYou);
            builds() >= builds_before + 10
        });

    fs::remove_file(serving).unwrap();
    agent.process.tell("run touch approved");
    agent.process.tell(&format!("run {BUILD}"));
    assert_eq!(agent.wait_for_state(State::Tool).requests, []);
}

#[test]
fn another_call_s_process_is_not_taken_for_the_command_asked_about() {
    let mut codex = Hooked::start(Dialect::Codex);
    let script = "sleep 0.5; echo >> builds";
    codex.lab.write("app/build.sh", script);
    let building = codex.lab.write("app/building", "");
    let many_builds = format!("while [ -e building ]; do {BUILD}; done");
    codex.prompt();
    codex.start_and_ask(&codex.command("call_1", BUILD));
    let request = codex.wait_for_approval(BUILD);

    codex.start_call(&codex.command("call_2", &many_builds));
    codex.process.tell(&format!("run {many_builds}"));
    codex.sampler.wait_for_board("six builds", |board| {
        assert_eq!(board.sessions[0].requests, std::slice::from_ref(&request));
        codex.lab.read("app/builds").lines().count() >= 6
    });
    fs::remove_file(building).unwrap();
}

#[test]
fn codex_still_waits_while_an_older_child_starts_processes() {
    check_that_only_the_agent_s_own_command_ends_its_wait(Dialect::Codex);
}

#[test]
fn gemini_still_waits_while_an_older_child_starts_processes() {
    check_that_only_the_agent_s_own_command_ends_its_wait(Dialect::Gemini);
}
