//! Alerts that cannot be delivered.

use std::net::TcpListener;

use pitlane_tests::lab::Lab;
use pitlane_tests::wait_for;
use serde_json::json;

fn wait_for_the_log(lab: &Lab, words: &str) {
    wait_for(words, || {
        lab.read(".local/state/pitlane/pitlane.log").contains(words)
    });
}

fn ask_for_approval(sampler: &pitlane_tests::sampler::Sampler, sessions: u32) {
    for number in 0..sessions {
        assert_eq!(
            sampler.hook(json!({"event": "PermissionRequest", "session_id": format!("s{number}")})),
            "needs_you"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn alerts_behind_a_hung_notifier_are_dropped_and_the_board_goes_on() {
    let mut lab = Lab::default();
    let _bus = std::os::unix::net::UnixListener::bind(lab.path("bus")).unwrap();
    lab.set(
        "DBUS_SESSION_BUS_ADDRESS",
        format!("unix:path={}", lab.path("bus").display()),
    );
    let sampler = lab.serve();
    ask_for_approval(&sampler, 200);
    wait_for_the_log(&lab, "an alert was dropped: 128 are waiting");
    wait_for_the_log(&lab, "the notification service gave no answer in time");
    assert_eq!(sampler.board().sessions.len(), 200);
}

#[test]
fn pushes_behind_a_hung_server_are_dropped() {
    let (lab, hung) = (Lab::default(), TcpListener::bind("127.0.0.1:0").unwrap());
    lab.configure(format!(
        "push: {{webhook_url: 'http://{}'}}",
        hung.local_addr().unwrap()
    ));
    let sampler = lab.serve();
    ask_for_approval(&sampler, 400);
    for words in [
        "a push was dropped: too many",
        "it gave no answer; it will be tried again",
        "a push was dropped: 64",
    ] {
        wait_for_the_log(&lab, words);
    }
}

#[test]
fn a_broker_that_never_answers_is_reported() {
    let (lab, hung) = (Lab::default(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("nats://{}", hung.local_addr().unwrap());
    let sampler = lab.launch(&mut lab.pitlane(&["serve", "--port", "0", "--nats", &url]));
    sampler.wait_for_board("the complaint", |board| {
        board.health.problems.concat().contains("timed out")
    });
}

#[test]
fn an_extension_drops_events_that_come_faster_than_they_can_be_sent() {
    let mut lab = Lab::default();
    lab.script("hook", "cat >> ~/events; echo >> ~/events");
    let flood = "for (let n = 0; n < 100; n++) report('pi', 'Stop', {});
        const idle = setInterval(() => waiting.length || clearInterval(idle), 5);";
    let source = include_str!("../../../sampler/agents/src/hooks/report.js")
        .replace("{program}", "./bin/hook");
    lab.set("PATH", std::env::var("PATH").unwrap());
    lab.run(
        lab.command("node")
            .arg(lab.write("flood.mjs", source + flood)),
    )
    .succeeded();
    assert_eq!(lab.read("events").lines().count(), 64);
}
