//! Logs and folders that are not as they should be.

use pitlane_shared::State;
use pitlane_tests::lab::{Lab, append};
use serde_json::json;

#[test]
fn a_bad_line_costs_only_itself_and_half_a_line_waits() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    let log = &claude.log;
    let sampler = lab.serve();
    append(
        &log.path,
        format!(
            "\u{feff}{}\r\n\r\n",
            log.line(log.answer_record(1000)).trim_end()
        ),
    );
    append(
        &log.path,
        b"\xff\xfe\x00 noise\n{\"type\":\"user\",\n{\"type\":\"from-the-future\"}\n[1]\n",
    );
    let last = log.line(log.answer_record(2000));
    let (half, rest) = last.split_at(last.len() / 2);
    append(&log.path, half);
    assert_eq!(
        sampler
            .wait_for_session("three skipped", |session| session.skipped_lines == 3)
            .context_tokens,
        Some(1000)
    );
    append(&log.path, rest);
    assert_eq!(
        sampler
            .wait_for_session("the whole line", |session| session.context_tokens
                == Some(2000))
            .skipped_lines,
        3
    );
    assert!(
        lab.cli(&["status"])
            .succeeded()
            .contains("3 lines of its log could not be read")
    );
}

#[test]
fn a_truncated_replaced_or_deleted_log_is_followed() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    let log = &claude.log;
    let sampler = lab.serve();
    let expect = |tokens| {
        assert_eq!(
            sampler
                .wait_for_session("the new fill", |session| session.context_tokens
                    == Some(tokens))
                .output_tokens,
            Some(100)
        )
    };
    claude.end_turn(10_000);
    expect(10_000);
    lab.write(&log.path, log.line(log.answer_record(900)));
    expect(900);
    std::fs::rename(
        lab.write("spare", log.line(log.answer_record(30_000))),
        &log.path,
    )
    .unwrap();
    expect(30_000);
    std::fs::remove_dir_all(lab.path(".claude/projects")).unwrap();
    log.answer(40_000);
    expect(40_000);
}

#[test]
fn a_torn_registry_entry_keeps_the_last_good_value() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    claude.ask_to_run("ls");
    let sampler = lab.serve();
    sampler.wait_for_state(claude.pid, State::NeedsYou);
    lab.write(claude.log.registry(claude.pid), "{\"pid\":");
    claude
        .log
        .write(json!({"type": "ai-title", "aiTitle": "later"}));
    assert_eq!(
        sampler
            .wait_for_session("the title", |session| session.title.is_some())
            .state,
        State::NeedsYou
    );
}

#[test]
fn an_unreadable_folder_is_reported_and_the_rest_goes_on() {
    let lab = Lab::default();
    // A file in a folder's place is unreadable even for root.
    let blocked = lab.write("other/projects", "");
    lab.configure("folders:\n  claude: ~/other\n");
    let claude = lab.claude("app");
    let sampler = lab.serve();
    sampler.wait_for_state(claude.pid, State::Idle);
    sampler.wait_for_board("the report", |board| {
        board
            .health
            .problems
            .iter()
            .any(|problem| problem.contains(blocked.to_str().unwrap()))
    });
    std::fs::remove_file(&blocked).unwrap();
    sampler.wait_for_board("no problem", |board| board.health.problems.is_empty());
}

#[cfg(unix)]
#[test]
fn a_pipe_in_place_of_a_log_blocks_nothing() {
    let lab = Lab::default();
    let piped = lab.claude("app");
    let other = lab.claude("app");
    other.end_turn(1000);
    lab.run(lab.command("mkfifo").arg(&piped.log.path))
        .succeeded();
    let sampler = lab.serve();
    sampler.wait_for_board("the report", |board| {
        board
            .health
            .problems
            .iter()
            .any(|problem| problem.contains("not a regular file"))
    });
    other.begin_turn();
    sampler.wait_for_state(other.pid, State::Thinking);
}

#[test]
fn text_from_a_log_cannot_drive_the_terminal() {
    let lab = Lab::default();
    // Windows allows no escape character in a folder's name.
    let claude = lab.claude(if cfg!(windows) {
        "a[2Jb\u{9b}c"
    } else {
        "a\x1b[2Jb\u{9b}c"
    });
    claude.end_turn(1000);
    claude
        .log
        .write(json!({"type": "ai-title", "aiTitle": "x\x1b]0;owned\x07y"}));
    let _sampler = lab.serve();
    let path = claude.log.path.to_str().unwrap();
    for arguments in [
        &["status"][..],
        &["status", "--json"],
        &["inspect", path],
        &["inspect", path, "--json"],
    ] {
        let output = lab.cli(arguments).succeeded();
        assert!(
            output.contains("x]0;ownedy")
                && !output.contains(|letter: char| letter.is_control() && letter != '\n'),
            "{output:?}"
        );
    }
}
