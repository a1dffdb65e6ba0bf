//! Agents that are known only by the name in their posts.

use pitlane_shared::{Agent, Session, State, words};
use pitlane_tests::lab::{Lab, built};
use pitlane_tests::wait_to_see;
use serde_json::json;

fn identity(session: &Session) -> (Agent, &str, &str) {
    (session.agent, &session.agent_id, &session.agent_title)
}

#[test]
fn each_appears_under_its_own_name_and_keeps_it_through_a_restart() {
    let lab = Lab::default();
    let sampler = lab.serve();
    let droid = lab.agent("droid", "app");
    let amp = lab.agent("amp", "app");
    sampler
        .hook(json!({"hook_event_name": "UserPromptSubmit", "agent": "droid", "pid": droid.pid()}));
    sampler.hook(json!({"event": "UserPromptSubmit", "agent": "Amp", "pid": amp.pid()}));
    let first = sampler.wait_for_state(droid.pid(), State::Thinking);
    let second = sampler.wait_for_state(amp.pid(), State::Thinking);
    assert_eq!(identity(&first), (Agent::Other, "droid", "Droid"));
    assert_eq!(identity(&second), (Agent::Other, "amp", "Amp"));
    assert_ne!(first.livery, second.livery);
    let metric = r#"pitlane_agent_sessions{agent_id="droid",state="thinking"} 1"#;
    assert!(sampler.get("/metrics").text().contains(metric));

    sampler.save_by_muting(&first.id, &lab);
    drop(sampler);
    let sampler = lab.serve();
    let again = sampler.wait_for_session("its car", |session| session.id == first.id);
    assert_eq!(identity(&again), identity(&first));
    assert_eq!(
        identity(&sampler.wait_for_state(amp.pid(), State::Thinking)),
        identity(&second)
    );
}

#[test]
fn cursor_is_not_taken_for_claude_when_it_runs_claude_s_hooks() {
    let lab = Lab::default();
    // As when Cursor was started from one of Claude Code's commands, and has inherited its
    // variables.
    let claude = lab.claude("app");
    let mut cursor = lab.agent("cursor-agent", "site");
    let sampler = lab.serve();
    let mut fire = |event: &str, more: &str| {
        let payload = format!(
            "\u{feff}{{\"hook_event_name\":\"{event}\",\"cursor_version\":\"2.4.0\",\
             \"conversation_id\":\"c-1\",\"transcript_path\":null{more}}}"
        );
        lab.write(format!("site/{event}"), payload);
        cursor.tell(&format!(
            "run CLAUDE_PID={} {} hook --agent claude < {event} >> said 2>&1; echo $? >> said",
            claude.pid,
            built("pitlane").display()
        ));
        cursor.pid()
    };
    let session = sampler.wait_for_state(fire("beforeSubmitPrompt", ""), State::Thinking);
    assert_eq!(identity(&session), (Agent::Other, "cursor", "Cursor"));
    let stopped = sampler.wait_for_state(fire("stop", r#","status":"completed""#), State::Idle);
    assert_eq!(words::label(&stopped), "Done");
    assert_eq!(stopped.id, session.id);
    assert!(!sampler.wait_for_state(claude.pid, State::Idle).is_unseen);
    wait_to_see("0\n0\n", || lab.read("site/said"));
}

#[test]
fn aider_s_recipe_in_the_manual_asks_for_its_user() {
    let recipes = include_str!("../../docs/recipes.md");
    let command = recipes.lines().find(|line| line.contains("--agent aider"));
    let lab = Lab::default();
    let sampler = lab.serve();
    let mut aider = lab.agent("aider", "app");
    let program = built("pitlane").display().to_string();
    aider.tell(&format!(
        "run {}",
        command.unwrap().trim().replace("pitlane", &program)
    ));
    let session = sampler.wait_for_session("its question", |session| session.is_asking);
    assert_eq!(session.agent_title, "Aider");
    assert_eq!(session.pid, Some(aider.pid()));
}

#[test]
fn an_agent_that_is_not_installed_is_not_mentioned() {
    let lab = Lab::default();
    lab.folder(".qwen");
    let _sampler = lab.serve();
    let report = lab.cli(&["doctor"]).out;
    assert!(report.contains("Qwen Code"), "{report}");
    for absent in ["Copilot", "Kilo", "Cline", "Vibe"] {
        assert!(!report.contains(absent), "{report}");
    }
}
