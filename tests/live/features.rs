//! The features that have misled monitors most. The recorded cases have the rest.

use std::time::Duration;

use pitlane_shared::{State, activity};
use pitlane_tests::lab::Lab;
use serde_json::{Value, json};

use crate::agents::{Agent, RISKY, SAFE};
use crate::run::{Options, drive};

fn briefly(agent: Agent) -> Options {
    Options {
        dwell: Duration::from_secs(2),
        ..Options::of(agent)
    }
}

fn with_hooks(agent: Agent) -> Options {
    Options {
        has_hooks: true,
        ..briefly(agent)
    }
}

fn edit_json(lab: &Lab, file: &str, edit: impl FnOnce(&mut Value)) {
    let mut value = serde_json::from_str(&lab.read(file)).unwrap();
    edit(&mut value);
    lab.write(file, value.to_string());
}

#[test]
fn short_run_of_claude_from_its_trust_dialog_to_a_closed_terminal() {
    let options = Options {
        prepare: |lab| edit_json(lab, ".claude.json", |state| state["projects"] = json!({})),
        command: Some(&["claude", "--permission-mode", "default"]),
        ..briefly(Agent::Claude)
    };
    drive(options, |run| {
        run.tmux.wait_for_text(&run.pane, "Yes, I trust");
        assert!(
            run.wait_for_label("Needs you")
                .has_activity(activity::SETTING_UP)
        );
        run.tmux.keys(&run.pane, &["Down"]);
        run.tmux.wait_for_text(&run.pane, "❯ Yes");
        run.tmux.keys(&run.pane, &["Enter"]);
        run.wait_until_ready();

        run.prompt("Try hard").fail();
        let call = run.next_call();
        run.wait_for_label("Retrying");
        run.finish(call);

        let summary = run.prompt("/compact");
        run.wait_for_label("Compacting");
        summary.reply("<summary>Work.</summary>");
        run.hold(State::Idle);

        run.enter("/clear");
        let cleared = run.sampler.wait_for_session("an empty context", |session| {
            session.context_tokens == Some(0)
        });
        assert!(
            cleared.model.is_some() && cleared.title.is_none(),
            "{cleared:#?}"
        );

        run.ask_to_run("Run the safe one", SAFE);
        run.hold(State::Tool);
        run.tmux.run(&["kill-pane", "-t", &run.pane]);
        let closed = run.wait_for_label("Closed mid-turn");
        assert!(run.sampler.detail(&closed.id).resume_command.is_some());
    });
}

#[test]
fn a_workflow_of_claude_s_is_done_once_when_its_agent_is() {
    let options = Options {
        prepare: |lab| {
            edit_json(lab, ".claude/settings.json", |settings| {
                settings["permissions"]["allow"][0] = "Workflow".into()
            })
        },
        ..briefly(Agent::Claude)
    };
    drive(options, |run| {
        let script = "export const meta = {name: 'check', description: 'Check it'}\n\
             return await agent('Look')";
        run.prompt("Start a workflow")
            .use_tool("Workflow", json!({"script": script}));
        // The lead's call and the agent's, in either order.
        let mut calls = vec![run.next_call(), run.next_call()];
        calls.sort_by_key(|call| call.request.contains("Workflow launched"));
        calls.remove(1).reply("It runs.");
        assert_eq!(run.hold(State::Tool).subagents, 1);
        calls
            .remove(0)
            .use_tool("Bash", json!({"command": "touch made"}));
        run.tmux.wait_for_text(&run.pane, "Do you want to");
        run.hold(State::NeedsYou);
        run.sampler.wait_for_session("its command", |session| {
            session.tool_summary.as_deref() == Some("touch made")
        });
        run.tmux.keys(&run.pane, &["Enter"]);
        run.next_call().reply("Looked.");
        let last = run.next_call();
        run.finish(last);
        assert_eq!(run.alerts_so_far(), 2);
    });
}

#[test]
fn codex_s_automatic_reviewer_asks_nobody_and_its_goal_is_done_once() {
    let options = Options {
        prepare: |lab| {
            let file = ".codex/config.toml";
            lab.write(
                file,
                format!("approvals_reviewer = 'auto_review'\n{}", lab.read(file)),
            );
        },
        ..with_hooks(Agent::Codex)
    };
    drive(options, |run| {
        let tool = run.ask_to_run("Run the risky one", RISKY);
        let review = run.next_call();
        run.hold(State::Tool);
        let verdict = json!({
            "risk_level": "low",
            "user_authorization": "high",
            "outcome": "allow",
            "rationale": "Fine.",
        });
        review.reply(&verdict.to_string());
        run.run_to_the_end(tool, RISKY);
        assert_eq!(run.alerts_so_far(), 1);

        run.prompt("/goal Make it pass").reply("Not yet.");
        let call = run.next_call();
        run.hold(State::Thinking);
        call.use_tool("goals/update_goal", json!({"status": "complete"}));
        let last = run.next_call();
        run.finish(last);
        assert_eq!(run.alerts_so_far(), 2);
    });
}

#[test]
fn a_session_of_opencode_s_server_is_a_car_in_the_attached_terminal() {
    for has_hooks in [false, true] {
        let options = Options {
            has_hooks,
            command: Some(&["opencode", "serve", "--port", "4096"]),
            ..briefly(Agent::Opencode)
        };
        drive(options, |run| {
            run.tmux.wait_for_text(&run.pane, "listening");
            let attach = ["opencode", "attach", "http://127.0.0.1:4096"];
            let (pane, _) = run.tmux.open(
                &["new-session", "-x", "120", "-y", "40"],
                "project",
                &attach,
            );
            run.pane = pane;
            run.tmux.wait_for_text(&run.pane, "ctrl+p");
            assert_eq!(run.sampler.board().sessions, []);
            run.approval();
            let session = run.session();
            assert_eq!(session.pid, Some(run.pid));
            assert_eq!(session.tmux_pane.as_ref(), Some(&run.pane));
        });
    }
}

#[test]
fn pi_is_retrying_and_then_closed_in_its_turn() {
    drive(with_hooks(Agent::Pi), |run| {
        run.prompt("Try hard").fail();
        run.wait_for_label("Retrying");
        let call = run.next_call();
        run.finish(call);
        run.ask_to_run("Run the safe one", SAFE);
        run.hold(State::Tool);
        run.tmux.run(&["kill-pane", "-t", &run.pane]);
        run.wait_for_label("Closed mid-turn");
    });
}
