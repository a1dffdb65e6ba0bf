//! What shows while the page itself does not: its title and its icon.

use std::time::Duration;

use leptos::prelude::*;
use pitlane_web::{headline, waiting};

use super::app::{App, Link};
use super::page;
use super::reactive::effect;

/// A browser takes some milliseconds to decode an icon, so a hidden tab keeps each for so long, unless a wait or an error begins.
const ICON_REST: Duration = Duration::from_secs(10);

pub fn follow(app: App) {
    let sign = Memo::new(move |_| match app.link.get() {
        Link::Lost => ("Disconnected · Pitlane".to_owned(), 0, ""),
        _ => {
            app.news.track();
            let board = app.board.read();
            let entries = waiting::entries(&board);
            let tone = entries.first().map_or("", |first| first.cause.tone());
            (headline::tab_title(&board, &entries), entries.len(), tone)
        }
    });
    effect(move || document().set_title(&sign.read().0));
    let tone = Memo::new(move |_| sign.read().2);
    let count = Memo::new(move |_| sign.read().1);
    let is_resting = RwSignal::new(false);
    let shown = StoredValue::new(None);
    effect(move || {
        let count = count.get();
        let tone = tone.get();
        let before = shown.get_value();
        let is_urgent = matches!(tone, "needs-you" | "error")
            && before.is_none_or(|(_, before)| before != tone);
        let may_wait = is_resting.get() && !app.is_visible.get() && !is_urgent;
        if may_wait || before == Some((count, tone)) {
            return;
        }
        shown.set_value(Some((count, tone)));
        let _ = page::element("favicon").map(|link| link.set_attribute("href", &icon(count, tone)));
        is_resting.set(true);
        set_timeout(move || is_resting.set(false), ICON_REST);
    });
}

fn icon(count: usize, tone: &str) -> String {
    let colour = match tone {
        "needs-you" => "ffb224",
        "error" => "ff8080",
        _ => "3ddc97",
    };
    let picture = match count.min(99) {
        0 => "<rect x='1' y='4' width='30' height='25' rx='11' fill='%23f0583f'/><rect x='5' y='9' width='22' height='15' rx='7' fill='%230e1522'/>\
              <path d='M12 14v5m8-5v5' stroke='%236fe3ff' stroke-width='4' stroke-linecap='round'/>"
            .to_owned(),
        count => format!(
            "<circle cx='16' cy='16' r='16' fill='%23{colour}'/><text x='16' y='23' text-anchor='middle' font-family='sans-serif' font-weight='700' font-size='21'>{count}</text>"
        ),
    };
    format!(
        "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 32 32'>{picture}</svg>"
    )
}
