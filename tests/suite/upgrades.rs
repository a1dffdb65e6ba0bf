//! Hooks and the service outlast the folder that a package manager used, and a new version takes
//! over.

use std::path::Path;

use pitlane_tests::lab::{Lab, ServiceLab};
use pitlane_tests::process::Running;
use pitlane_tests::wait_until;
use serde_json::Value;

fn kept_program(lab: &Lab) -> std::path::PathBuf {
    lab.path(format!(
        ".local/state/pitlane/bin/pitlane{}",
        std::env::consts::EXE_SUFFIX
    ))
}

fn run(lab: &Lab, program: &Path, arguments: &[&str]) -> String {
    lab.run(lab.command(program).args(arguments)).succeeded()
}

#[test]
fn hooks_installed_through_npx_outlast_its_cache() {
    let lab = Lab::default();
    lab.folder(".claude");
    let cached = lab.install_in("_npx/node_modules/@pitlane/any");
    run(&lab, &cached, &["hooks", "install"]);
    std::fs::remove_file(cached).unwrap();
    let settings = lab.read(".claude/settings.json");
    assert!(settings.contains("pitlane/bin/pitlane"), "{settings}");
    let status = run(&lab, &kept_program(&lab), &["hooks", "status"]);
    assert!(status.trim_end().ends_with("installed"), "{status}");
}

#[test]
fn after_an_upgrade_the_new_program_takes_over_and_a_wait_is_kept() {
    let lab = &ServiceLab::default().0;
    lab.configure("server: {port: 0}");
    lab.folder(".claude");
    let old = lab.install_in("old/node_modules");
    run(lab, &old, &["hooks", "install"]);
    let _service = Running::quietly(
        lab.command(kept_program(lab))
            .args(["service", "supervise"]),
    );
    let claude = lab.claude("app");
    claude.ask_to_run("make");
    let wait_for_request = |other_than: &str| {
        wait_until("a sampler that shows the request", || {
            let instance = lab.read_state("sampler.json");
            let board: Value =
                serde_json::from_str(&lab.cli(&["status", "--json"]).out).unwrap_or_default();
            let request = board["sessions"][0]["requests"][0]["id"].clone();
            if instance != other_than && request.is_string() {
                Ok((instance, request))
            } else {
                Err(board)
            }
        })
    };
    let (mut running, request) = wait_for_request("");

    // Any command of a new version renews the copy. On Windows the earlier ones still run.
    for version in 1..=2 {
        let new = lab.install_in(&format!("{version}/node_modules"));
        let mut grow = lab.agent("grow", &format!("{version}/node_modules"));
        grow.tell(&format!(
            "run echo version {version} >> {}",
            new.file_name().unwrap().display()
        ));
        grow.close_input();
        assert_eq!(grow.exit_code(), Some(0));
        run(lab, &new, &["status"]);
        let (next, kept_request) = wait_for_request(&running);
        assert_eq!(kept_request, request);
        running = next;
    }
}

#[test]
fn a_second_copy_of_the_same_build_changes_nothing() {
    let lab = Lab::default();
    lab.folder(".claude");
    run(
        &lab,
        &lab.install_in("global/node_modules"),
        &["hooks", "install"],
    );
    let modified = || kept_program(&lab).metadata().unwrap().modified().unwrap();
    let before = modified();
    run(
        &lab,
        &lab.install_in("npx/node_modules"),
        &["hooks", "status"],
    );
    assert_eq!(modified(), before);
}
