//! `pitlane hooks`, which must do no harm.

use pitlane_tests::lab::Lab;
use serde_json::{Value, json};

const SETTINGS: &str = ".claude/settings.json";
const USERS_OWN: &str = "\u{feff}{\r\n\t\"model\":   \"opus\", // mine\r\n\
     \t\"hooks\": {\"PreToolUse\": [{\"matcher\": \"Bash\", \"hooks\": [{\"type\": \"command\", \
     \"command\": \"my-guard\"}]}]}\r\n}";

fn lab_with_version(version: &str) -> Lab {
    let mut lab = Lab::default();
    lab.set("STAND_IN_VERSION", format!("{version} (Claude Code)"));
    lab.stand_in("claude");
    lab.folder(".claude");
    lab
}

#[test]
fn installing_twice_and_uninstalling_gives_back_the_very_bytes() {
    let lab = lab_with_version("2.1.358");
    let real = lab.write(SETTINGS, USERS_OWN);
    lab.cli(&["hooks", "install"])
        .succeeded_with("+ PermissionRequest: ");
    let installed = lab.read(&real);
    assert!(
        installed.starts_with("\u{feff}{\r\n\t\"model\":   \"opus\", // mine\r\n")
            && installed.contains("my-guard"),
        "{installed}"
    );
    lab.cli(&["hooks", "install"])
        .succeeded_with("nothing changed");
    assert_eq!(lab.read(&real), installed);
    assert!(
        lab.cli(&["hooks", "status"])
            .succeeded()
            .trim_end()
            .ends_with("): installed")
    );

    lab.cli(&["hooks", "uninstall"]).succeeded();
    assert_eq!(lab.read(&real), USERS_OWN);
}

#[cfg(unix)]
#[test]
fn a_linked_file_keeps_its_link_and_its_mode() {
    use std::os::unix::fs::PermissionsExt;

    let lab = lab_with_version("2.1.358");
    let real = lab.write("dotfiles/claude.json", USERS_OWN);
    std::fs::set_permissions(&real, std::fs::Permissions::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink(&real, lab.path(SETTINGS)).unwrap();
    for (action, is_as_before) in [("install", false), ("uninstall", true)] {
        lab.cli(&["hooks", action]).succeeded();
        assert_eq!(lab.read(&real) == USERS_OWN, is_as_before);
        assert!(lab.path(SETTINGS).is_symlink());
        assert_eq!(lab.mode(&real), 0o640);
    }
}

#[test]
fn what_the_user_changed_meanwhile_survives_and_a_file_that_we_made_goes() {
    let lab = lab_with_version("2.1.358");
    lab.cli(&["hooks", "install"]).succeeded();
    lab.cli(&["hooks", "uninstall"]).succeeded();
    assert!(!lab.path(SETTINGS).exists());

    lab.cli(&["hooks", "install"]).succeeded();
    let mut settings: Value = serde_json::from_str(&lab.read(SETTINGS)).unwrap();
    settings["theme"] = "dark".into();
    settings["hooks"]["Stop"][0]["hooks"]
        .as_array_mut()
        .unwrap()
        .push(json!({"command": "say done"}));
    settings["hooks"]
        .as_object_mut()
        .unwrap()
        .remove("SessionEnd");
    let rewritten = settings.to_string();
    lab.write(SETTINGS, &rewritten);
    let _sampler = lab.serve();
    lab.cli(&["hooks", "status"])
        .succeeded_with("missing for SessionEnd");
    assert_eq!(lab.read(SETTINGS), rewritten, "nothing is repaired unasked");

    lab.cli(&["hooks", "uninstall"]).succeeded();
    let left: Value = serde_json::from_str(&lab.read(SETTINGS)).unwrap();
    assert_eq!(
        left,
        json!({
            "theme": "dark",
            "hooks": {"Stop": [{"hooks": [{"command": "say done"}]}]},
        })
    );
}

#[test]
fn an_older_version_gets_only_the_events_that_it_knows() {
    let lab = lab_with_version("1.0.60");
    lab.cli(&["hooks", "install", "claude"]).succeeded();
    let settings: Value = serde_json::from_str(&lab.read(SETTINGS)).unwrap();
    let events: Vec<&String> = settings["hooks"].as_object().unwrap().keys().collect();
    assert_eq!(
        events,
        [
            "Notification",
            "PostToolUse",
            "PreCompact",
            "PreToolUse",
            "Stop",
            "SubagentStop",
            "UserPromptSubmit"
        ]
    );
}

#[test]
fn a_file_that_cannot_be_parsed_is_left_alone() {
    let lab = lab_with_version("2.1.358");
    for (text, cause) in [
        ("{\"a\": 1 \"b\": 2}", "line 1"),
        ("[]", "object"),
        ("{\"hooks\": 3}", "not an object"),
        ("{\"hooks\": {\"Stop\": {}}}", "not a list"),
    ] {
        lab.write(SETTINGS, text);
        let complaint = lab.cli(&["hooks", "install"]).failed();
        assert!(
            complaint.contains(cause) && complaint.contains("settings.json"),
            "{complaint}"
        );
        assert_eq!(lab.read(SETTINGS), text);
    }
}

#[cfg(unix)]
#[test]
fn hooks_go_to_a_custom_folder_and_stay_silent_once_pitlane_is_gone() {
    let mut lab = lab_with_version("2.1.358");
    lab.set("CLAUDE_CONFIG_DIR", lab.folder("work config").display());
    let program = lab.install_in("it's here");
    lab.run(lab.command(&program).args(["hooks", "install"]))
        .succeeded();
    assert!(!lab.path(SETTINGS).exists());

    std::fs::remove_file(program).unwrap();
    let settings: Value = serde_json::from_str(&lab.read("work config/settings.json")).unwrap();
    let ran = lab.run(
        lab.command("sh").args([
            "-c",
            settings["hooks"]["Stop"][0]["hooks"][0]["command"]
                .as_str()
                .unwrap(),
        ]),
    );
    assert_eq!(ran.code, Some(0));
    assert_eq!(ran.out + &ran.errors, String::new());
    lab.cli(&["hooks", "status"])
        .succeeded_with("it's here/pitlane, which is gone");
}

#[test]
fn hooks_that_the_agent_will_not_run_are_not_called_fine() {
    let lab = Lab::default();
    lab.write(".claude/settings.json", r#"{"disableAllHooks": true}"#);
    for action in ["install", "status"] {
        assert!(
            lab.cli(&["hooks", action, "claude"])
                .succeeded()
                .contains("disableAllHooks"),
            "{action}"
        );
    }
}

#[test]
fn someone_else_s_extension_of_the_same_name_is_not_called_mendable() {
    let lab = Lab::default();
    lab.write(".pi/agent/extensions/pitlane.js", "// mine");
    for action in ["status", "install"] {
        lab.cli(&["hooks", action, "pi"])
            .failed_with("it is not Pitlane's");
    }
}
