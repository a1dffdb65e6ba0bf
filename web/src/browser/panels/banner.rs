//! The mascot and its bubble, in front of the grandstands.

use leptos::html::{Canvas, Section};
use leptos::prelude::*;
use pitlane_web::headline::{self, Headline};
use pitlane_web::sim::Pose;
use pitlane_web::waiting::{self, Cause, Entry};

use super::waiting::{List, Room};
use crate::browser::app::{App, Link};
use crate::browser::page;
use crate::browser::reactive::{flag, text, when};

pub fn banner(app: App, mascot: NodeRef<Canvas>, room: Room) -> impl IntoView {
    let entries = Memo::new(move |_| match app.link.get() {
        Link::Live => waiting::entries(&app.board.read()),
        _ => Vec::new(),
    });
    let list = List::new(app, entries, room);
    let headline = Memo::new(move |_| match app.link.get() {
        Link::Live => headline::while_nothing_waits(&app.board.read()),
        Link::Connecting => Headline::new("Connecting", "One moment.", "idle"),
        Link::Lost => Headline::new(
            "Disconnected",
            "This is the last I heard. I keep trying the sampler.",
            "error",
        ),
        Link::Locked => Headline::new(
            "I need the token",
            "Run “pitlane open” in a terminal.",
            "needs-you",
        ),
    });
    let calm = move || {
        view! {
            <div class="calm">
                <strong>{text(move || headline.read().title.clone())}</strong>
                <span>{text(move || headline.read().detail.clone())}</span>
            </div>
        }
        .into_any()
    };
    let tone = text(move || {
        entries
            .read()
            .first()
            .map_or(headline.read().tone, |first| first.cause.tone())
            .into()
    });
    let pose = text(move || {
        format!(
            "The mascot: {}",
            Pose::of(&app.board.read(), app.ticking_now()).words()
        )
    });
    let element = NodeRef::<Section>::new();
    element.on_load(move |banner| page::on_resize(&banner, move || app.steady_lanes.shifted()));
    view! {
        <section class="banner" aria-label="What waits for you" class:expanded=flag(move || list.is_expanded())
            node_ref=element style=("--sessions", text(move || app.board.read().sessions.len().to_string()))>
            {scenery()}
            <canvas class="mascot" node_ref=mascot role="img" aria-label=pose></canvas>
            <div class="bubble" data-tone=tone class:listing=flag(move || !list.is_empty())>
                {when(move || list.is_empty(), calm)}
                {list.view()}
            </div>
            <p class="visually-hidden" aria-live="polite" id="announcer">{text(move || announcement(app, &entries.read()))}</p>
        </section>
    }
}

fn announcement(app: App, entries: &[Entry]) -> String {
    const READ_OUT: usize = 3;
    let board = app.board.read();
    let waits = entries
        .iter()
        .rev()
        .filter(|entry| entry.cause <= Cause::Question);
    waits
        .take(READ_OUT)
        .map(|entry| headline::sentence(&board, entry) + ". ")
        .collect()
}

fn scenery() -> impl IntoView {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut crowd = [String::new(), String::new(), String::new()];
    for (stand, row, seat) in (0..2)
        .flat_map(|stand| (0..4).flat_map(move |row| (0..32).map(move |seat| (stand, row, seat))))
    {
        if let Some(shirts) = crowd.get_mut(rng.usize(..4)) {
            *shirts += &format!(
                "M{} {}h0",
                793 + stand * 420 + seat * 9 + row % 2 * 4 - row * 2,
                106 + row * 11
            );
        }
    }
    // Nothing in it comes from outside, and as markup it is a fraction of the size.
    let picture = format!(
        r##"<svg viewBox="0 0 1600 156" preserveAspectRatio="xMaxYMax slice">
<radialGradient id="lamp"><stop stop-color="#fff6d6" stop-opacity=".5"/><stop offset="1" stop-color="#fff6d6" stop-opacity="0"/></radialGradient>
<path class="hills" d="M0 134Q160 84 340 122T700 114T1100 120T1600 104V156H0Z"/>
<path class="stands" d="M760 156l25-60h298l25 60zM1180 156l25-60h298l25 60zM718.500 44h3v112h-3zM1142.500 44h3v112h-3zM1558.500 44h3v112h-3z"/>
<path class="roofs" d="M768 92l20-14h292l20 14zM1188 92l20-14h292l20 14z"/>
<g stroke-width="5" stroke-linecap="round" opacity=".75"><path stroke="#7f93c4" d="{}"/><path stroke="#d9a08c" d="{}"/><path stroke="#a687c0" d="{}"/></g>
<g class="glow" fill="url(#lamp)"><circle cx="720" cy="42" r="46"/><circle cx="1144" cy="42" r="46"/><circle cx="1560" cy="42" r="46"/></g>
<path stroke="#fff6d6" stroke-width="8" stroke-linecap="round" d="M710 41h20M1134 41h20M1550 41h20"/></svg>"##,
        crowd[0], crowd[1], crowd[2]
    );
    view! { <div class="scenery" aria-hidden="true" inner_html=picture></div> }
}
