//! Which state follows from the evidence.

use super::*;

#[test]
fn activity_is_cpu_or_a_connection() {
    let churns = |rules: &Rules, cpu, sockets| {
        Rig::with(rules.clone())
            .begin_turn()
            .run(2, cpu, sockets, Some(0))
            .session()
            .is_churning
    };
    let mut rules = Rules::default();
    assert_eq!(
        [
            churns(&rules, 50.0, 0),
            churns(&rules, 5.0, 2),
            churns(&rules, 2.0, 0)
        ],
        [true, true, false]
    );
    rules.monitor.churning_requires_network = true;
    assert_eq!(
        [churns(&rules, 50.0, 0), churns(&rules, 5.0, 2)],
        [false, true]
    );
    assert!(
        Rig::new().begin_turn().wait(60_000).session().is_churning,
        "with no signals, an open turn is enough"
    );
}

#[test]
fn a_session_known_to_be_idle_or_blocked_never_churns() {
    for cpu in [13.0, 90.0] {
        let mut rig = Rig::new();
        rig.log(&[Event::Prompt, Event::ended(Outcome::Interrupted)])
            .run(5, cpu, 2, Some(900));
        assert_eq!((rig.label(), rig.session().is_churning), ("Idle", false));
        rig.report(ASKING).run(5, cpu, 2, Some(900));
        assert_eq!(
            (rig.label(), rig.session().is_churning),
            ("Needs you", false)
        );
    }
}

#[test]
fn with_nothing_else_to_go_by_only_sockets_in_use_count_and_no_turn_is_announced() {
    let mut rig = Rig::new();
    assert_eq!(rig.run(5, 1.0, 2, Some(0)).label(), "Idle");
    assert!(rig.run(1, 1.0, 2, Some(50)).session().is_churning);
    assert_eq!(rig.run(5, 1.0, 2, Some(0)).label(), "Idle");
    assert_eq!(rig.run(1, 1.0, 2, None).label(), "Churning");
    assert_eq!(rig.alerts(), []);
}

#[test]
fn bytes_tell_waiting_from_streaming_and_silence_becomes_a_stall() {
    let mut rig = Rig::new();
    assert_eq!(rig.begin_turn().run(3, 2.0, 2, Some(0)).label(), "Churning");
    rig.run(3, 3.0, 2, Some(1283));
    assert_eq!(
        (rig.label(), rig.session().pace, rig.session().byte_rate),
        ("Thinking", Some(Pace::Streaming), Some(1024))
    );
    assert_eq!(
        rig.run(119, 2.0, 2, Some(0)).session().pace,
        Some(Pace::Coasting)
    );
    assert_eq!((rig.label(), rig.alerts()), ("Thinking", vec![]));
    assert_eq!(rig.run(30, 2.0, 2, Some(0)).label(), "Stalled");
    assert_eq!(rig.alerts(), [(AlertKind::Stall, None)]);
    assert_eq!(rig.run(1, 2.0, 2, Some(500)).label(), "Thinking");
}

#[test]
fn without_byte_counters_it_churns_until_its_first_output_and_never_stalls() {
    let mut rig = Rig::new();
    assert_eq!(rig.begin_turn().run(600, 2.0, 1, None).label(), "Churning");
    assert_eq!(
        rig.log(&[BASH, RESULT]).run(2, 2.0, 1, None).session().pace,
        Some(Pace::Steady)
    );
}

#[test]
fn a_silent_tool_is_working_and_a_silent_session_stays() {
    let mut rig = Rig::new();
    assert_eq!(
        rig.log(&[Event::Prompt, BASH])
            .run(3600, 0.0, 0, Some(0))
            .label(),
        "Bash"
    );
    assert_eq!(
        rig.log(&[RESULT, FINISHED])
            .wait(30 * 86_400_000)
            .step()
            .label(),
        "Done"
    );
}

#[test]
fn a_finished_turn_is_announced_once_whichever_word_of_it_comes_first() {
    let endings: [fn(&mut Rig) -> &mut Rig; 4] = [
        |rig| rig.log(&[FINISHED]).wait(100).report(IDLE),
        |rig| rig.report(IDLE).wait(100).log(&[FINISHED]),
        |rig| rig.report(IDLE).wait(600).log(&[FINISHED]).log(&[FINISHED]),
        |rig| {
            rig.hook(STOPPED)
                .wait(100)
                .report(IDLE)
                .wait(100)
                .log(&[FINISHED])
        },
    ];
    for finish in endings {
        let mut rig = Rig::new();
        finish(rig.begin_turn().wait(8000)).wait(60_000);
        assert_eq!(
            (rig.label(), rig.alerts()),
            ("Done", vec![(AlertKind::Done, Some(8))])
        );
        rig.begin_turn();
        assert_eq!(rig.standing(), []);
    }
}

#[test]
fn the_user_s_own_escape_is_no_news() {
    let mut rig = Rig::new();
    assert_eq!(
        rig.hook(HookEvent::Prompted)
            .wait(9000)
            .log(&[Event::Prompt, Event::ended(Outcome::Interrupted)])
            .label(),
        "Idle"
    );
    // Before the first byte, Esc leaves the prompt unanswered in the log. A menu after it is no
    // dialog of a turn.
    assert_eq!(
        rig.begin_turn().wait(9000).report(IDLE).wait(200).label(),
        "Idle"
    );
    assert_eq!(rig.wait(5000).report(Status::Menu).label(), "Idle");
    assert_eq!(rig.alerts(), []);
    assert_eq!(rig.begin_turn().report(Status::Menu).label(), "Needs you");
}

#[test]
fn a_local_command_does_not_flicker_and_a_compaction_shows() {
    let mut rig = Rig::new();
    rig.report(IDLE).report(Status::Busy { is_certain: false });
    assert_eq!(rig.wait(400).step().label(), "Idle");
    assert_eq!(rig.wait(400).session().state, State::Thinking);
    assert_eq!(
        (
            rig.wait(9000).report(IDLE).wait(9000).label().to_owned(),
            rig.alerts()
        ),
        ("Idle".to_owned(), vec![])
    );
}

#[test]
fn an_error_line_may_trail_the_idle_status_and_can_be_dismissed() {
    let mut rig = Rig::new();
    assert_eq!(
        rig.begin_turn().report(IDLE).wait(150).session().state,
        State::Thinking
    );
    rig.log(&[Event::ended(Outcome::Failed(Failure::RateLimit))]);
    assert_eq!(
        (rig.label(), rig.session().is_unseen, rig.alerts()),
        ("Rate limited", true, vec![(AlertKind::Error, Some(0))])
    );
    rig.engine.dismiss("c1", rig.now);
    assert_eq!(rig.step().label(), "Idle");
}

#[test]
fn an_error_that_is_retried_is_no_error() {
    let mut rig = Rig::new();
    rig.log(&[Event::Prompt])
        .log(&[Event::TurnEnded {
            outcome: Outcome::Failed(Failure::Api),
            doubt_ms: 150,
        }])
        .wait(30)
        .log(&[Event::Retry])
        .wait(9000);
    assert_eq!(
        (rig.session().state, rig.alerts()),
        (State::Thinking, vec![])
    );
}

#[test]
fn subagents_give_one_alert_when_all_the_work_is_done() {
    let mut rig = Rig::new();
    rig.log(&[Event::Prompt])
        .log(&["a", "b", "c"].map(|id| Event::TaskStarted {
            id,
            alias: "",
            kind: TaskKind::Subagent,
            title: id,
        }))
        .log(&[FINISHED]);
    assert_eq!((rig.label(), rig.session().subagents), ("Agent", 3));
    for id in ["a", "b", "c"] {
        rig.wait(10_000).log(&[Event::TaskEnded { id }]).wait(100);
        assert!(rig.session().state.is_working());
        rig.log(&[Event::Prompt]).wait(1000).log(&[FINISHED]);
    }
    assert_eq!(
        (rig.label(), rig.alerts()),
        ("Done", vec![(AlertKind::Done, Some(33))])
    );
}

#[test]
fn a_background_shell_is_shown_apart_and_is_not_work() {
    let mut rig = Rig::new();
    rig.begin_turn()
        .log(&[
            Event::TaskStarted {
                id: "a",
                alias: "",
                kind: TaskKind::Shell,
                title: "",
            },
            FINISHED,
        ])
        .report(Status::Idle {
            has_background_work: true,
        });
    assert_eq!((rig.label(), rig.session().background_tasks), ("Done", 1));
}

#[test]
fn what_happened_before_the_start_is_shown_with_its_age_and_only_a_wait_is_announced() {
    let endings = [
        (FINISHED, "Idle", 0),
        (Event::ended(Outcome::Failed(Failure::Api)), "API error", 0),
        (QUESTION, "Needs you", 1),
    ];
    for (event, label, alerts) in endings {
        let mut rig = Rig::unsighted(Rules::default());
        rig.log.set_time(START - 90_000);
        [Event::Prompt, Event::Context(Some(190_000)), event]
            .into_iter()
            .for_each(|event| rig.log.push(event));
        rig.engine.observe(
            Observation::Sighted(KEY, Box::new(rig.sighting.clone())),
            START,
        );
        rig.observe(Observation::Log(
            KEY,
            LogUpdate {
                reading: Box::new(rig.log.clone()),
                assumed_window: Some(200_000),
                is_history: true,
            },
        ))
        .wait(9000);
        assert_eq!(
            (rig.label(), rig.session().state_since, rig.alerts().len()),
            (label, START - 90_000, alerts)
        );
    }
}

#[test]
fn a_turn_that_an_earlier_process_left_open_is_not_this_one_s() {
    let mut rig = Rig::new();
    rig.log.set_time(START - 86_400_000);
    [Event::Prompt, BASH]
        .into_iter()
        .for_each(|event| rig.log.push(event));
    assert_eq!(
        rig.observe(Observation::Log(
            KEY,
            LogUpdate {
                reading: Box::new(rig.log.clone()),
                assumed_window: None,
                is_history: true
            }
        ))
        .label(),
        "Idle"
    );
}

#[test]
fn a_nearly_full_context_is_announced_once_and_more_than_the_window_corrects_it() {
    let mut rig = Rig::new();
    [100_000, 171_000, 180_000]
        .into_iter()
        .for_each(|tokens| _ = rig.log(&[Event::Context(Some(tokens))]));
    assert_eq!(rig.alerts(), [(AlertKind::ContextFull, None)]);
    rig.log(&[Event::Context(Some(250_000))])
        .log(&[Event::Compacted, Event::Context(Some(9000))]);
    assert_eq!(
        (rig.session().context_window, rig.session().compactions),
        (Some(1_000_000), 1)
    );
    assert_eq!(
        rig.log(&[Event::Window(100), Event::Context(Some(300))])
            .session()
            .fill(),
        Some(1.0)
    );
}

#[test]
fn a_crash_stays_for_the_user_and_a_ghost_does_not() {
    let mut rig = Rig::new();
    rig.log(&[Event::Prompt])
        .wait(4000)
        .observe(Observation::Exited(KEY, None))
        .wait(600_000);
    assert_eq!(
        (rig.label(), rig.copy.mascot, rig.alerts()),
        (
            "Crashed",
            Mascot::default(),
            vec![(AlertKind::Crash, Some(4))]
        )
    );
    assert_eq!(
        (rig.wait(86_400_000).copy.sessions.len(), rig.deadline),
        (1, None)
    );

    let mut ghost = Rig::new();
    ghost
        .hook(HookEvent::SessionStarted)
        .observe(Observation::Exited(KEY, Some(Exit::Crashed)))
        .wait(8000);
    assert_eq!((ghost.copy.sessions.len(), ghost.alerts()), (0, vec![]));
}

#[test]
fn a_one_shot_run_that_exits_with_its_turn_is_done() {
    let mut rig = Rig::new();
    rig.begin_turn()
        .wait(9000)
        .log(&[FINISHED])
        .observe(Observation::Exited(KEY, Some(Exit::Clean)))
        .wait(60_000);
    assert_eq!(rig.alerts(), [(AlertKind::Done, Some(9))]);
    assert_eq!(rig.standing().len(), 1, "its notification stays");
}

#[test]
fn a_night_s_sleep_or_a_clock_set_back_bends_nothing() {
    for jump in [8 * 3_600_000, -3_600_000] {
        let mut rig = Rig::new();
        rig.begin_turn().run(3, 2.0, 1, Some(0));
        rig.now += jump;
        rig.observe(Observation::ClockJumped(jump))
            .run(3, 2.0, 1, Some(0));
        assert_eq!(
            (
                rig.session().is_stalled,
                (rig.now - rig.session().state_since) / 1000
            ),
            (false, 6)
        );
        assert_eq!(
            rig.log(&[FINISHED]).report(IDLE).alerts(),
            [(AlertKind::Done, Some(6))]
        );
    }
}

#[test]
fn quiet_sessions_are_sampled_less_and_dead_ones_not_at_all() {
    let mut rig = Rig::new();
    rig.report(IDLE)
        .begin_turn()
        .log(&[FINISHED])
        .report(IDLE)
        .observe(Observation::Exited(KEY, None));
    let cadences: Vec<_> = rig
        .effects
        .iter()
        .filter_map(|effect| {
            if let Effect::Sample(_, cadence) = effect {
                Some(*cadence)
            } else {
                None
            }
        })
        .collect();
    let (busy, quiet) = (Some(Cadence::Busy), Some(Cadence::Quiet));
    assert_eq!(cadences, [busy, quiet, busy, quiet, None]);
}

#[test]
fn any_run_of_observations_keeps_deltas_and_deadlines_sound() {
    let events = [
        Event::Prompt,
        Event::Output,
        BASH,
        RESULT,
        FINISHED,
        QUESTION,
        Event::Ready,
        Event::TurnEnded {
            outcome: Outcome::Failed(Failure::Api),
            doubt_ms: 150,
        },
    ];
    let posts = [
        HookEvent::SessionStarted,
        HookEvent::Prompted,
        HookEvent::CallStarted(PostedCall::default()),
        HookEvent::Asked(Ask::default()),
        HookEvent::Answered(None),
        HookEvent::Failed(Failure::Api),
        STOPPED,
    ];
    for seed in 0..60 {
        let (mut rng, mut rig) = (fastrand::Rng::with_seed(seed), Rig::new());
        for _ in 0..80 {
            let post = posts[rng.usize(..posts.len())].clone();
            let event = events[rng.usize(..events.len())].clone();
            match rng.u8(..12) {
                0..3 => rig.log(&[event]),
                3..6 => rig.hook(post),
                6 | 7 => rig.report(
                    [
                        IDLE,
                        BUSY,
                        ASKING,
                        Status::Menu,
                        Status::Busy { is_certain: false },
                    ][rng.usize(..5)],
                ),
                8 => rig.run(1, 50.0, 1, Some(500)),
                9 => rig.observe(
                    [
                        Observation::Posted(KEY, Box::new(Post::of(HookEvent::SignedOff))),
                        Observation::Exited(KEY, None),
                        Observation::Lost(KEY),
                    ][rng.usize(..3)]
                    .clone(),
                ),
                _ => rig.wait(rng.i64(0..12_000)),
            };
            assert!(
                rig.copy
                    .sessions
                    .iter()
                    .all(|session| !session.is_churning || session.state == State::Thinking),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn the_activity_of_a_terminal_says_nothing_of_the_daemon_that_takes_its_session() {
    let mut rig = Rig::new();
    assert_eq!(rig.run(2, 90.0, 0, None).label(), "Churning");
    rig.sighting.process = Some(Arc::default());
    rig.sighting.is_process_shared = true;
    let sighting = Box::new(rig.sighting.clone());
    assert_eq!(
        rig.observe(Observation::Sighted(KEY, sighting)).label(),
        "Idle"
    );
}

#[test]
fn a_retry_shows_until_a_reply_arrives() {
    let mut rig = Rig::new();
    rig.begin_turn().run(3, 2.0, 2, Some(5000));
    rig.log(&[Event::Detour(Detour::Retrying)]);
    assert_eq!(rig.run(3, 2.0, 2, Some(150)).label(), "Retrying");
    assert_eq!(rig.run(1, 2.0, 2, Some(5000)).label(), "Thinking");
}

#[test]
fn a_suspended_session_does_not_stall() {
    let mut rig = Rig::new();
    let stopped = Vitals {
        span_ms: 1000,
        traffic: Some((0, 0)),
        is_suspended: true,
        ..Vitals::default()
    };
    rig.begin_turn();
    for _ in 0..600 {
        rig.wait(1000)
            .observe(Observation::Vitals(PROCESS, stopped));
    }
    assert_eq!(rig.label(), "Suspended");
    assert_eq!(rig.run(1, 2.0, 2, Some(0)).label(), "Churning");
    assert_eq!(rig.alerts(), []);
}

#[test]
fn a_turn_that_comes_and_goes_in_one_read_is_done_where_no_hook_tells_of_prompts() {
    for post in [None, Some(HookEvent::SessionSwitched)] {
        let mut rig = Rig::new();
        if let Some(event) = post.clone() {
            rig.hook(event);
        }
        for _ in 0..2 {
            rig.log(&[Event::Prompt, FINISHED]).wait(5000);
            assert!(rig.session().is_done(), "after {post:?}");
        }
        assert_eq!(rig.alerts(), [(AlertKind::Done, Some(0)); 2]);
    }
}

#[test]
fn a_status_that_trails_a_quick_turn_s_hooks_does_not_take_back_its_end() {
    let mut rig = Rig::new();
    rig.report(IDLE).hook(HookEvent::Prompted).wait(80);
    rig.hook(STOPPED).report(BUSY).wait(20);
    rig.log(&[Event::Prompt, FINISHED]).report(IDLE).wait(5000);
    assert!(rig.session().is_done());
    assert_eq!(rig.standing().len(), 1);

    rig.report(BUSY);
    assert_eq!(rig.session().state, State::Thinking, "a later one is news");
}
