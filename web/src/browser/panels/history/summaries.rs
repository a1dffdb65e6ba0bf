//! What the race view says of the past: today's totals, and what happened while the user was away.

use leptos::prelude::*;
use leptos::task::spawn_local;
use pitlane_shared::{History, Millis, words};
use pitlane_web::past;

use super::request::{Depth, fetch};
use crate::browser::app::{App, Link};
use crate::browser::page;
use crate::browser::panels::button;
use crate::browser::reactive::{effect, text, when};

const SHORTEST_ABSENCE_MS: Millis = 5 * 60_000;

pub fn today(app: App) -> Memo<String> {
    text(move || {
        let board = app.board.read();
        let totals = board.today.as_ref().map(past::summary).unwrap_or_default();
        match board.import_percent {
            Some(percent) => format!("Reading old logs: {percent}%"),
            None if totals.is_empty() => totals,
            None => format!("Today: {totals}"),
        }
    })
}

pub fn while_away(app: App) -> AnyView {
    let news = RwSignal::new(String::new());
    let returned = Trigger::new();
    // When the user left and came back.
    let absence = RwSignal::new(None::<(Millis, Millis)>);
    // Remembered, so that closing the page counts as being away.
    let leave = move || {
        if page::remembered("left").is_none_or(|left| left.is_empty()) {
            page::remember("left", &app.now().to_string());
        }
    };
    page::listen(&window(), "blur", leave);
    page::listen(&window(), "pagehide", leave);
    page::listen(&window(), "focus", move || returned.notify());
    effect(move || {
        returned.track();
        if app.link.get() != Link::Live || !page::has_focus() {
            return;
        }
        let left = page::remembered("left").and_then(|left| left.parse::<Millis>().ok());
        let now = app.now();
        page::remember("left", "");
        if let Some(left) = left.filter(|left| now - left >= SHORTEST_ABSENCE_MS) {
            absence.set(Some((left, now)));
        }
    });
    // It is asked for again when an import ends, and after a clearing.
    let store = Memo::new(move |_| {
        app.board
            .with(|board| (board.importing, board.history_cleared_at))
    });
    effect(move || {
        let asked = absence.get();
        let store_then = store.get();
        let Some((left, back)) = asked else {
            return news.set(String::new());
        };
        spawn_local(async move {
            let answer = fetch(app, left, back, &Depth::Totals).await;
            if let Ok(history) = answer
                && (absence.get_untracked(), store.get_untracked()) == (asked, store_then)
            {
                let (is_importing, _) = store_then;
                news.set(news_of(&history, is_importing));
            }
        });
    });
    let bar = move || {
        let close = button("plain", || "Close".into(), move || absence.set(None));
        view! { <div class="away" role="status"><p>{text(move || news.get())}</p>{close}</div> }
            .into_any()
    };
    when(
        move || !news.read().is_empty() && app.link.get() != Link::Locked,
        bar,
    )
}

/// Empty if nothing happened.
fn news_of(history: &History, is_partial: bool) -> String {
    let summary = past::summary(&history.total);
    if summary.is_empty() {
        return summary;
    }
    let mut news = format!(
        "While you were away for {}: {summary}.",
        words::duration(history.to - history.from)
    );
    if let Some(wait) = history.waits.first() {
        news += &format!(
            " {} waited longest, {}.",
            wait.name,
            words::duration(wait.duration_ms)
        );
    }
    if is_partial {
        news += " That is partial: old logs are still being read.";
    }
    news
}
