//! The history and today's total while work goes on, and logs are therefore read in seldom.

use pitlane_shared::{History, State, Tally};
use pitlane_tests::claude::{Claude, Transcript};
use pitlane_tests::lab::{Lab, append};
use pitlane_tests::sampler::Sampler;
use pitlane_tests::socket::Mirror;
use pitlane_tests::wait_until;

use crate::history::STORE;

/// A sampler with a client, and a session whose turn does not end. Its one call is stored.
fn endless_work(lab: &Lab) -> (Claude, Sampler, Mirror) {
    let claude = lab.claude("app");
    claude.begin_turn();
    claude.log.call("Bash", "ls", 1000);
    claude.log.result();
    let sampler = lab.serve();
    sampler.wait_for_state(claude.pid, State::Thinking);
    let mut mirror = Mirror::of(&sampler);
    today_once_it_has(&mut mirror, 100);
    (claude, sampler, mirror)
}

fn stored_calls(lab: &Lab) -> i64 {
    const COUNT: &str = "SELECT count(*) FROM calls WHERE is_counted";
    let store = rusqlite::Connection::open(lab.path(STORE)).unwrap();
    let count = store.query_row(COUNT, [], |row| row.get(0));
    count.unwrap()
}

fn wait_for_stored_calls(lab: &Lab, count: i64) {
    wait_until("the calls are stored", || match stored_calls(lab) {
        stored if stored == count => Ok(()),
        stored => Err(stored),
    });
}

fn today_once_it_has(mirror: &mut Mirror, output_tokens: u64) -> Tally {
    let has_them = |today: &Tally| today.tokens.output >= output_tokens;
    mirror.follow_until("the calls", |board| {
        board.today.as_ref().is_some_and(has_them)
    });
    mirror.board.today.clone().unwrap()
}

fn report(sampler: &Sampler) -> History {
    serde_json::from_slice(&sampler.get("/api/history").body).unwrap()
}

fn output_of(report: &History, log: &Transcript) -> u64 {
    let mut sessions = report.sessions.iter();
    let session = sessions.find(|session| session.session_id == log.id);
    session.unwrap().output_tokens
}

#[test]
fn today_s_total_follows_with_no_further_call_stored_and_agrees_with_the_report() {
    let lab = Lab::default();
    let (claude, sampler, mut mirror) = endless_work(&lab);
    claude.log.call("Bash", "ls", 1000);
    sampler.wait_for_state(claude.pid, State::Tool);
    // The state stays the same through this one.
    claude.log.call("Bash", "pwd", 2000);

    let live = today_once_it_has(&mut mirror, 300);
    assert_eq!(stored_calls(&lab), 1);
    let figures = |total: &Tally| (total.turns, total.tokens, total.cost());
    assert_eq!(figures(&live), figures(&report(&sampler).total));
    assert!(live.working_ms > 0);
    assert_eq!(stored_calls(&lab), 3);
}

#[test]
fn a_log_that_its_session_has_left_for_another_is_read_at_once() {
    let lab = Lab::default();
    let (_claude, sampler, _mirror) = endless_work(&lab);
    let other = lab.claude("other");
    other.begin_turn();
    sampler.wait_for_state(other.pid, State::Thinking);
    other.end_turn(1000);
    sampler.wait_for_state(other.pid, State::Idle);

    // As on `/clear`.
    lab.transcript("other").begin_turn(other.pid);
    wait_for_stored_calls(&lab, 2);
}

#[test]
fn a_fork_that_ends_first_does_not_take_its_parent_s_calls() {
    let lab = Lab::default();
    let (parent, sampler, mut mirror) = endless_work(&lab);
    parent.log.call("Bash", "ls", 1000);
    today_once_it_has(&mut mirror, 200);

    let fork = lab.claude("app");
    let quoted = |log: &Transcript| format!("\"{}\"", log.id);
    let lines = lab.read(&parent.log.path);
    let copies = lines.replace(&quoted(&parent.log), &quoted(&fork.log));
    append(&fork.log.path, copies);
    fork.log.write(parent.log.result_record(""));
    fork.begin_turn();
    sampler.wait_for_state(fork.pid, State::Thinking);
    fork.end_turn(2000);
    sampler.wait_for_state(fork.pid, State::Idle);
    let Claude { process, log, .. } = fork;
    drop(process);
    wait_for_stored_calls(&lab, 3);

    assert_eq!(today_once_it_has(&mut mirror, 300).tokens.output, 300);
    let report = report(&sampler);
    assert_eq!(output_of(&report, &parent.log), 200);
    assert_eq!(output_of(&report, &log), 100);
}

#[test]
fn a_report_waits_for_all_that_a_large_live_log_has_gained() {
    let lab = Lab::default();
    let (claude, sampler, _mirror) = endless_work(&lab);
    let output = "x".repeat(1 << 20);
    for _ in 0..80 {
        claude.log.call("Bash", "cat", 1000);
        claude.log.write(claude.log.result_record(&output));
    }
    assert_eq!(report(&sampler).total.tokens.output, 8100);
}
