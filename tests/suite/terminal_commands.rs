//! `status`, `recap` and the commands that name a session.

use std::process::Stdio;

use pitlane_tests::busy_board::{COMMAND, ODD_TITLE};
use pitlane_tests::lab::Lab;
use pitlane_tests::process::Running;
use pitlane_tests::{http_client, now_ms};
use serde_json::{Value, json};

fn unwrapped(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

#[test]
fn status_and_history_fit_the_width_with_the_most_urgent_first() {
    let mut lab = Lab::default();
    let _board = lab.busy_board();
    for columns in [40, 80, 200] {
        lab.set("COLUMNS", columns);
        let [status, history] = ["status", "history"].map(|name| lab.cli(&[name]).succeeded());
        let lines = status.lines().chain(history.lines());
        let widest = lines.map(|line| line.chars().count()).max();
        assert!(widest <= Some(columns), "{status}{history}");
        let numbers = status
            .lines()
            .filter_map(|line| line.split(' ').next()?.parse().ok());
        assert_eq!(numbers.collect::<Vec<u32>>(), [3, 2, 1], "{status}");
        assert!(unwrapped(&status).contains(COMMAND), "{status}");
        for table in [status, history] {
            assert!(table.contains("Mend the"), "{table}");
        }
    }
}

#[test]
fn a_command_s_line_breaks_and_its_end_are_shown_in_every_outlet() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    let sampler = lab.serve();
    claude.ask_to_run(&format!("tee y\necho {}; rm END", "x ".repeat(200)));
    sampler.wait_for_summary();
    let status = lab.cli(&["status"]).succeeded();
    assert!(
        status.contains("tee y ⏎ echo") && status.ends_with("; rm END\n"),
        "{status}"
    );
    for format in ["waybar", "xbar"] {
        let line = lab
            .cli(&["status", "--line", "--format", format])
            .succeeded();
        assert!(
            line.contains("tee y ⏎ echo") && line.contains('…'),
            "{line}"
        );
    }
    lab.cli(&["recap"]).succeeded_with("tee y\n  echo");
}

#[test]
fn a_session_is_named_by_any_unique_part_and_an_ambiguous_name_lists_its_matches() {
    let lab = Lab::default();
    let board = lab.busy_board();
    let muted = || {
        let sessions = board.sampler.board().sessions.into_iter();
        Vec::from_iter(sessions.filter(|one| one.is_muted).map(|one| one.number))
    };
    for (name, number) in [("REFUND", 2), ("shop", 2), ("api", 3), ("#1", 1)] {
        lab.cli(&["mute", name]).succeeded();
        assert_eq!(muted(), [number], "{name}");
        lab.cli(&["mute", "--off", name]).succeeded();
    }
    let refusal = lab.cli(&["focus", "sho"]).failed();
    assert!(
        refusal.contains("\n  #2 Mend the refund form · shop · main\n  #3 "),
        "{refusal}"
    );
    let refusal = board.sampler.command(json!({"type": "focus", "id": "sho"}));
    assert!(refusal["message"].as_str().unwrap().contains("#2 Mend"));
    lab.cli(&["mute", "wiki"])
        .failed_with("there is no session \"wiki\"");
}

#[test]
fn recap_lists_what_waits_until_it_is_dismissed() {
    let lab = Lab::default();
    let board = lab.busy_board();
    let resume = format!("claude --resume {}", board.working.log.id);
    drop(board.working);
    board
        .sampler
        .wait_for_session("the crash", |session| session.has_crashed());
    let recap =
        || -> Value { serde_json::from_str(&lab.cli(&["recap", "--json"]).succeeded()).unwrap() };
    let causes = || {
        Value::from_iter(
            recap()
                .as_array()
                .unwrap()
                .iter()
                .map(|item| json!([item["number"], item["cause"]])),
        )
    };
    assert_eq!(
        causes(),
        json!([[3, "request"], [1, "crash"], [2, "finished"]])
    );
    let text = lab.cli(&["recap"]).succeeded();
    for part in [ODD_TITLE, COMMAND, "blog #1 · crashed just now", &resume] {
        assert!(text.contains(part), "{text}");
    }

    lab.cli(&["dismiss", "3"]).failed_with("nothing to dismiss");
    lab.cli(&["dismiss", "blog"]).succeeded_with(&resume);
    assert_eq!(causes(), json!([[3, "request"], [2, "finished"]]));
    lab.cli(&["dismiss", "--all"]).succeeded();
    assert_eq!(causes(), json!([[3, "request"]]));
}

#[test]
fn snooze_takes_minutes_a_span_or_off() {
    let lab = Lab::default();
    let sampler = lab.serve();
    for (span, minutes) in [("45", Some(45)), ("1h 30m", Some(90)), ("off", None)] {
        lab.cli(&["snooze", span]).succeeded();
        let until = sampler.board().alerts.snoozed_until;
        let left = until.map(|until| (until - now_ms() + 30_000) / 60_000);
        assert_eq!(left, minutes);
    }
    lab.cli(&["snooze", "soon"]).failed_with("not `soon`");
    lab.cli(&["snooze", "99999999999"])
        .failed_with("a week at most");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let lab = Lab::default();
    let _board = lab.busy_board();
    let commands: [&[&str]; 6] = [
        &["status"],
        &["status", "--line"],
        &["status", "--watch"],
        &["recap"],
        &["history"],
        &["setup"],
    ];
    for arguments in commands {
        let (_, writer) = std::io::pipe().unwrap();
        let output = lab.pitlane(arguments).stdout(writer).output().unwrap();
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "{arguments:?}: {output:?}"
        );
    }
}

#[test]
fn the_link_that_serve_prints_into_a_pipe_works_and_is_not_the_token() {
    let lab = Lab::default();
    let mut serve = Running::start(
        lab.pitlane(&["serve", "--port", "0"])
            .stdout(Stdio::piped()),
    );
    let mut lines = serve.take_lines();
    let line = lines.nth(1).unwrap();
    assert!(!line.contains(&lab.token()));
    let link = line.strip_prefix("The dashboard: ").unwrap();
    let (site, code) = link.split_once("/#code=").unwrap();
    let reply = http_client()
        .post(format!("{site}/api/pair"))
        .send(json!({"code": code}).to_string());
    let reply = reply.unwrap().body_mut().read_to_string().unwrap();
    assert!(reply.contains(&lab.token()), "{reply}");
}
