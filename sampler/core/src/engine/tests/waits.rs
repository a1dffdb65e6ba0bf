//! How requests are named, and when they close.

use super::*;

#[test]
fn a_plan_is_asked_about_in_the_same_words_with_a_registry_and_without() {
    let plan = [
        Event::Prompt,
        Event::ToolStarted {
            id: "",
            name: "Plan",
            summary: None,
            kind: ToolKind::Plan,
        },
    ];
    let mut rig = Rig::new();
    assert_eq!(
        rig.log(&plan).session().reason.as_deref(),
        Some("Approve the plan")
    );
    assert_eq!(
        rig.report(ASKING).session().reason.as_deref(),
        Some("Approve the plan")
    );
}

fn command_call(id: Option<&str>, command: &str) -> PostedCall {
    PostedCall {
        id: id.map(String::from),
        tool: Some("Bash".into()),
        summary: Some(command.into()),
        input: None,
        kind: ToolKind::Command,
    }
}

fn logged_call<'a>(id: &'a str, summary: &'a str, kind: ToolKind) -> Event<'a> {
    Event::ToolStarted {
        id,
        name: "Tool",
        summary: Some(summary),
        kind,
    }
}

fn ask_about(call: PostedCall) -> HookEvent {
    HookEvent::Asked(Ask {
        call,
        ..Ask::default()
    })
}

#[test]
fn a_session_whose_wait_was_dismissed_returns_with_its_next_one() {
    let by_hooks: fn(&mut Rig, &str) = |rig, id| {
        rig.hook(ask_about(command_call(Some(id), id)));
    };
    let by_log: fn(&mut Rig, &str) = |rig, id| {
        rig.log(&[logged_call(id, id, ToolKind::Question)]);
    };
    for ask in [by_hooks, by_log] {
        let mut rig = Rig::unsighted(Rules::default());
        rig.sighting.process = None;
        rig.observe(Observation::Sighted(KEY, Box::new(rig.sighting.clone())));
        rig.log(&[Event::Prompt]);
        ask(&mut rig, "first");
        rig.engine.dismiss("c1", rig.now);
        assert_eq!(rig.step().wait(60_000).copy.sessions, []);

        ask(&mut rig, "second");
        let newest = rig.session().requests.last().unwrap();
        assert_eq!(newest.summary.as_deref(), Some("second"));
        assert_eq!(rig.alerts().len(), 2);
    }
}

#[test]
fn a_dialog_takes_its_name_only_from_a_call_that_has_just_begun() {
    for (call_age, name) in [(10, Some("sleep 12")), (5000, None)] {
        let mut rig = Rig::new();
        rig.hook(HookEvent::Prompted)
            .hook(HookEvent::CallStarted(command_call(Some("a"), "sleep 12")))
            .wait(call_age)
            .hook(HookEvent::Asked(Ask {
                kind: RequestKind::Dialog,
                id: Some("dialog".into()),
                max_call_age_ms: Some(1000),
                ..Ask::default()
            }))
            .log(&[
                Event::Prompt,
                logged_call("a", "sleep 12", ToolKind::Command),
            ]);
        assert_eq!(rig.session().requests[0].summary.as_deref(), name);
    }
}

#[test]
fn a_guessed_name_is_taken_back_when_an_earlier_call_reaches_the_log() {
    for (is_dated_before_the_wait, name) in [(true, None), (false, Some("a page"))] {
        let mut rig = Rig::new();
        rig.begin_turn()
            .log(&[logged_call("a", "a page", ToolKind::Plain)])
            .report(ASKING)
            .wait(300);
        let guessed = rig.session().requests[0].clone();
        assert_eq!(guessed.summary.as_deref(), Some("a page"));

        let date = if is_dated_before_the_wait {
            guessed.since
        } else {
            rig.now
        };
        rig.log_dated(date, &[logged_call("b", "make", ToolKind::Command)]);
        let request = &rig.session().requests[0];
        assert_eq!(request.id, guessed.id);
        assert_eq!(request.summary.as_deref(), name);
    }
}

#[test]
fn a_request_of_a_session_that_was_left_outlasts_the_next_one_s_turn_and_subagents() {
    let mut rig = Rig::new();
    let switch_to = |rig: &mut Rig, id: &str| {
        rig.sighting.session_id = Some(id.into());
        rig.observe(Observation::Sighted(KEY, Box::new(rig.sighting.clone())));
    };
    switch_to(&mut rig, "first");
    rig.hook(HookEvent::Asked(Ask {
        id: Some("request".into()),
        ..Ask::default()
    }));
    switch_to(&mut rig, "second");
    let subagent = Event::TaskStarted {
        id: "a",
        alias: "",
        kind: TaskKind::Subagent,
        title: "",
    };
    rig.log(&[Event::Prompt, subagent])
        .log(&[Event::TaskEnded { id: "a" }])
        .log(&[FINISHED])
        .wait(9000);
    assert_eq!(rig.label(), "Needs you");
    rig.hook(HookEvent::Answered(Some("request".into())));
    assert_eq!(rig.session().requests, []);
}

#[test]
fn a_command_that_is_asked_about_again_waits_although_the_log_has_only_its_first_run() {
    let mut rig = Rig::new();
    let ended = Event::ToolEnded {
        id: "a",
        failed: false,
    };
    rig.hook(HookEvent::Prompted)
        .log(&[Event::Prompt, logged_call("a", "make", ToolKind::Command)])
        .log(&[ended])
        .wait(5000)
        .hook(HookEvent::CallStarted(command_call(None, "make")))
        .hook(ask_about(command_call(None, "make")))
        .wait(60_000);
    assert_eq!(rig.label(), "Needs you");
}
