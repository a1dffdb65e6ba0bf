#![expect(clippy::unwrap_used, reason = "in a test, a panic is the report")]

use pitlane_shared::{Board, Delta, Mascot, ServerMessage, Session, State};
use serde_json::json;

fn change(board: &mut Board, rng: &mut fastrand::Rng, next_id: &mut u32) {
    let count = board.sessions.len();
    match rng.u8(..8) {
        0 | 1 => {
            *next_id += 1;
            board.sessions.push(Session {
                id: format!("c{next_id}"),
                ..Session::default()
            });
        }
        2 if count > 0 => drop(board.sessions.remove(rng.usize(..count))),
        3 => board.health.problems = vec!["trouble".into(); rng.usize(..2)],
        4 | 5 => {
            let id = rng.u64(..5);
            board.notices.retain(|notice| notice.id != id);
            let notice = json!({"id": id, "at": rng.u8(..2), "kind": "done", "title": "", "body": "", "reachedDesktop": false});
            board
                .notices
                .extend(rng.bool().then(|| serde_json::from_value(notice).unwrap()));
            board.notices.sort_by_key(|notice| notice.id);
        }
        _ if count > 0 => {
            let session = &mut board.sessions[rng.usize(..count)];
            session.state = State::ALL[rng.usize(..6)];
            session.context_tokens = rng.bool().then(|| rng.u64(..3));
            session.current_tool = rng.bool().then(|| "Bash".into());
        }
        _ if rng.bool() => board.today = rng.bool().then(Default::default),
        _ => board.importing = rng.bool(),
    }
    board.mascot = Mascot::of(&board.sessions);
}

#[test]
fn a_snapshot_plus_deltas_equals_a_fresh_snapshot() {
    for seed in 0..100 {
        let (mut rng, mut next_id) = (fastrand::Rng::with_seed(seed), 0);
        let (mut source, mut copy) = (Board::default(), Board::default());
        for _ in 0..40 {
            let before = source.clone();
            for _ in 0..rng.u8(..4) {
                change(&mut source, &mut rng, &mut next_id);
            }
            let delta = before.diff(&source);
            assert_eq!(delta.is_empty(), before == source, "seed {seed}");
            let wire = serde_json::to_string(&ServerMessage::Delta(delta)).unwrap();
            let Ok(ServerMessage::Delta(delta)) = serde_json::from_str(&wire) else {
                panic!("{wire}")
            };
            copy.apply(delta);
            assert_eq!(copy, source, "seed {seed}");
        }
    }
}

#[test]
fn a_changed_session_is_flat_and_holds_only_what_changed() {
    let before = Session {
        id: "c1".into(),
        title: Some("old".into()),
        ..Session::default()
    };
    let after = Session {
        state: State::Tool,
        context_tokens: Some(21_000),
        title: None,
        ..before.clone()
    };
    let delta = Delta {
        seq: 8,
        now: 5,
        changed: vec![after.patch_from(Some(&before))],
        ..Delta::default()
    };
    assert_eq!(
        serde_json::to_value(ServerMessage::Delta(delta)).unwrap(),
        json!({"type": "delta", "seq": 8, "now": 5, "removed": [],
               "changed": [{"id": "c1", "state": "tool", "contextTokens": 21000, "title": null}]})
    );
}
