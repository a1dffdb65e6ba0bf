//! Connections, bodies and what they may ask for.

use std::io::{Read, Write};
use std::net::TcpStream;

use pitlane_shared::State;
use pitlane_tests::lab::Lab;
use pitlane_tests::sampler::Sampler;
use pitlane_tests::socket::{Mirror, Socket};
use pitlane_tests::{PATIENCE, wait_to_see};
use serde_json::json;

use super::padded;

const HOOKS: &str = "/api/hooks/event";
const UPGRADE: &str = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
     Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==";

fn connect(sampler: &Sampler) -> TcpStream {
    let connection = TcpStream::connect(&sampler.address).unwrap();
    connection.set_read_timeout(Some(PATIENCE)).unwrap();
    connection
}

/// Sends only the head of a request.
fn begin(sampler: &Sampler, request: &str, headers: &str) -> TcpStream {
    let mut connection = connect(sampler);
    let token = &sampler.token;
    let head = format!(
        "{request} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\
         {headers}\r\n\r\n"
    );
    connection.write_all(head.as_bytes()).unwrap();
    connection
}

fn status(mut connection: &TcpStream) -> u16 {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        connection.read_exact(&mut byte).unwrap();
        head.extend(byte);
    }
    String::from_utf8(head).unwrap()[9..12].parse().unwrap()
}

#[test]
fn bodies_of_the_largest_size_are_taken_many_at_once_and_one_byte_more_is_not() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let body = padded(json!({"event": "Stop", "session_id": "large"}), 32 << 20);
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| assert_eq!(sampler.post(HOOKS, &body).status, 200));
        }
    });

    // A chunked body states no length.
    let mut chunked = begin(
        &sampler,
        &format!("POST {HOOKS}"),
        "Transfer-Encoding: chunked",
    );
    write!(chunked, "{:x}\r\n", body.len() + 1).unwrap();
    chunked.write_all(&body).unwrap();
    chunked.write_all(b" ").unwrap();
    assert_eq!(status(&chunked), 413);
}

#[test]
fn bodies_that_never_come_time_out_and_the_post_behind_them_is_taken() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let stalled = [(); 4].map(|()| {
        begin(
            &sampler,
            &format!("POST {HOOKS}"),
            "Content-Length: 9\r\nExpect: 100-continue",
        )
    });
    assert_eq!(stalled.each_ref().map(status), [100; 4]);
    assert_eq!(
        sampler.hook(json!({"event": "UserPromptSubmit", "session_id": "behind"})),
        "thinking"
    );
    assert_eq!(stalled.each_ref().map(status), [408; 4]);
}

#[test]
fn posts_about_one_session_too_many_are_refused_and_the_others_go_on() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let start = |number: u32| json!({"event": "SessionStart", "session_id": format!("s{number}")});
    for number in 0..1024 {
        sampler.hook(start(number));
    }
    let refused = sampler.post(HOOKS, start(1024).to_string());
    assert!(
        refused.status == 400 && refused.text().contains("1024 posted sessions"),
        "{}",
        refused.text()
    );
    assert_eq!(
        sampler.hook(json!({"event": "UserPromptSubmit", "session_id": "s0"})),
        "thinking"
    );
}

#[test]
fn a_posted_path_or_id_that_is_too_long_is_ignored() {
    let lab = Lab::default();
    let sampler = lab.serve();
    for (excess, is_kept) in [(0, true), (1, false)] {
        let process = lab.agent("worker", "app");
        let id = "i".repeat(128 + excess);
        let cwd = "/".repeat(4096 + excess);
        sampler.hook(
            json!({"event": "SessionStart", "pid": process.pid(), "session_id": id, "cwd": cwd}),
        );
        let session = sampler.wait_for_state(process.pid(), State::Idle);
        assert_eq!(
            [session.session_id == Some(id), session.cwd == Some(cwd)],
            [is_kept; 2]
        );
    }
}

#[test]
fn one_client_too_many_is_refused_until_another_says_too_much_and_is_dropped() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let mut talker = Mirror::of(&sampler);
    let upgrade = || begin(&sampler, "GET /ws", UPGRADE);
    let mut others = Vec::new();
    for _ in 1..256 {
        let client = upgrade();
        assert_eq!(status(&client), 101);
        others.push(client);
    }
    talker.socket.send(" ".repeat(4096));
    assert_eq!(status(&upgrade()), 503);
    talker.socket.send(" ".repeat(4097));
    wait_to_see(101, || status(&upgrade()));
}

#[test]
fn connections_that_say_nothing_give_way_to_new_ones_and_a_client_stays() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let mut mirror = Mirror::of(&sampler);
    let silent: Vec<_> = (0..256).map(|_| connect(&sampler)).collect();
    sampler.hook(json!({"event": "SessionStart", "session_id": "late"}));
    assert_eq!(
        (&silent[0]).read(&mut [0]).unwrap(),
        0,
        "the oldest is closed"
    );
    mirror.follow_until("the posted session", |board| board.sessions.len() == 1);
}

#[test]
fn a_large_head_is_read_and_an_endless_one_is_cut_off() {
    let lab = Lab::default();
    let sampler = lab.serve();
    assert_eq!(
        status(&begin(
            &sampler,
            "GET /healthz",
            &format!("Cookie: {}", "c".repeat(400 << 10))
        )),
        200
    );
    let mut endless = connect(&sampler);
    write!(endless, "GET /healthz HTTP/1.1\r\nCookie: ").unwrap();
    // The kernel's buffers take a few of these too.
    assert!((0..100).any(|_| endless.write_all(&vec![b'c'; 1 << 20]).is_err()));
}

#[test]
fn the_oldest_of_too_many_tickets_is_void() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let tickets: Vec<String> = (0..17).map(|_| sampler.get("/api/ticket").text()).collect();
    let open = |ticket| Socket::open(&format!("ws://{}/ws?ticket={ticket}", sampler.address), &[]);
    assert_eq!(
        [open(&tickets[0]).err(), open(&tickets[1]).err()],
        [Some(401), None]
    );
}

#[test]
fn a_snooze_a_threshold_and_a_timeline_each_have_a_longest() {
    const DAY_MS: u64 = 86_400_000;
    let lab = Lab::default();
    let sampler = lab.serve();
    let command = |body: serde_json::Value| sampler.post("/api/command", body.to_string()).status;
    for (excess, status) in [(0, 200), (1, 400)] {
        let answers = [
            command(json!({"type": "snooze", "minutes": 7 * 24 * 60 + excess})),
            command(json!({"type": "set_threshold", "ms": DAY_MS + excess})),
            sampler
                .get(&format!(
                    "/api/history?timeline&from=0&to={}",
                    8 * DAY_MS + excess
                ))
                .status,
        ];
        assert_eq!(answers, [status; 3]);
    }
}
