//! Usage limits and running cost, as the real CLIs tell them.

use std::time::Duration;

use pitlane_shared::State;
use pitlane_tests::{now_ms, wait_to_see};

use crate::agents::Agent;
use crate::model_api::limit_headers;
use crate::run::{Options, Run, drive};

/// Claude Code tells of limits only to a subscriber.
const AS_SUBSCRIBER: &[&str] = &[
    "env",
    "-u",
    "ANTHROPIC_API_KEY",
    "CLAUDE_CODE_OAUTH_TOKEN=made-up",
    "claude",
    "--permission-mode",
    "default",
];

fn use_some_and_then_all(run: &mut Run) {
    let resets_at = now_ms() / 1000 + 3600;
    let mut call = run.prompt("Use some");
    call.headers = limit_headers("allowed", 42, resets_at);
    run.finish(call);
    let gauges = |run: &Run| {
        let quotas = run.sampler.board().quotas;
        quotas
            .iter()
            .map(|quota| (quota.window_minutes, quota.used_percent, quota.resets_at))
            .collect::<Vec<_>>()
    };
    wait_to_see([(Some(300), 42.0, Some(resets_at * 1000))], || gauges(run));

    run.prompt("Use the rest").hit_limit(resets_at);
    let session = run.hold(State::Error);
    assert_eq!(
        session.limited_until,
        Some(resets_at * 1000),
        "{session:#?}"
    );
    wait_to_see([(Some(300), 100.0, Some(resets_at * 1000))], || gauges(run));
}

#[test]
fn short_allowance_of_claude_with_and_without_answering() {
    for is_answered in [false, true] {
        let options = Options {
            has_hooks: true,
            is_answered,
            command: Some(AS_SUBSCRIBER),
            dwell: Duration::from_millis(1200),
            ..Options::of(Agent::Claude)
        };
        drive(options, |run| {
            run.wait_until_ready();
            use_some_and_then_all(run);
            // Its default model is too new for the list, so this is its own running total.
            assert!(run.session().cost_usd > Some(0.0));
        });
    }
}

#[test]
fn the_allowance_of_codex() {
    drive(Options::of(Agent::Codex), use_some_and_then_all);
}
