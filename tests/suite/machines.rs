//! Several samplers on one board, through a real NATS server.

use pitlane_shared::State;
use pitlane_tests::broker::{Broker, PASSWORD};
use pitlane_tests::lab::Lab;
use pitlane_tests::sampler::Sampler;
use pitlane_tests::wait_to_see;
use serde_json::json;

fn cars(sampler: &Sampler) -> Vec<String> {
    let living = sampler
        .board()
        .sessions
        .into_iter()
        .filter(|session| session.state != State::Ended);
    let mut cars: Vec<String> = living
        .map(|session| {
            let state = if session.is_unreachable {
                "Unreachable".into()
            } else {
                format!("{:?}", session.state)
            };
            format!("{} {} {state}", session.host, session.name)
        })
        .collect();
    cars.sort();
    cars
}

#[test]
fn a_late_joiner_sees_all_and_a_killed_sampler_is_unreachable() {
    let broker = Broker::start();
    let labs = [(); 3].map(|()| Lab::default());
    let api = labs[0].claude("api");
    let web = labs[1].claude("web");
    let one = broker.serve(&labs[0], "one", PASSWORD);
    let two = broker.serve(&labs[1], "two", PASSWORD);
    web.begin_turn();
    wait_to_see(["one api Idle", "two web Thinking"], || cars(&one));
    let late = broker.serve(&labs[2], "late", PASSWORD);
    wait_to_see(["one api Idle", "two web Thinking"], || cars(&late));

    api.begin_turn();
    api.ask_to_run("a secret command");
    let asking = late.wait_for_session("the question", |session| session.state == State::NeedsYou);
    late.wait_for_notice("its alert", |notice| notice.title.contains("api"));
    assert!(
        !late.get("/api/state").text().contains("secret"),
        "commands stay on their machine"
    );
    assert!(
        late.command(json!({"type": "focus", "id": asking.id}))
            .to_string()
            .contains("ssh")
    );

    drop(two);
    wait_to_see(["one api NeedsYou", "two web Unreachable"], || cars(&late));
    let _again = broker.serve(&labs[1], "two", PASSWORD);
    wait_to_see(["one api NeedsYou", "two web Thinking"], || cars(&late));
}

#[test]
fn boards_agree_again_after_the_broker_is_killed() {
    let broker = Broker::start();
    let labs = [(); 3].map(|()| Lab::default());
    let leaving = labs[0].claude("leaving");
    let staying = labs[1].claude("staying");
    let samplers =
        [0, 1, 2].map(|number| broker.serve(&labs[number], &format!("h{number}"), PASSWORD));
    wait_to_see(["h0 leaving Idle", "h1 staying Idle"], || {
        cars(&samplers[2])
    });

    let port = broker.port.clone();
    drop(broker);
    samplers[1].wait_for_problem("NATS");
    leaving.leave();
    staying.begin_turn();
    samplers[1].wait_for_state(staying.pid, State::Thinking);

    let _broker = Broker::on_port(&port);
    for sampler in &samplers {
        wait_to_see(["h1 staying Thinking"], || cars(sampler));
        sampler.wait_for_no_problem();
    }
}

#[test]
fn wrong_credentials_are_reported_and_local_sessions_still_show() {
    let broker = Broker::start();
    let lab = Lab::default();
    let claude = lab.claude("app");
    let sampler = broker.serve(&lab, "one", "not-the-password");
    sampler.wait_for_problem("authorization");
    sampler.wait_for_state(claude.pid, State::Idle);
    assert!(!lab.read_state("pitlane.log").contains("not-the-password"));
}

#[test]
fn namesakes_and_malformed_messages_are_reported() {
    let broker = Broker::start();
    let labs = [(); 2].map(|()| Lab::default());
    let samplers = labs
        .each_ref()
        .map(|lab| broker.serve(lab, "twin", PASSWORD));
    samplers[0].wait_for_problem("Two hosts are called twin");
    let mut publisher = broker.publisher();
    publisher.publish("pitlane.odd.1.beat", "not JSON");
    publisher.publish(
        "pitlane.odd.2.beat",
        r#"{"v":2,"host":"odd","run":1,"now":1,"ids":[]}"#,
    );
    samplers[0].wait_for_problem("Skipped 2 messages");
}

#[test]
fn a_host_joins_only_publishes_and_leaves_as_its_settings_change() {
    let broker = Broker::start();
    let [here, there] = [(); 2].map(|()| Lab::default());
    let _agents = (here.claude("api"), there.claude("web"));
    let joined = format!(
        "nats:\n  url: nats://127.0.0.1:{}\n  user: pitlane\n  password: {PASSWORD}\n",
        broker.port
    );
    let other = broker.serve(&there, "there", PASSWORD);
    let sampler = here.launch(&mut here.pitlane(&["serve", "--port", "0", "--name", "here"]));
    here.configure(format!("{joined}  publish_only: true"));
    wait_to_see(["here api Idle", "there web Idle"], || cars(&other));
    assert_eq!(cars(&sampler), ["here api Idle"]);

    here.configure(joined);
    wait_to_see(["here api Idle", "there web Idle"], || cars(&sampler));
    here.configure("");
    wait_to_see(["here api Idle"], || cars(&sampler));
    assert_eq!(sampler.board().health.problems, [""; 0]);
    wait_to_see(["here api Unreachable", "there web Idle"], || cars(&other));
}
