//! How long an alert stays owed, and when it is repeated.

use super::*;
use crate::alerts::{Progress, Stage, Told};

const MINUTE: Millis = 60_000;
const HOUR: Millis = 60 * MINUTE;

impl Rig {
    /// As the outlets do, for all that is owed.
    fn deliver(&mut self) -> &mut Self {
        for alert in self.standing() {
            let told = Told {
                at: self.now,
                banner: alert.id,
                reached_desktop: true,
            };
            let progress = Progress::Reached(Stage::Told(told));
            self.observe(Observation::Delivered(alert.id, progress));
        }
        self
    }

    fn titles(&self) -> Vec<String> {
        self.raised.iter().map(Alert::title).collect()
    }

    fn ask(&mut self) -> &mut Self {
        self.log(&[Event::Folder("/api"), Event::Prompt, QUESTION])
    }
}

#[test]
fn a_wait_gets_one_reminder_ten_minutes_after_it_was_told() {
    let mut rig = Rig::new();
    rig.ask().wait(HOUR).deliver().wait(10 * MINUTE - 1);
    assert_eq!(rig.titles(), ["api needs you"]);
    rig.wait(1).deliver().wait(HOUR);
    assert_eq!(rig.titles(), ["api needs you", "api still needs you"]);
    assert_eq!(rig.copy.notices.len(), 1, "it takes the alert's place");
}

#[test]
fn a_wait_that_is_answered_gets_no_reminder_and_its_notice_goes() {
    let mut rig = Rig::new();
    rig.ask().deliver().wait(9 * MINUTE);
    rig.log(&[Event::ToolEnded {
        id: "q",
        failed: false,
    }]);
    rig.wait(HOUR);
    assert_eq!(rig.titles(), ["api needs you"]);
    assert_eq!((rig.standing(), rig.copy.notices), (vec![], vec![]));
}

#[test]
fn a_night_s_sleep_does_not_count_towards_a_reminder() {
    let mut rig = Rig::new();
    rig.ask().deliver().wait(MINUTE);
    rig.now += 8 * HOUR;
    rig.observe(Observation::ClockJumped(8 * HOUR));
    assert_eq!(rig.wait(8 * MINUTE).titles().len(), 1);
    assert_eq!(rig.wait(MINUTE).titles().len(), 2);
}

#[test]
fn reminders_can_be_turned_off() {
    let mut rules = Rules::default();
    rules.alert_timing.remind_after = std::time::Duration::ZERO;
    let mut rig = Rig::with(rules);
    assert_eq!(rig.ask().deliver().wait(HOUR).titles().len(), 1);
}

#[test]
fn only_a_one_shot_run_s_alert_outlasts_its_exit() {
    for (exits_after, outlasting) in [(100, 1), (MINUTE, 0)] {
        let mut rig = Rig::new();
        rig.log(&[Event::Prompt]).wait(MINUTE).log(&[FINISHED]);
        rig.wait(exits_after)
            .observe(Observation::Exited(KEY, Some(Exit::Clean)))
            .wait(11 * HOUR);
        assert_eq!(rig.standing().len(), outlasting);
        rig.engine.dismiss("c1", rig.now);
        assert_eq!(rig.step().standing(), []);
    }
}

#[test]
fn a_question_that_is_logged_after_its_turn_s_end_replaces_the_alert_for_that() {
    let mut rig = Rig::new();
    rig.log.keeps_excerpts = true;
    rig.log(&[Event::Folder("/api"), Event::Prompt])
        .hook(HookEvent::Prompted)
        .hook(STOPPED);
    assert_eq!(rig.label(), "Done");
    rig.log.push_reply(&|| "I see two ways. Which one?".into());
    rig.log(&[FINISHED]);
    let standing: Vec<_> = rig
        .standing()
        .iter()
        .map(|alert| (alert.title(), alert.body()))
        .collect();
    assert_eq!(standing, [("api asks you".into(), "Which one?".into())]);
    assert_eq!(
        (rig.label(), rig.session().state),
        ("Asks you", State::Idle)
    );
    assert_eq!(rig.log(&[Event::Prompt]).standing(), []);
}
