//! The decisions for desktops that cannot run here, against answers in the shape that their tools
//! document.

use pitlane_core::process::{ProcessEntry, ProcessId};

use super::*;
use crate::desktop::machine::Os;
use crate::desktop::scripted::{Scripted, machine};

/// Its shell has the next PID, and its terminal the one after.
fn process(pid: u32, terminal: &str, variables: &[(&'static str, &str)]) -> Process {
    let entry = |pid, name: &str| ProcessEntry {
        id: ProcessId { pid, start: 0 },
        name: name.into(),
        ..ProcessEntry::default()
    };
    Process {
        id: ProcessId { pid, start: 0 },
        tty: Some("/dev/ttys004".into()),
        ancestors: vec![entry(pid + 1, "zsh"), entry(pid + 2, terminal)],
        environment: variables
            .iter()
            .map(|&(name, value)| (name, value.to_owned()))
            .collect(),
        ..Process::default()
    }
}

impl Scripted {
    fn visibility(&self, process: &Process) -> Option<Visibility> {
        Terminal::of(process, self)
            .and_then(|terminal| Ok(terminal.desk()?.visibility))
            .ok()
    }

    fn raise(&self, process: &Process) -> Raised {
        let result = Terminal::of(process, self)
            .and_then(|terminal| terminal.raise())
            .map_err(|error| error.to_string());
        let calls = self.calls.lock().unwrap();
        let last_call = calls.last().cloned().unwrap_or_default();
        Raised { result, last_call }
    }
}

#[derive(Debug, PartialEq)]
struct Raised {
    /// The remark or the error.
    result: Result<Option<String>, String>,
    last_call: String,
}

#[test]
fn on_macos_the_app_and_then_the_tab_must_be_in_front() {
    let agent = process(10, "iTerm2", &[]);
    let mac = |front: &'static str, tty| {
        machine(
            Os::Mac,
            &[
                ("front", "ASN:0x0-0x1:\n"),
                ("bundleid", front),
                ("get tty", tty),
                ("on run", "found\n"),
                ("ioreg", "| \"HIDIdleTime\" = 900000000\n"),
            ],
        )
    };
    let iterm = "\"CFBundleIdentifier\"=\"com.googlecode.iterm2\"\n";
    assert_eq!(
        mac(iterm, "/dev/ttys004\n").visibility(&agent),
        Some(Visibility::InFront)
    );
    assert_eq!(
        mac(iterm, "/dev/ttys009\n").visibility(&agent),
        Some(Visibility::Covered)
    );
    assert_eq!(
        mac("    bundleID=\"com.apple.Safari\"\n", "").visibility(&agent),
        Some(Visibility::Behind)
    );
    assert_eq!(
        mac("", "").visibility(&agent),
        None,
        "a probe that fails gives no answer"
    );

    let mac = mac(iterm, "");
    let terminal = Terminal::of(&agent, &mac).unwrap();
    assert_eq!(terminal.desk().unwrap().idle_ms, Some(900));
    assert!(!terminal.bring_forward().unwrap());
    let is_idle_for = |ms| terminal.wait_for_idle_desk(Duration::from_millis(ms));
    assert!(is_idle_for(900).unwrap() && !is_idle_for(901).unwrap());
    assert_eq!(mac.raise(&agent).result, Ok(None));
    assert!(
        mac.calls
            .lock()
            .unwrap()
            .iter()
            .any(|call| call.ends_with("end run /dev/ttys004")),
        "the tty is an argument"
    );
}

#[test]
fn ghostty_s_tab_is_found_by_its_tty_and_an_older_one_is_raised_with_none_selected() {
    let agent = process(10, "ghostty", &[("TERM_PROGRAM", "ghostty")]);
    let old = [
        ("lsappinfo front", "ASN:0x0-0x1:"),
        ("bundleid", "bundleID=\"com.mitchellh.ghostty\""),
        ("to activate", ""),
    ];
    let with = |more: &[_]| machine(Os::Mac, &[&old, more].concat());
    let showing = |tty| with(&[("get tty", tty)]).visibility(&agent);
    assert_eq!(showing("/dev/ttys004\n"), Some(Visibility::InFront));
    assert_eq!(showing("/dev/ttys005\n"), Some(Visibility::Covered));
    assert_eq!(
        with(&[("focus t", "found\n")]).raise(&agent).result,
        Ok(None)
    );

    assert_eq!(with(&[]).visibility(&agent), Some(Visibility::Unknown));
    let raised = with(&[]).raise(&agent);
    let remark = "no tab was selected: that takes Ghostty 1.3.2 or later: it failed";
    assert_eq!(raised.result, Ok(Some(remark.into())));
    assert!(raised.last_call.ends_with("-- com.mitchellh.ghostty"));
}

#[test]
fn an_app_or_a_window_in_front_with_its_tab_unknown_is_not_taken_to_be_watched() {
    let mac = machine(
        Os::Mac,
        &[("front", "ASN"), ("bundleid", "bundleID=\"some.app\"")],
    );
    for terminal in ["Warp", "Code Helper", "alacritty", "kitty"] {
        let agent = process(10, terminal, &[("__CFBundleIdentifier", "some.app")]);
        assert_eq!(mac.visibility(&agent), Some(Visibility::Unknown));
    }
    let listing = r#"{"windows": [{"id": "1", "pid": 12, "is_focused": true}]}"#;
    let x11 = machine(Os::Linux, &[("helper windows", listing)]);
    let visibility_in = |terminal| x11.visibility(&process(10, terminal, &[("DISPLAY", ":0")]));
    for terminal in ["gnome-terminal-", "konsole", "code", "stable", "unheard-of"] {
        assert_eq!(visibility_in(terminal), Some(Visibility::Unknown));
    }
    for terminal in ["xterm", "st", "urxvtd"] {
        assert_eq!(visibility_in(terminal), Some(Visibility::InFront));
    }
}

#[test]
fn on_windows_a_terminal_that_is_no_ancestor_is_found_through_the_console() {
    let listing = r#"{"console": "8", "windows": [{"id": "7", "pid": 99, "is_focused": true},
        {"id": "8", "pid": 99, "is_focused": false}, {"id": "9", "pid": 12, "is_focused": false}]}"#;
    let windows = machine(Os::Windows, &[("windows 10", listing), ("raise", "")]);
    let agent = process(10, "explorer", &[]);
    assert_eq!(windows.visibility(&agent), Some(Visibility::Behind));
    assert!(windows.raise(&agent).last_call.ends_with("raise 8"));
}

#[test]
fn of_several_windows_of_one_process_none_is_guessed() {
    let listing = r#"{"windows": [{"id": "1", "pid": 12, "is_focused": true}, {"id": "2", "pid": 12, "is_focused": false}], "idle_ms": 5}"#;
    let windows = machine(
        Os::Windows,
        &[("helper windows", listing), ("helper raise", "")],
    );
    let agent = process(10, "windowsterminal", &[]);
    assert_eq!(windows.visibility(&agent), Some(Visibility::Unknown));
    assert_eq!(
        windows.raise(&agent).result,
        Err("its terminal has 2 windows, and nothing says which it is in".into())
    );

    let x11 = machine(Os::Linux, &windows.answers);
    let named = process(10, "urxvtd", &[("DISPLAY", ":0"), ("WINDOWID", "2")]);
    assert_eq!(x11.visibility(&named), Some(Visibility::Behind));
    assert!(x11.raise(&named).last_call.ends_with("raise 2"));
}

#[test]
fn gnome_on_wayland_ssh_and_kde_without_its_tool_cannot_tell() {
    let linux = machine(Os::Linux, &[("kdotool", "missing")]);
    let wayland = [
        ("DISPLAY", ":0"),
        ("WAYLAND_DISPLAY", "wayland-0"),
        ("KDE_SESSION_VERSION", "6"),
    ];
    for agent in [
        process(10, "gnome-terminal-", &wayland[..2]),
        process(10, "sshd", &wayland[..1]),
        process(10, "konsole", &wayland),
    ] {
        assert_eq!(linux.visibility(&agent), Some(Visibility::Unknown));
        assert!(linux.raise(&agent).result.is_err());
    }
    let kde = machine(
        Os::Linux,
        &[
            ("getactivewindow", "{aa-1}\n"),
            ("--class --pid 12", "{bb-2}\n"),
            ("windowactivate", ""),
        ],
    );
    assert_eq!(
        kde.visibility(&process(10, "foot", &wayland)),
        Some(Visibility::Behind)
    );
    assert_eq!(
        kde.raise(&process(10, "foot", &wayland)),
        Raised {
            result: Ok(None),
            last_call: "kdotool windowactivate {bb-2}".into()
        }
    );
}

#[test]
fn hyprland_s_refusal_is_read_from_its_reply() {
    let agent = process(10, "foot", &[("HYPRLAND_INSTANCE_SIGNATURE", "x")]);
    let hyprland = |lua| {
        machine(
            Os::Linux,
            &[
                ("activewindow", r#"{"address": "0xb"}"#),
                ("clients", r#"[{"address": "0xa", "pid": 12}]"#),
                ("focuswindow", "Invalid dispatcher"),
                ("hl.dsp", lua),
            ],
        )
    };
    assert_eq!(hyprland("ok").visibility(&agent), Some(Visibility::Behind));
    assert_eq!(
        hyprland("ok\n").raise(&agent),
        Raised {
            result: Ok(None),
            last_call: r#"hyprctl dispatch hl.dsp.focus({ window = "address:0xa" })"#.into()
        }
    );
    assert!(hyprland("error").raise(&agent).result.is_err());
}

#[test]
fn kitty_and_wezterm_know_their_own_panes() {
    let listing = r#"[{"is_focused": true, "tabs": [{"is_active": true, "windows": [{"id": 1, "is_active": true}]}, {"is_active": false, "windows": [{"id": 2, "is_active": true}]}]}]"#;
    let linux = machine(
        Os::Linux,
        &[
            (" ls", listing),
            ("focus-window", ""),
            ("list-clients", r#"[{"focused_pane_id": 3}]"#),
            ("activate-pane", ""),
        ],
    );
    let kitty = |id| {
        process(
            10,
            "kitty",
            &[("KITTY_LISTEN_ON", "unix:/k"), ("KITTY_WINDOW_ID", id)],
        )
    };
    assert_eq!(
        [linux.visibility(&kitty("1")), linux.visibility(&kitty("2"))],
        [Some(Visibility::InFront), Some(Visibility::Covered)]
    );
    assert_eq!(
        linux.raise(&kitty("2")),
        Raised {
            result: Ok(None),
            last_call: "kitty @ --to unix:/k focus-window --match id:2".into()
        }
    );

    let wezterm = process(10, "wezterm-gui", &[("WEZTERM_PANE", "4")]);
    assert_eq!(linux.visibility(&wezterm), Some(Visibility::Covered));
    assert_eq!(
        linux.raise(&wezterm).last_call,
        "wezterm cli --no-auto-start activate-pane --pane-id 4"
    );
}

#[test]
fn a_multiplexer_s_host_is_that_of_its_client_and_not_of_its_stale_variables() {
    let front = [
        ("front", "ASN"),
        ("bundleid", "\"CFBundleIdentifier\"=\"org.alacritty\""),
    ];
    let mut mac = machine(
        Os::Mac,
        &[
            front[0],
            front[1],
            (
                "list-clients",
                "CLIENT_ID ZELLIJ_PANE_ID RUNNING_COMMAND\n1 terminal_2 vim\n",
            ),
            ("focus-pane-id", ""),
            ("activate", ""),
        ],
    );
    mac.others = vec![process(20, "alacritty", &[])];
    let pane = |id| {
        process(
            10,
            "zellij",
            &[
                ("ZELLIJ_SESSION_NAME", "-w x"),
                ("ZELLIJ_PANE_ID", id),
                ("TERM_PROGRAM", "iTerm.app"),
            ],
        )
    };
    assert_eq!(
        [mac.visibility(&pane("2")), mac.visibility(&pane("5"))],
        [Some(Visibility::Unknown), Some(Visibility::Covered)]
    );
    assert!(mac.raise(&pane("5")).last_call.ends_with("org.alacritty"));
    assert!(
        mac.calls
            .lock()
            .unwrap()
            .contains(&"zellij --session=-w x action focus-pane-id terminal_5".to_owned())
    );

    mac.others.push(process(30, "ghostty", &[]));
    assert!(
        mac.raise(&pane("5"))
            .result
            .unwrap()
            .unwrap()
            .starts_with("only its pane"),
        "of two clients, neither is guessed"
    );
}

fn in_zellij(pid: u32) -> Process {
    process(
        pid,
        "zellij",
        &[("ZELLIJ_SESSION_NAME", "s"), ("ZELLIJ_PANE_ID", "1")],
    )
}

#[test]
fn an_editor_between_an_agent_and_a_multiplexer_is_its_terminal_and_another_agent_is_not() {
    for (parent, panes) in [
        ("code", 0),
        ("Code Helper", 0),
        ("codex", 1),
        ("code-review.sh", 1),
    ] {
        let machine = machine(Os::Linux, &[]);
        let mut agent = in_zellij(10);
        agent.ancestors[0].name = parent.into();
        assert_eq!(
            Terminal::of(&agent, &machine).unwrap().routes[0]
                .panes
                .len(),
            panes,
            "{parent}"
        );
    }
}

#[test]
fn a_multiplexer_that_is_attached_inside_itself_is_followed_three_deep() {
    let mut machine = machine(Os::Linux, &[]);
    machine.others = vec![in_zellij(20)];
    assert_eq!(
        Terminal::of(&in_zellij(10), &machine).unwrap().routes[0]
            .panes
            .len(),
        3
    );
}
