//! What the commands read, and how long they wait.

use std::io::Write;
use std::process::Stdio;

use pitlane_tests::claude::user;
use pitlane_tests::lab::{Lab, append};
use pitlane_tests::process::{Running, Signal};
use pitlane_tests::{now_ms, timestamp, wait_to_see};
use serde_json::json;

use super::padded;

#[test]
fn settings_that_are_too_large_or_too_deep_are_refused() {
    let lab = Lab::default();
    lab.configure(padded("privacy: true\n", 1 << 20));
    lab.cli(&["config"]).succeeded_with("privacy: true");
    lab.configure(padded("privacy: true\n", (1 << 20) + 1));
    lab.cli(&["config"]).failed_with("larger than 1 MiB");
    lab.configure(format!(
        "{}1{}",
        "{a: ".repeat(100_000),
        "}".repeat(100_000)
    ));
    lab.cli(&["config"]).failed_with("line 1");
    lab.configure(format!("{}1{}", "{a: ".repeat(10), "}".repeat(10)));
    lab.cli(&["config"]).failed_with("deep nesting");
}

#[test]
fn a_host_s_name_or_prefix_that_is_too_long_is_refused() {
    let lab = Lab::default();
    for key in ["name", "prefix"] {
        let check = |length: usize| {
            lab.configure(format!("nats: {{{key}: {}}}", "n".repeat(length)));
            lab.cli(&["config"])
        };
        check(64).succeeded();
        assert!(check(65).failed().contains(&format!("nats.{key}")));
    }
}

#[test]
fn an_agent_s_settings_that_are_too_large_are_left_as_they_are() {
    let lab = Lab::default();
    let large = padded("{}", (16 << 20) + 1);
    let file = lab.write(".claude/settings.json", &large);
    let ran = lab.cli(&["hooks", "install", "claude"]);
    assert!(ran.code == Some(1) && (ran.out + &ran.errors).contains("16 MiB or less"));
    assert!(std::fs::read(file).unwrap() == large);
}

#[cfg(unix)]
#[test]
fn an_agent_that_never_tells_its_version_is_asked_once_and_gets_the_older_events() {
    let lab = Lab::default();
    lab.script("claude", "echo asked >> ~/asked; exec sleep 600");
    lab.folder(".claude");
    let said = lab.cli(&["hooks", "install"]).succeeded();
    assert!(
        said.contains("+ SessionEnd") && !said.contains("+ PermissionRequest"),
        "{said}"
    );
    assert_eq!(lab.read("asked"), "asked\n");
}

#[test]
fn the_hook_takes_in_a_payload_that_is_too_large_and_drops_it() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let payload = lab.write(
        "payload",
        padded(
            json!({"event": "SessionStart", "session_id": "large"}),
            (32 << 20) + 1,
        ),
    );
    assert_eq!(
        lab.run(
            lab.pitlane(&["hook"])
                .stdin(std::fs::File::open(payload).unwrap())
        )
        .succeeded(),
        ""
    );
    assert_eq!(sampler.board().sessions, []);
}

#[cfg(unix)]
#[test]
fn a_command_gives_up_on_a_hung_sampler_and_a_stop_kills_it() {
    let lab = Lab::default();
    let mut sampler = lab.serve();
    sampler.process.signal(Signal::STOP);
    lab.cli(&["status"]).failed_with("does not answer");
    assert!(
        lab.cli(&["service", "stop"])
            .succeeded()
            .starts_with("Stopped")
    );
    assert_eq!(sampler.process.exit_code(), None);
}

#[cfg(unix)]
#[test]
fn inspect_gives_up_on_input_that_never_ends() {
    let lab = Lab::default();
    let mut inspect = Running::quietly(
        lab.pitlane(&["inspect", "/dev/stdin"])
            .stdin(Stdio::piped()),
    );
    let mut input = inspect.0.stdin.take().unwrap();
    let mebibyte = vec![b'x'; 1 << 20];
    let taken = (0..1000)
        .take_while(|_| input.write_all(&mebibyte).is_ok())
        .count();
    assert_eq!(taken, 160);
    assert_eq!(inspect.exit_code(), Some(1));
}

#[test]
fn a_demo_has_a_most_cars() {
    let ran = Lab::default().cli(&["demo", "--no-open", "--port", "0", "--extra", "2001"]);
    assert!(
        ran.code == Some(2) && ran.errors.contains("2000"),
        "{ran:?}"
    );
}

#[test]
fn a_wide_cell_is_cut() {
    let lab = Lab::default();
    let _claude = lab.claude(&"界".repeat(21));
    let sampler = lab.serve();
    sampler.wait_for_board("the session", |board| board.sessions.len() == 1);
    let cut = format!(" {}…{} ", "界".repeat(6), "界".repeat(13));
    lab.cli(&["status"]).succeeded_with(&cut);
}

#[test]
fn a_report_names_the_longest_waits_and_sums_them_all() {
    let lab = Lab::default();
    for seconds in 1..=7 {
        let log = lab.transcript("app");
        let asked_at = now_ms() - 60_000;
        let question = [
            user("go".into()),
            log.call_record("AskUserQuestion", "", 1000),
        ];
        append(
            &log.path,
            question
                .map(|record| log.dated_line(record, &timestamp(asked_at)))
                .concat(),
        );
        append(
            &log.path,
            log.dated_line(
                log.result_record("yes"),
                &timestamp(asked_at + seconds * 1000),
            ),
        );
    }
    let history = lab.history();
    assert_eq!(history.waits.len(), 5);
    assert_eq!(history.total.waiting_ms, 28_000);
}

#[test]
fn a_turn_of_many_rows_and_more_growing_logs_than_are_kept_open_count_once() {
    let lab = Lab::default();
    let logs: Vec<_> = (0..140).map(|_| lab.transcript("app")).collect();
    for log in &logs {
        log.prompt();
    }
    let sampler = lab.serve();
    let totals = || {
        let history = sampler.history();
        let calls = history.sessions.iter().map(|session| session.tool_calls);
        (history.total.turns, calls.sum::<u64>())
    };
    for round in 1..=2 {
        for log in logs.iter().chain([&logs[0]; 700]) {
            log.call("Bash", "ls", 1000);
            log.result();
        }
        // Logs with no process are otherwise found only by the scan at a start.
        drop(lab.cli(&["history"]));
        wait_to_see((140, round * 840), totals);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_service_manager_that_hangs_is_given_up_on() {
    let lab = Lab::default();
    lab.script("systemctl", "[ \"$2\" != enable ] || exec sleep 600");
    lab.cli(&["service", "install"])
        .failed_with("gave no answer in 10s");
}
