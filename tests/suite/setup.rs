//! `pitlane setup`.

use std::fs::File;

use pitlane_tests::lab::{Lab, Ran};

const OWN_SETTINGS: &str = "{\n  \"model\": \"opus\"\n}\n";

fn lab_with_claude() -> Lab {
    let lab = Lab::default();
    lab.configure("server: {port: 0}");
    lab.write(".claude/settings.json", OWN_SETTINGS);
    lab
}

fn type_into_setup(lab: &Lab, typed: &str) -> Ran {
    let input = File::open(lab.write("typed", typed)).unwrap();
    lab.run(lab.pitlane(&["setup"]).stdin(input))
}

fn hooks_status(lab: &Lab) -> String {
    lab.cli(&["hooks", "status"]).succeeded()
}

#[test]
fn it_asks_one_question_at_a_time_says_what_changes_and_undoes_it_all() {
    let lab = lab_with_claude();
    // As on a machine with no service manager, where a sampler that runs is all there is to offer.
    lab.script("systemctl", "exit 1");
    let _sampler = lab.serve();
    let said = type_into_setup(&lab, "perhaps\n\n YES \r\ny\n").succeeded();
    let mut rest = said.as_str();
    for part in [
        ".claude/settings.json",
        "Install the hooks? [Y/n]",
        "Type y or n",
        "run commands as you",
        "Turn answering on? [y/N]",
        "Give one now?",
    ] {
        let Some((_, after)) = rest.split_once(part) else {
            panic!("{part}: {said}")
        };
        rest = after;
    }
    assert!(hooks_status(&lab).contains("Answering is on."));
    lab.cli(&["setup", "--hooks"]).succeeded();
    assert!(
        hooks_status(&lab).contains("Answering is on."),
        "it takes nothing away"
    );

    lab.cli(&["setup", "--undo"]).succeeded();
    assert_eq!(lab.read(".claude/settings.json"), OWN_SETTINGS);
    assert!(!lab.path(".claude/skills").exists());
    assert_eq!(lab.cli(&["service", "status"]).code, Some(3));
}

#[test]
fn a_script_gets_only_what_it_names_and_nothing_without_flags() {
    let lab = lab_with_claude();
    assert!(type_into_setup(&lab, "").failed().contains("--yes"));
    assert_eq!(lab.read(".claude/settings.json"), OWN_SETTINGS);

    assert!(!lab.cli(&["setup", "--hooks"]).succeeded().contains("[Y/n]"));
    assert!(hooks_status(&lab).ends_with(": installed\n"));
    assert_eq!(lab.cli(&["service", "status"]).code, Some(3));
    lab.cli(&["setup", "--test-alert"])
        .failed_with("no sampler is running");
}

#[test]
fn answering_for_one_agent_does_not_spread_to_another_unasked() {
    let lab = lab_with_claude();
    lab.folder(".pi/agent");
    lab.turn_answering_on();
    let answered = || hooks_status(&lab).matches("Answering is on.").count();
    lab.cli(&["setup", "--hooks"]).succeeded();
    assert_eq!(answered(), 1);
    assert!(!hooks_status(&lab).contains("not installed"));
    lab.cli(&["setup", "--answer"]).succeeded();
    assert_eq!(answered(), 2);
}
