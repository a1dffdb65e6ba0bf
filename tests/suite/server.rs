//! Who gets in, and what the stream carries.

use std::time::Duration;

use pitlane_shared::{ServerMessage, State, token_subprotocol};
use pitlane_tests::lab::Lab;
use pitlane_tests::socket::{Mirror, Socket};
use serde_json::json;

#[test]
fn data_needs_the_token_and_the_page_does_not() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let status =
        |path: &str, headers: &[(&str, &str)]| sampler.request("GET", path, headers, b"").status;
    assert_eq!(
        [
            status("/", &[]),
            status("/healthz", &[]),
            sampler.get("/api/state").status
        ],
        [200; 3]
    );
    let cookie = format!("token={}", sampler.token);
    let query = format!("/api/state?token={}", sampler.token);
    let refused = [
        status("/api/state", &[]),
        status("/api/state", &[("authorization", "Bearer x")]),
        status("/api/state", &[("cookie", &cookie)]),
        status(&query, &[]),
    ];
    assert_eq!(refused, [401; 4]);
    assert_eq!(
        sampler
            .request("POST", "/api/hooks/event", &[], b"{}")
            .status,
        401
    );

    let url = sampler.socket_url();
    assert_eq!(Socket::open(&url, &[]).err(), Some(401));
    assert_eq!(
        Socket::open(
            &url,
            &[(
                "sec-websocket-protocol",
                &format!("pitlane,{}", token_subprotocol(&sampler.token))
            )]
        )
        .err(),
        None
    );

    #[cfg(unix)]
    assert_eq!(lab.mode(".local/state/pitlane/token"), 0o600);
    assert!(lab.read_state("pitlane.log").contains("listening"));
    assert!(!lab.read_state("pitlane.log").contains(&sampler.token));
}

#[test]
fn another_site_is_refused_even_with_the_token() {
    let lab = Lab::default();
    lab.configure("server:\n  allowed_hosts: [desk.example]\n");
    let sampler = lab.serve();
    let bearer = sampler.bearer();
    let status = |host: &str, origin: Option<&str>| {
        let headers: Vec<_> = [("authorization", bearer.as_str()), ("host", host)]
            .into_iter()
            .chain(origin.map(|origin| ("origin", origin)))
            .collect();
        sampler.request("GET", "/api/state", &headers, b"").status
    };
    for host in [
        "localhost:8080",
        "[::1]:1",
        "127.0.0.1",
        "DESK.example:7223",
    ] {
        assert_eq!(
            [
                status(host, None),
                status(host, Some(&format!("http://{host}")))
            ],
            [200; 2],
            "{host}"
        );
    }
    for host in [
        "other.example",
        "localhost.other.example",
        "127.0.0.1.other.example:80",
        "localhost:1@other.example",
    ] {
        assert_eq!(status(host, None), 403, "{host}");
    }
    for origin in ["http://other.example", "http://localhost:9", "null"] {
        assert_eq!(status("localhost:8080", Some(origin)), 403, "{origin}");
    }
    assert_eq!(
        Socket::open(
            &sampler.socket_url(),
            &[
                ("authorization", &bearer),
                ("origin", "http://other.example")
            ]
        )
        .err(),
        Some(403)
    );
}

#[test]
fn the_page_has_a_policy_and_its_files_are_compressed_and_cached_by_hash() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let page = sampler.get("/");
    assert!(
        page.headers["content-security-policy"]
            .to_str()
            .unwrap()
            .starts_with("default-src 'none'")
    );
    let loader = page
        .text()
        .split('"')
        .find(|part| part.ends_with("loader.js"))
        .unwrap()
        .to_owned();
    let wasm = sampler.request(
        "GET",
        &loader.replace("loader.js", "pitlane-web_bg.wasm"),
        &[("accept-encoding", "deflate, gzip")],
        b"",
    );
    assert_eq!(wasm.headers["content-encoding"], "gzip");
    assert!(
        wasm.headers["cache-control"]
            .to_str()
            .unwrap()
            .contains("immutable")
    );
}

#[test]
fn deltas_rebuild_the_board_and_a_quiet_board_sends_nothing_else() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let mut mirror = Mirror::of(&sampler);
    let claude = lab.claude("app");
    claude.begin_turn();
    claude.log.call("Bash", "ls", 5000);
    claude.log.result();
    claude.end_turn(6000);
    mirror.follow_until("the end of the turn", |board| {
        board
            .sessions
            .iter()
            .any(|session| session.context_tokens == Some(6000) && session.state == State::Idle)
    });
    mirror.follow_until("the sampler's own board", |board| *board == sampler.board());
    let is_routine = |message: &ServerMessage| match message {
        ServerMessage::Delta(delta) => delta.health.is_some() || delta.today.is_some(),
        _ => false,
    };
    let mut messages = std::iter::from_fn(|| mirror.step(Duration::from_secs(20)));
    let next = messages.find(|message| !is_routine(message));
    assert!(
        matches!(next, Some(ServerMessage::KeepAlive { .. })),
        "{next:?}"
    );
}

#[test]
fn a_client_that_stops_reading_slows_no_one_and_gets_a_fresh_snapshot() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let mut slow = Mirror::of(&sampler);
    let mut quick = Mirror::of(&sampler);
    let process = lab.agent("worker", "app");
    // Enough to fill the kernel's buffers, and then the sampler's backlog.
    for round in 0..1900 {
        let cwd = format!("/{round}{}", "\u{1}".repeat(3000));
        sampler.hook(json!({
            "event": "SessionStart",
            "pid": process.pid(),
            "session_id": format!("s{round}"),
            "cwd": cwd,
        }));
        quick.follow_until("this round", |board| {
            board
                .sessions
                .iter()
                .any(|session| session.cwd.as_ref() == Some(&cwd))
        });
    }
    slow.follow_until("the last round", |board| {
        board.sessions == quick.board.sessions
    });
    assert!(slow.snapshots > 1);
    assert_eq!(quick.snapshots, 1);
}

#[test]
fn a_ticket_needs_the_token_and_opens_one_socket() {
    let lab = Lab::default();
    let sampler = lab.serve();
    assert_eq!(sampler.request("GET", "/api/ticket", &[], b"").status, 401);
    let query = format!("?ticket={}", sampler.get("/api/ticket").text());
    assert_eq!(
        sampler
            .request("GET", &format!("/api/state{query}"), &[], b"")
            .status,
        401
    );
    let open = || Socket::open(&format!("ws://{}/ws{query}", sampler.address), &[]).err();
    assert_eq!([open(), open()], [None, Some(401)]);
}
