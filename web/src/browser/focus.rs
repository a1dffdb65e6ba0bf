//! Which session has the keyboard. When its row or its entry goes, the keyboard passes to the next.

use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement};

use super::app::App;
use super::page;

const ENTRIES: &str = ".waiting-list li:not(.gone) .subject";

#[derive(Clone, Copy)]
enum Place {
    Row(usize),
    Entry(usize),
}

/// The id of the session whose row, entry or details have the focus.
pub fn session() -> Option<String> {
    around_focus("[data-session]")?.get_attribute("data-session")
}

fn around_focus(selector: &str) -> Option<Element> {
    document().active_element()?.closest(selector).ok()?
}

pub fn keep(app: App) {
    let last = StoredValue::new(None);
    page::listen(&document(), "focusin", move || last.set_value(place(app)));
    // A click on the page itself gives the keyboard up.
    page::listen(&document(), "pointerdown", move || last.set_value(None));
    // An element loses the focus when it is only moved, too. This runs before any further key.
    page::on_rearranged(move || match last.get_value() {
        Some(lost) if document().active_element() == document().body().map(Into::into) => {
            restore(app, lost)
        }
        Some(_) => last.set_value(place(app)),
        None => {}
    });
}

fn place(app: App) -> Option<Place> {
    if let Some(entry) = around_focus(".waiting-list li") {
        let earlier = std::iter::successors(
            entry.previous_element_sibling(),
            Element::previous_element_sibling,
        );
        return Some(Place::Entry(earlier.count()));
    }
    // The toast's button goes by itself.
    if around_focus(".toast").is_some() {
        return Some(Place::Entry(0));
    }
    let id = session()?;
    let lineup = app.lineup.read_untracked();
    Some(Place::Row(
        lineup
            .lanes
            .iter()
            .position(|lane| lane.id == id)
            .unwrap_or(0),
    ))
}

fn restore(app: App, lost: Place) {
    if app.is_history_open.get_untracked() {
        return;
    }
    let lineup = app.lineup.get_untracked();
    let index = match lost {
        Place::Entry(index) if focus_entry(index).is_some() => return,
        Place::Entry(_) => 0,
        Place::Row(index) => index,
    };
    let same = app.cursor.get_untracked().and_then(|id| lineup.lane(&id));
    if let Some(lane) = same.or(lineup.lanes.get(index)).or(lineup.lanes.last()) {
        app.point_to(lane.id.clone());
    }
}

/// Of fewer entries, the last.
pub fn focus_entry(index: usize) -> Option<()> {
    let entries = document().query_selector_all(ENTRIES).ok()?;
    let entry = entries.get((index as u32).min(entries.length().checked_sub(1)?))?;
    entry.dyn_into::<HtmlElement>().ok()?.focus().ok()
}
