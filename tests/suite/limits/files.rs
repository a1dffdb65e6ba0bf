//! Agents' files and processes.

use pitlane_shared::{Evidence, State};
use pitlane_tests::claude::user;
use pitlane_tests::lab::{Lab, append, built};
use pitlane_tests::process::Running;
use pitlane_tests::{now_ms, timestamp, wait_to_see};
use serde_json::{Value, json};

use super::padded;

const LONGEST_LINE: usize = 64 << 20;

#[test]
fn a_line_past_the_limit_is_skipped_and_counted() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    claude.end_turn(1000);
    let sampler = lab.serve();
    append(
        &claude.log.path,
        padded(claude.log.answer_record(1500), LONGEST_LINE + 1),
    );
    append(&claude.log.path, "\n");
    claude.end_turn(2000);
    let session = sampler.wait_for_session("the line after", |session| {
        session.context_tokens == Some(2000)
    });
    assert_eq!(session.skipped_lines, 1);
    assert_eq!(session.output_tokens, Some(200));
}

/// Escapes and bytes that are not UTF-8 are what would make a line larger once it is read.
#[test]
fn a_prompt_of_the_longest_length_is_read_by_the_board_and_the_history() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    claude.end_turn(1000);
    let sampler = lab.serve();
    let line = claude.log.line(user("@".into()));
    let (head, tail) = line.split_once('@').unwrap();
    let mut prompt = b"\\n\xff\xff\xff\xff\xff\xff".repeat((LONGEST_LINE - line.len()) / 8);
    prompt.resize(LONGEST_LINE + 2 - line.len(), b'.');
    for part in [head.as_bytes(), &prompt, tail.as_bytes()] {
        append(&claude.log.path, part);
    }
    claude.end_turn(2000);
    let session = sampler.wait_for_session("the line after", |session| {
        session.context_tokens == Some(2000)
    });
    assert_eq!(session.skipped_lines, 0);
    wait_to_see(2, || sampler.history().total.turns);
}

#[test]
fn a_registry_entry_or_settings_file_that_is_too_large_is_not_read() {
    for (excess, evidence, window) in [
        (0, Evidence::Registry, 1_000_000),
        (1, Evidence::Log, 200_000),
    ] {
        let lab = Lab::default();
        let claude = lab.claude("app");
        claude.end_turn(1000);
        let entry = claude.log.registry(claude.pid);
        lab.write(&entry, padded(lab.read(&entry), (1 << 20) + excess));
        lab.write(
            ".claude/settings.json",
            padded(json!({"model": "sonnet[1m]"}), (1 << 20) + excess),
        );
        let session = lab
            .serve()
            .wait_for_session("the fill", |session| session.context_tokens.is_some());
        assert_eq!(session.evidence, evidence);
        assert_eq!(session.context_window, Some(window));
    }
}

#[test]
fn a_log_that_is_one_document_is_not_read_past_the_limit() {
    let lab = Lab::default();
    let reply = json!({
        "id": "1",
        "type": "gemini",
        "content": "",
        "tokens": {"input": 90, "output": 10, "total": 100},
    });
    for (id, bytes) in [("fits", LONGEST_LINE), ("large", LONGEST_LINE + 1)] {
        let chat = json!({
            "sessionId": id,
            "projectHash": "h",
            "startTime": timestamp(now_ms()),
            "messages": [reply],
        });
        lab.write(
            format!(".gemini/tmp/app/chats/session-{id}.json"),
            padded(format!("{chat:#}"), bytes),
        );
    }
    let history: Value =
        serde_json::from_str(&lab.cli(&["history", "--json"]).succeeded()).unwrap();
    let ids: Vec<&Value> = history["sessions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|session| &session["sessionId"])
        .collect();
    assert_eq!(ids, ["fits"]);
}

#[cfg(all(target_os = "linux", not(feature = "portable")))]
#[test]
fn past_the_last_watch_a_log_is_polled() {
    let lab = Lab::default();
    for number in 0..2100 {
        lab.folder(format!(".claude/projects/{number}"));
    }
    let sampler = lab.serve();
    let claude = lab.claude("app");
    for tokens in [1000, 2000] {
        claude.log.answer(tokens);
        sampler.wait_for_session("the fill", |session| session.context_tokens == Some(tokens));
    }
    let descriptors = std::fs::read_dir(format!("/proc/{}/fdinfo", sampler.process.pid())).unwrap();
    let watches: usize = descriptors
        .map(|entry| {
            lab.read(entry.unwrap().path())
                .matches("inotify wd:")
                .count()
        })
        .sum();
    assert_eq!(watches, 2048);
}

#[cfg(target_os = "linux")]
#[test]
fn with_fewer_descriptors_than_agents_each_is_shown_and_each_exit_is_seen() {
    let lab = Lab::default();
    let agents: Vec<_> = (0..150)
        .map(|number| lab.claude(&format!("app-{number}")))
        .collect();
    for claude in &agents {
        claude.end_turn(1000);
    }
    let sampler = lab.launch(
        lab.command("prlimit")
            .arg("--nofile=100")
            .arg(built("pitlane"))
            .args(["serve", "--port", "0"]),
    );
    wait_to_see(150, || {
        sampler
            .board()
            .sessions
            .iter()
            .filter(|session| session.context_tokens.is_some())
            .count()
    });
    drop(agents);
    sampler.wait_for_sleep();
}

#[test]
fn an_option_among_the_first_arguments_counts_and_a_later_one_does_not() {
    let lab = Lab::default();
    let sampler = lab.serve();
    for (before, window) in [(30, 1_000_000), (31, 200_000)] {
        let mut command = lab.stand_in_command("claude");
        let log = lab.transcript(&format!("app-{before}"));
        command
            .args(vec!["word"; before])
            .arg("--model=sonnet[1m]")
            .current_dir(&log.cwd);
        let process = Running::start(&mut command);
        log.end_turn(process.pid(), 1000);
        sampler.wait_for_state(process.pid(), State::Idle);
        let session = sampler.wait_for_session("the fill", |session| {
            session.pid == Some(process.pid()) && session.fill().is_some()
        });
        assert_eq!(session.context_window, Some(window));
    }
}
