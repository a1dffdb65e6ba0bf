//! The keyboard.

use leptos::ev;
use leptos::prelude::*;
use pitlane_shared::Command;
use pitlane_web::filter::Filter;
use pitlane_web::waiting::can_dismiss;

use super::app::{App, Dialog};
use super::{focus, page};

pub const HELP: [(&str, &str); 18] = [
    ("↓ ↑ or j k", "Move between sessions"),
    ("Home End", "The first or the last"),
    ("Enter", "Show its details"),
    ("g", "Go to its terminal"),
    ("n", "Go to whoever has waited longest"),
    ("w", "Move to what waits for you"),
    ("r", "Answer it, or reply to it"),
    ("d", "Dismiss its mark of done or error"),
    ("D", "Dismiss every listed mark but the questions"),
    ("u", "Undo a dismissal"),
    ("m", "Mute or unmute it"),
    ("/", "Filter"),
    ("h", "History, or back to the race"),
    ("a", "Alerts"),
    ("z", "Snooze alerts for 30 minutes, or wake them"),
    ("s", "Sound on or off"),
    ("Esc", "Close, or clear the filter"),
    ("?", "This list"),
];

pub fn listen(app: App) {
    window_event_listener(ev::keydown, move |event| {
        let is_typing = document()
            .active_element()
            .is_some_and(|element| matches!(element.tag_name().as_str(), "INPUT" | "SELECT"));
        let has_modifier = event.ctrl_key() || event.meta_key() || event.alt_key();
        let key = event.key();
        // The keyboard passes to the next session, which a held key must not dismiss too.
        let is_held_down = event.repeat() && key == "d";
        if !has_modifier
            && !is_held_down
            && !event.default_prevented()
            && app.dialog.get_untracked().is_none()
            && (!is_typing || key == "Escape")
            && untrack(|| press(app, &key))
        {
            event.prevent_default();
        }
    });
}

/// Returns whether the key means anything.
fn press(app: App, key: &str) -> bool {
    let current = focus::session().and_then(|id| app.session(&id));
    match (key, current) {
        ("h", _) => app.is_history_open.update(|is_open| *is_open ^= true),
        ("Escape", _) if app.is_history_open.get() => app.is_history_open.set(false),
        // There the arrows scroll, and no session is under the keyboard.
        _ if app.is_history_open.get() && !["n", "a", "z", "s", "?"].contains(&key) => {
            return false;
        }
        ("ArrowDown" | "j", _) => step(app, |place, _| place.map_or(0, |place| place + 1)),
        ("ArrowUp" | "k", _) => step(app, |place, last| {
            place.map_or(last, |place| place.saturating_sub(1))
        }),
        ("Home", _) => step(app, |_, _| 0),
        ("End", _) => step(app, |_, last| last),
        ("g", Some(session)) => app.go_to(session.id),
        ("g" | "n", _) => app.send(Command::Focus { id: None }),
        ("w", _) => _ = focus::focus_entry(0),
        ("d", Some(session)) if can_dismiss(&session) => app.dismiss(vec![session.id]),
        ("D", _) => {
            let board = app.board.read();
            let filter = app.filter.read();
            let marked = board.sessions.iter().filter(|session| {
                can_dismiss(session) && !session.is_asking && filter.admits(&board, session)
            });
            app.dismiss(marked.map(|session| session.id.clone()).collect());
        }
        ("r", Some(session)) => return app.address(&session),
        ("u", _) => app.undo(),
        ("m", Some(session)) => app.send(Command::Mute {
            muted: !session.is_muted,
            id: session.id,
        }),
        ("/", _) => {
            app.is_filter_open.set(true);
            page::focus_soon("filter-text".into());
        }
        ("a", _) => app.dialog.set(Some(Dialog::Alerts)),
        ("z", _) => app.send(Command::Snooze {
            minutes: if app.board.read().alerts.snoozed_until.is_some() {
                0
            } else {
                30
            },
        }),
        ("s", _) => app.sound.toggle(),
        ("?", _) => app.dialog.set(Some(Dialog::Help)),
        ("Escape", _) if app.inspected.read().is_some() => app.close_details(),
        ("Escape", _) if app.is_filter_open.get() || app.filter.read().is_set() => {
            app.filter.set(Filter::default());
            app.is_filter_open.set(false);
            app.point_to_a_row();
        }
        _ => return false,
    }
    true
}

/// `choose` is given the cursor's place, if any, and the last place.
fn step(app: App, choose: fn(Option<usize>, usize) -> usize) {
    let lineup = app.lineup.get();
    let cursor = app.cursor.get();
    let Some(last) = lineup.lanes.len().checked_sub(1) else {
        return;
    };
    let place = choose(
        lineup
            .lanes
            .iter()
            .position(|lane| Some(&lane.id) == cursor.as_ref()),
        last,
    )
    .min(last);
    let id = lineup.lanes[place].id.clone();
    if app.inspected.read().is_some() {
        app.inspected.set(Some(id.clone()));
    }
    app.point_to(id);
}
