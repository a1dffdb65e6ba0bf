//! The history, with the sampler running, stopped and mistreated.

use std::fs::File;
use std::time::{Duration, SystemTime};

use pitlane_shared::{Activity, History, State};
use pitlane_tests::claude::{Transcript, user};
use pitlane_tests::lab::{Lab, append};
use pitlane_tests::process::Running;
use pitlane_tests::{now_ms, timestamp, wait_for, wait_to_see, wait_until};
use rusqlite::{Connection, OpenFlags};
use serde_json::json;

const STORE: &str = ".local/state/pitlane/history.db";

/// One turn of two model calls, with 200 tokens of output.
fn past_turn(lab: &Lab, project: &str) -> Transcript {
    let log = lab.transcript(project);
    log.prompt();
    log.call("Bash", "a secret command", 1000);
    log.result();
    log.answer(2000);
    log
}

fn history(lab: &Lab) -> History {
    serde_json::from_str(&lab.cli(&["history", "--json"]).succeeded()).unwrap()
}

#[test]
fn logs_are_read_once_forks_included_and_the_history_outlives_them() {
    let lab = Lab::default();
    let log = past_turn(&lab, "app");
    let first = history(&lab).total;
    assert_eq!(
        (first.turns, first.tokens.parts(), first.is_cost_estimated),
        (1, [10, 200, 2990, 0], true)
    );

    let fork = lab.transcript("app");
    append(
        &fork.path,
        lab.read(&log.path)
            .replace(&format!("\"{}\"", log.id), &format!("\"{}\"", fork.id)),
    );
    fork.prompt();
    fork.answer(3000);
    assert_eq!(history(&lab).total.tokens.output, 300);

    std::fs::remove_dir_all(lab.path(".claude")).unwrap();
    assert_eq!(history(&lab).total.tokens.output, 300);
    assert!(!(lab.read(STORE) + &lab.read(format!("{STORE}-wal"))).contains("secret"));
    #[cfg(unix)]
    assert_eq!(lab.mode(STORE), 0o600);
}

#[test]
fn a_wait_is_kept_through_a_kill() {
    let lab = Lab::default();
    let (claude, sampler) = (lab.claude("app"), lab.serve());
    claude.begin_turn();
    claude.ask_to_run("ls");
    sampler.wait_for_state(claude.pid, State::NeedsYou);
    let from = now_ms() - 60_000;
    let waited = wait_until("the wait to be kept", || {
        let seen: History = serde_json::from_slice(
            &sampler
                .get(&format!("/api/history?from={from}&timeline=true"))
                .body,
        )
        .unwrap();
        let has_span = seen
            .sessions
            .iter()
            .flat_map(|session| &session.spans)
            .any(|span| span.2 == Activity::NeedsYou);
        if has_span && seen.total.waiting_ms > 0 {
            Ok(seen.total.waiting_ms)
        } else {
            Err(seen.sessions)
        }
    });
    drop(sampler);
    let after = history(&lab);
    assert!(
        after.total.waiting_ms >= waited && after.waits[0].name == "app",
        "{after:#?}"
    );
}

#[test]
fn an_unknown_model_has_an_unknown_cost_until_it_is_priced() {
    let lab = Lab::default();
    let log = lab.transcript("app");
    log.prompt();
    let mut reply = log.answer_record(1000);
    reply["message"]["model"] = json!("homebrew");
    log.write(reply);
    assert_eq!(history(&lab).total.cost(), "unknown");
    lab.configure("prices: {homebrew: {input: 0, output: 10000, cache_read: 0, cache_write: 0}}");
    assert_eq!(history(&lab).total.cost(), "about $1.00");
}

#[test]
fn a_formula_stays_text_and_clearing_is_for_good() {
    let lab = Lab::default();
    past_turn(&lab, "=SUM(1,2)");
    assert!(
        lab.cli(&["history", "--csv", "--since", "1h"])
            .succeeded()
            .contains(",\"'=SUM(1,2)\",")
    );
    assert!(
        lab.cli(&["history", "--since", "soon"])
            .failed()
            .contains("not `soon`")
    );
    lab.cli(&["history", "clear"]).succeeded();
    assert_eq!(history(&lab).sessions, []);
}

#[test]
fn a_damaged_store_is_set_aside() {
    let lab = Lab::default();
    past_turn(&lab, "app");
    let rubbish = "rubbish ".repeat(1000);
    let store = lab.write(STORE, &rubbish);
    let sampler = lab.serve();
    sampler.wait_for_board("the remark", |board| {
        board.health.problems.concat().contains("damaged")
    });
    wait_to_see(200, || history(&lab).total.tokens.output);
    assert!(
        store
            .parent()
            .unwrap()
            .read_dir()
            .unwrap()
            .any(|entry| lab.read(entry.unwrap().path()) == rubbish)
    );
}

#[test]
fn a_newer_store_is_left_untouched_and_the_live_view_goes_on() {
    const USER_VERSION_LOW_BYTE: usize = 63;
    let (lab, mut newer) = (
        Lab::default(),
        include_bytes!("../fixtures/history-format-1.db").to_vec(),
    );
    newer[USER_VERSION_LOW_BYTE] = 99;
    let store = lab.write(STORE, &newer);
    assert!(lab.cli(&["history"]).failed().contains("newer Pitlane"));
    let (claude, sampler) = (lab.claude("app"), lab.serve());
    sampler.wait_for_board("the complaint", |board| {
        board.health.problems.concat().contains("newer Pitlane")
    });
    sampler.wait_for_state(claude.pid, State::Idle);
    assert!(std::fs::read(store).unwrap() == newer);
}

#[test]
fn a_store_of_format_1_opens_whole() {
    let lab = Lab::default();
    lab.configure("history: {retention: 36500d}");
    lab.write(STORE, include_bytes!("../fixtures/history-format-1.db"));
    let History {
        sessions,
        total,
        waits,
        ..
    } = history(&lab);
    assert_eq!(
        (
            sessions.len(),
            sessions[0].tool_calls,
            sessions[0].cwd.as_deref()
        ),
        (1, 1, Some("/code/shop"))
    );
    assert_eq!(
        (total.turns, total.tokens.parts(), waits.len()),
        (1, [10, 200, 3000, 40], 1)
    );
    assert_eq!(total.waiting_ms, 20_000);
}

#[test]
fn the_command_deletes_nothing_that_the_sampler_s_own_settings_keep() {
    let lab = Lab::default();
    let log = lab.transcript("app");
    let long_ago = timestamp(now_ms() - 200 * 86_400_000);
    append(
        &log.path,
        [user("go".into()), log.answer_record(1000)]
            .map(|record| log.dated_line(record, &long_ago))
            .concat(),
    );
    lab.write("own.yaml", "history: {retention: 365d}");
    let sampler = lab.launch(&mut lab.pitlane(&["serve", "--port", "0", "--config", "own.yaml"]));
    wait_to_see(100, || history(&lab).total.tokens.output);
    drop(sampler);
    assert_eq!(history(&lab).total.tokens.output, 100);

    let _with_the_defaults = lab.serve();
    wait_to_see(0, || history(&lab).total.tokens.output);
}

#[test]
fn a_locked_store_is_reported_and_nothing_seen_meanwhile_is_lost() {
    let lab = Lab::default();
    history(&lab);
    let rival = Connection::open(lab.path(STORE)).unwrap();
    rival.execute_batch("BEGIN IMMEDIATE").unwrap();
    let (claude, sampler) = (lab.claude("app"), lab.serve());
    claude.begin_turn();
    claude.ask_to_run("ls");
    sampler.wait_for_state(claude.pid, State::NeedsYou);
    sampler.wait_for_board("the complaint", |board| {
        board.health.problems.concat().contains("locked")
    });
    claude.end_turn(1000);
    sampler.wait_for_state(claude.pid, State::Idle);
    drop(rival);
    sampler.wait_for_board("it to go", |board| board.health.problems.is_empty());
    wait_to_see(1, || history(&lab).waits.len());
}

/// Writes logs of sessions that ended an hour ago, and returns how many turns they hold.
fn write_old_logs(lab: &Lab, count: i64) -> i64 {
    const TURNS: i64 = 10;
    let an_hour_ago = SystemTime::now() - Duration::from_secs(3600);
    let date = timestamp(now_ms() - 3_600_000);
    for _ in 0..count {
        let log = lab.transcript("app");
        let turn = |number| {
            let mut prompt = user("go".into());
            prompt["uuid"] = json!(format!("{}-{number}", log.id));
            log.dated_line(prompt, &date) + &log.dated_line(log.answer_record(1000), &date)
        };
        append(&log.path, (0..TURNS).map(turn).collect::<String>());
        let file = File::open(&log.path).unwrap();
        file.set_modified(an_hour_ago).unwrap();
    }
    count * TURNS
}

/// It only reads, so it tidies up nothing that a killed sampler has left.
fn stored_model_calls(lab: &Lab) -> i64 {
    Connection::open_with_flags(lab.path(STORE), OpenFlags::SQLITE_OPEN_READ_ONLY)
        .unwrap()
        .query_row("SELECT count(*) FROM usage", [], |row| row.get(0))
        .unwrap()
}

#[test]
fn an_import_that_is_killed_again_and_again_counts_everything_once() {
    const MOST_LOGS: i64 = 20_000;
    let lab = Lab::default();
    // This makes the store.
    history(&lab);
    let mut logs = 600;
    let mut turns = write_old_logs(&lab, logs);
    let mut interruptions = 0;
    while interruptions < 3 {
        let stored_before = stored_model_calls(&lab);
        let sampler = Running::quietly(&mut lab.pitlane(&["serve", "--port", "0"]));
        wait_for("some progress", || stored_model_calls(&lab) > stored_before);
        drop(sampler);

        // A kill counts only if the store shows that the import had begun and had not finished.
        let stored = stored_model_calls(&lab);
        assert!(stored > stored_before && stored <= turns, "{stored}");
        if stored < turns {
            interruptions += 1;
        } else {
            logs *= 2;
            assert!(logs <= MOST_LOGS, "the import was never caught halfway");
            turns += write_old_logs(&lab, logs);
        }
    }
    let total = history(&lab).total;
    let turns = u64::try_from(turns).unwrap();
    assert_eq!((total.turns, total.tokens.output), (turns, turns * 100));
}

#[test]
fn one_wrong_date_makes_no_span_of_years() {
    let lab = Lab::default();
    let log = lab.transcript("app");
    log.prompt();
    append(
        &log.path,
        log.dated_line(log.call_record("Bash", "ls", 1000), "9000-01-01T00:00:00Z"),
    );
    append(
        &log.path,
        log.dated_line(log.result_record("ok"), "1971-01-01T00:00:00Z"),
    );
    log.answer(2000);
    let total = history(&lab).total;
    assert!(
        total.tokens.output == 200 && total.working_ms + total.unknown_ms < 3_600_000,
        "{total:?}"
    );
}

#[test]
fn an_agent_s_own_total_is_not_spread_over_what_is_left_after_a_clear() {
    let lab = Lab::default();
    let log = past_turn(&lab, "app");
    lab.cli(&["history", "clear"]).succeeded();
    log.prompt();
    log.answer(3000);
    let before = history(&lab).total;
    log.write(json!({"type": "cost-state", "totalCostUSD": 50}));
    assert!(before.cost_usd.is_some() && history(&lab).total.cost_usd == before.cost_usd);
}

#[test]
fn a_gemini_subagent_counts_towards_its_parent() {
    let lab = Lab::default();
    for (id, kind, file) in [
        ("parent", "main", "session-1.jsonl"),
        ("child", "subagent", "parent/child.jsonl"),
    ] {
        let header = json!({"sessionId": id, "projectHash": "h", "kind": kind, "startTime": timestamp(now_ms())});
        let reply = json!({"id": id, "type": "gemini", "content": "", "tokens": {"input": 90, "output": 10, "total": 100}});
        lab.write(
            format!(".gemini/tmp/app/chats/{file}"),
            format!("{header}\n{reply}\n"),
        );
    }
    let History {
        sessions, total, ..
    } = history(&lab);
    assert_eq!((sessions.len(), total.tokens.total()), (1, 200));
}
