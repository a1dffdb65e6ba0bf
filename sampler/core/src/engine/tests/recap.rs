use super::*;
use crate::event::Failure;
use crate::excerpt::LastReply;
use crate::observation::RemoteKey;

const HOUR: Millis = 3_600_000;
const EXITED: Observation = Observation::Exited(KEY, Some(Exit::Clean));

fn finished() -> Rig {
    let mut rig = Rig::new();
    rig.log(&[Event::Prompt])
        .wait(9000)
        .log(&[FINISHED])
        .wait(10);
    rig
}

impl Rig {
    fn dismiss(&mut self) -> &mut Self {
        self.engine.dismiss("c1", self.now);
        self.step()
    }

    fn undo(&mut self) -> bool {
        let is_undone = self.engine.undo_dismissal("c1", self.now);
        self.step();
        is_undone
    }
}

#[test]
fn an_ended_car_stays_only_with_news_that_its_user_has_not_seen() {
    assert!(
        finished()
            .observe(EXITED)
            .wait(100 * HOUR)
            .session()
            .is_unseen
    );
    let mut seen = finished();
    let done_at = seen.session().state_since;
    seen.observe(Observation::Visited(1, done_at - 1));
    assert_eq!(seen.label(), "Done", "that was a visit to an earlier turn");
    seen.observe(Observation::Visited(1, done_at))
        .observe(EXITED)
        .wait(8000);
    assert_eq!(seen.copy.sessions, []);
}

#[test]
fn a_failure_keeps_its_reason_through_a_dismissal_that_is_undone_and_an_exit() {
    let mut rig = Rig::new();
    rig.log(&[Event::Prompt])
        .log(&[Event::ended(Outcome::Failed(Failure::RateLimit))]);
    let failed = rig.session().clone();
    assert_eq!(rig.wait(5000).dismiss().label(), "Idle");
    assert!(rig.undo());
    assert_eq!((rig.session(), rig.alerts().len()), (&failed, 1));
    assert_eq!(
        rig.observe(EXITED).wait(HOUR).session().reason,
        failed.reason
    );
}

#[test]
fn setting_the_clock_leaves_the_time_to_undo_a_dismissal_as_it_was() {
    for jump in [HOUR, -HOUR] {
        let dismissed = || {
            let mut rig = finished();
            rig.observe(EXITED);
            let ended_at = rig.session().state_since;
            rig.dismiss();
            rig.now += jump;
            rig.observe(Observation::ClockJumped(jump));
            (rig, ended_at)
        };
        let (mut rig, ended_at) = dismissed();
        assert!(rig.wait(299_000).undo());
        assert_eq!(rig.session().state_since, ended_at + jump);
        assert!(!dismissed().0.wait(300_000).undo());
    }
}

#[test]
fn a_dismissal_is_final_after_five_minutes_or_once_the_session_moves_on() {
    assert!(finished().observe(EXITED).dismiss().wait(299_000).undo());
    let mut late = finished();
    assert!(!late.observe(EXITED).dismiss().wait(300_000).undo());
    assert_eq!(late.deadline, None);
    assert!(!finished().dismiss().log(&[Event::Prompt]).undo());
}

#[test]
fn resuming_a_session_clears_its_end_and_only_the_latest_hundred_ends_are_kept() {
    let mut rig = Rig::unsighted(Rules::default());
    let run = |rig: &mut Rig, id: &str| {
        let sighting = Sighting {
            session_id: Some(id.into()),
            ..rig.sighting.clone()
        };
        rig.observe(Observation::Sighted(KEY, Box::new(sighting)));
        rig.hook(HookEvent::Prompted)
            .observe(Observation::Exited(KEY, None));
    };
    run(&mut rig, "same");
    run(&mut rig, "same");
    assert_eq!(rig.copy.sessions.len(), 1);
    (0..120).for_each(|number| run(&mut rig, &number.to_string()));
    assert_eq!(
        (
            rig.copy.sessions.len(),
            rig.copy.sessions[0].session_id.as_deref()
        ),
        (100, Some("20"))
    );
}

#[test]
fn a_dismissal_cannot_be_undone_once_its_session_is_resumed() {
    let mut rig = Rig::unsighted(Rules::default());
    rig.sighting.session_id = Some("same".into());
    rig.report(BUSY).hook(HookEvent::Prompted);
    rig.observe(Observation::Exited(KEY, None)).dismiss();
    assert!(!rig.report(IDLE).undo());
    assert_eq!(rig.copy.sessions.len(), 1);
}

#[test]
fn a_question_stays_a_question_when_its_agent_exits_and_alerts_no_more() {
    let mut rig = Rig::new();
    let stopped = Post {
        reply: Some(LastReply::of("Which one do you want?", true)),
        ..Post::of(STOPPED)
    };
    rig.hook(HookEvent::Prompted)
        .observe(Observation::Posted(KEY, Box::new(stopped)))
        .wait(5000);
    assert_eq!(rig.label(), "Asks you");
    assert!(rig.observe(EXITED).wait(HOUR).session().is_asking);
    assert!(rig.standing().iter().all(|alert| !alert.is_wait()));
}

#[test]
fn a_visit_to_another_host_s_session_is_no_dismissal_to_undo() {
    let mut rig = Rig::unsighted(Rules::default());
    let key = RemoteKey {
        machine: "there".into(),
        run: 1,
        id: "c9".into(),
    };
    let done = Session {
        is_unseen: true,
        ..Session::default()
    };
    rig.observe(Observation::Remote(key, Some(Box::new(done))));
    assert!(rig.engine.visit("c1", rig.now));
    assert!(!rig.undo());
    assert!(!rig.session().is_unseen);
    assert!(rig.dismiss().undo());
}
