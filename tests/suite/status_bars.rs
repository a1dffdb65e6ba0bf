//! `status --line`, in the real tmux and waybar, and the keys that the recipes bind.

use pitlane_shared::State;
use pitlane_tests::busy_board::ODD_TITLE;
use pitlane_tests::desktop::start_sway;
use pitlane_tests::lab::{Lab, built};
use pitlane_tests::process::{Running, Signal};
use pitlane_tests::seat::Seat;
use pitlane_tests::tmux::Tmux;
use pitlane_tests::{wait_for, wait_to_see};
use serde_json::json;

const COUNTS: &str = "1 needs you · 1 done · 1 working";

fn line(lab: &Lab, format: &str) -> String {
    lab.cli(&["status", "--line", "--format", format])
        .succeeded()
}

fn program() -> String {
    built("pitlane").display().to_string()
}

#[test]
fn the_line_counts_and_is_empty_with_no_sampler_but_not_with_a_hung_one() {
    let lab = Lab::default();
    for format in ["plain", "tmux", "waybar", "swiftbar", "xbar"] {
        assert_eq!(line(&lab, format), "");
    }
    let board = lab.busy_board();
    assert_eq!(
        lab.cli(&["status", "--line"]).succeeded().trim_end(),
        COUNTS
    );
    board.sampler.process.signal(Signal::STOP);
    assert_eq!(line(&lab, "plain"), "Pitlane does not answer\n");
}

#[test]
fn a_title_is_no_menu_command_and_each_item_goes_to_its_session() {
    let lab = Lab::default();
    let board = lab.busy_board();
    let id = board
        .sampler
        .wait_for_state(board.waiting.pid, State::NeedsYou)
        .id;
    for format in ["swiftbar", "xbar"] {
        let menu = line(&lab, format);
        let items: Vec<&str> = menu.lines().collect();
        assert_eq!(items[..2], [COUNTS, "---"]);
        let (text, parameters) = items[2].split_once('|').unwrap();
        assert_eq!(
            text,
            "#3 #[bg=red]#(id)<b>&¦a · shop-api · main · Needs you "
        );
        assert!(
            parameters.contains(&format!("param1=focus param2={id} ")),
            "{menu}"
        );
        assert_eq!(parameters.contains("symbolize=false"), format == "swiftbar");
    }
}

#[test]
fn tmux_shows_a_title_as_it_is() {
    let lab = Lab::default();
    let _board = lab.busy_board();
    let [inner, outer] = ["inner", "outer"].map(|name| Tmux::start(&lab, name));
    inner.open(&["new-session"], "shell", &["sh"]);
    let job = format!("#({} status --line --format tmux)", program());
    inner.run(&["set", "-g", "status-right", &job]);
    inner.run(&["set", "-g", "status-right-length", "100"]);
    inner.run(&["set", "-g", "status-interval", "2"]);
    let attach = ["tmux", "-S", inner.socket.to_str().unwrap(), "attach"];
    let (pane, _) = outer.open(&["new-session", "-x", "120"], "shell", &attach);
    outer.wait_for_text(
        &pane,
        &format!("1 needs you  · 1 done · 1 working · #3 {ODD_TITLE}"),
    );
}

#[test]
fn waybar_takes_the_module_and_a_title_is_no_markup() {
    let mut lab = Lab::default();
    let _board = lab.busy_board();
    let module: serde_json::Value = serde_json::from_str(&line(&lab, "waybar")).unwrap();
    assert_eq!([&module["text"], &module["class"]], [COUNTS, "needs-you"]);
    assert!(
        module["tooltip"]
            .as_str()
            .unwrap()
            .contains("&lt;b&gt;&amp;|a")
    );

    let _sway = start_sway(&mut lab);
    // The tooltip stands in the bar, where Pango must read it. With its class, it makes the bar
    // taller.
    let exec = format!(
        "{} status --line --format waybar | sed 's/\"text\"/\"old\"/; s/\"tooltip\"/\"text\"/'",
        program()
    );
    let config = json!({
        "modules-left": ["custom/pitlane"],
        "custom/pitlane": {"exec": exec, "return-type": "json", "interval": 1},
    });
    lab.write(".config/waybar/config", config.to_string());
    lab.write(
        ".config/waybar/style.css",
        "#custom-pitlane.needs-you { min-height: 300px; }",
    );
    let log = std::fs::File::create(lab.path("waybar.log")).unwrap();
    let mut waybar = lab.command("dbus-run-session");
    let _waybar = Running::start(
        waybar
            .arg("waybar")
            .stdout(log.try_clone().unwrap())
            .stderr(log),
    );
    wait_for("the bar to grow", || {
        lab.read("waybar.log").contains("height: 300")
    });
    assert!(!lab.read("waybar.log").contains("markup"));
}

#[test]
fn one_key_goes_round_those_that_wait() {
    let lab = Lab::eager();
    let tmux = Tmux::start(&lab, "socket");
    tmux.open(&["new-session"], "shell", &["sh"]);
    let sampler = lab.serve();
    let headless = lab.claude("headless");
    headless.ask_to_run("make");
    sampler.wait_for_state(headless.pid, State::NeedsYou);
    let panes = ["first", "second"].map(|name| {
        let (pane, pid) = tmux.open(&["new-window"], name, &["claude"]);
        let seat = Seat::under(pid, name, &lab);
        seat.ask_to_run("make");
        sampler.wait_for_state(seat.pid, State::NeedsYou);
        pane
    });
    let next = format!(
        "{} focus --next >/dev/null || tmux display \"Nowhere to go\"",
        program()
    );
    tmux.run(&["bind", "-n", "M-n", "run-shell", "-b", &next]);
    let mut client = tmux.attach("");
    let shown = || tmux.shown_pane();
    wait_to_see("%0", shown);
    let refusal = lab.cli(&["focus", "--next"]).failed();
    assert!(refusal.contains("Cannot go to headless"), "{refusal}");
    drop(headless);
    sampler.wait_for_session("its end", |session| session.state == State::Ended);
    for pane in [&panes[0], &panes[1], &panes[0]] {
        client.tell("\x1bn");
        wait_to_see(pane.as_str(), shown);
    }
}

#[test]
fn the_board_fits_a_popup_which_closes_on_going_there() {
    let lab = Lab::eager();
    let [inner, outer] = ["inner", "outer"].map(|name| Tmux::start(&lab, name));
    inner.open(&["new-session"], "shell", &["sh"]);
    let (waiting_pane, pid) = inner.open(&["new-window"], "app", &["claude"]);
    let seat = Seat::under(pid, "app", &lab);
    let sampler = lab.serve();
    seat.finish_a_turn(&sampler);
    let watch = format!("{} status --watch --popup", program());
    inner.run(&[
        "bind",
        "-n",
        "M-p",
        "display-popup",
        "-E",
        "-w",
        "80%",
        "-h",
        "60%",
        &watch,
    ]);
    let attach = ["tmux", "-S", inner.socket.to_str().unwrap(), "attach"];
    let (pane, _) = outer.open(&["new-session"], "shell", &attach);
    outer.wait_for_text(&pane, "[0]");
    outer.keys(&pane, &["M-p"]);
    outer.wait_for_text(&pane, "▌#1  Done");
    outer.keys(&pane, &["Enter"]);
    wait_for("the popup to close", || {
        !outer.screen(&pane).contains("q quit")
    });
    assert_eq!(inner.shown_pane(), waiting_pane);
}
