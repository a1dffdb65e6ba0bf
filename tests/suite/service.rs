//! One sampler at a time, in the background, that ends cleanly.

use pitlane_tests::lab::{Lab, ServiceLab};
use pitlane_tests::process::{Running, Signal, send_signal};
use pitlane_tests::socket::Mirror;
use pitlane_tests::{wait_for, wait_until};

#[test]
fn a_second_start_says_where_the_first_is_and_no_way_of_ending_blocks_the_next() {
    let lab = Lab::default();
    for signal in [
        Signal::TERM,
        Signal::KILL,
        #[cfg(unix)]
        Signal::INT,
    ] {
        let mut first = lab.serve();
        let _client = Mirror::of(&first);
        lab.cli(&["serve", "--port", "0"])
            .failed_with(&format!("running already at http://{}", first.address));
        assert_eq!(first.end(signal), signal != Signal::KILL);
        lab.cli(&["status"]).failed_with("no sampler is running");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn without_a_service_manager_it_runs_detached_and_says_what_that_lacks() {
    let lab = &ServiceLab::default().0;
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    lab.configure(format!(
        "server: {{port: {}}}",
        taken.local_addr().unwrap().port()
    ));
    lab.cli(&["service", "start"]).failed_with("is taken");

    lab.configure("server: {port: 0}");
    assert_eq!(lab.cli(&["service", "status"]).code, Some(3));
    lab.cli(&["service", "start"])
        .succeeded_with("will not start at log-in");
    lab.cli(&["service", "status"])
        .succeeded_with("is running at");
    assert_eq!(lab.cli(&["status"]).succeeded(), "No agent is running.\n");
    assert!(
        lab.cli(&["service", "stop"])
            .succeeded()
            .starts_with("Stopped")
    );
    assert_eq!(lab.cli(&["service", "status"]).code, Some(3));
}

#[cfg(target_os = "linux")]
#[test]
fn relative_folders_mean_the_same_to_the_service() {
    let mut service_lab = ServiceLab::default();
    let lab = &mut service_lab.0;
    lab.set("PITLANE_STATE_DIR", lab.path("work/state").display());
    lab.write("work/own.yaml", "server: {port: 0}");
    let mut start = lab.pitlane(&["service", "start"]);
    start
        .current_dir(lab.path("work"))
        .env("PITLANE_STATE_DIR", "state")
        .env("PITLANE_CONFIG", "own.yaml");
    lab.run(&mut start).succeeded_with("is running at");
}

#[cfg(target_os = "linux")]
#[test]
fn the_unit_passes_systemd_s_own_check_from_a_path_with_spaces() {
    let lab = &ServiceLab::default().0;
    lab.configure("server: {port: 0}");
    let program = lab.install_in("my 100% tools");
    // It plays systemd, as far as noting what it is asked and starting the program.
    lab.script(
        "systemctl",
        &format!(
            "echo \"$*\" >> ~/asked; [ \"$2\" != start ] || '{}' serve >/dev/null 2>&1 &",
            program.display()
        ),
    );
    lab.run(
        lab.command(&program)
            .args(["service", "install"])
            .env("CLAUDE_CONFIG_DIR", "/a \"b\""),
    )
    .succeeded();

    let unit = lab.path(".config/systemd/user/pitlane.service");
    let verdict = lab.run(
        lab.command("systemd-analyze")
            .args(["verify", "--user"])
            .arg(&unit)
            .env("XDG_RUNTIME_DIR", lab.folder("run")),
    );
    assert!(
        verdict.code == Some(0) && !verdict.errors.contains("pitlane.service"),
        "{verdict:?}"
    );
    assert!(
        lab.read(&unit).contains("Restart=on-failure")
            && lab
                .read(&unit)
                .contains(r#"Environment="CLAUDE_CONFIG_DIR=/a \"b\"""#)
    );
    assert!(lab.read("asked").ends_with(
        "--user daemon-reload\n--user enable pitlane.service\n--user start pitlane.service\n"
    ));

    lab.cli(&["service", "uninstall"]).succeeded();
    assert!(!unit.exists() && lab.read("asked").contains("--user disable pitlane.service"));
    assert_eq!(lab.cli(&["service", "status"]).code, Some(3));
}

#[test]
fn the_supervisor_restarts_a_crash_and_lets_a_stop_stand() {
    let lab = &ServiceLab::default().0;
    lab.configure("server: {port: 0}");
    let mut supervisor = Running::quietly(&mut lab.pitlane(&["service", "supervise"]));
    let pid = || {
        serde_json::from_str::<serde_json::Value>(&lab.read_state("sampler.json"))
            .ok()
            .and_then(|instance| instance["pid"].as_u64())
    };
    let first = wait_until("the sampler", || pid().ok_or("none"));
    send_signal(first as u32, Signal::KILL);
    wait_for("another sampler", || pid().is_some_and(|pid| pid != first));
    lab.cli(&["service", "stop"]).succeeded();
    assert_eq!(supervisor.exit_code(), Some(0));
}
