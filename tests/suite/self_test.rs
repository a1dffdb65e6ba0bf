//! `pitlane doctor --self-test`.

use std::fs::File;

use pitlane_tests::lab::Lab;
use pitlane_tests::process::Running;

#[test]
fn with_no_desktop_it_passes_names_its_limits_and_touches_nothing_of_the_user_s() {
    let lab = Lab::default();
    let claude = lab.claude("secret-project");
    claude.ask_to_run("make");
    // Not through a pipe, which a process that it has left behind could hold open.
    let output = File::create(lab.path("report")).unwrap();
    let mut test = Running::start(lab.pitlane(&["doctor", "--self-test"]).stdout(output));
    let status = test.0.wait().unwrap();
    let report = lab.read("report");
    assert!(status.success(), "{report}");
    for step in [
        "sees it work",
        "sees its connection",
        "sees it wait",
        "sees it exit",
    ] {
        assert!(report.contains(&format!("ok      {step}")), "{report}");
    }
    if cfg!(target_os = "linux") {
        assert!(report.contains("limit   shows a notification"), "{report}");
    }
    assert!(!report.contains("secret") && !report.contains(lab.home.to_str().unwrap()));
    assert!(!lab.path(".local/state/pitlane").exists());
}
