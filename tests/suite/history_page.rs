//! History, cost and limits on the page, in a real browser.

use pitlane_shared::State;
use pitlane_tests::browser::Browser;
use pitlane_tests::claude::user;
use pitlane_tests::lab::Lab;
use pitlane_tests::{now_ms, timestamp};
use serde_json::json;

use crate::history::write_aged;

const SESSION_NAMES: &str = ".sessions td:first-child";

#[test]
fn tables_sort_a_row_leads_to_its_session_and_a_search_finds_an_old_one() {
    let lab = Lab::default();
    for (folder, title, dollars) in [
        ("client-a/api", "<i>Dear", 12.0),
        ("client-b/api", "Cheap", 9.0),
    ] {
        let log = lab.transcript(folder);
        log.costly_turn(dollars);
        log.write(json!({"type": "ai-title", "aiTitle": title}));
        // The list is in order of time, so the two must not share a millisecond.
        let written_at = pitlane_tests::now_ms();
        pitlane_tests::wait_for("the clock", || pitlane_tests::now_ms() > written_at);
    }
    let old = lab.transcript("shop");
    write_aged(
        &old,
        [
            (3 * 1440, user("go".into())),
            (3 * 1440, old.costly_record(3.0)),
        ],
    );
    old.write(json!({"type": "ai-title", "aiTitle": "Refunds & more"}));
    let sampler = lab.serve();
    let mut browser = Browser::on(&lab, &sampler);
    browser.resize(1400, 1800, 1.0);
    browser.press("h");
    browser.wait_for_texts(SESSION_NAMES, &["Cheap", "<i>Dear"]);
    browser.wait_for(
        "[...document.querySelectorAll('.bars .cost')].filter(bar => bar.offsetHeight).length == 2",
    );
    browser.click(".sessions th button", "Cost");
    browser.wait_for_texts(SESSION_NAMES, &["<i>Dear", "Cheap"]);
    browser.click(".tables td button", "client-b/api");
    browser.wait_for_texts(SESSION_NAMES, &["Cheap"]);

    browser.type_into(".history input[type=search]", "refunds &");
    browser.wait_for_texts(SESSION_NAMES, &["Refunds & more"]);
    browser.click(".sessions td button", "Refunds");
    browser.wait_for(&format!(
        "document.querySelector('.card code')?.textContent.endsWith('claude --resume {}')",
        old.id
    ));
    browser.assert_accessible();

    sampler.command(json!({"type": "set_privacy", "on": true}));
    browser.wait_for_texts(".total", &["No session matches that."]);
    browser.wait_for("!document.querySelector('.card')");
}

#[test]
fn an_open_history_follows_a_clear_and_midnight_and_says_when_it_is_old() {
    let lab = Lab::default();
    lab.transcript("app").costly_turn(3.0);
    let sampler = lab.serve();
    let mut browser = Browser::on(&lab, &sampler);
    browser.press("h");
    let total_has =
        |words| format!("document.querySelector('.total').textContent.includes('{words}')");
    browser.wait_for(&total_has("$3.00"));
    lab.cli(&["history", "clear"]).succeeded();
    browser.wait_for(&total_has("No agent worked"));
    browser.wait_for("!document.querySelector('.today').textContent");

    lab.transcript("app").costly_turn(6.0);
    browser.click(".history button", "Week");
    browser.click(".history button", "Day");
    browser.wait_for(&total_has("$6.00"));
    // The page's clock follows the sampler's, so it is its days that are moved.
    browser.run("{ const real = Date.prototype.getDate; Date.prototype.getDate = function () { return real.call(this) + 1 }; window.undo = () => Date.prototype.getDate = real }");
    browser.wait_for(&total_has("No agent worked"));
    browser.run("undo(), 0");
    browser.wait_for(&total_has("$6.00"));

    drop(sampler);
    browser.wait_for(&total_has("$6.00. These are old figures"));
    browser.click(".history button", "Earlier");
    browser.wait_for_texts(".total", &["The sampler does not answer."]);
}

#[test]
fn a_limit_is_in_the_browser_s_zone_and_the_replay_has_it_and_a_crash() {
    let lab = Lab::default();
    let limited = lab.claude("limited");
    let crashing = lab.claude("crashing");
    let sampler = lab.serve();
    let mut browser = Browser::on(&lab, &sampler);
    browser.call(
        "Emulation.setTimezoneOverride",
        json!({"timezoneId": "Asia/Calcutta"}),
    );
    for claude in [&limited, &crashing] {
        claude.begin_turn();
        claude.log.call("Bash", "ls", 190_000);
        sampler.wait_for_state(claude.pid, State::Tool);
    }
    browser.wait_for("document.querySelector('.row .aside').textContent.includes('$0.06')");
    let until = now_ms() + 3_600_000;
    limited.log.hit_limit(until);
    limited.log.register(limited.pid, "idle");
    let words = format!("Limited until {}", &timestamp(until + 330 * 60_000)[11..16]);
    sampler.wait_for_state(limited.pid, State::Error);
    drop(crashing);
    let states_in = |place| {
        format!(
            "[...document.querySelectorAll('{place} .row .state')].map(state => state.textContent).sort().join() == 'Crashed,{words}'"
        )
    };
    browser.wait_for(&states_in("main > .arena"));
    browser.wait_for(&format!(
        "/^Claude Code 5-hour *100% *resets {} · read just now$/.test(document.querySelector('.gauges li').textContent)",
        &words[14..]
    ));
    browser.assert_accessible();

    browser.press("h");
    browser.wait_for("document.querySelectorAll('.timeline li').length == 2");
    browser.run("{ const time = document.querySelector('.replay input'); time.value = time.max; time.dispatchEvent(new Event('input', {bubbles: true})); time.scrollIntoView() }");
    browser.wait_for(&states_in(".replay"));
}
