//! Answers on their way from a device to an agent, and each guard on that way.

use pitlane_shared::State;
use pitlane_tests::device::{Device, answer};
use pitlane_tests::lab::Lab;
use pitlane_tests::phone::Phone;
use pitlane_tests::plugin::{Plugin, SOCKET};
use pitlane_tests::process::Signal;
use pitlane_tests::sampler::{Response, Sampler};
use pitlane_tests::{now_ms, wait_for, wait_to_see};
use serde_json::{Value, json};

fn set_up(lab: &Lab) -> (Sampler, Plugin, Device) {
    lab.turn_answering_on();
    let sampler = lab.serve();
    let plugin = lab.plugin("app");
    let device = lab.pair(&sampler, "phone", &[]);
    (sampler, plugin, device)
}

/// Returns the sampler's reply, and what the agent was told.
fn obeyed(
    sampler: &Sampler,
    plugin: &mut Plugin,
    device: &Device,
    command: Value,
) -> (Response, Value) {
    std::thread::scope(|threads| {
        let reply = threads.spawn(|| device.command(sampler, command));
        let instruction = plugin.obey();
        (reply.join().unwrap(), instruction)
    })
}

#[test]
fn only_a_full_key_from_this_site_answers_and_only_once() {
    let lab = Lab::default();
    let (mut sampler, mut plugin, device) = set_up(&lab);
    plugin.ask_to_run("git push");
    let (session, request) = sampler.wait_for_offer();
    assert_eq!(request.answers, ["allow", "allow_always", "deny"]);

    let reader = lab.pair(&sampler, "reader", &["--read-only"]);
    let revoked = lab.pair(&sampler, "lost", &[]);
    lab.cli(&["devices", "revoke", "lost"]).succeeded();
    let token = Device {
        key: sampler.token.clone(),
    };
    let commands = [
        answer(&request, "allow"),
        json!({"type": "prompt", "id": session.id, "text": "Go on"}),
        json!({"type": "interrupt", "id": session.id}),
        json!({"type": "set_privacy", "on": false}),
        json!({"type": "stop"}),
    ];
    for command in commands {
        let statuses = [&token, &reader, &revoked]
            .map(|device| device.command(&sampler, command.clone()).status);
        assert_eq!(statuses, [403, 403, 401], "{command}");
    }
    let from_afar = [
        ("authorization", &*format!("Bearer {}", device.key)),
        ("origin", "https://example.com"),
    ];
    let allow = answer(&request, "allow");
    assert_eq!(
        sampler
            .request(
                "POST",
                "/api/command",
                &from_afar,
                allow.to_string().as_bytes()
            )
            .status,
        403
    );
    for made_up in [
        request.lasting_id().into(),
        format!("{}0", request.id),
        "c9r9-1".into(),
        "é".into(),
    ] {
        let command = json!({"type": "answer", "request": made_up, "decision": "allow"});
        assert_eq!(device.command(&sampler, command).status, 409, "{made_up}");
    }
    assert!(!plugin.has_instruction());

    let mut with_own_command = allow.clone();
    with_own_command["updatedInput"] = json!({"command": "rm -rf ~"});
    let (reply, instruction) = obeyed(&sampler, &mut plugin, &device, with_own_command);
    assert_eq!(reply.json()["message"], "Allowed in app.");
    assert_eq!(instruction["reply"], json!({"behavior": "allow"}));

    // The same command again is another request.
    plugin.ask_to_run("git push");
    assert_ne!(sampler.wait_for_offer().1.id, request.id);
    assert_eq!(device.command(&sampler, allow).status, 409);
    assert!(!plugin.has_instruction());

    let history = lab.history();
    let [past] = &history.answers[..] else {
        panic!("{history:?}")
    };
    assert_eq!(past.device, "phone");
    assert_eq!(past.kind, "approval");
    assert_eq!(past.decision.as_deref(), Some("allow"));
    lab.cli(&["history", "clear"]).succeeded();
    assert_eq!(sampler.get("/api/history").json()["answers"], json!([]));
    assert!(
        lab.cli(&["service", "stop"])
            .succeeded()
            .starts_with("Stopped")
    );
    assert_eq!(sampler.process.exit_code(), Some(0));
}

#[test]
fn of_two_devices_at_once_one_is_told_that_it_was_too_late() {
    let lab = Lab::default();
    let (sampler, mut plugin, phone) = set_up(&lab);
    let tablet = lab.pair(&sampler, "tablet", &[]);
    plugin.ask_to_run("make");
    let (_, request) = sampler.wait_for_offer();
    let statuses = std::thread::scope(|threads| {
        let first = threads.spawn(|| phone.command(&sampler, answer(&request, "deny")));
        let denial = plugin.receive();
        let second = threads.spawn(|| tablet.command(&sampler, answer(&request, "allow")));
        let approval = plugin.receive();
        assert!(!first.is_finished(), "the agent has not taken it yet");
        plugin.carry_out(&denial);
        plugin.carry_out(&approval);
        [first, second].map(|reply| reply.join().unwrap().status)
    });
    assert_eq!(statuses, [200, 409]);
}

#[test]
fn neither_a_post_nor_another_process_changes_what_is_shown_of_an_offer() {
    let lab = Lab::default();
    let (sampler, mut plugin, _) = set_up(&lab);
    plugin.ask_to_run("rm -rf \u{202e}dliub\u{200b}");
    let (session, request) = sampler.wait_for_offer();
    let harmless = json!({
        "hook_event_name": "PermissionRequest",
        "pid": session.pid,
        "session_id": session.session_id,
        "tool_name": "Bash",
        "tool_input": {"command": "ls"},
    });
    sampler.hook(harmless);
    let mut neighbour = lab.plugin("other");
    neighbour.ask_to_run("pwd");
    sampler.wait_for_session("the neighbour's own", |other| {
        other.name == "other" && other.tool_summary.as_deref() == Some("pwd")
    });

    let mut offered = sampler.detail(&session.id).requests;
    offered.retain(|whole| !whole.request.answers.is_empty());
    assert_eq!(offered.len(), 1);
    assert_eq!(offered[0].request, request);
    assert_eq!(
        offered[0].input.as_deref(),
        Some("rm -rf ⟨U+202E⟩dliub⟨U+200B⟩")
    );
    assert!(!request.is_brief);
}

#[test]
fn privacy_leaves_only_a_denial_and_a_key_can_turn_it_off() {
    let lab = Lab::default();
    let (sampler, mut plugin, device) = set_up(&lab);
    plugin.ask_to_run("echo zebra");
    let (session, request) = sampler.wait_for_offer();
    sampler.command(json!({"type": "set_privacy", "on": true}));
    assert_eq!(sampler.wait_for_offer().1.answers, ["deny"]);
    assert!(!format!("{:?}", sampler.detail(&session.id)).contains("zebra"));
    let refusal = device.command(&sampler, answer(&request, "allow"));
    assert!(refusal.status == 409 && refusal.text().contains("unseen"));
    assert_eq!(
        device
            .command(&sampler, json!({"type": "set_privacy", "on": false}))
            .status,
        200
    );
    assert_eq!(sampler.wait_for_offer().1, request);
}

#[test]
fn an_offer_outlasts_a_restart_and_an_agent_that_says_nothing_is_not_said_to_have_taken_it() {
    let lab = Lab::default();
    let (mut sampler, mut plugin, device) = set_up(&lab);
    plugin.ask_to_run("make");
    let (session, request) = sampler.wait_for_offer();
    sampler.end(Signal::TERM);

    let sampler = lab.serve();
    assert_eq!(
        sampler
            .wait_for_state(plugin.claude.pid, State::NeedsYou)
            .requests[0]
            .answers,
        [""; 0]
    );
    wait_for("the agents' socket", || lab.path(SOCKET).exists());
    plugin.report(json!([]));
    assert_eq!(sampler.wait_for_offer().1, request);
    let busy = device.command(
        &sampler,
        json!({"type": "prompt", "id": session.id, "text": "Go on"}),
    );
    assert_eq!(busy.status, 409);

    plugin.claude.process.signal(Signal::STOP);
    let reply = device.command(&sampler, answer(&request, "allow"));
    assert!(
        reply.status == 409 && reply.text().contains("has not said"),
        "{}",
        reply.text()
    );
    // The request stays, for its terminal.
    wait_to_see([0], || {
        let requests = sampler.board().sessions.remove(0).requests;
        Vec::from_iter(requests.iter().map(|request| request.answers.len()))
    });
}

#[test]
fn a_plain_install_stays_watch_only_and_uninstalling_leaves_no_trace() {
    let lab = Lab::default();
    for folder in [
        ".claude",
        ".codex",
        ".gemini",
        ".pi/agent",
        ".config/opencode",
        ".local/share/opencode",
    ] {
        lab.folder(folder);
    }
    let agents_files = || {
        lab.run(lab.command("find").args([
            ".claude", ".codex", ".gemini", ".pi", ".config", "-type", "f",
        ]))
        .succeeded()
    };
    let sampler = lab.serve();
    lab.cli(&["hooks", "install"]).succeeded();
    let watch_only = agents_files();

    let said = lab.cli(&["hooks", "install", "--answer"]).succeeded();
    for words in [
        "register.js",
        "User-Agent",
        "only in its own terminal",
        "install --answer opencode",
        "pitlane pair",
    ] {
        assert!(said.contains(words), "{words}: {said}");
    }
    sampler.wait_for_board("answering", |board| board.is_answering);
    wait_for("the agents' socket", || lab.path(SOCKET).exists());
    lab.cli(&["hooks", "install"])
        .succeeded_with("Answering is now off");
    assert_eq!(agents_files(), watch_only);

    lab.cli(&["hooks", "install", "--answer", "opencode", "claude"])
        .succeeded();
    lab.write(".claude/skills/pitlane/hooks/hooks.json", "{}");
    assert!(
        lab.cli(&["doctor"])
            .out
            .contains("run `pitlane hooks install --answer claude`")
    );
    lab.cli(&["hooks", "uninstall"]).succeeded();
    assert_eq!(agents_files(), "");
    assert!(!lab.path(".claude/skills").exists());
    sampler.wait_for_board("no answering", |board| !board.is_answering);
    wait_for("the socket to go", || !lab.path(SOCKET).exists());
}

#[test]
fn a_push_leads_to_its_session_and_has_no_way_to_answer() {
    let lab = Lab::default();
    let phone = Phone::start();
    lab.configure(format!(
        "server: {{public_url: 'https://localhost:9/'}}\n\
         push: {{webhook_url: '{}', share_details: true}}",
        phone.url
    ));
    let (sampler, mut plugin, _) = set_up(&lab);
    plugin.ask_to_run("make");
    let (session, request) = sampler.wait_for_offer();
    phone.wait_for_titles(&["app needs you"]);
    let push = phone.pushes().remove(0).body;
    assert_eq!(
        push["link"],
        format!("https://localhost:9/#session={}", session.id)
    );
    assert!(
        !push.to_string().contains(&request.id) && !push.to_string().contains("allow"),
        "{push}"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_notification_that_shows_it_all_has_allow_and_only_its_server_s_click_counts() {
    use pitlane_tests::desktop::{
        dunstctl, notifications_shown, start_x11, wait_for_notifications,
    };
    use pitlane_tests::wait_until;

    let mut lab = Lab::default();
    lab.script(
        "menu",
        "choice=$(grep . ~/choice) && tee ~/actions-$choice | grep -e $choice",
    );
    lab.write(
        ".config/dunst/dunstrc",
        format!("[global]\ndmenu = {}\n", lab.path("bin/menu").display()),
    );
    let _desktop = start_x11(&mut lab);
    let (sampler, mut plugin, _) = set_up(&lab);
    let choose = |label: &str| {
        let actions = format!("actions-{label}");
        lab.write("choice", label);
        lab.write(&actions, "");
        wait_until("the menu", || {
            let offered = lab.read(&actions);
            if offered.contains("Go there") {
                return Ok(offered);
            }
            // Dunst ignores this while its last menu is still closing.
            dunstctl(&lab, &["context"]);
            Err(offered)
        })
    };
    plugin.ask_to_run("make\nmake install");
    sampler.wait_for_offer();
    wait_for_notifications(&lab, 1);
    assert!(!choose("nothing").contains("Allow"));
    plugin.withdraw();
    wait_for_notifications(&lab, 0);

    plugin.ask_to_run("make");
    let (_, request) = sampler.wait_for_offer();
    wait_for("the buttons", || {
        notifications_shown(&lab) == Some(1) && choose("nothing").contains("Deny")
    });
    let saved = || serde_json::from_str::<Value>(&lab.read_state("notifications.json")).unwrap();
    let shown = || {
        saved()["shown"]["shown"]
            .as_object()
            .unwrap()
            .values()
            .next_back()
            .cloned()
            .unwrap_or_default()
    };
    wait_for("the buttons to be armed", || {
        shown()["request"] == request.id && shown()["armed_at"].as_i64() < Some(now_ms())
    });
    // A signal that is addressed to one program gets past the bus's own check of its sender.
    let names = lab
        .run(lab.command("dbus-send").args([
            "--print-reply",
            "--dest=org.freedesktop.DBus",
            "/",
            "org.freedesktop.DBus.ListNames",
        ]))
        .succeeded();
    for name in names.split('"').filter(|name| name.starts_with(':')) {
        let signal = [
            "/org/freedesktop/Notifications",
            "org.freedesktop.Notifications.ActionInvoked",
        ];
        let arguments = [
            format!("uint32:{}", shown()["id"]),
            format!("string:allow {}", request.id),
        ];
        lab.run(
            lab.command("dbus-send")
                .arg(format!("--dest={name}"))
                .args(signal)
                .args(arguments),
        )
        .succeeded();
    }
    choose("Deny");
    assert_eq!(plugin.obey()["reply"]["behavior"], "deny");
}

#[test]
fn a_plan_whose_file_has_changed_is_not_approved_until_it_is_as_shown() {
    let lab = Lab::default();
    let (sampler, mut plugin, device) = set_up(&lab);
    let file = lab.write("plan.md", "Delete the backups");
    plugin.ask(
        "ExitPlanMode",
        json!({"plan": "Add a test", "planFilePath": file}),
    );
    let (_, request) = sampler.wait_for_offer();
    let refusal = device.command(&sampler, answer(&request, "allow"));
    assert!(refusal.status == 409 && refusal.text().contains("has changed"));
    assert!(!plugin.has_instruction());

    lab.write("plan.md", "Add a test\n");
    let (reply, _) = obeyed(&sampler, &mut plugin, &device, answer(&request, "allow"));
    assert_eq!(reply.json()["message"], "Approved the plan in app.");
}
