//! Turning privacy on takes back what is already shown.

use std::fs::File;

use pitlane_shared::State;
#[cfg(unix)]
use pitlane_tests::browser::Browser;
use pitlane_tests::claude::Claude;
#[cfg(target_os = "linux")]
use pitlane_tests::desktop::{dunstctl, start_x11, wait_for_notifications};
use pitlane_tests::lab::Lab;
use pitlane_tests::process::Running;
use pitlane_tests::sampler::Sampler;
use pitlane_tests::{wait_for, wait_for_value};
use serde_json::json;

/// A titled session whose alert shows a command.
fn ask_with_private_words(lab: &Lab, sampler: &Sampler) -> Claude {
    let claude = lab.claude("app");
    claude.begin_turn();
    claude
        .log
        .write(json!({"type": "ai-title", "aiTitle": "A secret title"}));
    // The history keeps a session from its first reply.
    claude.log.call("Read", "notes.md", 1000);
    claude.log.result();
    sampler.wait_for_session("the title", |session| session.title.is_some());
    claude.ask_to_run("a secret command");
    sampler.wait_for_notice("the alert", |notice| {
        notice.body.contains("a secret command")
    });
    claude
}

#[test]
fn privacy_takes_the_command_out_of_an_alert_that_has_been_given() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let claude = ask_with_private_words(&lab, &sampler);

    lab.configure("privacy: true");
    let board = sampler.wait_for_board("privacy", |board| board.privacy);
    assert_eq!(board.notice.unwrap().title, "app needs you");
    let asking = sampler.wait_for_state(claude.pid, State::NeedsYou);
    assert_eq!(asking.requests.len(), 1);
    let details = format!("/api/sessions/{}", asking.id);
    for path in ["/api/state", &details, "/api/history"] {
        let answer = sampler.get(path);
        assert_eq!(answer.status, 200, "{path}");
        let shown = answer.text();
        assert!(!shown.contains("secret"), "{path}: {shown}");
        assert!(
            !shown.contains(lab.home.to_str().unwrap()),
            "{path}: {shown}"
        );
    }
}

#[cfg(unix)]
#[test]
fn the_page_says_that_privacy_is_on_and_its_list_and_open_history_obey() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let _claude = ask_with_private_words(&lab, &sampler);
    wait_for("the title to be in the history", || {
        let history = sampler.get("/api/history").text();
        history.contains("A secret title")
    });
    let mut browser = Browser::on(&lab, &sampler);
    browser.wait_for("document.querySelector('.said')?.textContent.includes('a secret command')");
    browser.press("h");
    browser.wait_for("document.querySelector('.history').innerHTML.includes('A secret title')");
    assert_eq!(browser.texts(".privacy"), [""]);

    lab.configure("privacy: true");
    browser.wait_for("document.querySelector('.privacy').textContent.startsWith('Privacy is on')");
    browser.wait_for_texts(".timeline bdi", &["app"]);
    assert!(browser.texts("footer .notice")[0].contains("app needs you"));
    let page = browser.run("document.documentElement.outerHTML");
    let page = page.as_str().unwrap();
    assert!(!page.contains("secret"), "{page}");
    assert!(!page.contains(lab.home.to_str().unwrap()), "{page}");
}

#[cfg(target_os = "linux")]
#[test]
fn privacy_rewords_a_notification_that_is_up() {
    let mut lab = Lab::default();
    let _desktop = start_x11(&mut lab);
    let calls = File::create(lab.path("calls")).unwrap();
    let _monitor = Running::start(
        lab.command("dbus-monitor")
            .args(["--session", "member=Notify"])
            .stdout(calls),
    );
    // A connection loses its name as it becomes a monitor.
    wait_for("the monitor", || lab.read("calls").contains("NameLost"));
    let sampler = lab.serve();
    let _claude = ask_with_private_words(&lab, &sampler);
    wait_for("the notification", || {
        lab.read("calls").contains("a secret command")
    });

    lab.configure("privacy: true");
    let is_reworded = |calls: &String| {
        let last = calls.rsplit("member=Notify").next().unwrap();
        // The timeout is a call's last argument.
        let is_whole = last.contains("\n   int32 ");
        is_whole && !last.contains("secret")
    };
    wait_for_value("other words", || lab.read("calls"), is_reworded);
    wait_for_notifications(&lab, 1);
    // The daemon tells the words only of notifications that have been closed.
    dunstctl(&lab, &["close-all"]);
    let shown = dunstctl(&lab, &["history"]);
    assert!(shown.contains("app needs you"), "{shown}");
    assert!(!shown.contains("secret"), "{shown}");
}
