//! The history's store: old, new, damaged, locked, killed, and run with the wrong clock or settings.

use std::fs::File;
use std::time::{Duration, SystemTime};

use pitlane_shared::{History, State};
use pitlane_tests::claude::user;
use pitlane_tests::lab::{Lab, append};
use pitlane_tests::process::Running;
use pitlane_tests::{now_ms, timestamp, wait_for, wait_to_see};
use rusqlite::{Connection, OpenFlags};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::history::{STORE, past_turn, write_aged};

const DAY_MINUTES: i64 = 24 * 60;
const PAGE_BYTES: usize = 4096;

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
    wait_to_see(200, || lab.history().total.tokens.output);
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
    let lab = Lab::default();
    let mut newer = include_bytes!("../fixtures/history-format-1.db").to_vec();
    newer[USER_VERSION_LOW_BYTE] = 99;
    let store = lab.write(STORE, &newer);
    assert!(lab.cli(&["history"]).failed().contains("newer Pitlane"));
    let claude = lab.claude("app");
    let sampler = lab.serve();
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
    } = lab.history();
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
fn a_locked_store_is_reported_and_nothing_seen_meanwhile_is_lost() {
    let lab = Lab::default();
    lab.history();
    let rival = Connection::open(lab.path(STORE)).unwrap();
    rival.execute_batch("BEGIN IMMEDIATE").unwrap();
    let claude = lab.claude("app");
    let sampler = lab.serve();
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
    wait_to_see(1, || lab.history().waits.len());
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
        .query_row("SELECT count(*) FROM calls", [], |row| row.get(0))
        .unwrap()
}

#[test]
fn an_import_that_is_killed_again_and_again_counts_everything_once() {
    const MOST_LOGS: i64 = 20_000;
    let lab = Lab::default();
    // This makes the store.
    lab.history();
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
    let total = lab.history().total;
    let turns = u64::try_from(turns).unwrap();
    assert_eq!((total.turns, total.tokens.output), (turns, turns * 100));
}

/// The first release read these logs into this store.
fn lab_of_format_1() -> Lab {
    let lab = Lab::default();
    lab.configure("history: {retention: 36500d}");
    lab.write(STORE, include_bytes!("../fixtures/format-1/history.db"));
    let logs: serde_json::Value =
        serde_json::from_str(include_str!("../fixtures/format-1/logs.json")).unwrap();
    for (path, records) in logs.as_object().unwrap() {
        let lines: String = records
            .as_array()
            .unwrap()
            .iter()
            .map(|record| format!("{record}\n"))
            .collect();
        lab.write(path, lines);
    }
    lab
}

fn rows(history: &History) -> Vec<String> {
    let row = |session: &pitlane_shared::PastSession| {
        let tally = &session.tally;
        format!(
            "{} {} {} {}",
            session.session_id,
            tally.turns,
            tally.tokens.output,
            tally.cost()
        )
    };
    let mut rows: Vec<String> = history.sessions.iter().map(row).collect();
    rows.sort();
    rows
}

#[test]
fn after_format_1_sessions_with_logs_are_corrected_and_the_others_keep_what_they_had() {
    let corrected = [
        "cached 1 0 about $0.60",
        "fork 1 0 about $1.50",
        "gateway-1 1 0 about $0.30",
        "gateway-2 1 0 about $0.30",
        "parent 2 0 $3.00",
        "thread 2 60 about $0.01",
    ];
    assert_eq!(rows(&lab_of_format_1().history()), corrected);

    let lab = lab_of_format_1();
    for name in ["cached", "parent", "gateway-1"] {
        std::fs::remove_file(lab.path(format!(".claude/projects/app/{name}.jsonl"))).unwrap();
    }
    let mut partly_corrected = corrected;
    partly_corrected[0] = "cached 1 0 about $0.38";
    assert_eq!(rows(&lab.history()), partly_corrected);
}

/// Makes the store of format 1 that holds the calls of `write_old_logs`, and one whose log has gone.
fn store_in_format_1(lab: &Lab) {
    lab.configure("history: {retention: 36500d}");
    let store = lab.write(STORE, include_bytes!("../fixtures/history-format-1.db"));
    let store = Connection::open(store).unwrap();
    store.execute_batch("BEGIN").unwrap();
    let project = lab
        .path(".claude/projects")
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    for log in project
        .path()
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let id = log.file_stem().unwrap().to_str().unwrap();
        let at = now_ms() - 3_600_000;
        let sql = "INSERT INTO sessions (agent, session_id, started_at, ended_at) VALUES ('claude', ?1, ?2, ?2)";
        store.execute(sql, (id, at)).unwrap();
        let session = store.last_insert_rowid();
        for number in 1..=10 {
            let hash = Sha256::digest(format!("claudecallmsg_{id}_{number}"));
            let hash = i64::from_le_bytes(hash[..8].try_into().unwrap());
            let sql =
                "INSERT INTO usage VALUES (?, ?, ?, 'claude-sonnet-4-5', 0, 5, 100, 995, 0, NULL)";
            store.execute(sql, (hash, session, at)).unwrap();
        }
    }
    store.execute_batch("COMMIT").unwrap();
}

fn calls_in_either_format(lab: &Lab) -> (i64, i64) {
    let store =
        Connection::open_with_flags(lab.path(STORE), OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
    let counts = store.query_row(
        "SELECT (SELECT count(*) FROM usage), count(*) FROM calls",
        [],
        |row| Ok((row.get(0)?, row.get(1)?)),
    );
    counts.unwrap_or_default()
}

#[test]
fn a_migration_that_is_killed_halfway_loses_and_doubles_nothing() {
    let lab = Lab::default();
    let calls = write_old_logs(&lab, 1500);
    store_in_format_1(&lab);
    let sampler = Running::quietly(&mut lab.pitlane(&["serve", "--port", "0"]));
    wait_for("some progress", || calls_in_either_format(&lab).1 > 0);
    drop(sampler);
    let (old, new) = calls_in_either_format(&lab);
    assert!(old > 2 && old + new == calls + 2, "{old} {new}");
    assert_eq!(
        lab.history().total.tokens.output,
        calls.unsigned_abs() * 100 + 200
    );
}

/// No file can grow past the limit, and a write that tries fails as it does on a full disk.
#[cfg(target_os = "linux")]
#[test]
fn a_disk_that_fills_at_any_point_of_a_migration_loses_nothing() {
    let lab = Lab::default();
    let calls = write_old_logs(&lab, 300);
    store_in_format_1(&lab);
    let output = calls.unsigned_abs() * 100 + 200;
    let program = pitlane_tests::lab::built("pitlane");
    for kibibytes in [33, 40, 100, 400] {
        let script = format!(
            "trap '' XFSZ; exec prlimit --fsize={} \"$0\" history --json",
            kibibytes << 10
        );
        let ran = lab.run(lab.command("sh").args(["-c", &script]).arg(&program));
        assert!(ran.errors.contains("not being kept"), "{kibibytes} {ran:?}");
        let history: History = serde_json::from_str(&ran.succeeded()).unwrap();
        assert_eq!(history.total.tokens.output, output, "{kibibytes}");
    }
    let total = lab.history().total;
    assert_eq!(
        (total.tokens.output, total.turns),
        (output, calls.unsigned_abs() + 1)
    );
}

#[test]
fn whichever_page_is_lost_the_rest_is_kept_and_logs_bring_back_what_they_can() {
    let lab = Lab::default();
    let kept = past_turn(&lab, "kept");
    // Its turn is longer than a page.
    kept.prompt();
    for _ in 0..300 {
        kept.call("Bash", "ls", 1000);
        kept.result();
    }
    let gone = past_turn(&lab, "gone");
    let whole = lab.history().total.tokens.output;
    std::fs::remove_file(&gone.path).unwrap();
    let sound = std::fs::read(lab.path(STORE)).unwrap();

    let mut losses = Vec::new();
    for page in 0..sound.len() / PAGE_BYTES {
        let mut damaged = sound.clone();
        damaged[page * PAGE_BYTES..][..PAGE_BYTES].fill(0);
        std::fs::remove_dir_all(lab.path(".local")).unwrap();
        lab.write(STORE, damaged);
        let ran = lab.cli(&["history", "--json"]);
        assert!(ran.errors.contains("set aside"), "page {page}: {ran:?}");
        let history: History = serde_json::from_str(&ran.succeeded()).unwrap();
        if history.total.tokens.output != whole {
            losses.push(whole - history.total.tokens.output);
        }
    }
    // Three pages say where the tables are, one is the top of the table of calls, and two may hold its own.
    assert!(
        losses.len() <= 6 && losses.iter().all(|&lost| lost == 200),
        "{losses:?}"
    );
}

#[test]
fn doctor_tells_of_damage_and_a_clear_takes_the_damaged_copy_too() {
    let lab = Lab::default();
    past_turn(&lab, "secret-project");
    lab.history();
    let damage = || {
        let mut store = std::fs::read(lab.path(STORE)).unwrap();
        store[2 * PAGE_BYTES..][..PAGE_BYTES].fill(0);
        lab.write(STORE, store);
    };
    damage();
    assert!(lab.cli(&["doctor"]).out.contains("history.db is damaged"));
    lab.history();
    let report = lab.cli(&["doctor"]).out;
    assert!(
        report.contains("is sound") && report.contains("was set aside as"),
        "{report}"
    );

    damage();
    lab.cli(&["history", "clear"]).succeeded();
    for file in lab.path(".local/state/pitlane").read_dir().unwrap() {
        assert!(!lab.read(file.unwrap().path()).contains("secret-project"));
    }
}

#[test]
fn several_first_commands_at_once_all_work() {
    let lab = Lab::default();
    let turns = write_old_logs(&lab, 20);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let ran = lab.cli(&["history", "--json"]);
                assert_eq!(ran.errors, "");
                let history: History = serde_json::from_str(&ran.succeeded()).unwrap();
                assert_eq!(history.total.turns, turns.unsigned_abs());
            });
        }
    });
}

#[test]
fn settings_that_are_missing_or_mistaken_erase_nothing() {
    let lab = Lab::default();
    let log = lab.transcript("app");
    write_aged(
        &log,
        [
            (200 * DAY_MINUTES, user("go".into())),
            (200 * DAY_MINUTES, log.answer_record(1000)),
        ],
    );
    let serve_with = |retention: &str| {
        lab.write("own.yaml", format!("history: {{retention: {retention}}}"));
        lab.launch(&mut lab.pitlane(&["serve", "--port", "0", "--config", "own.yaml"]))
    };
    let output = || lab.history().total.tokens.output;
    let sampler = serve_with("365d");
    wait_to_see(100, output);
    drop(sampler);
    std::fs::remove_file(&log.path).unwrap();
    assert_eq!(output(), 100);

    let sampler = lab.serve();
    sampler.wait_for_board("its first scan", |board| !board.importing);
    assert_eq!(output(), 100);
    drop(sampler);

    let sampler = serve_with("1d");
    wait_to_see(0, output);
    drop(sampler);
    let _sampler = serve_with("365d");
    wait_to_see(100, output);
}

#[cfg(target_os = "linux")]
#[test]
fn a_clock_that_is_a_year_ahead_or_days_slow_loses_nothing() {
    let lab = Lab::default();
    let run_at = |offset: &str, arguments: &[&str]| {
        let mut command = lab.command("faketime");
        lab.run(
            command
                .args(["-f", offset])
                .arg(pitlane_tests::lab::built("pitlane"))
                .args(arguments),
        )
        .succeeded()
    };
    let gone = past_turn(&lab, "gone");
    run_at("-3d", &["history"]);
    std::fs::remove_file(gone.path).unwrap();
    past_turn(&lab, "unread");
    assert!(run_at("+365d", &["history"]).contains("no history"));
    assert_eq!(lab.history().total.tokens.output, 400);
}
