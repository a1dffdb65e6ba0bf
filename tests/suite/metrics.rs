//! Prometheus.

use pitlane_shared::State;
use pitlane_tests::lab::{Lab, fetched};

#[test]
fn the_metrics_count_sessions_and_pass_promtool() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    let sampler = lab.serve();
    sampler.wait_for_state(claude.pid, State::Idle);
    let metrics = sampler.get("/metrics").text();
    assert!(
        metrics.contains("pitlane_sessions{agent=\"claude\",state=\"idle\"} 1"),
        "{metrics}"
    );
    let file = std::fs::File::open(lab.write("metrics", metrics)).unwrap();
    lab.run(
        lab.command(fetched("promtool"))
            .args(["check", "metrics"])
            .stdin(file),
    )
    .succeeded();
}
