//! Replays what the real agents did, through the real tracker, engine, parsers and hook dialects,
//! on a fake clock. Each case is played with its hook posts and without, and holds its own right
//! results.
//!
//! `CASE=name` plays the cases whose names hold that word, and prints each change of the board.

#![cfg(unix)]
#![expect(clippy::unwrap_used, reason = "in a test, a panic is the report")]

mod case;
mod files;
#[path = "../common/monitor.rs"]
#[expect(dead_code, reason = "the simulation uses the rest")]
mod monitor;
mod redaction;
mod replay;

use self::case::Case;
use self::replay::Replay;

fn play_all(has_hooks: bool) {
    let mut faults = Vec::new();
    for case in Case::all() {
        for fault in Replay::new(&case, has_hooks).play() {
            faults.push(format!("{} {fault}", case.name));
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn each_case_is_right_with_hooks() {
    play_all(true);
}

#[test]
fn each_case_is_right_without_hooks() {
    play_all(false);
}
