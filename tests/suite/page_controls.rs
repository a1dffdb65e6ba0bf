//! The page's focus, its Back button, its token and its switches.

use pitlane_shared::State;
use pitlane_tests::browser::Browser;
use pitlane_tests::lab::Lab;
use pitlane_tests::wait_to_see;
use serde_json::json;

fn wait_for_focus_on(browser: &mut Browser, number: &str) {
    wait_to_see(number, || {
        browser.run("document.activeElement.querySelector(':scope.tower .number')?.textContent")
    });
}

#[test]
fn the_keyboard_stays_on_a_row_and_acts_only_on_that_row() {
    let lab = Lab::default();
    let sampler = lab.serve();
    for number in 1..=100 {
        for event in ["UserPromptSubmit", "Stop"] {
            sampler.hook(json!({
                "event": event,
                "session_id": format!("s{number}"),
                "cwd": format!("/p{number}"),
            }));
        }
    }
    let seen = || -> Vec<u32> {
        let seen = sampler
            .board()
            .sessions
            .into_iter()
            .filter(|session| !session.is_done());
        seen.map(|session| session.number).collect()
    };
    let mut browser = Browser::on(&lab, &sampler);
    browser.wait_for_texts(".count", &["100 done"]);
    browser.press("End");
    for number in (65..100).rev() {
        browser.press("ArrowUp");
        wait_for_focus_on(&mut browser, &number.to_string());
    }
    browser.press("d");
    browser.wait_for("document.activeElement.matches('.in-pits .tower')");
    assert_eq!(seen(), [65]);
    browser.press("u");
    browser.wait_for_texts(".count", &["100 done"]);

    browser.press("Enter");
    browser.wait_for("document.activeElement.id == 'details'");
    browser.press("/");
    browser.wait_for("document.activeElement.id == 'filter-text'");
    browser.type_text("#78");
    browser.wait_for_texts(".name", &["p78"]);
    browser.press("ArrowDown");
    wait_for_focus_on(&mut browser, "78");
    browser.press("d");
    wait_to_see([78], seen);
    browser.click(".filter button", "Clear");
    wait_for_focus_on(&mut browser, "78");

    browser.press("w");
    browser.wait_for("document.activeElement.matches('.subject')");
    browser.press("d");
    browser.wait_for(
        "document.activeElement.matches('.subject') && document.activeElement.textContent == 'p2'",
    );
    assert_eq!(seen(), [1, 78]);
}

#[test]
fn back_closes_the_details_and_the_history() {
    let lab = Lab::default();
    let _claude = lab.claude("app");
    let sampler = lab.serve();
    let mut browser = Browser::on(&lab, &sampler);
    for (button, label, panel) in [
        (".tower", "app", ".details"),
        ("nav button", "History", ".history:not([hidden])"),
    ] {
        browser.click(button, label);
        browser.wait_for(&format!(
            "!!document.querySelector('{panel}') && history.state == 'panel'"
        ));
        browser.run("history.back()");
        browser.wait_for(&format!(
            "!document.querySelector('{panel}') && !!document.querySelector('.tower')"
        ));
    }
    browser.press("h");
    browser.wait_for("history.state == 'panel'");
    browser.press("Escape");
    browser.wait_for("history.state == null");
}

#[test]
fn a_good_token_outlasts_an_old_link_and_a_spell_of_another() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    let sampler = lab.serve();
    claude.ask_to_run("ls");
    let mut browser = Browser::on(&lab, &sampler);
    browser.visit(&format!(
        "http://{}/?again#token=an-old-one",
        sampler.address
    ));
    browser.wait_for(
        "location.search == '?again' && document.querySelector('.link')?.textContent == 'Live'",
    );
    assert_eq!(browser.run("localStorage['pitlane.token']"), sampler.token);

    let port = sampler.port().to_owned();
    drop(sampler);
    let other = lab.launch(
        lab.pitlane(&["serve", "--port", &port])
            .env("PITLANE_TOKEN", "another-token-of-enough-length"),
    );
    browser.wait_for_texts(".link, .count, .row, .subject", &["Locked"]);
    wait_to_see("Pitlane", || browser.run("document.title"));
    drop(other);
    let _sampler = lab.serve_on(&port);
    browser.wait_for_texts(".link, .count", &["1 needs you", "Live"]);
    // The browser reports each request that was refused.
    browser.expect_errors_with("network");
    drop(browser);
}

#[test]
fn the_dialog_shows_what_is_in_force_and_clocks_stop_without_the_sampler() {
    const IS_BELL_ON: &str = "[...document.querySelectorAll('dialog label')]\
         .find(label => /bell/.test(label.textContent)).control.checked";
    let lab = Lab::default();
    let claude = lab.claude("app");
    let sampler = lab.serve();
    claude.begin_turn();
    let mut browser = Browser::on(&lab, &sampler);
    browser.run(
        "localStorage['pitlane.sound'] = \
         JSON.stringify({is_on: true, volume: 50, cues: [true, true, true]})",
    );
    browser.call("Page.reload", json!({}));
    browser.wait_for("/holds sound back/.test(document.querySelector('.hint')?.textContent)");
    browser.click(".tower", "app");
    browser.wait_for_texts(".hint", &[""]);

    browser.press("a");
    browser.click("dialog [type=number]", "");
    browser.run("document.activeElement.select()");
    browser.type_text("-3");
    browser.press("Enter");
    browser.wait_for("/from 0 to/.test(document.querySelector('.outcome').textContent)");
    assert_eq!(browser.run("document.activeElement.value"), "5");

    drop(sampler);
    browser
        .wait_for("getComputedStyle(document.querySelector('.details')).filter == 'grayscale(1)'");
    browser.click("dialog label", "bell");
    browser.wait_for("/does not answer/.test(document.querySelector('.outcome').textContent)");
    assert_eq!(browser.run(IS_BELL_ON), true);
    let age = browser.texts(".age");
    // The message takes seconds to go.
    browser.wait_for_texts(".outcome", &[""]);
    assert_eq!(browser.texts(".age"), age);
}

#[test]
fn the_page_turns_privacy_on_and_only_the_command_line_turns_it_off() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    let sampler = lab.serve();
    claude.begin_turn();
    let todos = json!({"todos": [{"content": "a secret task", "status": "in_progress"}]});
    claude.log.call_with("call_1", "TodoWrite", todos);
    claude.log.result();
    claude.ask_to_run("echo a secret\necho more");
    let id = sampler.wait_for_state(claude.pid, State::NeedsYou).id;
    let mut browser = Browser::on(&lab, &sampler);
    browser.click(".tower", "0/1 a secret task");
    browser.wait_for("/in hand/.test(document.querySelector('.details')?.textContent)");
    browser.click("nav button", "Privacy");
    browser.click("dialog label", "Hide");
    browser.wait_for("!/secret/.test(document.documentElement.outerHTML)");
    let everything =
        sampler.get("/api/state").text() + &sampler.get(&format!("/api/sessions/{id}")).text();
    assert!(!everything.contains("secret"), "{everything}");
    drop(browser);

    let turn_off = json!({"type": "set_privacy", "on": false}).to_string();
    assert_eq!(sampler.post("/api/command", turn_off).status, 403);
    drop(sampler);
    let sampler = lab.serve();
    assert!(sampler.board().privacy);
    assert_eq!(
        lab.cli(&["privacy", "off"]).succeeded(),
        "Privacy is off.\n"
    );
    sampler.wait_for_session("its words", |session| session.last_prompt.is_some());
}
