//! What release 7233a07 of this crate offered is still there, and its enums have gained no value.

use pitlane_shared::{
    Activity, Agent, AlertKind, AlertSettings, Board, ClientMessage, Command, Delta, Evidence,
    Exit, Mascot, MascotState, Millis, Pace, Reply, ServerMessage, Session, SessionPatch, State,
    Switch, Tally, Tokens, words,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// serde lists an enum's values when it is given another.
fn values_of<T: DeserializeOwned>(unknown: Value) -> String {
    let complaint = serde_json::from_value::<T>(unknown)
        .err()
        .map(|error| error.to_string())
        .unwrap_or_default();
    let quoted: Vec<&str> = complaint.split('`').skip(3).step_by(2).collect();
    quoted.join(" ")
}

#[test]
fn no_enum_has_a_new_value() {
    let word = || json!("?");
    assert_eq!(
        values_of::<State>(word()),
        "idle thinking tool needs_you error ended"
    );
    assert_eq!(
        values_of::<MascotState>(word()),
        "sleeping idle thinking working error needs_you"
    );
    assert_eq!(
        values_of::<Pace>(word()),
        "revving streaming steady coasting"
    );
    assert_eq!(
        values_of::<Evidence>(word()),
        "registry hook log title process"
    );
    assert_eq!(values_of::<Exit>(word()), "clean crashed");
    assert_eq!(
        values_of::<Activity>(word()),
        "thinking tool needs_you error unknown"
    );
    assert_eq!(
        values_of::<AlertKind>(word()),
        "needs_you error crash stall done context_full test"
    );
    assert_eq!(
        values_of::<Switch>(word()),
        "enabled beep bring_to_front done needs_you error crash stall context_full"
    );
    assert_eq!(
        values_of::<ServerMessage>(json!({"type": "?"})),
        "snapshot delta keep_alive"
    );
    assert_eq!(values_of::<ClientMessage>(json!({"type": "?"})), "presence");
    assert_eq!(values_of::<Reply>(json!({"status": "?"})), "ok error");
    assert_eq!(
        values_of::<Command>(json!({"type": "?"})),
        "focus dismiss mute snooze set_switch set_threshold test_alert clear_history stop"
    );
    assert_eq!(
        Agent::ALL.map(Agent::key),
        ["claude", "codex", "gemini", "pi", "opencode", "other"]
    );
}

#[test]
fn its_messages_are_still_read() {
    let snapshot = json!({"type": "snapshot", "protocol": 1, "build": "b", "seq": 4, "now": 9, "sessions": []});
    let delta = json!({"type": "delta", "seq": 5, "now": 9, "changed": [{"id": "c1", "state": "tool"}], "notice": null});
    for message in [snapshot, delta, json!({"type": "keep_alive", "now": 9})] {
        assert!(
            serde_json::from_value::<ServerMessage>(message.clone()).is_ok(),
            "{message}"
        );
    }
    let commands = json!([
        {"type": "focus"},
        {"type": "dismiss", "id": "c1"},
        {"type": "mute", "id": "c1", "muted": true},
        {"type": "snooze", "minutes": 5},
        {"type": "set_switch", "switch": "beep", "on": false},
        {"type": "set_threshold", "ms": 1},
    ]);
    assert!(serde_json::from_value::<Vec<Command>>(commands).is_ok());
    assert_eq!(pitlane_shared::PROTOCOL, 1);
    assert_eq!(pitlane_shared::SUBPROTOCOL, "pitlane");
    assert_eq!(pitlane_shared::token_subprotocol("a!"), "token.6121");
}

// The compiler checks that each function still has its released signature.
const _: for<'a> fn(&'a Board, &str) -> Option<&'a Session> = Board::session;
const _: fn(&Board) -> Option<&Session> = Board::most_urgent;
const _: fn(&Board, &Board) -> Delta = Board::diff;
const _: fn(&mut Board, Delta) = Board::apply;
const _: fn(&Delta) -> bool = Delta::is_empty;
const _: fn(&'static [Session]) -> Mascot = Mascot::of;
const _: fn(&Session, Option<&Session>) -> SessionPatch = Session::patch_from;
const _: fn(&mut Session, SessionPatch) = Session::apply;
const _: fn(&Session) -> Option<f64> = Session::fill;
const _: fn(&Session) -> Option<(u8, Millis)> = Session::urgency;
const _: [fn(&Session) -> bool; 3] = [Session::is_nearly_full, Session::is_live, Session::is_done];
const _: [fn(State) -> bool; 2] = [State::is_working, State::is_in_turn];
const _: fn(State) -> &'static str = State::key;
const _: fn(&str) -> Option<Agent> = Agent::from_key;
const _: fn(Agent) -> &'static str = Agent::title;
const _: fn(&AlertSettings, Switch) -> bool = AlertSettings::is_on;
const _: fn(&mut AlertSettings, Switch, bool) = AlertSettings::set;
const _: fn(Tokens) -> [u64; 4] = Tokens::parts;
const _: fn(Tokens) -> u64 = Tokens::total;
const _: fn(&mut Tally, &Tally) = Tally::add;
const _: fn(&Tally) -> String = Tally::cost;
const _: fn(&Session) -> &str = words::label;
const _: fn(&str) -> &str = words::tool;
const _: [fn(&Session) -> String; 3] = [words::request, words::percent, words::context];
const _: fn(Millis) -> String = words::duration;
const _: fn(u64) -> String = words::tokens;
const _: fn(&str) -> String = words::model;
const _: fn(u64, &str) -> String = words::count;
