//! Alerts and "Go there" on real terminals: tmux, X11 with xterm, sway with foot, and dunst on D-Bus.
//! A window is found through its agent's environment, which the portable build hides.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use pitlane_shared::{AlertKind, State};
use pitlane_tests::claude::Transcript;
use pitlane_tests::lab::Lab;
use pitlane_tests::phone::Phone;
use pitlane_tests::process::{Running, Signal, family, send_signal};
use pitlane_tests::sampler::Sampler;
use pitlane_tests::socket::Mirror;
use pitlane_tests::tmux::Tmux;
use pitlane_tests::{wait_for, wait_to_see, wait_until};
use serde_json::json;

pub(crate) fn eager_lab() -> Lab {
    lab_with("")
}

/// `notify` holds further settings of that section.
fn lab_with(notify: &str) -> Lab {
    let lab = Lab::default();
    lab.configure(format!("backgroundNotify: {{thresholdMs: 0, {notify}}}"));
    lab.stand_in("claude");
    lab
}

/// A stand-in that runs in some terminal.
pub(crate) struct Seat {
    pub pid: u32,
    pub log: Transcript,
    name: &'static str,
}

impl Seat {
    /// Finds it below `terminal`.
    pub(crate) fn under(terminal: u32, name: &'static str, lab: &Lab) -> Self {
        let is_agent = |pid: &u32| lab.read(format!("/proc/{pid}/comm")) == "claude\n";
        let seat = Self {
            pid: wait_until("the agent", || {
                family(terminal).into_iter().find(is_agent).ok_or("not yet")
            }),
            log: lab.transcript(name),
            name,
        };
        seat.log.register(seat.pid, "idle");
        seat
    }

    pub(crate) fn finish_a_turn(&self, sampler: &Sampler) {
        self.log.begin_turn(self.pid);
        sampler.wait_for_state(self.pid, State::Thinking);
        self.log.end_turn(self.pid, 1000);
        sampler.wait_for_session("done", |session| {
            session.pid == Some(self.pid) && session.is_done()
        });
    }

    pub(crate) fn is_announced(&self, sampler: &Sampler) {
        let title = format!("{} is done", self.name);
        sampler.wait_for_board(&title, |board| {
            board
                .notice
                .as_ref()
                .is_some_and(|notice| notice.title == title)
        });
    }
}

/// Alerts are handled in order, so once a test alert is through, any earlier one has been dealt with.
pub(crate) fn settle(sampler: &Sampler) {
    sampler.command(json!({"type": "test_alert"}));
}

fn first_line(process: &mut Running) -> String {
    BufReader::new(process.0.stdout.as_mut().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap()
}

#[test]
fn tmux_rings_the_hidden_pane_alone_and_going_there_crosses_sessions() {
    let lab = eager_lab();
    let tmux = Tmux::start(&lab, "odd, socket");
    tmux.run(&["set", "-g", "focus-events", "on"]);
    let (_, watched) = tmux.open(&["new-session", "-s", "a"], "watched", &["claude"]);
    tmux.open(&["new-session", "-s", "b b"], "shell", &["sh"]);
    let (window, _) = tmux.open(&["new-window", "-t", "b b:"], "shell", &["sh"]);
    let (pane, hidden) = tmux.open(&["split-window", "-t", &window], "hidden", &["claude"]);
    let (watched, hidden) = (
        Seat::under(watched, "watched", &lab),
        Seat::under(hidden, "hidden", &lab),
    );
    let sampler = lab.serve();
    assert!(
        lab.cli(&["focus", "hidden"])
            .failed()
            .contains("`tmux attach -t 'b b'`")
    );

    // `script` gives the client a terminal.
    let attach = format!("tmux -S '{}' attach -t a", tmux.socket.display());
    let _client = Running::quietly(
        lab.command("script")
            .args(["-qfc", &attach, "/dev/null"])
            .stdin(Stdio::piped()),
    );
    let shown = || tmux.run(&["list-clients", "-F", "#{pane_id}"]);
    wait_to_see("%0", shown);
    tmux.run(&["select-window", "-t", "b b:0"]);
    let mut mirror = Mirror::of(&sampler);

    watched.finish_a_turn(&sampler);
    settle(&sampler);
    mirror.follow_until("the test alert", |board| board.notice.is_some());
    assert_eq!(
        mirror.board.notice.as_ref().unwrap().kind,
        AlertKind::Test,
        "the watched pane is silent"
    );

    hidden.finish_a_turn(&sampler);
    hidden.is_announced(&sampler);
    wait_to_see("1", || {
        tmux.run(&["display", "-p", "-t", &pane, "#{window_bell_flag}"])
    });
    assert_eq!(shown(), "%0", "the pane under the user's hands stays");

    sampler.command(
        json!({"type": "dismiss", "id": sampler.wait_for_state(watched.pid, State::Idle).id}),
    );
    assert!(
        lab.cli(&["focus"])
            .succeeded()
            .starts_with("Went to hidden")
    );
    assert_eq!(shown(), pane);
    sampler.wait_for_board("it to be seen", |board| {
        board.notice.is_none() && board.sessions.iter().all(|session| !session.is_unseen)
    });
    assert!(
        lab.cli(&["focus"])
            .failed()
            .contains("no session is waiting")
    );
}

#[test]
fn a_terminal_that_cannot_be_checked_still_alerts_and_is_a_problem_while_that_lasts() {
    let (lab, phone) = (eager_lab(), Phone::start());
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
    seat.is_announced(&sampler);
    phone.wait_for_titles(&["app is done"]);
    sampler.wait_for_board("the problem", |board| {
        let problems = board.health.problems.concat();
        problems.contains("tmux gave no answer in 2s")
    });

    std::fs::remove_file(lab.path("bin/tmux")).unwrap();
    sampler.wait_for_board("it to clear", |board| board.health.problems.is_empty());
    let bell_flag = tmux.run(&["display", "-p", "-t", &pane, "#{window_bell_flag}"]);
    assert_eq!(bell_flag, "1");

    // It is its pane's own command, so the pane goes with it.
    seat.log.begin_turn(seat.pid);
    sampler.wait_for_state(seat.pid, State::Thinking);
    send_signal(seat.pid, Signal::KILL);
    phone.wait_for_titles(&["app is done", "app crashed"]);
}

pub(crate) fn start_bus(lab: &mut Lab) -> Running {
    let address = format!("unix:path={}", lab.path("bus").display());
    let mut bus = Running::start(
        lab.command("dbus-daemon")
            .args(["--session", "--print-address", "--address", &address])
            .stdout(Stdio::piped())
            .stderr(Stdio::null()),
    );
    first_line(&mut bus);
    lab.set("DBUS_SESSION_BUS_ADDRESS", address);
    bus
}

/// An X server with a window manager, a session bus and a notification daemon.
pub(crate) fn start_x11(lab: &mut Lab) -> Vec<Running> {
    let mut server = Running::start(
        lab.command("Xvfb")
            .args(["-displayfd", "1", "-nolisten", "tcp"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null()),
    );
    lab.set("DISPLAY", format!(":{}", first_line(&mut server)));
    let bus = start_bus(lab);
    let manager = Running::quietly(lab.command("openbox").args(["--startup", "touch managed"]));
    let notifier = Running::quietly(&mut lab.command("dunst"));
    wait_for("the window manager", || lab.path("managed").exists());
    let has_owner = [
        "--session",
        "--print-reply",
        "--dest=org.freedesktop.DBus",
        "/",
        "org.freedesktop.DBus.NameHasOwner",
        "string:org.freedesktop.Notifications",
    ];
    wait_for("the notification daemon", || {
        lab.run(lab.command("dbus-send").args(has_owner))
            .out
            .contains("true")
    });
    vec![notifier, manager, bus, server]
}

pub(crate) fn active_pid(lab: &Lab) -> Option<u32> {
    lab.run(
        lab.command("xdotool")
            .args(["getactivewindow", "getwindowpid"]),
    )
    .out
    .trim()
    .parse()
    .ok()
}

pub(crate) fn xterm(lab: &Lab, program: &[&str]) -> Running {
    let terminal = Running::quietly(lab.command("xterm").arg("-e").args(program));
    wait_to_see(Some(terminal.pid()), || active_pid(lab));
    terminal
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

pub(crate) fn xdotool(lab: &Lab, arguments: &[&str]) {
    lab.run(lab.command("xdotool").args(arguments)).succeeded();
}

pub(crate) fn notifications_shown(lab: &Lab) -> String {
    lab.run(lab.command("dunstctl").args(["count", "displayed"]))
        .out
        .trim()
        .to_owned()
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
    let mut lab = eager_lab();
    let _desktop = start_x11(&mut lab);
    let terminal = xterm(&lab, &["claude"]);
    let (seat, sampler) = (Seat::under(terminal.pid(), "a<b>&c", &lab), lab.serve());
    let editor = xterm(&lab, &["cat"]);

    seat.log.begin_turn(seat.pid);
    seat.log.call("Bash", "cat <a>&b", 1000);
    seat.log.register(seat.pid, "waiting");
    wait_to_see("1", || notifications_shown(&lab));
    settle(&sampler);
    assert_eq!(
        active_pid(&lab),
        Some(editor.pid()),
        "a prompt for approval is never raised"
    );
    lab.run(lab.command("dunstctl").args(["action", "0"]))
        .succeeded();
    wait_to_see(Some(terminal.pid()), || active_pid(&lab));
    lab.run(lab.command("dunstctl").arg("close-all"))
        .succeeded();
    assert!(
        lab.run(lab.command("dunstctl").arg("history"))
            .out
            .contains("cat &lt;a&gt;&amp;b")
    );

    xdotool(&lab, &["key", "shift"]);
    seat.finish_a_turn(&sampler);
    settle(&sampler);
    assert_eq!(
        notifications_shown(&lab),
        "1",
        "only the test, since its terminal is in front"
    );
    lab.run(lab.command("dunstctl").arg("close-all"))
        .succeeded();

    let another = xterm(&lab, &["sh", "-c", "cat > typed"]);
    wait_for_idle_hands(&lab);
    seat.finish_a_turn(&sampler);
    seat.is_announced(&sampler);
    wait_to_see(Some(terminal.pid()), || topmost_pid(&lab));
    xdotool(&lab, &["type", "mine\n"]);
    wait_to_see("mine\n", || lab.read("typed"));
    assert_eq!(active_pid(&lab), Some(another.pid()));
    wait_to_see("1", || notifications_shown(&lab));
    seat.log.begin_turn(seat.pid);
    wait_to_see("0", || notifications_shown(&lab));
}

#[cfg(not(feature = "portable"))]
#[test]
fn on_x11_a_terminal_in_front_alerts_once_the_desk_is_idle() {
    let (mut lab, phone) = (eager_lab(), Phone::start());
    lab.configure(format!(
        "notify: {{away_after: 3s}}\npush: {{webhook_url: '{}'}}",
        phone.url
    ));
    let _desktop = start_x11(&mut lab);
    let terminal = xterm(&lab, &["claude"]);
    let (seat, sampler) = (Seat::under(terminal.pid(), "app", &lab), lab.serve());
    let typist = type_on(&lab);
    seat.log.call("Bash", "ls", 1000);
    seat.log.register(seat.pid, "waiting");
    wait_for("it to be held", || {
        lab.read(".local/state/pitlane/board.json")
            .contains("Watched")
    });
    assert_eq!((sampler.board().notices, phone.titles()), (vec![], vec![]));

    drop(typist);
    phone.wait_for_titles(&["app needs you"]);
    wait_to_see("1", || notifications_shown(&lab));
}

#[cfg(not(feature = "portable"))]
#[test]
fn on_x11_a_minimised_terminal_takes_the_keyboard_only_from_an_idle_desk() {
    let mut lab = lab_with("raise_after_idle: 5s");
    let _desktop = start_x11(&mut lab);
    let terminal = xterm(&lab, &["claude"]);
    xdotool(&lab, &["getactivewindow", "windowminimize", "--sync"]);
    let (seat, sampler) = (Seat::under(terminal.pid(), "app", &lab), lab.serve());
    let _editor = xterm(&lab, &["cat"]);
    xdotool(&lab, &["key", "shift"]);
    seat.finish_a_turn(&sampler);
    wait_to_see(Some(terminal.pid()), || active_pid(&lab));
    assert!(idle_ms(&lab) >= 5000);
}

#[test]
fn a_notification_is_owed_until_the_desktop_can_show_it() {
    let mut lab = eager_lab();
    let mut desktop = start_x11(&mut lab);
    // Stopped, and not killed, since the bus would start another.
    let notifier = desktop.remove(0);
    notifier.signal(Signal::STOP);
    let (claude, sampler) = (lab.claude("app"), lab.serve());
    claude.ask_to_run("ls");
    sampler.wait_for_board("the problem", |board| {
        let problems = board.health.problems.concat();
        problems.contains("Notifications do not reach the desktop")
    });
    notifier.signal(Signal::CONT);
    sampler.wait_for_board("the delivery", |board| {
        board.health.problems.is_empty() && board.notices[0].reached_desktop
    });
    assert_eq!(notifications_shown(&lab), "1");
}

#[cfg(not(feature = "portable"))]
#[test]
fn on_x11_nothing_is_raised_over_a_user_who_types_or_looks_at_the_dashboard() {
    let mut lab = eager_lab();
    let _desktop = start_x11(&mut lab);
    let tmux = Tmux::start(&lab, "socket");
    let seat = Seat::under(
        tmux.open(&["new-session"], "app", &["claude"]).1,
        "app",
        &lab,
    );
    let terminal = xterm(
        &lab,
        &["tmux", "-S", tmux.socket.to_str().unwrap(), "attach"],
    );
    let (editor, sampler) = (xterm(&lab, &["cat"]), lab.serve());

    let typist = type_on(&lab);
    seat.finish_a_turn(&sampler);
    seat.is_announced(&sampler);
    assert_eq!(topmost_pid(&lab), Some(editor.pid()));
    drop(typist);

    let mut page = Mirror::of(&sampler);
    page.socket
        .send(json!({"type": "presence", "looking": true}).to_string());
    wait_for_idle_hands(&lab);
    seat.finish_a_turn(&sampler);
    seat.is_announced(&sampler);
    assert_eq!(topmost_pid(&lab), Some(editor.pid()));

    assert_eq!(lab.cli(&["focus", "app"]).succeeded(), "Went to app.\n");
    wait_to_see(Some(terminal.pid()), || active_pid(&lab));
}

/// With no screen. What `lab` starts from now on is its client.
pub(crate) fn start_sway(lab: &mut Lab) -> Running {
    lab.set("XDG_RUNTIME_DIR", lab.folder("run").display());
    lab.set("SWAYSOCK", lab.path("run/sway").display());
    // sway refuses to run as root, so there it is told that it is someone else.
    let mut sway = lab.command(if rustix::process::geteuid().is_root() {
        "unshare"
    } else {
        "env"
    });
    sway.args(
        rustix::process::geteuid()
            .is_root()
            .then_some(["--map-user=1000", "--map-group=1000"])
            .into_iter()
            .flatten(),
    );
    sway.args(["sway", "-c"])
        .arg(lab.write("sway.conf", "xwayland disable\nswaybg_command -\n"));
    let running = Running::quietly(sway.envs([
        ("WLR_BACKENDS", "headless"),
        ("WLR_RENDERER", "pixman"),
        ("WLR_LIBINPUT_NO_DEVICES", "1"),
    ]));
    wait_for("sway", || {
        lab.run(lab.command("swaymsg").args(["-t", "get_version"]))
            .code
            == Some(0)
    });
    lab.set("WAYLAND_DISPLAY", "wayland-1");
    running
}

#[cfg(not(feature = "portable"))]
#[test]
fn on_sway_the_agent_s_own_window_is_marked_and_then_raised_once_the_desk_is_idle() {
    let mut lab = lab_with("raise_after_idle: 4s");
    let _sway = start_sway(&mut lab);

    let has_focus = |terminal: &Running| {
        lab.run(
            lab.command("swaymsg")
                .arg(format!("[con_id=__focused__ pid={}] nop", terminal.pid())),
        )
        .code
            == Some(0)
    };
    let foot = |program| {
        let terminal = Running::quietly(lab.command("foot").arg(program));
        wait_for("its window", || has_focus(&terminal));
        terminal
    };
    let (terminal, _editor) = (foot("claude"), foot("cat"));
    let (seat, sampler) = (Seat::under(terminal.pid(), "app", &lab), lab.serve());
    assert!(!has_focus(&terminal));
    seat.finish_a_turn(&sampler);
    seat.is_announced(&sampler);
    let mut marked = lab.command("swaymsg");
    marked.arg(format!("[urgent=latest pid={}] nop", terminal.pid()));
    wait_to_see(Some(0), || lab.run(&mut marked).code);
    wait_for("the raise", || has_focus(&terminal));
}
