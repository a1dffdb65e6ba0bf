//! Usage limits: their gauges, a session that has hit one, and the two alerts.

use pitlane_shared::{AlertKind, Board, Notice, State};
use pitlane_tests::lab::Lab;
use pitlane_tests::phone::Phone;
use pitlane_tests::process::Signal;
use pitlane_tests::{HOUR_MS, now_ms, timestamp, wait_to_see};
use serde_json::json;

/// Agents give these times in whole seconds.
fn from_now(ms: i64) -> i64 {
    (now_ms() + ms) / 1000 * 1000
}

fn topics(board: &Board) -> Vec<&str> {
    board
        .notices
        .iter()
        .filter_map(|notice| notice.topic.as_deref())
        .collect()
}

#[test]
fn each_account_has_its_gauge_from_its_logs_with_no_session_running() {
    let lab = Lab::default();
    lab.configure(format!("folders: {{codex: [{:?}]}}", lab.folder("work")));
    let resets_at = from_now(HOUR_MS);
    for (home, used_percent) in [(".codex", 12.5), ("work", 40.0)] {
        let log = lab.rollout(home, "app", json!({}));
        log.turn(1000, 5);
        log.limit(used_percent, resets_at);
    }
    let sampler = lab.serve();
    let board = sampler.wait_for_board("two gauges", |board| board.quotas.len() == 2);
    let shown: Vec<_> = board
        .quotas
        .iter()
        .map(|quota| (quota.owner(), quota.used_percent, quota.resets_at))
        .collect();
    assert_eq!(
        shown,
        [
            ("Codex (.codex)".into(), 12.5, Some(resets_at)),
            ("Codex (work)".into(), 40.0, Some(resets_at))
        ]
    );
    assert_eq!(board.notices, []);
    lab.cli(&["status"])
        .succeeded_with("Codex (work), 5-hour limit: 40% used, resets ");
    let metric = r#"pitlane_quota_used_percent{agent="codex",account="work",scope="",window_minutes="300"} 40"#;
    assert!(sampler.get("/metrics").text().contains(metric));
}

#[test]
fn a_pace_that_will_not_last_gives_one_alert_in_its_window_even_through_a_restart() {
    let lab = Lab::default();
    let phone = Phone::start();
    lab.configure(format!("push: {{webhook_url: '{}'}}", phone.url));
    let _codex = lab.agent("codex", "app");
    let mut sampler = lab.serve();
    let log = lab.rollout(".codex", "app", json!({}));
    let resets_at = from_now(4 * HOUR_MS);
    log.begin_turn();
    log.limit(15.0, resets_at);
    let board = sampler.wait_for_board("the gauge", |board| board.quotas.len() == 1);
    assert_eq!(board.quotas[0].runs_out_at, None);
    assert_eq!(board.notices.len(), 0);

    log.limit(50.0, resets_at);
    let notice = sampler
        .wait_for_board("the alert", |board| topics(board) == [Notice::QUOTA])
        .notices
        .remove(0);
    assert_eq!(notice.kind, AlertKind::ContextFull);
    assert_eq!(notice.session, None);
    assert!(
        notice
            .body
            .starts_with("50% used. At this pace it lasts until "),
        "{}",
        notice.body
    );
    phone.wait_for_titles(&["Codex is running out of its 5-hour limit"]);

    sampler.end(Signal::TERM);
    let sampler = lab.serve();
    log.limit(60.0, resets_at);
    let board = sampler.wait_for_board("the next reading", |board| {
        board.quotas[0].used_percent == 60.0
    });
    assert_eq!(
        board
            .notices
            .iter()
            .map(|notice| notice.id)
            .collect::<Vec<_>>(),
        [notice.id]
    );
}

#[test]
fn sessions_that_hit_a_limit_say_until_when_and_one_alert_tells_that_it_has_lifted() {
    let mut lab = Lab::default();
    lab.set("TZ", "UTC");
    let sessions = [lab.claude("one"), lab.claude("two")];
    let sampler = lab.serve();
    let hit = |until| {
        for claude in &sessions {
            claude.begin_turn();
            claude.log.hit_limit(until);
            claude.set_status("idle");
        }
    };
    sampler.wait_for_board("both", |board| board.sessions.len() == 2);
    let until = from_now(6000);
    hit(until);
    let limited =
        sampler.wait_for_session("the limit", |session| session.limited_until == Some(until));
    let words = format!("Limited until {}", &timestamp(until)[11..16]);
    assert_eq!(limited.state, State::Error);
    assert_eq!(limited.reason.as_ref(), Some(&words));
    assert_eq!(sampler.board().quotas[0].used_percent, 100.0);

    let board = sampler.wait_for_board("the alert", |board| !topics(board).is_empty());
    assert!(now_ms() >= until && board.quotas.is_empty());
    assert_eq!(topics(&board), [Notice::LIMIT_LIFTED]);
    for session in board.sessions {
        assert_eq!(session.limited_until, None);
        assert_eq!(session.reason.as_deref(), Some("Limit lifted"));
    }

    hit(from_now(HOUR_MS));
    wait_to_see(0, || topics(&sampler.board()).len());
    wait_to_see(true, || {
        lab.cli(&["status"]).succeeded().contains("Limited until ")
    });
}

#[test]
fn codex_is_limited_until_its_used_up_limit_resets() {
    let lab = Lab::default();
    let _codex = lab.agent("codex", "app");
    let sampler = lab.serve();
    let log = lab.rollout(".codex", "app", json!({}));
    let until = from_now(HOUR_MS);
    log.begin_turn();
    log.limit(100.0, until);
    let error = json!({
        "message": "You’ve hit your usage limit.",
        "codex_error_info": "usage_limit_exceeded",
    });
    log.write(
        "event_msg",
        json!({"type": "task_complete", "error": error}),
    );
    sampler.wait_for_session("the limit", |session| session.limited_until == Some(until));
}

#[test]
fn a_plain_install_adds_a_plugin_that_can_only_measure_and_its_posts_start_no_session() {
    const SCRIPT: &str = ".claude/skills/pitlane/hooks/register.js";
    let lab = Lab::default();
    let claude = lab.claude("app");
    let sampler = lab.serve();
    lab.cli(&["hooks", "install", "claude"]).succeeded();
    let script = lab.read(SCRIPT);
    assert!(script.contains("session.measure"));
    assert!(
        [
            "PermissionRequest",
            "prompt.submit",
            "turn.abort",
            "http.fetch"
        ]
        .iter()
        .all(|power| !script.contains(power))
    );
    assert!(!lab.read(".claude/settings.json").contains("statusLine"));

    claude.begin_turn();
    let mut reply = claude.log.answer_record(1000);
    reply["message"]["model"] = json!("unlisted");
    claude.log.write(reply);
    assert_eq!(
        sampler
            .wait_for_session("its reply", |session| session.model.is_some())
            .cost_usd,
        None
    );
    for session_id in ["gone", &claude.log.id] {
        let limit = json!({
            "kind": "seven_day_opus",
            "percentUsed": 13.5,
            "resetsAt": timestamp(from_now(HOUR_MS)),
        });
        let figures = json!({
            "session_id": session_id,
            "cost": {"usd": 0.25},
            "rateLimits": [limit, {"kind": 7}],
        });
        let input = std::fs::File::open(lab.write("figures", figures.to_string())).unwrap();
        lab.run(
            lab.pitlane(&["hook", "--agent", "claude", "--background", "--usage"])
                .stdin(input),
        )
        .succeeded();
    }
    let board = sampler.wait_for_board("the gauge", |board| !board.quotas.is_empty());
    assert_eq!(
        board
            .sessions
            .iter()
            .map(|session| session.cost_usd)
            .collect::<Vec<_>>(),
        [Some(0.25)]
    );
    assert_eq!(board.quotas[0].window(), "weekly opus");
    assert_eq!(sampler.post("/api/hooks/usage", "[]").status, 400);

    lab.cli(&["hooks", "uninstall"]).succeeded();
    assert!(!lab.path(".claude/skills").exists());
}
