//! Each way of answering, with each real CLI.

use std::time::Duration;

use pitlane_shared::{Request, RequestKind, State, WholeRequest};
use pitlane_tests::browser::Browser;
use pitlane_tests::device::{Device, answer};
use pitlane_tests::lab::built;
use pitlane_tests::process::Signal;
use pitlane_tests::{wait_for, wait_until};
use serde_json::{Value, json};

use crate::agents::{Agent, RISKY};
use crate::model_api::Call;
use crate::run::{Options, Run, SHORT_DWELL, drive};

const PLAN: &str = "1. Paint the zebra";

fn answered(agent: Agent) -> Options {
    Options {
        has_hooks: true,
        is_answered: true,
        dwell: SHORT_DWELL,
        ..Options::of(agent)
    }
}

fn pair(run: &Run) -> Device {
    run.lab.pair(&run.sampler, "phone", &[])
}

#[track_caller]
fn order(run: &Run, device: &Device, command: Value) {
    let reply = device.command(&run.sampler, command);
    assert_eq!(
        reply.status,
        200,
        "{}\n{}",
        reply.text(),
        run.tmux.screen(&run.pane)
    );
}

fn with(mut command: Value, name: &str, value: Value) -> Value {
    command[name] = value;
    command
}

#[track_caller]
fn offer(run: &Run) -> WholeRequest {
    wait_until("an offer", || {
        let mut requests = run.sampler.detail(&run.session().id).requests;
        match &requests[..] {
            [whole] if !whole.request.answers.is_empty() => Ok(requests.remove(0)),
            _ => Err((requests, run.tmux.screen(&run.pane))),
        }
    })
}

/// The terminal's own dialog is up as well.
#[track_caller]
fn risky_offer(run: &mut Run, prompt: &str) -> (&'static str, Request) {
    let tool = run.ask_to_run(prompt, RISKY);
    run.tmux.wait_for_text(&run.pane, run.manner.asking);
    let whole = offer(run);
    assert_eq!(whole.input.as_deref(), Some(RISKY));
    assert_eq!(
        whole.terms.unwrap().folder.as_deref(),
        run.lab.path("project").to_str()
    );
    (tool, whole.request)
}

#[track_caller]
fn call_that_has(run: &mut Run, words: &str) -> Call {
    let call = run.next_call();
    assert!(
        call.request.contains(words),
        "the model was not told {words}"
    );
    call
}

fn allow(run: &mut Run, device: &Device) {
    let (tool, request) = risky_offer(run, "Run it once");
    order(run, device, answer(&request, "allow"));
    run.run_to_the_end(tool, RISKY);
}

fn deny_with_a_reason(run: &mut Run, device: &Device) {
    let (_, request) = risky_offer(run, "Try it again");
    order(
        run,
        device,
        with(answer(&request, "deny"), "message", json!("Use the ladder")),
    );
    let call = call_that_has(run, "Use the ladder");
    run.finish(call);
    assert!(!run.lab.path("project/started").exists());
}

/// A dialog takes no key in its first moment.
fn approve_in_the_terminal(run: &Run) {
    wait_for("the command to start", || {
        if run.tmux.screen(&run.pane).contains(run.manner.asking) {
            run.tmux.keys(&run.pane, &[run.manner.approve]);
            std::thread::sleep(Duration::from_millis(500));
        }
        run.lab.path("project/started").exists()
    });
}

fn the_terminal_is_first(run: &mut Run, device: &Device) {
    let (tool, request) = risky_offer(run, "Ask me here");
    approve_in_the_terminal(run);
    run.expect(State::Tool);
    assert_eq!(
        device
            .command(&run.sampler, answer(&request, "deny"))
            .status,
        409
    );
    run.run_to_the_end(tool, RISKY);
}

fn allow_always(run: &mut Run, device: &Device) {
    let (tool, request) = risky_offer(run, "Run it for good");
    assert!(offer(run).terms.unwrap().always.unwrap().contains("risky"));
    order(run, device, answer(&request, "allow_always"));
    run.run_to_the_end(tool, RISKY);
    run.ask_to_run("And unasked", RISKY);
    run.run_to_the_end(tool, RISKY);
}

fn reply_and_interrupt(run: &mut Run, device: &Device) {
    let id = run
        .sampler
        .wait_for_session("a way to reply", |session| session.can_prompt)
        .id;
    order(
        run,
        device,
        json!({"type": "prompt", "id": id, "text": "Write of zebras"}),
    );
    let mut call = call_that_has(run, "Write of zebras");
    call.say("A zebra is\n\n");
    run.hold(State::Thinking);
    order(run, device, json!({"type": "interrupt", "id": id}));
    assert!(
        !run.hold(State::Idle).is_unseen,
        "the user's own interrupt is no news"
    );
    order(
        run,
        device,
        json!({"type": "prompt", "id": id, "text": "Write of lions"}),
    );
    let call = call_that_has(run, "Write of lions");
    run.finish(call);
    assert_eq!(run.session().last_prompt.as_deref(), Some("Write of lions"));
}

/// With the sampler hung, and then gone, the terminal does all that it does without Pitlane.
fn without_the_sampler(run: &mut Run, device: &Device) {
    run.sampler.process.signal(Signal::STOP);
    run.ask_to_run("While it hangs", RISKY);
    run.tmux.wait_for_text(&run.pane, run.manner.asking);
    approve_in_the_terminal(run);
    run.sampler.end(Signal::KILL);
    run.lab.write("project/released", "");
    let (tool, arguments) = (run.manner.shell_tool)(RISKY);
    run.next_call().use_tool(tool, arguments);
    run.tmux.wait_for_text(&run.pane, run.manner.asking);

    run.sampler = run.lab.serve();
    run.sampler.wait_for_offer();
    order(run, device, answer(&offer(run).request, "allow"));
    run.run_to_the_end(tool, RISKY);
}

fn ask_two_questions(run: &mut Run, tool: &str) {
    let options =
        json!([{"label": "Red", "description": "Warm"}, {"label": "Blue", "description": "Cool"}]);
    let mut questions = [("Which colour?", "Colour"), ("Which trim?", "Trim")].map(
        |(question, header)| json!({"question": question, "header": header, "options": options}),
    );
    for question in &mut questions {
        match run.options.agent {
            Agent::Claude => question["multiSelect"] = false.into(),
            Agent::Codex => question["id"] = question["header"].clone(),
            _ => {}
        }
    }
    run.prompt("Ask me things")
        .use_tool(tool, json!({"questions": questions}));
    run.tmux.wait_for_text(&run.pane, "Which colour?");
}

fn pick_and_type(run: &mut Run, device: &Device, tool: &str) {
    ask_two_questions(run, tool);
    let request = offer(run).request;
    assert_eq!(request.kind, RequestKind::Question);
    let answers = json!({"Which colour?": "Blue", "Which trim?": "Ochre"});
    order(
        run,
        device,
        with(answer(&request, "allow"), "answers", answers),
    );
    let call = call_that_has(run, "Ochre");
    assert!(
        call.request.rsplit_once("Cool").unwrap().1.contains("Blue")
            || call.request.matches("Blue").count() > 2
    );
    run.finish(call);
}

#[track_caller]
fn plan_offer(run: &Run) -> Request {
    let whole = offer(run);
    assert_eq!(whole.request.kind, RequestKind::Plan);
    assert_eq!(whole.input.as_deref(), Some(PLAN));
    whole.request
}

/// The file that the agent has told its model to write the plan to.
fn plan_file(call: &Call) -> String {
    let mut words = call.request.split([' ', '"', '\\', '`']);
    let file = words.rfind(|word| {
        word.starts_with('/')
            && word.contains("/plans/")
            && word.ends_with(".md")
            && !word.contains('*')
    });
    file.expect("no file is named for the plan").to_owned()
}

fn approvals(agent: Agent) {
    drive(answered(agent), |run| {
        let device = pair(run);
        the_terminal_is_first(run, &device);
        deny_with_a_reason(run, &device);
        without_the_sampler(run, &device);
        allow_always(run, &device);
    });
}

fn allow_reply_and_interrupt(agent: Agent) {
    drive(answered(agent), |run| {
        let device = pair(run);
        allow(run, &device);
        reply_and_interrupt(run, &device);
    });
}

#[test]
fn claude_s_approvals() {
    approvals(Agent::Claude);
}

#[test]
fn codex_s_approvals() {
    approvals(Agent::Codex);
}

#[test]
fn opencode_s_approvals() {
    approvals(Agent::Opencode);
}

#[test]
fn kilo_s_approvals() {
    approvals(Agent::Kilo);
}

#[test]
fn kilo_s_questions_replies_and_interrupts() {
    drive(answered(Agent::Kilo), |run| {
        let device = pair(run);
        pick_and_type(run, &device, "question");
        reply_and_interrupt(run, &device);
    });
}

#[test]
fn short_orders_for_claude() {
    allow_reply_and_interrupt(Agent::Claude);
}

#[test]
fn short_orders_for_codex() {
    allow_reply_and_interrupt(Agent::Codex);
}

#[test]
fn short_orders_for_opencode() {
    allow_reply_and_interrupt(Agent::Opencode);
}

#[test]
fn short_orders_for_pi() {
    drive(answered(Agent::Pi), |run| {
        reply_and_interrupt(run, &pair(run))
    });
}

#[test]
fn claude_from_the_terminal_s_board() {
    drive(answered(Agent::Claude), |run| {
        let (tool, _) = risky_offer(run, "Run it once");
        let program = built("pitlane");
        let watch = [program.to_str().unwrap(), "status", "--watch"];
        let (pane, _) = run
            .tmux
            .open(&["new-session", "-s", "board"], "shell", &watch);
        let press = |run: &Run, shown: &str, keys: &[&str]| {
            run.tmux.wait_for_text(&pane, shown);
            run.tmux.keys(&pane, keys);
        };
        press(run, "a answer", &["a"]);
        press(run, "y allow", &["y"]);
        run.run_to_the_end(tool, RISKY);
        press(run, "Done", &["Home"]);
        press(run, "a reply", &["a", "Paint the zebra", "Enter"]);
        let call = call_that_has(run, "Paint the zebra");
        run.finish(call);
    });
}

#[test]
fn gemini_says_why_it_takes_none() {
    drive(answered(Agent::Gemini), |run| {
        let device = pair(run);
        run.ask_to_run("Run it", RISKY);
        let session = run.hold(State::NeedsYou);
        for command in [
            answer(&session.requests[0], "allow"),
            json!({"type": "interrupt", "id": session.id}),
        ] {
            let reply = device.command(&run.sampler, command);
            assert!(reply.status == 409 && reply.text().contains("only in its own terminal"));
        }
    });
}

#[test]
fn claude_s_questions_edits_and_plans() {
    drive(answered(Agent::Claude), |run| {
        let device = pair(run);
        pick_and_type(run, &device, "AskUserQuestion");

        let file = run.lab.path("project/notes.md");
        run.prompt("Take notes")
            .use_tool("Write", json!({"file_path": file, "content": "stripes\n"}));
        let edit = offer(run);
        assert_eq!(edit.input.as_deref(), Some("+stripes\n"));
        // Longer than a hook's own ten seconds.
        for _ in 0..8 {
            run.hold(State::NeedsYou);
        }
        order(run, &device, answer(&edit.request, "allow"));
        let call = run.next_call();
        run.finish(call);
        assert_eq!(run.lab.read(file), "stripes\n");

        run.prompt("Make a plan")
            .use_tool("EnterPlanMode", json!({}));
        let call = run.next_call();
        run.lab.write(plan_file(&call), PLAN);
        call.use_tool("ExitPlanMode", json!({}));
        order(
            run,
            &device,
            with(
                answer(&plan_offer(run), "deny"),
                "message",
                json!("Start with its tail"),
            ),
        );
        call_that_has(run, "Start with its tail").use_tool("ExitPlanMode", json!({}));
        order(run, &device, answer(&plan_offer(run), "allow"));
        let call = call_that_has(run, "approved your plan");
        run.finish(call);
    });
}

#[test]
fn codex_s_edits_and_questions() {
    drive(answered(Agent::Codex), |run| {
        let device = pair(run);
        let patch = "apply_patch <<'END'\n*** Begin Patch\n*** Add File: /var/zebra.md\n+stripes\n\
             *** End Patch\nEND";
        run.prompt("Take notes")
            .use_tool("exec_command", json!({"cmd": patch}));
        let edit = offer(run);
        assert_eq!(edit.input.as_deref(), Some("Add /var/zebra.md\n+stripes\n"));
        order(run, &device, answer(&edit.request, "deny"));
        let call = run.next_call();
        run.finish(call);

        run.tmux.keys(&run.pane, &["BTab"]);
        run.tmux.wait_for_text(&run.pane, "Plan mode");
        pick_and_type(run, &device, "request_user_input");
    });
}

#[test]
fn opencode_s_questions_and_plans() {
    let options = Options {
        command: Some(&[
            "OPENCODE_EXPERIMENTAL_PLAN_MODE=1",
            "opencode",
            "--agent",
            "plan",
        ]),
        ..answered(Agent::Opencode)
    };
    drive(options, |run| {
        run.wait_until_ready();
        let device = pair(run);
        pick_and_type(run, &device, "question");

        // A reply must leave it in the mode that it is in.
        order(
            run,
            &device,
            json!({"type": "prompt", "id": run.session().id, "text": "Make a plan"}),
        );
        let call = call_that_has(run, "plan_exit");
        run.lab.write(plan_file(&call), PLAN);
        call.use_tool("plan_exit", json!({}));
        order(run, &device, answer(&plan_offer(run), "deny"));
        run.expect(State::Idle);
        run.prompt("Offer it again")
            .use_tool("plan_exit", json!({}));
        order(run, &device, answer(&plan_offer(run), "allow"));
        let call = call_that_has(run, "has been approved");
        run.finish(call);
    });
}

#[test]
fn claude_s_own_hooks_subagents_and_headless_runs_are_not_held_up() {
    let options = Options {
        prepare: |lab| {
            let hook = json!([{"hooks": [{"type": "command", "command": "touch ~/own-hook-ran"}]}]);
            lab.write(
                ".claude/settings.json",
                json!({"hooks": {"PermissionRequest": hook}}).to_string(),
            );
        },
        ..answered(Agent::Claude)
    };
    drive(options, |run| {
        let device = pair(run);
        let (tool, request) = risky_offer(run, "Run it");
        wait_for("the user's own hook", || {
            run.lab.path("own-hook-ran").exists()
        });
        order(run, &device, answer(&request, "allow"));
        run.run_to_the_end(tool, RISKY);

        let task =
            json!({"description": "Look", "prompt": "Look for zebras", "run_in_background": true});
        run.prompt("Send a helper").use_tool("Agent", task);
        let mut calls = vec![run.next_call(), run.next_call()];
        calls.sort_by_key(|call| call.request.contains("Send a helper"));
        calls.remove(1).reply("It looks.");
        calls.remove(0).use_tool("Bash", json!({"command": RISKY}));
        run.tmux.wait_for_text(&run.pane, run.manner.asking);
        let waiting = run
            .sampler
            .detail(&run.hold(State::NeedsYou).id)
            .requests
            .remove(0);
        assert!(
            waiting.request.answers.is_empty()
                && waiting.why_unanswerable.unwrap().contains("subagent")
        );

        let headless = ["claude", "-p", "--permission-mode", "default", "Run it"];
        let (pane, _) = run.tmux.open(&["new-session"], "project", &headless);
        run.next_call().use_tool("Bash", json!({"command": RISKY}));
        run.next_call().reply("It was refused.");
        run.tmux.wait_for_text(&pane, "Pane is dead (status 0");
    });
}

#[test]
fn short_turn_of_claude_s_from_a_phone() {
    drive(answered(Agent::Claude), |run| {
        let mut phone = Browser::paired(run.lab);
        phone.resize(360, 740, 2.0);
        let (tool, _) = risky_offer(run, "Run it");
        phone.press_button(".buttons", "More…");
        phone.type_into("dialog input", "Use the ladder");
        phone.press_button("dialog", "Deny");
        let call = call_that_has(run, "Use the ladder");
        // The buttons of the request that was denied must not be taken for those of the next.
        phone.wait_for("!document.querySelector('dialog[open], .buttons .go')");
        call.use_tool(tool, json!({"command": RISKY}));
        phone.press_button(".buttons", "Allow");
        run.run_to_the_end(tool, RISKY);

        phone.press_button(".buttons", "Reply");
        phone.type_into("dialog textarea", "Write of zebras");
        phone.press_button("dialog", "Send");
        let _call = call_that_has(run, "Write of zebras");
        phone.wait_for("!document.querySelector('dialog').open");
        phone.click(".tower", "");
        phone.press_button(".details", "Interrupt");
        run.hold(State::Idle);
    });
}
