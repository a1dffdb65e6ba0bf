//! Desktops with no screen: X11 with openbox and dunst, and sway. What a lab starts after one of
//! them is its client.

use std::process::Stdio;

use crate::lab::Lab;
use crate::process::Running;
use crate::{wait_for, wait_to_see};

/// An X server with a window manager, a session bus and a notification daemon. They end in the
/// order of these fields.
pub struct X11 {
    pub notifier: Running,
    _manager: Running,
    _bus: Running,
    _server: Running,
}

pub fn start_x11(lab: &mut Lab) -> X11 {
    let mut server = Running::start(
        lab.command("Xvfb")
            .args(["-displayfd", "1", "-nolisten", "tcp"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null()),
    );
    let display: u32 = server.first_line().parse().expect("Xvfb did not start");
    lab.set("DISPLAY", format!(":{display}"));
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
    X11 {
        notifier,
        _manager: manager,
        _bus: bus,
        _server: server,
    }
}

pub fn start_sway(lab: &mut Lab) -> Running {
    lab.set("XDG_RUNTIME_DIR", lab.folder("run").display());
    lab.set("SWAYSOCK", lab.path("run/sway").display());
    let mut command = lab.command("env");
    // sway refuses to run as root, so there it is told that it is someone else.
    if rustix::process::geteuid().is_root() {
        command.args(["unshare", "--map-user=1000", "--map-group=1000"]);
    }
    let settings = lab.write("sway.conf", "xwayland disable\nswaybg_command -\n");
    command.args(["sway", "-c"]).arg(settings);
    let sway = Running::quietly(command.envs([
        ("WLR_BACKENDS", "headless"),
        ("WLR_RENDERER", "pixman"),
        ("WLR_LIBINPUT_NO_DEVICES", "1"),
    ]));
    wait_for("sway", || swaymsg_succeeds(lab, &["-t", "get_version"]));
    lab.set("WAYLAND_DISPLAY", "wayland-1");
    sway
}

pub fn swaymsg_succeeds(lab: &Lab, arguments: &[&str]) -> bool {
    lab.run(lab.command("swaymsg").args(arguments)).code == Some(0)
}

pub fn start_bus(lab: &mut Lab) -> Running {
    let address = format!("unix:path={}", lab.path("bus").display());
    let mut bus = Running::start(
        lab.command("dbus-daemon")
            .args(["--session", "--print-address", "--address", &address])
            .stdout(Stdio::piped())
            .stderr(Stdio::null()),
    );
    // It listens once it has printed its address.
    assert_ne!(bus.first_line(), "");
    lab.set("DBUS_SESSION_BUS_ADDRESS", address);
    bus
}

/// The process of the window that has the keyboard.
pub fn active_pid(lab: &Lab) -> Option<u32> {
    let owner = lab.run(
        lab.command("xdotool")
            .args(["getactivewindow", "getwindowpid"]),
    );
    owner.out.trim().parse().ok()
}

/// Returns once its window has the keyboard.
pub fn xterm(lab: &Lab, program: &[&str]) -> Running {
    let terminal = Running::quietly(lab.command("xterm").arg("-e").args(program));
    wait_to_see(Some(terminal.pid()), || active_pid(lab));
    terminal
}

pub fn xdotool(lab: &Lab, arguments: &[&str]) {
    lab.run(lab.command("xdotool").args(arguments)).succeeded();
}

#[track_caller]
pub fn dunstctl(lab: &Lab, arguments: &[&str]) -> String {
    lab.run(lab.command("dunstctl").args(arguments)).succeeded()
}

/// `None` if the daemon does not answer.
pub fn notifications_shown(lab: &Lab) -> Option<u32> {
    let count = lab.run(lab.command("dunstctl").args(["count", "displayed"]));
    count.out.trim().parse().ok()
}

#[track_caller]
pub fn wait_for_notifications(lab: &Lab, count: u32) {
    wait_to_see(Some(count), || notifications_shown(lab));
}
