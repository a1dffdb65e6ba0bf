//! Every route, with good requests that have been changed at random.

use std::io::{Read, Write};
use std::net::TcpStream;

use fastrand::Rng;
use pitlane_shared::State;
use pitlane_tests::PATIENCE;
use pitlane_tests::lab::Lab;
use pitlane_tests::sampler::Sampler;

/// `PITLANE_FUZZ_REQUESTS` sets another number.
const USUAL_COUNT: u64 = 1500;

/// Each a request line without its version, and a body.
const SEEDS: [(&str, &str); 22] = [
    ("GET /?view=mascot", ""),
    ("GET /healthz", ""),
    ("GET /ws?ticket=1", ""),
    ("GET /metrics", ""),
    ("GET /api/state", ""),
    ("GET /api/ticket", ""),
    ("GET /api/access", ""),
    ("GET /api/sessions/c1", ""),
    ("GET /api/proof?id=1&challenge=1", ""),
    (
        "GET /api/history?from=1&to=2&zone=Europe/Paris&timeline",
        "",
    ),
    ("GET /api/history?from=1&search=app&totals", ""),
    ("POST /api/invitation?readOnly", ""),
    ("POST /api/pair", r#"{"code":"1","name":"phone"}"#),
    ("POST /api/command", r#"{"type":"snooze","minutes":1}"#),
    ("POST /api/command", r#"{"type":"set_threshold","ms":1}"#),
    ("POST /api/command", r#"{"type":"focus","id":"c1"}"#),
    ("POST /api/command", r#"{"type":"restore","id":"c1"}"#),
    (
        "POST /api/command",
        r#"{"type":"prompt","id":"c1","text":"go"}"#,
    ),
    ("POST /api/command", r#"{"type":"interrupt","id":"c1"}"#),
    (
        "POST /api/command",
        r#"{"type":"answer","request":"c1r1","decision":"deny","answers":{"a":"b"}}"#,
    ),
    (
        "POST /api/hooks/event",
        r#"{"hook_event_name":"PreToolUse","session_id":"s1","tool_name":"Bash"}"#,
    ),
    (
        "POST /api/hooks/usage",
        r#"{"session_id":"s1","cost":{"total_cost_usd":1}}"#,
    ),
];
const ODD_WORDS: [&str; 16] = [
    "",
    "-1",
    "0",
    "1e999",
    "4294967295",
    "9223372036854775807",
    "18446744073709551616",
    "null",
    "%00",
    "%ff",
    "%0d%0a",
    "..",
    "\\ud800",
    "é",
    "[[[[",
    "\"",
];

/// Replaces a word, or else one byte.
fn change(text: &mut Vec<u8>, rng: &mut Rng) {
    if text.is_empty() {
        return;
    }
    let place = rng.usize(..text.len());
    if rng.u8(..4) == 0 {
        text[place] = rng.u8(..);
        return;
    }
    let is_of_word = |byte: &&u8| byte.is_ascii_alphanumeric();
    let start = place - text[..place].iter().rev().take_while(is_of_word).count();
    let end = place + text[place..].iter().take_while(is_of_word).count();
    text.splice(start..end, ODD_WORDS[rng.usize(..ODD_WORDS.len())].bytes());
}

fn odd_request(credential: &str, rng: &mut Rng) -> Vec<u8> {
    let (line, body) = SEEDS[rng.usize(..SEEDS.len())];
    let headers = format!(
        "host: localhost\r\norigin: http://localhost\r\naccept-encoding: gzip;q=0.5\r\n\
         pitlane-agent: claude\r\nauthorization: Bearer {credential}"
    );
    let mut parts = [line, body, &headers].map(|part| part.as_bytes().to_vec());
    change(&mut parts[rng.usize(..3)], rng);
    let [line, body, headers] = parts;
    let framing = format!(
        "\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    [
        &line,
        &b" HTTP/1.1\r\n"[..],
        &headers,
        framing.as_bytes(),
        &body,
    ]
    .concat()
}

/// `None` if it closed the connection on a request that it had not read to its end.
fn status_of(request: &[u8], sampler: &Sampler) -> Option<u16> {
    let mut stream = TcpStream::connect(&sampler.address).expect("the sampler has gone");
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(request).ok()?;
    let mut start = [0; "HTTP/1.1 200".len()];
    match stream.read_exact(&mut start) {
        Ok(()) => String::from_utf8_lossy(&start[9..]).parse().ok(),
        Err(error) if error.kind() == std::io::ErrorKind::ConnectionReset => None,
        Err(error) => panic!("{error}: {}", String::from_utf8_lossy(request)),
    }
}

#[test]
fn each_is_answered_or_refused_and_the_board_goes_on() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    claude.end_turn(1000);
    let sampler = lab.serve();
    sampler.wait_for_state(claude.pid, State::Idle);
    let key = lab.pair(&sampler, "phone", &[]).key;
    let count =
        std::env::var("PITLANE_FUZZ_REQUESTS").map_or(USUAL_COUNT, |text| text.parse().unwrap());

    let mut served = 0;
    for seed in 0..count {
        let mut rng = Rng::with_seed(seed);
        let credential = if rng.bool() { &key } else { &sampler.token };
        let request = odd_request(credential, &mut rng);
        let status = status_of(&request, &sampler);
        // 503 is for the limit on unused codes.
        let is_failure = status.is_some_and(|status| status >= 500 && status != 503);
        assert!(!is_failure, "{}", String::from_utf8_lossy(&request));
        served += u64::from(status == Some(200));
    }
    assert!(served > count / 20, "only {served} got past the checks");
    claude.begin_turn();
    sampler.wait_for_state(claude.pid, State::Thinking);
}
