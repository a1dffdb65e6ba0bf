//! Push and Prometheus.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use pitlane_shared::State;
use pitlane_tests::lab::{Lab, fetched};
use pitlane_tests::{PATIENCE, wait_until};
use serde_json::{Value, json};

fn listener() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}/secret-topic", listener.local_addr().unwrap());
    (listener, url)
}

/// Answers the next request, and returns its head and body.
fn answer(listener: &TcpListener, status: &str) -> (String, String) {
    let (connection, _) = wait_until("a push", || listener.accept());
    connection
        .set_nonblocking(false)
        .and_then(|()| connection.set_read_timeout(Some(PATIENCE)))
        .unwrap();
    let (mut reader, mut head, mut body) =
        (BufReader::new(&connection), String::new(), String::new());
    while reader.read_line(&mut head).unwrap() > 2 {}
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())
        .unwrap();
    reader.take(length).read_to_string(&mut body).unwrap();
    write!(
        &connection,
        "HTTP/1.1 {status}\r\ncontent-length: 0\r\n\r\n"
    )
    .unwrap();
    (head, body)
}

#[test]
fn a_webhook_is_retried_and_its_secrets_stay_out_of_the_log() {
    let (lab, (listener, url)) = (Lab::default(), listener());
    lab.configure(format!(
        "push: {{webhook_url: '{url}', webhook_token: secret-token}}"
    ));
    let (claude, sampler) = (lab.claude("app"), lab.serve());
    claude.begin_turn();
    sampler.wait_for_state(claude.pid, State::Thinking);
    claude.ask_to_run("a secret command");

    let refused = answer(&listener, "429 Too Many Requests\r\nretry-after: 0");
    let (head, body) = answer(&listener, "200 OK");
    assert!(
        head.contains("Bearer secret-token") && body == refused.1 && !body.contains("secret"),
        "{head}{body}"
    );
    assert_eq!(
        serde_json::from_str::<Value>(&body).unwrap()["title"],
        "app needs you"
    );
    let log = lab.read(".local/state/pitlane/pitlane.log");
    assert!(log.contains("429") && !log.contains("secret"), "{log}");
}

#[test]
fn a_push_is_given_up_after_three_retries_or_when_asked_to_wait_too_long() {
    for (retry_after, attempts) in [(0, 4), (15 * 60 + 1, 1)] {
        let (lab, (listener, url)) = (Lab::default(), listener());
        lab.configure(format!("push: {{webhook_url: '{url}'}}"));
        let sampler = lab.serve();
        sampler.command(json!({"type": "test_alert"}));
        (0..attempts).for_each(|_| {
            _ = answer(
                &listener,
                &format!("503 Busy\r\nretry-after: {retry_after}"),
            )
        });
        let log = || lab.read(".local/state/pitlane/pitlane.log");
        pitlane_tests::wait_for("the last attempt", || log().contains("giving up"));
        assert_eq!(log().matches("a push to Webhook failed").count(), attempts);
    }
}

#[test]
fn with_a_delay_only_what_is_still_unanswered_is_pushed() {
    let (lab, (listener, url)) = (Lab::default(), listener());
    lab.configure(format!("push: {{webhook_url: '{url}', after: 3s}}"));
    let (answered, ignored, sampler) = (lab.claude("answered"), lab.claude("ignored"), lab.serve());
    answered.ask_to_run("ls");
    sampler.wait_for_state(answered.pid, State::NeedsYou);
    answered.begin_turn();
    ignored.ask_to_run("ls");
    assert_eq!(
        serde_json::from_str::<Value>(&answer(&listener, "200 OK").1).unwrap()["title"],
        "ignored needs you"
    );
}

#[test]
fn ntfy_gets_a_title_and_a_body() {
    let (lab, (listener, url)) = (Lab::default(), listener());
    lab.configure(format!(
        "push: {{ntfy_url: '{url}', webhook_token: not-for-ntfy}}"
    ));
    let sampler = lab.serve();
    sampler.command(json!({"type": "test_alert"}));
    let (head, body) = answer(&listener, "200 OK");
    assert!(
        head.starts_with("POST /secret-topic?title=")
            && !body.is_empty()
            && !head.contains("Bearer"),
        "{head}"
    );
}

#[test]
fn the_metrics_count_sessions_and_pass_promtool() {
    let lab = Lab::default();
    let (claude, sampler) = (lab.claude("app"), lab.serve());
    sampler.wait_for_state(claude.pid, State::Idle);
    let metrics = sampler.get("/metrics").text();
    assert!(
        metrics.contains("pitlane_sessions{agent=\"claude\",state=\"idle\"} 1"),
        "{metrics}"
    );
    let file = std::fs::File::open(lab.write("metrics", metrics)).unwrap();
    lab.run(
        lab.command(fetched("promtool"))
            .args(["check", "metrics"])
            .stdin(file),
    )
    .succeeded();
}
