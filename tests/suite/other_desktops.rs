//! Terminals with tabs, KDE and systemd. They are too much to install for each run, so only
//! `cargo xtask desktops` runs these.

use std::process::Stdio;

use pitlane_shared::State;
use pitlane_tests::desktop::{
    active_pid, dunstctl, start_bus, start_x11, wait_for_notifications, xdotool, xterm,
};
use pitlane_tests::lab::{Lab, fetched};
use pitlane_tests::process::Running;
use pitlane_tests::sampler::Sampler;
use pitlane_tests::seat::Seat;
use pitlane_tests::{wait_for, wait_to_see, wait_until};

fn link_tool(lab: &Lab, path: &str) {
    let tool = fetched(path);
    std::os::unix::fs::symlink(&tool, lab.folder("bin").join(tool.file_name().unwrap())).unwrap();
}

fn ask(seat: &Seat) {
    seat.log.begin_turn(seat.pid);
    seat.ask_to_run("make");
}

/// The agent asks, and its alert is held back, since its terminal is known to be in front.
fn assert_silent(lab: &Lab, sampler: &Sampler, seat: &Seat) {
    ask(seat);
    wait_until("its alert to be held", || {
        if lab.has_held_alert() {
            Ok(())
        } else {
            Err(sampler.board().notices)
        }
    });
    assert_eq!(sampler.board().notices, []);
}

fn wait_for_alert(sampler: &Sampler) {
    sampler.wait_for_board("the alert", |board| !board.notices.is_empty());
}

fn answer(sampler: &Sampler, seat: &Seat) {
    seat.log.result();
    seat.log.register(seat.pid, "busy");
    sampler.wait_for_state(seat.pid, State::Thinking);
    sampler.wait_for_board("no alert", |board| board.notices.is_empty());
}

/// From an agent's tab that is in front: silence there, an alert once `leave` has hidden it, and
/// the way back.
fn check_tab(lab: &Lab, seat: &Seat, leave: impl Fn()) {
    let sampler = lab.serve();
    assert_silent(lab, &sampler, seat);
    leave();
    wait_for_alert(&sampler);
    assert_eq!(lab.cli(&["focus", "app"]).succeeded(), "Went to app.\n");
    answer(&sampler, seat);
    wait_for("nothing to be held", || !lab.has_held_alert());
    assert_silent(lab, &sampler, seat);
}

#[test]
#[ignore = "needs kitty"]
fn kitty_tells_its_tab_and_selects_it() {
    let mut lab = Lab::eager();
    let _desktop = start_x11(&mut lab);
    let socket = format!("unix:{}", lab.path("kitty").display());
    let options = [
        "-o",
        "allow_remote_control=yes",
        "--listen-on",
        &socket,
        "claude",
    ];
    let kitty = Running::quietly(lab.command("kitty").args(options));
    wait_to_see(Some(kitty.pid()), || active_pid(&lab));
    check_tab(&lab, &Seat::under(kitty.pid(), "app", &lab), || {
        let launch = ["@", "--to", &socket, "launch", "--type=tab", "cat"];
        lab.run(lab.command("kitty").args(launch)).succeeded();
    });
}

#[test]
#[ignore = "needs kitty"]
fn a_sampler_with_no_desktop_has_kitty_notify_and_does_not_call_that_delivered() {
    let mut lab = Lab::eager();
    let mut serve = lab.pitlane(&["serve", "--port", "0"]);
    let _desktop = start_x11(&mut lab);
    // As at the far end of SSH, the agent knows only its terminal.
    let path = format!("PATH={}", lab.path("bin").display());
    let home = format!("HOME={}", lab.home.display());
    let kitty = Running::quietly(lab.command("kitty").args([
        "env",
        "-i",
        "TERM=xterm-kitty",
        &path,
        &home,
        "claude",
    ]));
    let seat = Seat::under(kitty.pid(), "app", &lab);
    let sampler = lab.launch(&mut serve);
    ask(&seat);
    wait_for_notifications(&lab, 1);
    dunstctl(&lab, &["close-all"]);
    let history = dunstctl(&lab, &["history"]);
    assert!(
        history.contains("app needs you") && history.contains("Allow Bash: make"),
        "{history}"
    );
    wait_for_alert(&sampler);
    assert!(!sampler.board().notices[0].reached_desktop);
}

#[test]
#[ignore = "needs zellij"]
fn zellij_tells_its_pane() {
    let mut lab = Lab::eager();
    let _desktop = start_x11(&mut lab);
    link_tool(&lab, "zellij/bin/zellij");
    lab.set("ZELLIJ_SOCKET_DIR", lab.folder("zellij").display());
    lab.write(
        ".config/zellij/config.kdl",
        "show_startup_tips false\nshow_release_notes false\non_force_close \"quit\"\n",
    );
    lab.write(
        "layout.kdl",
        "layout { pane command=\"claude\" focus=true; pane command=\"cat\"; }",
    );
    // Its server leaves its parent. This keeps it below the test, where the sampler looks.
    rustix::process::set_child_subreaper(Some(rustix::process::getpid())).unwrap();
    let _terminal = xterm(
        &lab,
        &[
            "zellij",
            "--session",
            "work",
            "--new-session-with-layout",
            "./layout.kdl",
        ],
    );
    let seat = Seat::under(std::process::id(), "app", &lab);
    let zellij = |arguments: &[&str]| lab.run(lab.command("zellij").args(arguments)).succeeded();

    let sampler = lab.serve();
    assert_silent(&lab, &sampler, &seat);
    zellij(&["--session", "work", "action", "focus-next-pane"]);
    wait_for_alert(&sampler);
    let went = lab.cli(&["focus", "app"]);
    if zellij(&["--version"]).trim() < "zellij 0.44.1" {
        assert!((went.out + &went.errors).contains("from version 0.44.1"));
    } else {
        assert_eq!(went.succeeded(), "Went to app.\n");
    }
    zellij(&["kill-session", "work"]);
}

#[test]
#[ignore = "needs GNOME Terminal"]
fn gnome_terminal_tells_no_tab_so_it_alerts_even_in_front() {
    let mut lab = Lab::eager();
    let _desktop = start_x11(&mut lab);
    let server = Running::quietly(&mut lab.command("/usr/libexec/gnome-terminal-server"));
    wait_for("its name on the bus", || {
        let names = [
            "--print-reply",
            "--dest=org.freedesktop.DBus",
            "/",
            "org.freedesktop.DBus.ListNames",
        ];
        lab.run(lab.command("dbus-send").args(names))
            .out
            .contains("org.gnome.Terminal")
    });
    lab.run(lab.command("gnome-terminal").args(["--", "claude"]))
        .succeeded();
    wait_to_see(Some(server.pid()), || active_pid(&lab));
    let seat = Seat::under(server.pid(), "app", &lab);
    let sampler = lab.serve();
    xdotool(&lab, &["key", "shift"]);
    ask(&seat);
    wait_for_notifications(&lab, 1);
    wait_for_alert(&sampler);

    let _editor = xterm(&lab, &["cat"]);
    lab.cli(&["focus", "app"]).succeeded();
    wait_to_see(Some(server.pid()), || active_pid(&lab));
}

fn new_konsole_tab(lab: &Lab, konsole: &Running) {
    let destination = format!("--dest=org.kde.konsole-{}", konsole.pid());
    let call = [
        "--print-reply",
        &destination,
        "/Windows/1",
        "org.kde.konsole.Window.newSession",
    ];
    lab.run(lab.command("dbus-send").args(call)).succeeded();
}

#[test]
#[ignore = "needs Konsole"]
fn konsole_tells_its_tab_and_selects_it() {
    let mut lab = Lab::eager();
    let _desktop = start_x11(&mut lab);
    let konsole = Running::quietly(lab.command("konsole").args(["-e", "claude"]));
    wait_to_see(Some(konsole.pid()), || active_pid(&lab));
    check_tab(&lab, &Seat::under(konsole.pid(), "app", &lab), || {
        new_konsole_tab(&lab, &konsole)
    });
}

#[test]
#[ignore = "needs KWin"]
fn kwin_on_wayland_tells_its_window_and_raises_it() {
    let mut lab = Lab::eager();
    link_tool(&lab, "kdotool@0.2.3/bin/kdotool");
    lab.set("XDG_RUNTIME_DIR", lab.folder("run").display());
    lab.set("XDG_CURRENT_DESKTOP", "KDE");
    lab.set("KDE_SESSION_VERSION", "5");
    let _bus = start_bus(&mut lab);
    // The installed file asks for a capability that a container may not have. A copy asks for none.
    lab.run(lab.command("cp").args(["/usr/bin/kwin_wayland", "bin"]))
        .succeeded();
    let options = ["--virtual", "--no-lockscreen", "--socket", "wayland-kde"];
    let _kwin = Running::quietly(lab.command("kwin_wayland").args(options));
    wait_for("KWin", || lab.path("run/wayland-kde").exists());
    lab.set("WAYLAND_DISPLAY", "wayland-kde");
    lab.set("QT_QPA_PLATFORM", "wayland");
    let open = |program| {
        let konsole = Running::quietly(lab.command("konsole").args(["-e", program]));
        wait_to_see(format!("{}\n", konsole.pid()), || {
            lab.run(
                lab.command("kdotool")
                    .args(["getactivewindow", "getwindowpid"]),
            )
            .out
        });
        konsole
    };
    let konsole = open("claude");
    let other = std::cell::OnceCell::new();
    check_tab(&lab, &Seat::under(konsole.pid(), "app", &lab), || {
        other.get_or_init(|| open("cat"));
    });
}

/// A user manager takes over its whole control group, and runs only where systemd seems to have
/// booted. So it gets a new group, and mounts of its own.
const USER_MANAGER: &str = r#"
    set -e
    mount -t tmpfs none /run && mkdir -p /run/systemd/system
    mount -t tmpfs none /sys/fs/cgroup && mkdir /sys/fs/cgroup/all
    mount -t cgroup2 none /sys/fs/cgroup/all
    group=/sys/fs/cgroup/all$(sed -n 's/^0:://p' /proc/self/cgroup)/pitlane-test-$$
    mkdir "$group"
    sh -c 'echo $$ > "$0/cgroup.procs"
        exec unshare --cgroup --mount sh -c "mount -t cgroup2 none /sys/fs/cgroup && exec /lib/systemd/systemd --user"' "$group" &
    read -r until_the_test_ends || true
    kill $! && wait
    find "$group" -depth -type d -exec rmdir {} +
"#;

#[test]
#[ignore = "needs systemd, and root"]
fn a_real_user_manager_starts_the_unit_and_restarts_it_after_a_crash() {
    let mut lab = Lab::default();
    lab.configure("server: {port: 0}");
    lab.set("XDG_RUNTIME_DIR", lab.folder("run").display());
    let mut command = lab.command("unshare");
    let mut manager = Running::start(
        command
            .args(["--mount", "sh", "-c", USER_MANAGER])
            .stdin(Stdio::piped()),
    );
    let systemctl =
        |arguments: &[&str]| lab.run(lab.command("systemctl").arg("--user").args(arguments));
    wait_to_see("active\n", || {
        systemctl(&["is-active", "default.target"]).out
    });

    let program = lab.install_in("my 100% tools");
    let report = lab
        .run(lab.command(&program).args(["service", "install"]))
        .succeeded();
    assert!(report.contains("it starts at log-in"), "{report}");
    assert_eq!(systemctl(&["is-enabled", "pitlane"]).out, "enabled\n");
    let claude = lab.claude("app");
    claude.ask_to_run("make");
    let wait_for_request = || wait_for("the request", || lab.cli(&["status"]).out.contains("make"));
    wait_for_request();

    systemctl(&["kill", "--signal=KILL", "pitlane"]).succeeded();
    wait_to_see("1\n", || {
        systemctl(&["show", "--value", "-p", "NRestarts", "pitlane"]).out
    });
    wait_for_request();

    let announcement = || lab.read_state("sampler.json");
    let before = announcement();
    lab.install_in("my 100% tools");
    wait_for("the new program to take over", || announcement() != before);
    wait_for_request();
    assert_eq!(systemctl(&["is-active", "pitlane"]).out, "active\n");

    lab.cli(&["service", "uninstall"]).succeeded();
    assert_eq!(systemctl(&["is-active", "pitlane"]).out, "inactive\n");
    manager.close_input();
    assert_eq!(manager.exit_code(), Some(0));
}
