//! `pitlane doctor --self-test`.

use pitlane_tests::lab::Lab;

#[test]
fn with_no_desktop_it_passes_names_its_limits_and_touches_nothing_of_the_user_s() {
    let lab = Lab::default();
    let claude = lab.claude("secret-project");
    claude.ask_to_run("make");
    let report = lab.cli(&["doctor", "--self-test"]).succeeded();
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
