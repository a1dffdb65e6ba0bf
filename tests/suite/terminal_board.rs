//! `status --watch` in a real terminal.

use pitlane_tests::busy_board::ODD_TITLE;
use pitlane_tests::lab::{Lab, built};
use pitlane_tests::process::{Signal, family, send_signal};
use pitlane_tests::tmux::Tmux;
use pitlane_tests::wait_for;
use serde_json::json;

/// The board in a pane of a popup's size.
struct Screen<'a> {
    tmux: Tmux<'a>,
    pane: String,
    /// Of the shell around it.
    pid: u32,
}

impl<'a> Screen<'a> {
    fn open(lab: &'a Lab) -> Self {
        let tmux = Tmux::start(lab, "socket");
        let program = built("pitlane");
        let script = r#""$0" status --watch; echo "left with $?"; read line"#;
        let watch = ["sh", "-c", script, program.to_str().unwrap()];
        let (pane, pid) = tmux.open(&["new-session", "-x", "64", "-y", "16"], "shell", &watch);
        Self { tmux, pane, pid }
    }

    #[track_caller]
    fn shows(&self, text: &str) {
        self.tmux.wait_for_text(&self.pane, text);
    }

    fn lacks(&self, text: &str) {
        wait_for(&format!("{text} to go"), || {
            !self.tmux.screen(&self.pane).contains(text)
        });
    }

    /// Presses `keys`, and waits for `text`.
    #[track_caller]
    fn press(&self, keys: &[&str], text: &str) {
        self.tmux.keys(&self.pane, keys);
        self.shows(text);
    }

    /// Moving the cursor says that the user has seen the list as it is.
    #[track_caller]
    fn answer_first(&self, text: &str) {
        self.shows("a answer");
        self.press(&["Home", "a"], text);
    }

    #[track_caller]
    fn assert_given_back(&self) {
        self.shows("left with 0");
        let format = ["display", "-p", "-t", &self.pane, "#{alternate_on}"];
        assert_eq!(self.tmux.run(&format), "0");
    }
}

#[test]
fn keys_move_dismiss_mute_and_filter_and_a_restart_is_ridden_out() {
    let lab = Lab::default();
    let screen = Screen::open(&lab);
    screen.shows("No sampler is running");
    let mut board = lab.busy_board();
    for text in [
        "1 needs you  1 done  1 working",
        "▌#3  Needs you",
        ODD_TITLE,
        "staging",
    ] {
        screen.shows(text);
    }
    screen.press(&["j"], "▌#2  Done");
    screen.press(&["d"], "1 needs you  1 working");
    screen.shows("u undoes that");
    screen.press(&["u"], "1 done");
    screen.press(&["/", "blog", "Enter"], "▌#1");
    screen.lacks("#3");
    screen.press(&["Home", "m"], "m unmute");
    assert!(board.sampler.board().sessions[0].is_muted);
    screen.press(&["Escape"], "#3");

    board.sampler.end(Signal::KILL);
    screen.shows("The sampler has gone");
    let _sampler = lab.serve();
    screen.lacks("The sampler has gone");
    screen.press(&["z"], "snoozed for");
    screen.tmux.keys(&screen.pane, &["q"]);
    screen.assert_given_back();
}

#[test]
fn a_signal_gives_the_terminal_back() {
    let lab = Lab::default();
    let screen = Screen::open(&lab);
    screen.shows("No sampler is running");
    send_signal(*family(screen.pid).last().unwrap(), Signal::TERM);
    screen.assert_given_back();
}

#[test]
fn a_request_is_allowed_only_once_all_of_it_was_shown_and_only_that_request() {
    let lab = Lab::default();
    lab.turn_answering_on();
    let sampler = lab.serve();
    let mut plugin = lab.plugin("app");
    let steps = (1..=20).map(|number| format!("step {number}\n"));
    plugin.ask_to_run(&(String::from_iter(steps) + "rm\u{202e} last"));
    sampler.wait_for_offer();
    let screen = Screen::open(&lab);
    screen.answer_first("space read on");
    screen.press(&["y", "Space", "Space"], "rm⟨U+202E⟩ last");
    screen.shows("y allow");
    assert!(!plugin.has_instruction());

    plugin.ask_to_run("make deploy");
    screen.shows("no longer open");
    screen.press(&["y", "Escape"], "make deploy");
    assert!(!plugin.has_instruction());
    screen.answer_first("y allow");
    screen.press(&["n", "not on a Friday", "Enter"], "Sending");
    assert!(plugin.obey().to_string().contains("not on a Friday"));
    screen.shows("Denied in app.");

    plugin.ask_to_run("make test");
    screen.press(&["Home"], "make test");
    screen.answer_first("y allow");
    screen.press(&["y"], "Sending");
    plugin.obey();
    screen.shows("Allowed in app.");
    lab.cli(&["devices"]).succeeded_with("No device");
}

#[test]
fn questions_are_answered_in_turn() {
    let lab = Lab::default();
    lab.turn_answering_on();
    let sampler = lab.serve();
    let mut plugin = lab.plugin("app");
    let question =
        |text| json!({"question": text, "options": [{"label": "Red"}, {"label": "Blue"}]});
    plugin.ask(
        "AskUserQuestion",
        json!({"questions": [question("Door?"), question("Roof?")]}),
    );
    sampler.wait_for_offer();
    let screen = Screen::open(&lab);
    screen.answer_first("[ ] 2 Blue");
    screen.press(&["Enter", "2"], "[x] 2 Blue");
    screen.press(&["Enter"], "Roof?");
    screen.press(&["t", "Green", "Enter"], "Sending");
    let instruction = plugin.obey().to_string();
    assert!(
        instruction.contains(r#""Door?":"Blue","Roof?":"Green""#),
        "{instruction}"
    );
    screen.shows("Answered in app.");
}
