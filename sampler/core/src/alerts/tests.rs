use std::sync::Arc;
use std::time::Duration;

use pitlane_shared::{AlertKind, AlertSettings, Millis, Session, Switch};

use super::rules::*;
use super::*;

fn alert(name: &str, kind: AlertKind, seconds: Millis) -> Alert {
    let session = Session {
        id: name.into(),
        name: name.into(),
        ..Session::default()
    };
    Alert {
        id: 1,
        kind,
        session: Arc::new(session),
        turn_ms: Some(seconds * 1000),
        ..Alert::test()
    }
}

fn without(switch: Switch) -> AlertSettings {
    AlertSettings {
        off: vec![switch],
        ..AlertSettings::default()
    }
}

fn desk(visibility: Visibility, idle_seconds: Option<Millis>) -> Desk {
    Desk {
        visibility,
        idle_ms: idle_seconds.map(|seconds| seconds * 1000),
    }
}

#[test]
fn only_a_finished_turn_has_to_be_long_and_every_cause_has_its_switch() {
    let defaults = AlertSettings::default();
    assert_eq!(
        [4, 5].map(|seconds| wish(&alert("a", AlertKind::Done, seconds), &defaults)),
        [Wish::Never, Wish::Now]
    );
    let causes = [
        (AlertKind::NeedsYou, Switch::NeedsYou, Wish::NotNow),
        (AlertKind::Error, Switch::Error, Wish::Never),
        (AlertKind::Crash, Switch::Crash, Wish::Never),
        (AlertKind::Stall, Switch::Stall, Wish::Never),
        (AlertKind::ContextFull, Switch::ContextFull, Wish::Never),
    ];
    for (kind, switch, when_off) in causes {
        let wishes = [&defaults, &without(switch), &without(Switch::Enabled)]
            .map(|settings| wish(&alert("a", kind, 0), settings));
        assert_eq!(wishes, [Wish::Now, when_off, when_off], "{kind:?}");
    }
}

#[test]
fn a_snooze_delays_every_alert_and_a_mute_only_a_wait() {
    let snoozed = AlertSettings {
        snoozed_until: Some(100),
        ..AlertSettings::default()
    };
    let mut alerts = [AlertKind::NeedsYou, AlertKind::Done].map(|kind| alert("a", kind, 9));
    assert_eq!(
        alerts.each_ref().map(|alert| wish(alert, &snoozed)),
        [Wish::NotNow; 2]
    );
    for alert in &mut alerts {
        Arc::make_mut(&mut alert.session).is_muted = true;
    }
    assert_eq!(
        alerts.map(|alert| wish(&alert, &AlertSettings::default())),
        [Wish::NotNow, Wish::Never]
    );
}

#[test]
fn a_terminal_in_front_of_an_idle_desk_is_not_being_watched() {
    let timing = Timing::default();
    for (kind, first_pause) in [(AlertKind::NeedsYou, 5000), (AlertKind::Done, 40_000)] {
        let mut alert = alert("a", kind, 9);
        let look = |alert: &Alert, idle, now| {
            attention(alert, desk(Visibility::InFront, idle), &timing, now)
        };
        assert_eq!(look(&alert, Some(60), 0), Attention::Elsewhere);
        assert_eq!(look(&alert, Some(20), 0), Attention::Watching(first_pause));
        alert.delivery.stage = Stage::Watched;
        assert_eq!(look(&alert, Some(59), 39_000), Attention::Watching(1000));
        assert_eq!(look(&alert, Some(60), 40_000), Attention::Elsewhere);
        assert_eq!(look(&alert, None, 59_000), Attention::Watching(1000));
        assert_eq!(look(&alert, None, 60_000), Attention::Elsewhere);
    }
}

#[test]
fn what_the_user_was_there_for_is_seen_but_a_wait_that_they_leave_is_told() {
    let after_watching = |kind, desk| {
        let mut alert = alert("a", kind, 9);
        alert.delivery.stage = Stage::Watched;
        attention(&alert, desk, &Timing::default(), 30_000)
    };
    let typed = desk(Visibility::InFront, Some(2));
    let left = desk(Visibility::Behind, None);
    let locked_by_itself = desk(Visibility::Behind, Some(45));
    assert_eq!(
        [typed, left, locked_by_itself].map(|desk| after_watching(AlertKind::Done, desk)),
        [Attention::Seen, Attention::Seen, Attention::Elsewhere]
    );
    assert_eq!(
        [typed, left].map(|desk| after_watching(AlertKind::NeedsYou, desk)),
        [Attention::Watching(5000), Attention::Elsewhere]
    );
}

#[test]
fn only_a_finished_turn_behind_other_windows_is_raised_and_one_at_a_time() {
    let raises = |kind, visibility, settings: AlertSettings| {
        may_raise(&alert("a", kind, 9), desk(visibility, None), &settings)
    };
    let defaults = AlertSettings::default;
    assert!(raises(AlertKind::Done, Visibility::Behind, defaults()));
    let never = [
        raises(AlertKind::NeedsYou, Visibility::Behind, defaults()),
        raises(AlertKind::Done, Visibility::Covered, defaults()),
        raises(AlertKind::Done, Visibility::Unknown, defaults()),
        raises(
            AlertKind::Done,
            Visibility::Behind,
            without(Switch::BringToFront),
        ),
    ];
    assert_eq!(never, [false; 4]);
    let mut pacing = Pacing::default();
    assert_eq!(
        [0, 9999, 10_000].map(|now| pacing.take_turn_to_raise(now)),
        [true, false, true]
    );
}

#[test]
fn a_push_follows_the_telling_or_its_delay_and_goes_once_to_each_target() {
    let mut alert = alert("a", AlertKind::NeedsYou, 0);
    let due = |alert: &Alert, seconds| {
        PushTarget::ALL.map(|target| push_due_at(alert, target, Duration::from_secs(seconds)))
    };
    assert_eq!(due(&alert, 0), [None; 2]);
    assert_eq!(due(&alert, 8), [Some(8000); 2]);
    alert.delivery.stage = Stage::Told(Told {
        at: 0,
        banner: 1,
        reached_desktop: true,
    });
    alert.delivery.note(Progress::Pushed(PushTarget::Ntfy));
    assert_eq!(due(&alert, 0), [None, Some(0)]);
}

#[test]
fn alerts_within_three_seconds_share_a_banner() {
    let mut pacing = Pacing::default();
    let numbers = [(1, 0), (2, 2999), (3, 3000)].map(|(id, now)| {
        let alert = Alert {
            id,
            ..Alert::test()
        };
        pacing.banner_for(&alert, now)
    });
    assert_eq!(numbers, [1, 1, 3]);
}

#[test]
fn a_banner_says_which_sessions_and_keeps_every_reason() {
    let mut asking = alert("web", AlertKind::NeedsYou, 0);
    let session = Arc::make_mut(&mut asking.session);
    session.branch = Some("fix/login".into());
    session.title = Some("Mend the form".into());
    session.reason = Some("Allow Bash".into());
    session.tool_summary = Some("npm test".into());
    let mut failed = alert("db", AlertKind::Error, 7);
    let session = Arc::make_mut(&mut failed.session);
    session.branch = Some("main".into());
    session.reason = Some("Rate limited".into());
    let done = alert("api", AlertKind::Done, 62);

    let banner = Banner::of(1, vec![&done, &failed, &asking]).unwrap();
    assert_eq!(banner.title, "web needs you, and 2 more");
    assert_eq!(
        banner.body.lines().collect::<Vec<_>>(),
        [
            "Allow Bash: npm test",
            "fix/login · Mend the form",
            "db failed (main): Rate limited after 7s",
            "api is done"
        ]
    );
    assert_eq!(banner.session.as_deref(), Some("web"));

    let crowded = Banner::of(1, vec![&done; 10]).unwrap();
    assert_eq!(crowded.title, "api is done, and 9 more");
    assert_eq!(crowded.body.lines().count(), 5);
}
