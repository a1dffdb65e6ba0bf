//! The list of what waits, and the lanes, under a real pointer.

use pitlane_shared::State;
use pitlane_tests::broker::{Broker, PASSWORD};
use pitlane_tests::browser::Browser;
use pitlane_tests::claude::Claude;
use pitlane_tests::lab::Lab;
use pitlane_tests::process::Signal;
use pitlane_tests::sampler::Sampler;
use pitlane_tests::wait_to_see;
use serde_json::json;

/// Whether every entry's words lie within the window, with nothing cut off.
const IS_ALL_SHOWN: &str = "[...document.querySelectorAll('.said')].every(said => {
  const box = said.getBoundingClientRect(), list = said.closest('ul').getBoundingClientRect();
  return said.scrollWidth <= said.clientWidth && box.right <= innerWidth
    && box.bottom <= Math.min(list.bottom, innerHeight);
})";

const TOO_WIDE: &str =
    "[...document.querySelectorAll('header, header > *, main > *, footer > *, .bubble')]
  .filter(part => part.getBoundingClientRect().right > innerWidth).map(part => part.outerHTML)";

fn finish(lab: &Lab, sampler: &Sampler, project: &str) -> Claude {
    let claude = lab.claude(project);
    claude
        .log
        .write(json!({"type": "ai-title", "aiTitle": project}));
    claude.begin_turn();
    sampler.wait_for_state(claude.pid, State::Thinking);
    claude.end_turn(1000);
    sampler.wait_for_session("done", |session| {
        session.name == project && session.is_done()
    });
    claude
}

#[test]
fn a_double_click_dismisses_one_which_can_be_undone_and_a_newcomer_takes_no_click() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let agents = ["one", "two", "three"].map(|project| finish(&lab, &sampler, project));
    let mut browser = Browser::on(&lab, &sampler);
    browser.wait_for_texts(".subject", &["one", "two", "three"]);
    let place = browser.aim_at(".buttons button", "Dismiss");
    browser.click_at(place, 1);
    browser.wait_for_texts(".undo", &["Undo"]);
    browser.click_at(place, 2);
    browser.wait_for_texts(".subject", &["two", "three"]);
    assert_eq!(sampler.done_names(), ["two", "three"]);
    browser.click(".undo", "Undo");
    browser.wait_for_texts(".subject", &["one", "two", "three"]);

    let place = browser.aim_at(".waiting-list li:nth-child(2) button", "Dismiss");
    agents[2].ask_to_run("ls");
    browser.wait_for("document.querySelectorAll('.subject').length == 4");
    browser.click_at(place, 1);
    wait_to_see(["one"], || sampler.done_names());
    browser.wait_for_texts(".subject", &["three", "one"]);
}

#[test]
fn lanes_hold_still_under_the_pointer_and_catch_up_while_it_stays() {
    let lab = Lab::default();
    let first = lab.claude("first");
    let second = lab.claude("second");
    second.set_status("busy");
    let sampler = lab.serve();
    let mut browser = Browser::on(&lab, &sampler);
    browser.wait_for_texts(".name", &["second", "first"]);
    browser.point_at(900.0, 340.0);
    first.ask_to_run("ls");
    browser.wait_for_texts(".in-pits .state", &["Needs you"]);
    browser.wait_for_texts(".in-pits", &[]);
}

#[test]
fn each_request_is_whole_on_a_phone_and_the_mascot_alone_counts_the_rest() {
    let lab = Lab::default();
    let [pushing, asking, crashing] =
        ["pushing", "asking", "crashing"].map(|name| lab.claude(name));
    let sampler = lab.serve();
    let command = format!(
        "git push origin {} \\\n  --force",
        "a-long-branch/".repeat(12)
    );
    pushing.ask_to_run(&command);
    sampler.wait_for_state(pushing.pid, State::NeedsYou);
    let input = json!({
        "questions": [{
            "question": "Use <b>red</b>?",
            "options": [{"label": "Yes"}, {"label": "No"}],
        }],
    });
    asking.log.call_with("q", "AskUserQuestion", input);
    asking.set_status("waiting");
    let mut browser = Browser::on(&lab, &sampler);
    browser.wait_for_texts(".said bdi", &[&command, "Use <b>red</b>?\nYes / No"]);
    for (width, height) in [(360, 800), (740, 360)] {
        browser.resize(width, height, 2.0);
        browser.wait_for(IS_ALL_SHOWN);
        wait_to_see(json!([]), || browser.run(TOO_WIDE));
        browser.wait_for("document.documentElement.scrollWidth <= innerWidth");
        for theme in ["light", "dark"] {
            browser.prefer(&[("prefers-color-scheme", theme)]);
            browser.assert_accessible();
        }
    }

    browser.resize(1280, 800, 1.0);
    browser.click(".subject", "pushing");
    browser.wait_for(
        "/Bash: git push.*Waiting/.test(document.querySelector('.details')?.textContent)",
    );
    crashing.begin_turn();
    crashing.log.call("Bash", "make", 1000);
    sampler.wait_for_state(crashing.pid, State::Tool);
    crashing.process.signal(Signal::KILL);
    browser.wait_for_texts(".count", &["2 need you", "1 crashed"]);
    browser.wait_for(
        "/claude --resume/.test(document.querySelector('.words code:not([hidden])')?.textContent)",
    );
    browser.click(".tower", "Crashed");
    browser.wait_for("/Bash: makecut short/.test(document.querySelector('.details').textContent)");

    browser.visit(&format!("http://{}/?view=mascot", sampler.address));
    browser.resize(340, 400, 1.0);
    browser.wait_for_texts(".more button", &["and 2 more"]);
    browser.click(".pop-out", "small window");
    browser.wait_for(
        "documentPictureInPicture.window?.frames[0]?.document\
         .querySelector('.more')?.textContent == 'and 2 more'",
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_wait_on_a_host_that_has_gone_silent_is_not_taken_for_quiet() {
    let broker = Broker::start();
    let here = Lab::default();
    let there = Lab::default();
    let claude = there.claude("app");
    claude.ask_to_run("ls");
    let remote = broker.serve(&there, "box", PASSWORD);
    let sampler = broker.serve(&here, "desk", PASSWORD);
    let mut browser = Browser::on(&here, &sampler);
    browser.wait_for_texts(".count", &["1 needs you"]);
    remote.process.signal(Signal::STOP);
    browser.wait_for_texts(".count", &["1 unreachable"]);
    assert!(browser.texts(".said")[0].starts_with("box has gone silent"));
}
