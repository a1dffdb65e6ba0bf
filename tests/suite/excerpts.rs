//! The last prompt and reply: where they show, and where they never go.

use pitlane_shared::{Notice, State};
use pitlane_tests::browser::Browser;
use pitlane_tests::claude::{Claude, user};
use pitlane_tests::lab::Lab;
use pitlane_tests::phone::Phone;
use pitlane_tests::process::Signal;
use pitlane_tests::sampler::Sampler;
use serde_json::json;

const PROMPT: &str = "Mend the zebra form";
const QUESTION: &str = "Shall I drop the <b>zebra</b> table?";

/// A turn that is far too short for an alert of its own.
fn end_on_a_question(claude: &Claude, sampler: &Sampler) -> Notice {
    claude.log.write(user(PROMPT.into()));
    claude.set_status("busy");
    sampler.wait_for_state(claude.pid, State::Thinking);
    claude
        .log
        .say(&format!("I have changed nothing yet.\n\n{QUESTION}"), 1000);
    claude.set_status("idle");
    sampler.wait_for_notice("the alert", |_| true)
}

#[test]
fn a_question_alerts_with_its_words_which_are_neither_pushed_nor_stored() {
    let lab = Lab::default();
    let phone = Phone::start();
    lab.configure(format!(
        "push: {{webhook_url: '{}', share_details: true}}",
        phone.url
    ));
    let claude = lab.claude("app");
    let mut sampler = lab.serve();
    let notice = end_on_a_question(&claude, &sampler);
    assert_eq!(notice.title, "app asks you");
    assert_eq!(notice.body.lines().next(), Some(QUESTION));
    phone.wait_for_titles(&["app asks you"]);
    assert!(!phone.pushes()[0].body.to_string().contains("zebra"));
    sampler.end(Signal::TERM);

    let mut sampler = lab.serve();
    let session = sampler.wait_for_session("the same question", |session| session.is_asking);
    assert_eq!(session.last_prompt.as_deref(), Some(PROMPT));
    assert_eq!(session.last_reply.as_deref(), Some(QUESTION));
    assert_eq!(sampler.wait_for_notice("its alert", |_| true), notice);

    // A crashed car is saved whole.
    drop(claude);
    sampler.wait_for_session("the crash", |session| session.exit.is_some());
    sampler.end(Signal::TERM);
    let found = lab.run(
        lab.command("grep")
            .args(["-rl", "zebra", "--exclude-dir=.claude"])
            .arg(&lab.home),
    );
    assert_eq!(found.code, Some(1));
    assert_eq!(found.out, "");
}

#[test]
fn privacy_and_excerpts_false_leave_only_that_it_asks_and_take_effect_at_once() {
    for hiding in ["privacy: true", "excerpts: false"] {
        let lab = Lab::default();
        let claude = lab.claude("app");
        let sampler = lab.serve();
        let id = end_on_a_question(&claude, &sampler).session.unwrap();
        lab.configure(hiding);
        let board = sampler.wait_for_board(hiding, |board| !format!("{board:?}").contains("zebra"));
        assert!(board.sessions[0].is_asking);
        assert!(board.notice.unwrap().body.starts_with("Has a question"));
        assert!(!format!("{:?}", sampler.detail(&id)).contains("zebra"));
        lab.configure("");
        sampler.wait_for_session("the words again", |session| session.last_reply.is_some());
    }
}

#[test]
fn excerpts_false_hides_a_task_s_words_in_its_call_too() {
    let lab = Lab::default();
    lab.configure("excerpts: false");
    let claude = lab.claude("app");
    let sampler = lab.serve();
    claude.begin_turn();
    let input = json!({"subject": "A zebra", "description": "Mend the zebra form"});
    claude.log.call_with("call_1", "TaskCreate", input);
    let session = sampler.wait_for_state(claude.pid, State::Tool);
    let everything = format!("{session:?} {:?}", sampler.detail(&session.id));
    assert!(!everything.contains("zebra"), "{everything}");
}

#[test]
fn the_page_shows_a_reply_as_text() {
    let lab = Lab::default();
    let claude = lab.claude("app");
    let sampler = lab.serve();
    let mut browser = Browser::on(&lab, &sampler);
    end_on_a_question(&claude, &sampler);
    browser.wait_for("document.body.innerText.includes('app asks you')");
    browser.run("document.querySelector('.tower').click()");
    browser.wait_for("document.querySelectorAll('.excerpt').length == 2");
    let excerpts =
        browser.run("[...document.querySelectorAll('.excerpt')].map(one => one.innerText)");
    assert_eq!(
        excerpts,
        json!([PROMPT, format!("I have changed nothing yet.\n\n{QUESTION}")])
    );
}
