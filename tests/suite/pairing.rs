//! Codes, keys and the ways that they may travel.

use pitlane_shared::State;
use pitlane_tests::claude::user;
use pitlane_tests::device::Device;
use pitlane_tests::lab::Lab;
use pitlane_tests::socket::Socket;
use pitlane_tests::{PATIENCE, wait_for_value, wait_to_see};
use serde_json::json;

#[cfg(unix)]
#[test]
fn revoking_a_device_closes_its_connection_and_revokes_those_that_it_paired() {
    let lab = Lab::default();
    let sampler = lab.serve();
    assert_eq!(sampler.post("/api/invitation", "").status, 403);
    let laptop = lab.pair(&sampler, "laptop", &[]);
    let other = lab.pair(&sampler, "Laptop\x1b", &[]);
    let invite = |path| laptop.request(&sampler, "POST", path, b"").json()["code"].clone();
    let wall = Device::redeem(&sampler, &invite("/api/invitation?readOnly"), "wall");
    let unused = invite("/api/invitation");
    assert_eq!(wall.request(&sampler, "GET", "/api/state", b"").status, 200);
    for path in ["/api/invitation", "/api/hooks/event", "/api/command"] {
        assert_eq!(
            wall.request(&sampler, "POST", path, br#"{"type": "test_alert"}"#)
                .status,
            403
        );
    }
    let stored = lab
        .run(lab.command("sh").args([
            "-c",
            "cd .local/state/pitlane; find .; cat devices/* codes/* *.json *.log",
        ]))
        .out;
    assert!(!stored.contains(&laptop.key) && !stored.contains(unused.as_str().unwrap()));

    drop(sampler);
    let sampler = lab.serve();
    let listed = lab.cli(&["devices"]).succeeded();
    assert!(
        listed.lines().count() == 4 && listed.contains("read-only") && !listed.contains('\x1b'),
        "{listed}"
    );
    let bearer = format!("Bearer {}", wall.key);
    let mut socket = Socket::open(&sampler.socket_url(), &[("authorization", &bearer)]).unwrap();
    lab.cli(&["devices", "revoke", "nobody"])
        .failed_with("no device is called");
    assert_eq!(
        lab.cli(&["devices", "revoke", "laptop"]).succeeded(),
        "Revoked laptop.\nRevoked wall.\n"
    );
    assert!(socket.is_closed_in_time());
    let statuses = [&laptop, &wall, &other]
        .map(|device| device.request(&sampler, "GET", "/api/state", b"").status);
    assert_eq!(statuses, [401, 401, 200]);
    assert_eq!(sampler.offer_code(&unused, "late").status, 403);
}

#[test]
fn guessing_is_held_to_a_rate_and_a_code_works_once() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let code = &lab.invitation(&[])["code"];
    assert_eq!(code.as_str().unwrap().len(), 32);
    assert_eq!(
        [0, 1].map(|_| sampler.offer_code(code, "phone").status),
        [200, 403]
    );
    assert_eq!(sampler.offer_code(&json!("x".repeat(5000)), "").status, 413);
    let mut statuses =
        (0..1000).map(|guess| sampler.offer_code(&json!(guess.to_string()), "").status);
    assert_eq!(statuses.find(|&status| status != 403), Some(429));
}

#[test]
fn a_key_never_travels_in_the_clear_unless_a_setting_allows_it() {
    let lab = Lab::default();
    lab.configure("server: {allowed_hosts: [desk]}");
    let sampler = lab.serve();
    lab.cli(&["pair"])
        .succeeded_with("A phone cannot reach the sampler yet");
    let device = lab.pair(&sampler, "phone", &[]);
    let code = &lab.invitation(&[])["code"];
    let body = json!({"code": code}).to_string();
    assert!(
        sampler
            .request("POST", "/api/pair", &[("host", "desk")], body.as_bytes())
            .text()
            .contains("in the clear")
    );
    assert_eq!(sampler.offer_code(code, "eavesdropper").status, 403);
    let headers = [
        ("host", "desk"),
        ("authorization", &format!("Bearer {}", device.key)),
    ];
    let status = || sampler.request("GET", "/api/state", &headers, b"").status;
    assert_eq!(status(), 403);

    lab.configure("server: {public_url: 'http://desk'}");
    wait_for_value(
        "advice",
        || lab.cli(&["pair"]).succeeded(),
        |said| said.contains("in the clear"),
    );
    lab.configure("server: {allowed_hosts: [desk], allow_plain_keys: true}");
    wait_to_see(200, status);
}

#[test]
fn the_token_reads_no_conversation_from_another_machine() {
    let lab = Lab::default();
    lab.configure("server: {allowed_hosts: [desk]}");
    let claude = lab.claude("app");
    let sampler = lab.serve();
    let headers = [("host", "desk"), ("authorization", &sampler.bearer())];
    let mut socket = Socket::open(&sampler.socket_url(), &headers).unwrap();
    claude.log.write(user("Mend the zebra".into()));
    claude.set_status("busy");
    let id = sampler.wait_for_state(claude.pid, State::Thinking).id;
    claude.log.say("Shall I drop the zebra table?", 1000);
    claude.set_status("idle");

    let mut read = String::new();
    while !read.contains("asks you") {
        read += &socket.receive(PATIENCE).unwrap();
    }
    for path in ["/api/state".into(), format!("/api/sessions/{id}")] {
        assert!(sampler.get(&path).text().contains("zebra"));
        read += &sampler.request("GET", &path, &headers, b"").text();
    }
    assert!(!read.contains("zebra"), "{read}");
}
