//! Alerts and "Go there" on real terminals: tmux, X11 with xterm, sway with foot, and dunst on
//! D-Bus. A window is found through its agent's environment, which the portable build hides.

use pitlane_shared::{AlertKind, State};
use pitlane_tests::desktop::{
    active_pid, dunstctl, notifications_shown, start_sway, start_x11, swaymsg_succeeds,
    wait_for_notifications, xdotool, xterm,
};
use pitlane_tests::lab::Lab;
use pitlane_tests::phone::Phone;
use pitlane_tests::process::{Running, Signal, send_signal};
use pitlane_tests::seat::Seat;
use pitlane_tests::socket::Mirror;
use pitlane_tests::tmux::Tmux;
use pitlane_tests::{wait_for, wait_to_see};
use serde_json::json;

#[test]
fn tmux_rings_the_hidden_pane_alone_and_going_there_crosses_sessions() {
    let lab = Lab::eager();
    let tmux = Tmux::start(&lab, "odd, socket");
    tmux.run(&["set", "-g", "focus-events", "on"]);
    let (_, watched) = tmux.open(&["new-session", "-s", "a"], "watched", &["claude"]);
    tmux.open(&["new-session", "-s", "b b"], "shell", &["sh"]);
    let (window, _) = tmux.open(&["new-window", "-t", "b b:"], "shell", &["sh"]);
    let (pane, hidden) = tmux.open(&["split-window", "-t", &window], "hidden", &["claude"]);
    let watched = Seat::under(watched, "watched", &lab);
    let hidden = Seat::under(hidden, "hidden", &lab);
    let sampler = lab.serve();
    lab.cli(&["focus", "hidden"])
        .failed_with("`tmux attach -t 'b b'`");

    let _client = tmux.attach("-t a");
    let shown = || tmux.shown_pane();
    wait_to_see("%0", shown);
    tmux.run(&["select-window", "-t", "b b:0"]);
    let mut mirror = Mirror::of(&sampler);

    watched.finish_a_turn(&sampler);
    sampler.flush_alerts();
    mirror.follow_until("the test alert", |board| board.notice.is_some());
    assert_eq!(
        mirror.board.notice.as_ref().unwrap().kind,
        AlertKind::Test,
        "the watched pane is silent"
    );

    hidden.finish_a_turn(&sampler);
    hidden.wait_for_announcement(&sampler);
    wait_for("the bell", || tmux.has_rung(&pane));
    assert_eq!(shown(), "%0", "the pane under the user's hands stays");

    let id = sampler.wait_for_state(watched.pid, State::Idle).id;
    sampler.command(json!({"type": "dismiss", "id": id}));
    assert!(
        lab.cli(&["focus"])
            .succeeded()
            .starts_with("Went to hidden")
    );
    assert_eq!(shown(), pane);
    sampler.wait_for_board("it to be seen", |board| {
        board.notice.is_none() && board.sessions.iter().all(|session| !session.is_unseen)
    });
    lab.cli(&["focus"]).failed_with("no session is waiting");
}

#[test]
fn a_terminal_that_cannot_be_checked_still_alerts_and_is_a_problem_while_that_lasts() {
    let lab = Lab::eager();
    let phone = Phone::start();
    lab.configure(format!(
        "notify: {{threshold_ms: 0}}\npush: {{webhook_url: '{}'}}",
        phone.url
    ));
    let tmux = Tmux::start(&lab, "socket");
    let (pane, pid) = tmux.open(&["new-session"], "app", &["claude"]);
    let seat = Seat::under(pid, "app", &lab);
    let sampler = lab.serve();
    lab.script("tmux", "exec sleep 60");
    seat.finish_a_turn(&sampler);
    seat.wait_for_announcement(&sampler);
    phone.wait_for_titles(&["app is done"]);
    sampler.wait_for_problem("tmux gave no answer in 2s");

    std::fs::remove_file(lab.path("bin/tmux")).unwrap();
    sampler.wait_for_no_problem();
    assert!(tmux.has_rung(&pane));

    // It is its pane's own command, so the pane goes with it.
    seat.log.begin_turn(seat.pid);
    sampler.wait_for_state(seat.pid, State::Thinking);
    send_signal(seat.pid, Signal::KILL);
    phone.wait_for_titles(&["app is done", "app crashed"]);
}

/// The process of the window that is on top of all others.
fn topmost_pid(lab: &Lab) -> Option<u32> {
    let stacking = lab.run(
        lab.command("xprop")
            .args(["-root", "_NET_CLIENT_LIST_STACKING"]),
    );
    let topmost = stacking.out.split_whitespace().last()?;
    let owner = lab.run(lab.command("xdotool").args(["getwindowpid", topmost]));
    owner.out.trim().parse().ok()
}

fn idle_ms(lab: &Lab) -> u64 {
    let listing = lab.cli(&["desktop-helper", "windows"]).succeeded();
    let listing: serde_json::Value = serde_json::from_str(&listing).unwrap();
    listing["idle_ms"].as_u64().unwrap()
}

fn wait_for_idle_hands(lab: &Lab) {
    wait_for("the keyboard to have been idle", || idle_ms(lab) > 3000);
}

/// Presses a key again and again, until it is dropped.
fn type_on(lab: &Lab) -> Running {
    let arguments = ["key", "--repeat", "600", "--repeat-delay", "50", "shift"];
    let typist = Running::quietly(lab.command("xdotool").args(arguments));
    wait_for("typing", || idle_ms(lab) < 100);
    typist
}

#[cfg(not(feature = "portable"))]
#[test]
fn on_x11_a_finished_turn_comes_forward_without_the_keyboard_and_a_prompt_waits_for_a_click() {
    let mut lab = Lab::eager();
    let _desktop = start_x11(&mut lab);
    let terminal = xterm(&lab, &["claude"]);
    let seat = Seat::under(terminal.pid(), "a<b>&c", &lab);
    let sampler = lab.serve();
    let editor = xterm(&lab, &["cat"]);

    seat.log.begin_turn(seat.pid);
    seat.ask_to_run("cat <a>&b");
    wait_for_notifications(&lab, 1);
    sampler.flush_alerts();
    assert_eq!(
        active_pid(&lab),
        Some(editor.pid()),
        "a prompt for approval is never raised"
    );
    dunstctl(&lab, &["action", "0"]);
    wait_to_see(Some(terminal.pid()), || active_pid(&lab));
    dunstctl(&lab, &["close-all"]);
    assert!(dunstctl(&lab, &["history"]).contains("cat &lt;a&gt;&amp;b"));

    xdotool(&lab, &["key", "shift"]);
    seat.finish_a_turn(&sampler);
    sampler.flush_alerts();
    assert_eq!(
        notifications_shown(&lab),
        Some(1),
        "only the test, since its terminal is in front"
    );
    dunstctl(&lab, &["close-all"]);

    let another = xterm(&lab, &["sh", "-c", "cat > typed"]);
    wait_for_idle_hands(&lab);
    seat.finish_a_turn(&sampler);
    seat.wait_for_announcement(&sampler);
    wait_to_see(Some(terminal.pid()), || topmost_pid(&lab));
    xdotool(&lab, &["type", "mine\n"]);
    wait_to_see("mine\n", || lab.read("typed"));
    assert_eq!(active_pid(&lab), Some(another.pid()));
    wait_for_notifications(&lab, 1);
    seat.log.begin_turn(seat.pid);
    wait_for_notifications(&lab, 0);
}

#[cfg(not(feature = "portable"))]
#[test]
fn on_x11_a_terminal_in_front_alerts_once_the_desk_is_idle() {
    let mut lab = Lab::eager();
    let phone = Phone::start();
    lab.configure(format!(
        "notify: {{away_after: 3s}}\npush: {{webhook_url: '{}'}}",
        phone.url
    ));
    let _desktop = start_x11(&mut lab);
    let terminal = xterm(&lab, &["claude"]);
    let seat = Seat::under(terminal.pid(), "app", &lab);
    let sampler = lab.serve();
    let typist = type_on(&lab);
    seat.ask_to_run("ls");
    wait_for("it to be held", || lab.has_held_alert());
    assert_eq!(sampler.board().notices, []);
    assert_eq!(phone.titles(), [""; 0]);

    drop(typist);
    phone.wait_for_titles(&["app needs you"]);
    wait_for_notifications(&lab, 1);
}

#[cfg(not(feature = "portable"))]
#[test]
fn on_x11_a_minimised_terminal_takes_the_keyboard_only_from_an_idle_desk() {
    let mut lab = Lab::eager_with("raise_after_idle: 5s");
    let _desktop = start_x11(&mut lab);
    let terminal = xterm(&lab, &["claude"]);
    xdotool(&lab, &["getactivewindow", "windowminimize", "--sync"]);
    let seat = Seat::under(terminal.pid(), "app", &lab);
    let sampler = lab.serve();
    let _editor = xterm(&lab, &["cat"]);
    xdotool(&lab, &["key", "shift"]);
    seat.finish_a_turn(&sampler);
    wait_to_see(Some(terminal.pid()), || active_pid(&lab));
    assert!(idle_ms(&lab) >= 5000);
}

#[test]
fn a_notification_is_owed_until_the_desktop_can_show_it() {
    let mut lab = Lab::eager();
    let desktop = start_x11(&mut lab);
    // Stopped, and not killed, since the bus would start another.
    desktop.notifier.signal(Signal::STOP);
    let claude = lab.claude("app");
    let sampler = lab.serve();
    claude.ask_to_run("ls");
    sampler.wait_for_problem("Notifications do not reach the desktop");
    desktop.notifier.signal(Signal::CONT);
    sampler.wait_for_board("the delivery", |board| {
        board.health.problems.is_empty() && board.notices[0].reached_desktop
    });
    assert_eq!(notifications_shown(&lab), Some(1));
}

#[cfg(not(feature = "portable"))]
#[test]
fn on_x11_nothing_is_raised_over_a_user_who_types_or_looks_at_the_dashboard() {
    let mut lab = Lab::eager();
    let _desktop = start_x11(&mut lab);
    let tmux = Tmux::start(&lab, "socket");
    let (_, pid) = tmux.open(&["new-session"], "app", &["claude"]);
    let seat = Seat::under(pid, "app", &lab);
    let terminal = xterm(
        &lab,
        &["tmux", "-S", tmux.socket.to_str().unwrap(), "attach"],
    );
    let editor = xterm(&lab, &["cat"]);
    let sampler = lab.serve();

    let typist = type_on(&lab);
    seat.finish_a_turn(&sampler);
    seat.wait_for_announcement(&sampler);
    assert_eq!(topmost_pid(&lab), Some(editor.pid()));
    drop(typist);

    let mut page = Mirror::of(&sampler);
    page.socket
        .send(json!({"type": "presence", "looking": true}).to_string());
    wait_for_idle_hands(&lab);
    seat.finish_a_turn(&sampler);
    seat.wait_for_announcement(&sampler);
    assert_eq!(topmost_pid(&lab), Some(editor.pid()));

    assert_eq!(lab.cli(&["focus", "app"]).succeeded(), "Went to app.\n");
    wait_to_see(Some(terminal.pid()), || active_pid(&lab));
}

#[cfg(not(feature = "portable"))]
#[test]
fn on_sway_the_agent_s_own_window_is_marked_and_then_raised_once_the_desk_is_idle() {
    let mut lab = Lab::eager_with("raise_after_idle: 4s");
    let _sway = start_sway(&mut lab);

    let is_window = |terminal: &Running, criterion: &str| {
        swaymsg_succeeds(
            &lab,
            &[&format!("[{criterion} pid={}] nop", terminal.pid())],
        )
    };
    let has_focus = |terminal: &Running| is_window(terminal, "con_id=__focused__");
    let foot = |program| {
        let terminal = Running::quietly(lab.command("foot").arg(program));
        wait_for("its window", || has_focus(&terminal));
        terminal
    };
    let terminal = foot("claude");
    let _editor = foot("cat");
    let seat = Seat::under(terminal.pid(), "app", &lab);
    let sampler = lab.serve();
    assert!(!has_focus(&terminal));
    seat.finish_a_turn(&sampler);
    seat.wait_for_announcement(&sampler);
    wait_for("the mark", || is_window(&terminal, "urgent=latest"));
    wait_for("the raise", || has_focus(&terminal));
}
