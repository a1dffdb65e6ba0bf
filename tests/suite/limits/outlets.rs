//! Alerts that cannot be delivered.

use std::net::TcpListener;

use pitlane_tests::lab::Lab;
use pitlane_tests::phone::Phone;
use pitlane_tests::sampler::Sampler;
use pitlane_tests::{wait_for, wait_to_see};
use serde_json::json;

fn wait_for_the_log(lab: &Lab, words: &str) {
    wait_for(words, || lab.read_state("pitlane.log").contains(words));
}

fn ask_for_approval(sampler: &Sampler, sessions: u32) {
    for number in 0..sessions {
        assert_eq!(
            sampler.hook(json!({"event": "PermissionRequest", "session_id": format!("s{number}")})),
            "needs_you"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn behind_a_hung_notifier_every_alert_still_reaches_the_board() {
    let mut lab = Lab::default();
    let _bus = std::os::unix::net::UnixListener::bind(lab.path("bus")).unwrap();
    lab.set("WAYLAND_DISPLAY", "wayland-9");
    lab.set(
        "DBUS_SESSION_BUS_ADDRESS",
        format!("unix:path={}", lab.path("bus").display()),
    );
    let sampler = lab.serve();
    ask_for_approval(&sampler, 200);
    sampler.wait_for_board("every alert, and the problem", |board| {
        let problems = board.health.problems.concat();
        board.notices.len() == 200 && problems.contains("the notification service gave no answer")
    });
}

#[test]
fn a_hung_push_target_holds_up_no_other() {
    let lab = Lab::default();
    let hung = TcpListener::bind("127.0.0.1:0").unwrap();
    let phone = Phone::start();
    lab.configure(format!(
        "push: {{ntfy_url: 'http://{}', webhook_url: '{}'}}",
        hung.local_addr().unwrap(),
        phone.url
    ));
    let sampler = lab.serve();
    ask_for_approval(&sampler, 400);
    wait_to_see(400, || phone.titles().len());
    wait_for_the_log(&lab, "a push to ntfy failed: it gave no answer");
}

#[test]
fn a_broker_that_never_answers_is_reported() {
    let lab = Lab::default();
    let hung = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("nats://{}", hung.local_addr().unwrap());
    let sampler = lab.launch(&mut lab.pitlane(&["serve", "--port", "0", "--nats", &url]));
    sampler.wait_for_problem("timed out");
}

#[cfg(unix)]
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
