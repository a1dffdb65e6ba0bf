//! Each model call counts once, at its price, in the history and on the board.

use pitlane_shared::{State, Tally};
use pitlane_tests::claude::{Transcript, user};
use pitlane_tests::lab::{Lab, append};
use pitlane_tests::sampler::Sampler;
use pitlane_tests::{now_ms, timestamp, wait_to_see};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::{Value, json};

fn cost(lab: &Lab) -> String {
    lab.history().total.cost()
}

fn costs(tallies: &[Tally]) -> Vec<String> {
    let mut rows: Vec<String> = tallies
        .iter()
        .map(|tally| format!("{} {}", tally.name, tally.cost()))
        .collect();
    rows.sort();
    rows
}

/// As `--fork-session` copies them.
fn copy_lines(lab: &Lab, parent: &Transcript, fork: &Transcript) {
    for line in lab.read(&parent.path).lines() {
        let mut record: Value = serde_json::from_str(line).unwrap();
        record["sessionId"] = json!(fork.id);
        record["requestSessionId"] = json!(parent.id);
        if record["type"] != "cost-state" {
            append(&fork.path, format!("{record}\n"));
        }
    }
}

fn log_own_total(log: &Transcript, dollars: f64) {
    let usage = json!({"any": {"inputTokens": (dollars / 3e-6).round()}});
    log.write(json!({"type": "cost-state", "totalCostUSD": dollars, "modelUsage": usage}));
}

#[test]
fn a_cache_of_an_hour_costs_more() {
    let lab = Lab::default();
    let log = lab.transcript("app");
    log.prompt();
    let mut reply = log.answer_record(5);
    reply["message"]["usage"] = json!({
        "cache_creation_input_tokens": 100_000,
        "cache_creation": {"ephemeral_1h_input_tokens": 100_000},
    });
    log.write(reply);
    assert_eq!(cost(&lab), "about $0.60");
}

#[test]
fn a_fork_s_own_total_does_not_bill_its_parent_again_whichever_is_read_first() {
    for (model, is_fork_first) in [
        ("claude-sonnet-4-5", false),
        ("claude-sonnet-4-5", true),
        ("unlisted", false),
    ] {
        let lab = Lab::default();
        let parent = lab.transcript("parent");
        let fork = lab.transcript("fork");
        let turn = |log: &Transcript, total| {
            log.prompt();
            let mut reply = log.costly_record(1.5);
            reply["message"]["model"] = json!(model);
            log.write(reply);
            log_own_total(log, total);
        };
        turn(&parent, 1.5);
        turn(&parent, 3.0);
        copy_lines(&lab, &parent, &fork);
        turn(&fork, 4.5);
        if is_fork_first {
            let lines = lab.read(&parent.path);
            std::fs::remove_file(&parent.path).unwrap();
            assert_eq!(cost(&lab), "$4.50");
            append(&parent.path, lines);
        }
        let history = lab.history();
        let of = |log: &Transcript| {
            let session = history
                .sessions
                .iter()
                .find(|session| session.session_id == log.id)
                .unwrap();
            (session.tally.turns, session.tally.cost())
        };
        assert_eq!(
            [of(&parent), of(&fork)],
            [(2, "$3.00".into()), (1, "about $1.50".into())],
            "{model}"
        );
    }
}

#[test]
fn a_total_that_was_begun_again_after_a_crash_is_not_taken_for_the_whole() {
    let lab = Lab::default();
    let log = lab.transcript("app");
    log.costly_turn(3.0);
    log.costly_turn(1.5);
    log_own_total(&log, 1.5);
    assert_eq!(cost(&lab), "about $4.50");
}

#[test]
fn a_gateway_s_ids_tell_no_call_from_another() {
    let lab = Lab::default();
    let logs = [lab.transcript("one"), lab.transcript("two")];
    for (log, dollars) in [(&logs[0], 1.5), (&logs[1], 1.5), (&logs[1], 0.3)] {
        log.prompt();
        let mut reply = log.costly_record(dollars);
        reply["message"]["id"] = json!("msg_1");
        // A line for each of its blocks.
        log.write(reply.clone());
        log.write(reply);
    }
    copy_lines(&lab, &logs[1], &lab.transcript("fork"));
    let total = lab.history().total;
    assert_eq!(total.turns, 3);
    assert_eq!(total.cost(), "about $3.30");
}

#[test]
fn a_count_that_codex_repeats_in_the_next_turn_counts_once() {
    let lab = Lab::default();
    let log = lab.rollout(".codex", "app", json!({}));
    log.turn(1000, 50);
    log.begin_turn();
    // The import takes up again from here.
    lab.history();
    log.report(1000, 50);
    log.call(2000, 7);
    log.end_turn();
    let total = lab.history().total;
    assert_eq!(total.turns, 2);
    assert_eq!(total.tokens.output, 57);
}

#[test]
fn codex_s_tier_holds_from_where_it_is_set() {
    let lab = Lab::default();
    let log = lab.rollout(".codex", "app", json!({}));
    log.turn(100_000, 0);
    log.write(
        "event_msg",
        json!({"type": "thread_settings_applied", "thread_settings": {"service_tier": "priority"}}),
    );
    log.turn(100_000, 0);
    assert_eq!(cost(&lab), "about $0.60");
    log.turn(100_000, 0);
    assert_eq!(cost(&lab), "about $1.00");
}

#[test]
fn a_packed_rollout_and_a_child_that_replays_its_parent_make_one_row() {
    let lab = Lab::default();
    let parent = lab.rollout(".codex", "app", json!({}));
    parent.turn(100_000, 50);
    let spawn = json!({"source": {"subagent": {"thread_spawn": {"parent_thread_id": parent.id}}}});
    let child = lab.rollout(".codex", "app", spawn);
    append(
        &child.path,
        lab.read(&parent.path)
            .replace("\"timestamp\":\"20", "\"was\":\"20"),
    );
    child.turn(200_000, 7);
    let packed = compress_to_vec(lab.read(&parent.path).as_bytes(), CompressionLevel::Fastest);
    let packed = lab.write(parent.path.with_extension("jsonl.zst"), packed);
    std::fs::remove_file(&parent.path).unwrap();
    lab.write(
        ".codex/session_index.jsonl",
        format!("{}\n", json!({"id": parent.id, "thread_name": "Pack it"})),
    );

    let history = lab.history();
    let [session] = &history.sessions[..] else {
        panic!("{history:#?}")
    };
    assert_eq!(session.title.as_deref(), Some("Pack it"));
    assert_eq!(session.tally.turns, 1);
    assert_eq!(session.tally.tokens.output, 57);
    assert_eq!(session.output_tokens, 50);
    lab.cli(&["inspect", packed.to_str().unwrap()])
        .succeeded_with("gpt-5.6-terra");
}

#[test]
fn namesakes_are_two_rows_and_worktrees_one_repository() {
    let lab = Lab::default();
    for client in ["client-a", "client-b"] {
        lab.write(format!("{client}/api/.git/HEAD"), "ref: refs/heads/main\n");
    }
    lab.write(
        "client-a/api/.git/worktrees/fix/HEAD",
        "ref: refs/heads/fix\n",
    );
    lab.write("client-a/api/.git/worktrees/fix/commondir", "../..\n");
    lab.write(
        "fix/.git",
        format!(
            "gitdir: {}\n",
            lab.path("client-a/api/.git/worktrees/fix").display()
        ),
    );
    lab.transcript("client-a/api").costly_turn(6.0);
    lab.transcript("client-b/api").costly_turn(6.0);
    let worktree = lab.transcript("fix");
    let line = |record, ago: i64, branch: &str| {
        let line = worktree.dated_line(record, &timestamp(now_ms() - ago));
        append(
            &worktree.path,
            line.replace("\"main\"", &format!("{branch:?}")),
        );
    };
    for (ago, branch, dollars) in [(9000, "main", 0.3), (5000, "fix", 1.5)] {
        line(user("go".into()), ago, branch);
        line(worktree.costly_record(dollars), ago - 1000, branch);
    }

    let history = lab.history();
    assert_eq!(
        costs(&history.projects),
        [
            "client-a/api about $6.00",
            "client-b/api about $6.00",
            "fix about $1.80"
        ]
    );
    assert_eq!(
        costs(&history.repositories),
        ["client-a/api about $7.80", "client-b/api about $6.00"]
    );
    assert_eq!(
        costs(&history.branches),
        [
            "client-a/api · fix about $1.50",
            "client-a/api · main about $6.30",
            "client-b/api · main about $6.00"
        ]
    );
    lab.cli(&["history", "--by", "branch"])
        .succeeded_with("client-a/api · fix");

    lab.configure("privacy: true");
    assert!(
        !lab.cli(&["history", "--json"])
            .succeeded()
            .contains("client")
    );
    lab.cli(&["history", "--search", "client"])
        .succeeded_with("No session matches");
}

#[test]
fn the_board_has_a_session_s_cost_with_its_subagents_and_without_its_parent_s() {
    let lab = Lab::default();
    let parent = lab.transcript("app");
    parent.costly_turn(6.0);
    let claude = lab.claude("app");
    copy_lines(&lab, &parent, &claude.log);
    let sampler = lab.serve();
    let shown = |sampler: &Sampler| sampler.wait_for_pid(claude.pid).cost_usd;
    claude.begin_turn();
    let mut call = claude.log.call_record("Agent", "look", 5);
    call["message"]["usage"] = json!({"input_tokens": 500_000, "output_tokens": 1});
    claude.log.write(call.clone());
    call["message"]["usage"]["output_tokens"] = json!(10_000);
    claude.log.write(call);
    wait_to_see(Some(1.65), || shown(&sampler));

    let mut reply = claude.log.costly_record(0.3);
    reply["isSidechain"] = json!(true);
    reply["agentId"] = json!("a1");
    append(
        &claude
            .log
            .path
            .with_extension("")
            .join("subagents/agent-a1.jsonl"),
        claude.log.line(reply),
    );
    claude.log.write(claude.log.costly_record(3.0));
    claude.set_status("idle");
    sampler.wait_for_state(claude.pid, State::Idle);
    wait_to_see(Some(4.95), || shown(&sampler));
    lab.cli(&["status"]).succeeded_with("$4.95");

    drop(sampler);
    let sampler = lab.serve();
    wait_to_see(Some(4.95), || shown(&sampler));
}
