//! What the history reports, with the sampler running and stopped.

use pitlane_shared::{Activity, History, State};
use pitlane_tests::claude::{Transcript, user};
use pitlane_tests::lab::{Lab, append};
use pitlane_tests::{now_ms, timestamp, wait_until};
use serde_json::json;

pub const STORE: &str = ".local/state/pitlane/history.db";

/// One turn of two model calls, with 200 tokens of output.
pub fn past_turn(lab: &Lab, project: &str) -> Transcript {
    let log = lab.transcript(project);
    log.prompt();
    log.call("Bash", "a secret command", 1000);
    log.result();
    log.answer(2000);
    log
}

#[test]
fn logs_are_read_once_forks_included_and_the_history_outlives_them() {
    let lab = Lab::default();
    let log = past_turn(&lab, "app");
    let first = lab.history().total;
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
    assert_eq!(lab.history().total.tokens.output, 300);

    std::fs::remove_dir_all(lab.path(".claude")).unwrap();
    assert_eq!(lab.history().total.tokens.output, 300);
    assert!(!(lab.read(STORE) + &lab.read(format!("{STORE}-wal"))).contains("secret"));
    #[cfg(unix)]
    assert_eq!(lab.mode(STORE), 0o600);
}

#[test]
fn a_wait_is_kept_through_a_kill() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    let sampler = lab.serve();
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
    let after = lab.history();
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
    assert_eq!(lab.history().total.cost(), "unknown");
    lab.configure("prices: {homebrew: {input: 0, output: 10000, cache_read: 0, cache_write: 0}}");
    assert_eq!(lab.history().total.cost(), "about $1.00");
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
    assert_eq!(lab.history().sessions, []);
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
    let total = lab.history().total;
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
    let before = lab.history().total;
    log.write(json!({"type": "cost-state", "totalCostUSD": 50}));
    assert!(before.cost_usd.is_some() && lab.history().total.cost_usd == before.cost_usd);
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
    } = lab.history();
    assert_eq!((sessions.len(), total.tokens.total()), (1, 200));
}

/// Writes each record with its age in minutes.
pub fn write_aged(log: &Transcript, records: impl IntoIterator<Item = (i64, serde_json::Value)>) {
    let now = now_ms();
    for (minutes, record) in records {
        append(
            &log.path,
            log.dated_line(record, &timestamp(now - minutes * 60_000)),
        );
    }
}

#[test]
fn a_wait_is_one_wait_from_its_true_start_through_restarts_and_in_any_stretch() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    let began = now_ms() - 40 * 60_000;
    write_aged(
        &claude.log,
        [
            (41, user("go".into())),
            (40, claude.log.call_record("Bash", "ls", 1000)),
        ],
    );
    claude.log.register(claude.pid, "waiting");
    let registry = claude.log.registry(claude.pid);
    let mut entry: serde_json::Value = serde_json::from_str(&lab.read(&registry)).unwrap();
    entry["statusUpdatedAt"] = json!(began);
    lab.write(&registry, entry.to_string());
    for _ in 0..3 {
        let sampler = lab.serve();
        sampler.wait_for_state(claude.pid, State::NeedsYou);
        let from = now_ms();
        let waits = wait_until("the wait to reach into this run", || {
            let history: History =
                serde_json::from_slice(&sampler.get(&format!("/api/history?from={from}")).body)
                    .unwrap();
            Some(history.waits)
                .filter(|waits| !waits.is_empty())
                .ok_or(())
        });
        assert!(
            waits.len() == 1 && (waits[0].started_at - began).abs() < 1000,
            "{waits:?}"
        );
    }
    let History { waits, total, .. } = lab.history();
    assert!(
        waits.len() == 1 && total.waiting_ms == waits[0].duration_ms,
        "{waits:?}"
    );
}

#[test]
fn a_long_call_and_a_subagent_that_nobody_watched_are_in_the_totals() {
    let lab = Lab::default();
    let log = lab.transcript("app");
    write_aged(
        &log,
        [
            (60, user("go".into())),
            (60, log.call_record("Bash", "make", 1000)),
        ],
    );
    write_aged(
        &log,
        [(40, log.result_record("ok")), (40, log.answer_record(2000))],
    );
    for name in ["a1", "a2"] {
        let mut subagent = lab.transcript("app");
        subagent.path = log
            .path
            .with_extension("")
            .join(format!("subagents/agent-{name}.jsonl"));
        let mut records = [(45, user("look".into())), (30, subagent.answer_record(500))];
        for (_, record) in &mut records {
            record["isSidechain"] = json!(true);
            record["agentId"] = json!(name);
        }
        subagent.id.clone_from(&log.id);
        write_aged(&subagent, records);
    }
    let total = lab.history().total;
    let minutes = |ms: i64| (ms + 30_000) / 60_000;
    assert_eq!(
        (
            total.turns,
            minutes(total.unknown_ms),
            minutes(total.working_ms)
        ),
        (1, 20, 10)
    );
}

#[test]
fn a_zone_s_old_name_is_known_on_a_system_that_has_dropped_it() {
    let mut lab = Lab::default();
    // A folder with no zone at all would be passed over.
    lab.write("zones/Nowhere", "TZif");
    lab.set("TZDIR", lab.path("zones").display());
    let sampler = lab.serve();
    let status = |zone| sampler.get(&format!("/api/history?zone={zone}")).status;
    assert_eq!(
        ["Asia/Calcutta", "Europe/Kiev", "Europe/Nowhere"].map(status),
        [200, 200, 400]
    );
}

#[cfg(unix)]
#[test]
fn a_session_is_found_by_its_words_and_its_command_resumes_it_where_it_was() {
    let lab = Lab::default();
    let config = lab.folder("work's claude");
    lab.configure(format!("folders: {{claude: [{config:?}]}}"));
    let log = Transcript::new(&config, &lab.folder("my shop"));
    log.costly_turn(0.3);
    log.write(json!({"type": "ai-title", "aiTitle": "Mend the Réfunds"}));
    past_turn(&lab, "blog");

    let found = lab
        .cli(&["history", "--search", "RÉFUNDS shop"])
        .succeeded();
    let [title, _, command] = found.lines().collect::<Vec<_>>()[..] else {
        panic!("{found}")
    };
    assert_eq!(title, "Mend the Réfunds");
    lab.script("claude", "echo \"$PWD|$CLAUDE_CONFIG_DIR|$*\"");
    let printed = lab.run(lab.command("sh").args(["-c", command])).succeeded();
    assert_eq!(
        printed,
        format!(
            "{}|{}|--resume {}\n",
            log.cwd.display(),
            config.display(),
            log.id
        )
    );
    assert!(
        !lab.cli(&["history", "--search", "blog"])
            .succeeded()
            .contains("CLAUDE_CONFIG_DIR")
    );

    std::fs::remove_file(&log.path).unwrap();
    assert!(
        lab.cli(&["history", "--search", "shop"])
            .succeeded()
            .contains("no resume command")
    );
}
