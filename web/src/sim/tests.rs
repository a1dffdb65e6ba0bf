use pitlane_shared::{Exit, Pace, Session, State};

use super::*;
use crate::filter::Filter;

const VIEW: View = View {
    top: 0.0,
    height: 640.0,
    is_live: true,
    is_still: false,
    is_cut: false,
};

fn session(state: State, pace: Option<Pace>, tokens: u64) -> Session {
    Session {
        id: "c1".into(),
        state,
        pace,
        context_tokens: Some(tokens),
        context_window: Some(100),
        ..Session::default()
    }
}

fn show(race: &mut Race, sessions: &[Session], view: View) {
    let board = Board {
        sessions: sessions.to_vec(),
        mascot: pitlane_shared::Mascot::of(sessions),
        ..Board::default()
    };
    race.follow(
        &board,
        &Lineup::arrange(&board, &Filter::default(), 1600.0, 640.0),
        view,
        0,
    );
}

/// A car that was parked at 10% and has just become `next`.
fn becoming(next: Session) -> Race {
    let mut race = Race::default();
    show(&mut race, &[session(State::Idle, None, 10)], VIEW);
    show(&mut race, &[next], VIEW);
    race
}

fn play(race: &mut Race, seconds: u32, hertz: u32, now: Millis) -> Next {
    (0..seconds * hertz)
        .map(|_| race.advance(1.0 / f64::from(hertz), now))
        .last()
        .unwrap()
}

fn car(race: &Race) -> &Car {
    race.cars().next().unwrap()
}

fn count(race: &Race, kind: Kind) -> usize {
    car(race)
        .particles
        .live
        .iter()
        .filter(|particle| particle.kind == kind)
        .count()
}

#[test]
fn every_frame_rate_sees_the_same_race() {
    let after = |hertz| {
        let mut race = becoming(session(State::Tool, None, 80));
        play(&mut race, 1, hertz, 0);
        car(&race).clone()
    };
    assert!(!after(30).particles.live.is_empty() && !after(30).fill.is_at_rest());
    assert_eq!(after(30), after(60));
    assert_eq!(after(30), after(144));
}

#[test]
fn a_car_squats_away_and_settles_on_its_fill() {
    let mut race = becoming(session(State::Idle, None, 64));
    race.advance(0.15, 0);
    assert!(car(&race).pitch.value < -0.01);
    assert!(
        matches!(play(&mut race, 6, 60, 0), Next::At(_)),
        "only the next blink is left"
    );
    assert_eq!((car(&race).fill.value, car(&race).pitch.value), (0.8, 0.0));
}

#[test]
fn churning_bounces_once_then_turns_slowly_and_puffs_three_times_a_second() {
    let mut race = becoming(session(State::Thinking, Some(Pace::Revving), 10));
    race.advance(0.08, 0);
    assert!(car(&race).heave.value < -3.0);
    play(&mut race, 4, 60, 0);
    let angle = car(&race).wheel_angle;
    play(&mut race, 1, 60, 0);
    assert!(
        ((car(&race).wheel_angle - angle).rem_euclid(std::f64::consts::TAU) - 1.2).abs() < 0.01
    );
    assert_eq!(car(&race).heave.value, 0.0);
    assert!((3..=4).contains(&count(&race, Kind::Puff)));
}

#[test]
fn a_faster_stream_has_more_speed_lines() {
    let streaks = |rate| {
        let mut race = becoming(Session {
            byte_rate: Some(rate),
            ..session(State::Thinking, Some(Pace::Streaming), 10)
        });
        play(&mut race, 2, 60, 0);
        count(&race, Kind::Streak)
    };
    assert!(streaks(16_384) >= 2 * streaks(128));
}

#[test]
fn a_long_wait_slows_to_a_blink_that_needs_no_frames() {
    let mut race = becoming(session(State::NeedsYou, None, 10));
    assert_eq!(play(&mut race, 59, 30, 59_000), Next::Frame);
    assert_eq!(play(&mut race, 2, 30, 61_000), Next::At(62_000));
    assert_eq!(
        [60_500, 62_500].map(|now| race.are_hazards_lit(car(&race), now)),
        [true, false]
    );
}

#[test]
fn a_hidden_tab_comes_back_calm() {
    let mut race = becoming(Session {
        compactions: 1,
        ..session(State::Tool, None, 81)
    });
    race.advance(3600.0, 0);
    assert_eq!(
        (
            car(&race).fill.value,
            car(&race).pit_stop,
            car(&race).particles.live.len()
        ),
        (0.9, 0.0, 0)
    );
}

#[test]
fn a_clean_exit_fades_and_a_crash_stays() {
    let after = |exit| {
        let mut race = becoming(Session {
            exit: Some(exit),
            ..session(State::Ended, None, 10)
        });
        let next = play(&mut race, 6, 60, 0);
        (car(&race).opacity(), count(&race, Kind::Smoke) > 0, next)
    };
    assert_eq!(after(Exit::Clean), (0.0, false, Next::Never));
    assert_eq!(after(Exit::Crashed), (1.0, true, Next::Frame));
}

#[test]
fn reduced_motion_keeps_each_state_s_sign_and_asks_for_no_frames() {
    let stalled = Session {
        is_stalled: true,
        ..session(State::Thinking, None, 10)
    };
    let signs = [
        (
            session(State::Thinking, Some(Pace::Revving), 10),
            Kind::Puff,
        ),
        (
            session(State::Thinking, Some(Pace::Steady), 10),
            Kind::Streak,
        ),
        (session(State::Tool, None, 10), Kind::Spark),
        (session(State::Error, None, 10), Kind::Smoke),
        (stalled, Kind::Soot),
    ];
    let mut race = Race::default();
    for (session, kind) in signs {
        show(
            &mut race,
            &[session],
            View {
                is_still: true,
                ..VIEW
            },
        );
        assert_eq!(race.advance(0.016, 0), Next::Never);
        assert!(count(&race, kind) > 0, "{kind:?}");
    }
}

#[test]
fn only_cars_near_the_view_exist_and_their_pools_are_bounded() {
    let sessions: Vec<_> = (0..500)
        .map(|id| Session {
            id: format!("c{id}"),
            ..session(State::Tool, None, 10)
        })
        .collect();
    let mut race = Race::default();
    show(
        &mut race,
        &sessions,
        View {
            top: 5000.0,
            ..VIEW
        },
    );
    play(&mut race, 2, 30, 0);
    assert!((20..30).contains(&race.cars().count()));
    assert!(
        race.cars()
            .all(|car| car.particles.live.len() <= particles::POOL)
    );
}

#[test]
fn the_mascot_wakes_with_a_stretch_and_celebrates_a_finish() {
    let mut race = becoming(session(State::Thinking, None, 10));
    let mut woken = Mascot::default();
    woken.take(Pose::Idle);
    (0..120).for_each(|_| woken.step());
    assert!(woken.left_hand.value > 0.8);
    (0..600).for_each(|_| woken.step());
    assert_eq!(woken.left_hand.value, 0.0);
    show(
        &mut race,
        &[Session {
            is_unseen: true,
            ..session(State::Idle, None, 10)
        }],
        VIEW,
    );
    assert_eq!(race.mascot.pose, Pose::Finished);
}

#[test]
fn the_mascot_does_not_smile_beside_a_crash() {
    let done = Session {
        is_unseen: true,
        ..session(State::Idle, None, 10)
    };
    let crashed = Session {
        id: "c2".into(),
        state: State::Ended,
        exit: Some(Exit::Crashed),
        ..done.clone()
    };
    let mut race = Race::default();
    show(&mut race, &[done, crashed], VIEW);
    assert_eq!(race.mascot.pose, Pose::Error);
}
