//! Requests that only hooks tell of: what they name, and what closes them.

use pitlane_shared::{Request, RequestKind, State};
use pitlane_tests::lab::Lab;
use pitlane_tests::process::Signal;
use serde_json::json;

use super::hooked::{Dialect, Hooked, NAMING_DIALECTS};
use super::{PUSH, REMOVE, merged, summaries, wait_for_alert};

#[test]
fn a_request_outlasts_the_end_of_another_call() {
    for dialect in NAMING_DIALECTS {
        let agent = Hooked::start(dialect);
        let read = agent.call("call_1", "Read", json!({"file_path": "notes.md"}));
        let push = agent.command("call_2", PUSH);
        agent.prompt();
        agent.start_call(&read);
        agent.start_and_ask(&push);
        let request = agent.wait_for_approval(PUSH);

        assert_eq!(agent.end_call(&read), "needs_you");
        assert_eq!(agent.wait_for_approval(PUSH), request);
        assert!(wait_for_alert(&agent.sampler).ends_with(PUSH));

        agent.end_call(&push);
        assert_eq!(agent.wait_for_state(State::Thinking).requests, []);
    }
}

#[test]
fn one_subagent_s_request_outlasts_another_s_call_and_its_stop() {
    for dialect in [Dialect::Claude, Dialect::Codex] {
        let agent = Hooked::start(dialect);
        let reader = json!({"agent_id": "reader"});
        let pusher = json!({"agent_id": "pusher"});
        let list = merged(agent.command("call_1", "ls"), reader.clone());
        let push = merged(agent.command("call_2", PUSH), pusher.clone());
        agent.prompt();
        agent.post("SubagentStart", reader.clone());
        agent.post("SubagentStart", pusher);
        agent.start_call(&list);
        agent.start_and_ask(&push);
        let request = agent.wait_for_approval(PUSH);

        assert_eq!(agent.end_call(&list), "needs_you");
        assert_eq!(agent.post("SubagentStop", reader), "needs_you");
        assert_eq!(agent.wait_for_approval(PUSH), request);

        agent.end_call(&push);
        assert_eq!(agent.wait_for_state(State::Tool).requests, []);
    }
}

#[test]
fn a_dialog_of_pi_names_neither_of_two_calls_and_stays_until_it_is_answered() {
    let pi = Hooked::start(Dialect::Pi);
    pi.prompt();
    pi.start_call(&pi.command("call_1", "ls"));
    pi.start_call(&pi.command("call_2", PUSH));
    pi.post("Notification", json!({}));
    let asking = pi.wait_for_state(State::NeedsYou);
    assert_eq!(summaries(&asking), [None]);
    assert_eq!(asking.requests[0].kind, RequestKind::Dialog);
    assert_eq!(asking.tool_summary, None);
    assert_eq!(wait_for_alert(&pi.sampler), "Waiting for you");

    assert_eq!(pi.end_call(&json!({"tool_use_id": "call_1"})), "needs_you");
    let still_asking = pi.wait_for_state(State::NeedsYou);
    assert_eq!(still_asking.requests[0].id, asking.requests[0].id);

    pi.post("Answered", json!({}));
    assert_eq!(pi.wait_for_state(State::Tool).requests, []);
}

#[test]
fn with_hooks_the_alert_names_the_command_asked_about_and_not_another_open_one() {
    for dialect in NAMING_DIALECTS {
        let agent = Hooked::start(dialect);
        let push = agent.command("call_2", PUSH);
        agent.prompt();
        agent.start_call(&agent.command("call_1", "ls"));
        agent.start_call(&push);
        agent.start_call(&agent.command("call_3", "pwd"));
        agent.ask_about(&push);
        agent.wait_for_approval(PUSH);
        assert!(wait_for_alert(&agent.sampler).ends_with(PUSH));
    }
}

#[test]
fn an_interrupt_ends_the_subagents_and_requests_that_only_hooks_told_of() {
    for dialect in [Dialect::Claude, Dialect::Codex, Dialect::ShortForm] {
        let agent = Hooked::start(dialect);
        let subagent = json!({"agent_id": "pusher", "agent_type": "default"});
        agent.prompt();
        agent.post("SubagentStart", subagent.clone());
        assert_eq!(agent.wait_for_state(State::Tool).subagents, 1);
        agent.start_and_ask(&merged(agent.command("call_1", PUSH), subagent));
        agent.wait_for_approval(PUSH);

        agent.post("Interrupt", json!({}));
        let interrupted = agent.wait_for_state(State::Idle);
        assert_eq!(interrupted.subagents, 0);
        assert_eq!(interrupted.requests, []);
        for _ in 0..2 {
            agent.prompt();
            agent.wait_for_state(State::Thinking);
            agent.post("Stop", json!({}));
            agent.wait_for_state(State::Idle);
        }
    }
}

#[test]
fn two_open_requests_close_one_by_one() {
    for dialect in NAMING_DIALECTS.into_iter().chain([Dialect::Opencode]) {
        let agent = Hooked::start(dialect);
        let push = agent.command("call_1", PUSH);
        let remove = agent.command("call_2", REMOVE);
        agent.prompt();
        agent.start_and_ask(&push);
        let first = agent.wait_for_approval(PUSH);
        agent.start_and_ask(&remove);
        let both = agent.sampler.wait_for_session("both requests", |session| {
            summaries(session) == [Some(PUSH), Some(REMOVE)]
        });
        assert_eq!(both.requests[0], first);
        assert_ne!(both.requests[1].id, first.id);
        assert_eq!(both.tool_summary.as_deref(), Some(PUSH));

        assert_eq!(agent.approve(&push), "needs_you");
        assert_eq!(agent.wait_for_approval(REMOVE), both.requests[1]);
        agent.approve(&remove);
        agent.sampler.wait_for_session("no request", |session| {
            session.id == both.id && session.requests.is_empty() && session.state != State::NeedsYou
        });
    }
}

#[test]
fn each_agent_s_request_outlasts_a_kill_of_the_sampler_and_can_still_be_answered() {
    let dialects = NAMING_DIALECTS
        .into_iter()
        .chain([Dialect::Opencode, Dialect::Pi]);
    for dialect in dialects {
        let mut agent = Hooked::start(dialect);
        let push = agent.command("call_1", PUSH);
        agent.prompt();
        agent.start_and_ask(&push);
        let before = agent.wait_for_state(State::NeedsYou);
        agent.sampler.save_by_muting(&before.id, &agent.lab);

        assert!(!agent.sampler.end(Signal::KILL));
        agent.sampler = agent.lab.serve();
        let after = agent.wait_for_state(State::NeedsYou);
        assert_eq!(after.id, before.id);
        let without_summary = Request {
            summary: None,
            ..before.requests[0].clone()
        };
        assert_eq!(after.requests, [without_summary]);

        let mascot = agent.approve(&push);
        if dialect == Dialect::Gemini {
            // With no id, no log and no saved command, the call that ended may be another.
            assert_eq!(mascot, "needs_you");
            agent.post("Stop", json!({}));
        }
        agent.sampler.wait_for_session("no request", |session| {
            session.id == before.id && session.requests.is_empty()
        });
    }
}

#[test]
fn privacy_hides_a_request_s_command() {
    let lab = Lab::default();
    lab.configure("privacy: true\n");
    let agent = Hooked::start_in(lab, Dialect::Claude);
    agent.prompt();
    agent.start_and_ask(&agent.command("call_1", PUSH));
    let asking = agent.wait_for_state(State::NeedsYou);
    assert_eq!(summaries(&asking), [None]);
    assert_eq!(asking.requests[0].tool.as_deref(), Some("Bash"));
    assert_eq!(asking.tool_summary, None);
    assert_eq!(wait_for_alert(&agent.sampler), "Allow Bash");
    for route in ["/api/state", &format!("/api/sessions/{}", asking.id)] {
        let text = agent.sampler.get(route).text();
        assert!(!text.contains(PUSH), "{text}");
    }
}
