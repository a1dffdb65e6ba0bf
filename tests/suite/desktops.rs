//! Alerts and "Go there" on real terminals: tmux, X11 with xterm, sway with foot, and dunst on D-Bus.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use pitlane_shared::{AlertKind, State};
use pitlane_tests::claude::Transcript;
use pitlane_tests::lab::{Lab, Running, family};
use pitlane_tests::sampler::Sampler;
use pitlane_tests::socket::Mirror;
use pitlane_tests::tmux::Tmux;
use pitlane_tests::{wait_for, wait_to_see, wait_until};
use serde_json::json;

fn eager_lab() -> Lab {
    let lab = Lab::default();
    lab.configure("backgroundNotify: {thresholdMs: 0}");
    lab.stand_in("claude");
    lab
}

/// A stand-in that runs in some terminal.
struct Seat {
    pid: u32,
    log: Transcript,
    name: &'static str,
}

impl Seat {
    /// Finds it below `terminal`.
    fn under(terminal: u32, name: &'static str, lab: &Lab) -> Self {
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

    fn finish_a_turn(&self, sampler: &Sampler) {
        self.log.begin_turn(self.pid);
        sampler.wait_for_state(self.pid, State::Thinking);
        self.log.end_turn(self.pid, 1000);
        sampler.wait_for_session("done", |session| {
            session.pid == Some(self.pid) && session.is_done()
        });
    }

    fn is_announced(&self, sampler: &Sampler) {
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
fn settle(sampler: &Sampler) {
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
fn a_terminal_that_cannot_be_checked_still_alerts_and_its_failure_is_logged() {
    let (lab, phone) = (
        eager_lab(),
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    phone.set_nonblocking(true).unwrap();
    lab.configure(format!(
        "notify: {{threshold_ms: 0}}\npush: {{ntfy_url: 'http://{}'}}",
        phone.local_addr().unwrap()
    ));
    let tmux = Tmux::start(&lab, "socket");
    let seat = Seat::under(
        tmux.open(&["new-session"], "app", &["claude"]).1,
        "app",
        &lab,
    );
    let sampler = lab.serve();
    lab.script("tmux", "exec sleep 60");
    seat.finish_a_turn(&sampler);
    wait_for("the log", || {
        lab.read(".local/state/pitlane/pitlane.log")
            .contains("tmux gave no answer in 2s")
    });
    wait_for("the notice", || sampler.board().notice.is_some());
    wait_until("the push", || phone.accept());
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
    let address = format!("unix:path={}", lab.path("bus").display());
    let mut bus = Running::start(
        lab.command("dbus-daemon")
            .args(["--session", "--print-address", "--address", &address])
            .stdout(Stdio::piped())
            .stderr(Stdio::null()),
    );
    first_line(&mut bus);
    lab.set("DBUS_SESSION_BUS_ADDRESS", address);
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

fn active_pid(lab: &Lab) -> Option<u32> {
    lab.run(
        lab.command("xdotool")
            .args(["getactivewindow", "getwindowpid"]),
    )
    .out
    .trim()
    .parse()
    .ok()
}

fn xterm(lab: &Lab, program: &[&str]) -> Running {
    let terminal = Running::quietly(lab.command("xterm").arg("-e").args(program));
    wait_to_see(Some(terminal.pid()), || active_pid(lab));
    terminal
}

pub(crate) fn notifications_shown(lab: &Lab) -> String {
    lab.run(lab.command("dunstctl").args(["count", "displayed"]))
        .out
        .trim()
        .to_owned()
}

fn wait_for_idle_hands(lab: &Lab) {
    let idle_ms = || {
        serde_json::from_str::<serde_json::Value>(
            &lab.cli(&["desktop-helper", "windows"]).succeeded(),
        )
        .unwrap()["idle_ms"]
            .as_u64()
    };
    wait_for("the keyboard to have been idle", || idle_ms() > Some(3000));
}

#[test]
fn on_x11_a_finished_turn_is_raised_and_notified_and_a_prompt_waits_for_a_click() {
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

    seat.finish_a_turn(&sampler);
    settle(&sampler);
    assert_eq!(
        notifications_shown(&lab),
        "1",
        "only the test, since its terminal is in front"
    );
    lab.run(lab.command("dunstctl").arg("close-all"))
        .succeeded();

    let _another = xterm(&lab, &["cat"]);
    wait_for_idle_hands(&lab);
    seat.finish_a_turn(&sampler);
    seat.is_announced(&sampler);
    wait_to_see(Some(terminal.pid()), || active_pid(&lab));
    wait_to_see("1", || notifications_shown(&lab));
    seat.log.begin_turn(seat.pid);
    wait_to_see("0", || notifications_shown(&lab));
}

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

    let typist = Running::quietly(lab.command("xdotool").args([
        "key",
        "--repeat",
        "600",
        "--repeat-delay",
        "50",
        "shift",
    ]));
    wait_for("typing", || {
        lab.cli(&["desktop-helper", "windows"])
            .out
            .rsplit(':')
            .next()
            .is_some_and(|idle| idle.trim().len() <= 3)
    });
    seat.finish_a_turn(&sampler);
    seat.is_announced(&sampler);
    assert_eq!(active_pid(&lab), Some(editor.pid()));
    drop(typist);

    let mut page = Mirror::of(&sampler);
    page.socket
        .send(json!({"type": "presence", "looking": true}).to_string());
    wait_for_idle_hands(&lab);
    seat.finish_a_turn(&sampler);
    seat.is_announced(&sampler);
    assert_eq!(active_pid(&lab), Some(editor.pid()));

    assert_eq!(lab.cli(&["focus", "app"]).succeeded(), "Went to app.\n");
    wait_to_see(Some(terminal.pid()), || active_pid(&lab));
}

#[test]
fn on_sway_the_agent_s_own_window_is_raised() {
    let mut lab = eager_lab();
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
    let _sway = Running::quietly(sway.envs([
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
    assert!(has_focus(&terminal));
}
