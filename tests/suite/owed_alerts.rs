//! An alert is owed until it has been delivered or its cause has gone.

use pitlane_shared::{Notice, State};
use pitlane_tests::broker::{Broker, PASSWORD};
use pitlane_tests::browser::Browser;
use pitlane_tests::lab::Lab;
use pitlane_tests::phone::Phone;
use pitlane_tests::process::{Running, Signal};
use pitlane_tests::sampler::Sampler;
use pitlane_tests::{wait_for, wait_to_see, wait_until};
use serde_json::json;

fn lab_with_phone(notify: &str, push: &str) -> (Lab, Phone) {
    let lab = Lab::default();
    let phone = Phone::start();
    lab.configure(format!(
        "notify: {{threshold_ms: 0, {notify}}}\npush: {{webhook_url: '{}', {push}}}",
        phone.url
    ));
    (lab, phone)
}

fn wait_for_notices(sampler: &Sampler, count: usize) -> Vec<Notice> {
    let board = sampler.wait_for_board("the notices", |board| board.notices.len() == count);
    board.notices
}

fn wait_for_no_push_to_be_owed(sampler: &Sampler) {
    wait_for("the push to be noted", || {
        let metrics = sampler.get("/metrics").text();
        metrics.contains("{queue=\"push\"} 0")
    });
}

fn snooze(sampler: &Sampler, minutes: u32) {
    sampler.command(json!({"type": "snooze", "minutes": minutes}));
}

#[test]
fn a_wait_that_began_while_no_sampler_ran_alerts_once_through_any_restarts() {
    let (lab, phone) = lab_with_phone("", "");
    let [first, second, last] = ["first", "second", "last"].map(|name| lab.claude(name));
    first.ask_to_run("ls");
    let mut sampler = lab.serve();
    phone.wait_for_titles(&["first needs you"]);
    wait_for_no_push_to_be_owed(&sampler);
    let before = wait_for_notices(&sampler, 1);
    sampler.end(Signal::TERM);

    second.ask_to_run("ls");
    let sampler = lab.serve();
    assert_eq!(wait_for_notices(&sampler, 2)[..1], before);
    last.ask_to_run("ls");
    phone.wait_for_titles(&["first needs you", "second needs you", "last needs you"]);
}

#[test]
fn a_delayed_push_outlasts_a_restart() {
    let (lab, phone) = lab_with_phone("", "after: 4s");
    let claude = lab.claude("app");
    let mut sampler = lab.serve();
    claude.ask_to_run("ls");
    wait_for_notices(&sampler, 1);
    sampler.end(Signal::TERM);
    assert_eq!(phone.titles(), [""; 0]);
    let _sampler = lab.serve();
    phone.wait_for_titles(&["app needs you"]);
}

#[test]
fn a_snooze_delays_what_still_stands_at_its_end_and_a_one_shot_run_s_result() {
    let (lab, phone) = lab_with_phone("", "");
    let [answered, asking, one_shot] = ["answered", "asking", "once"].map(|name| lab.claude(name));
    let mut sampler = lab.serve();
    snooze(&sampler, 30);
    for claude in [&answered, &asking] {
        claude.ask_to_run("ls");
        sampler.wait_for_state(claude.pid, State::NeedsYou);
    }
    answered.begin_turn();
    one_shot.begin_turn();
    sampler.wait_for_state(one_shot.pid, State::Thinking);
    one_shot.end_turn(1000);
    one_shot.leave();
    let board = sampler.wait_for_board("the run to end", |board| {
        board.sessions.iter().any(|session| session.exit.is_some())
    });
    assert_eq!(board.notices, []);
    assert_eq!(phone.titles(), [""; 0]);
    sampler.end(Signal::TERM);

    let sampler = lab.serve();
    sampler.wait_for_state(asking.pid, State::NeedsYou);
    snooze(&sampler, 0);
    // They come together, and only one has a terminal to be checked first.
    wait_to_see(["asking needs you", "once is done"].as_slice(), || {
        let mut titles = phone.titles();
        titles.sort();
        titles
    });
}

#[test]
fn a_wait_gets_one_reminder() {
    let (lab, phone) = lab_with_phone("remind_after: 1s", "");
    let [first, second] = ["first", "second"].map(|name| lab.claude(name));
    let sampler = lab.serve();
    first.ask_to_run("ls");
    let mut expected = vec!["first needs you", "first still needs you"];
    phone.wait_for_titles(&expected);
    assert_eq!(phone.pushes()[1].body["topic"], "reminder");
    let notices = wait_for_notices(&sampler, 1);
    assert_eq!(notices[0].topic.as_deref(), Some("reminder"));

    second.ask_to_run("ls");
    expected.extend(["second needs you", "second still needs you"]);
    phone.wait_for_titles(&expected);
}

#[test]
fn another_host_s_wait_alerts_when_it_is_first_heard_of_unless_it_is_muted_there_or_a_tool_s() {
    let broker = Broker::start();
    let there = Lab::default();
    let (here, phone) = lab_with_phone("", "");
    let remote = broker.serve(&there, "box", PASSWORD);
    let [muted, asking] = ["muted", "asking"].map(|name| there.claude(name));
    let id = remote.wait_for_state(muted.pid, State::Idle).id;
    remote.mute(&id);
    muted.ask_to_run("ls");

    // A lead that runs another agent with no terminal.
    let script = "(cd ../tool && exec setsid claude <&3) & echo $! > ../tool.pid; exec claude";
    there.folder("tool");
    let mut shell = there.command("sh");
    shell.args(["-c", &format!("exec 3<&0; {script}")]);
    let lead = Running::start(
        shell
            .current_dir(there.folder("lead"))
            .stdin(std::process::Stdio::piped()),
    );
    let tool_pid = wait_until("the tool", || there.read("tool.pid").trim().parse());
    there.transcript("lead").register(lead.pid(), "idle");
    remote.wait_for_state(lead.pid(), State::Idle);
    there.transcript("tool").register(tool_pid, "waiting");
    assert!(remote.wait_for_state(tool_pid, State::NeedsYou).is_delegate);
    asking.ask_to_run("ls");

    let mut sampler = broker.serve(&here, "here", PASSWORD);
    for pid in [muted.pid, tool_pid, asking.pid] {
        sampler.wait_for_state(pid, State::NeedsYou);
    }
    phone.wait_for_titles(&["asking on box needs you"]);
    wait_for_no_push_to_be_owed(&sampler);
    sampler.end(Signal::TERM);

    asking.begin_turn();
    remote.wait_for_state(asking.pid, State::Thinking);
    asking.end_turn(1000);
    remote.wait_for_state(asking.pid, State::Idle);
    let _sampler = broker.serve(&here, "here", PASSWORD);
    phone.wait_for_titles(&["asking on box needs you", "asking on box is done"]);
}

/// Counts the notes that are played, and lists the notifications that are open.
const SPIES: &str = "window.notes = 0; window.open = new Map();
    { const start = OscillatorNode.prototype.start;
      OscillatorNode.prototype.start = function (at) { notes++; start.call(this, at) } }
    document.hasFocus = () => false; localStorage['pitlane.notify'] = 'on'; window.shown = 0;
    window.Notification = class { static permission = 'granted';
      constructor(title, { tag }) { this.tag = tag; shown += !open.has(tag); open.set(tag, title) }
      close() { open.delete(this.tag) } }";

fn wait_for_open_notifications(browser: &mut Browser, titles: &[&str]) {
    wait_to_see(json!(titles), || browser.run("[...open.values()]"));
}

#[test]
fn the_page_voices_what_the_sampler_tells_and_catches_up_after_a_cut() {
    let (lab, _phone) = lab_with_phone("", "");
    let [asking, finishing, late] = ["asking", "finishing", "late"].map(|name| lab.claude(name));
    let mut sampler = lab.serve();
    let mut browser = Browser::on(&lab, &sampler);
    browser.run(SPIES);
    browser.press("s");
    browser.wait_for("notes == 3");

    snooze(&sampler, 30);
    finishing.begin_turn();
    sampler.wait_for_state(finishing.pid, State::Thinking);
    asking.ask_to_run("ls");
    browser.wait_for("document.title.includes('1')");
    assert_eq!(browser.run("[notes, shown]"), json!([3, 0]));
    snooze(&sampler, 0);
    browser.wait_for("notes == 5");

    finishing.end_turn(1000);
    wait_for_open_notifications(&mut browser, &["asking needs you", "finishing is done"]);
    asking.begin_turn();
    wait_for_open_notifications(&mut browser, &["finishing is done"]);

    let port = sampler.port().to_owned();
    sampler.end(Signal::TERM);
    late.ask_to_run("ls");
    let _sampler = lab.serve_on(&port);
    wait_for_open_notifications(&mut browser, &["finishing is done", "late needs you"]);
    assert_eq!(browser.run("shown"), 3);
}
