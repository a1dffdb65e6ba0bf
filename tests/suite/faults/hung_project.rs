//! A project's folder that never answers.

use std::fs::File;
use std::process::Stdio;

use pitlane_shared::State;
use pitlane_tests::lab::Lab;
use pitlane_tests::process::Running;
use pitlane_tests::wait_for;

/// Until the result is dropped, opening the file blocks as on a mount that never answers.
/// A write lease does that with no privilege, for up to 45 seconds by default.
fn hang(lab: &Lab, file: &str) -> Running {
    // 1024 is F_SETLEASE and 1 is F_WRLCK. SIGIO asks the holder to give way.
    const HOLD_A_LEASE: &str = r#"
        $SIG{IO} = "IGNORE";
        open(my $file, "+<", $ARGV[0]) or die $!;
        select(undef, undef, undef, 0.01) until fcntl($file, 1024, 1);
        open(my $sign, ">", "leased") or die $!;
        <STDIN>;
    "#;
    let holder = Running::start(
        lab.command("perl")
            .args(["-e", HOLD_A_LEASE])
            .arg(lab.write(file, "{}"))
            .stdin(Stdio::piped()),
    );
    wait_for("the lease", || lab.path("leased").exists());
    holder
}

#[test]
fn a_project_that_never_answers_is_a_problem_and_holds_up_no_other() {
    const COMPLAINT: &str = "far-away does not answer";
    let lab = Lab::default();
    let sampler = lab.serve();
    let asking = lab.claude("app");
    asking.begin_turn();
    sampler.wait_for_state(asking.pid, State::Thinking);

    let mount = hang(&lab, "far-away/.claude/settings.json");

    let stuck = lab.claude("far-away");
    stuck.begin_turn();
    stuck.log.call("Grep", "todo", 1000);
    sampler.wait_for_state(stuck.pid, State::Tool);
    asking.ask_to_run("make deploy");
    sampler.wait_for_state(asking.pid, State::NeedsYou);
    // The complaint shows that the folder was stuck all the while.
    sampler.wait_for_problem(COMPLAINT);

    let report = File::create(lab.path("report")).unwrap();
    let mut doctor = Running::start(lab.pitlane(&["doctor"]).stdout(report));
    assert_eq!(doctor.exit_code(), Some(1));
    let report = lab.read("report");
    assert!(report.contains(COMPLAINT), "{report}");

    drop(mount);
    sampler.wait_for_no_problem();
}
