//! The scrolling board: the track, the pits, and the rows that are in view.

use leptos::html::{Canvas, Div};
use leptos::prelude::*;
use pitlane_shared::State;
use pitlane_web::headline;
use wasm_bindgen::JsCast;
use wasm_bindgen::closure::Closure;

use super::row::row;
use super::{button, text, when};
use crate::browser::app::{App, Viewport};
use crate::browser::page::{self, rem};

/// Rows this far outside the view are built too, so that scrolling does not uncover gaps.
const OVERSCAN: f64 = 160.0;
const MOST_POINTERS: usize = 3;

pub fn board(app: App, canvas: NodeRef<Canvas>) -> impl IntoView {
    let scroller = NodeRef::<Div>::new();
    let measure = move || {
        let Some(element) = scroller.get_untracked() else {
            return;
        };
        let pixels = |length: i32| f64::from(length) / page::zoom();
        app.viewport.set(Viewport {
            width: pixels(element.client_width()),
            height: pixels(element.client_height()),
            top: pixels(element.scroll_top()).max(0.0),
        });
    };
    scroller.on_load(move |element| {
        let on_resize = Closure::<dyn FnMut()>::new(measure).into_js_value();
        let _ = web_sys::ResizeObserver::new(on_resize.unchecked_ref())
            .map(|observer| observer.observe(&element));
    });

    let in_view = Memo::new(move |_| {
        let (lineup, viewport, cursor) = (app.lineup.read(), app.viewport.get(), app.cursor.read());
        let near = lineup.between(
            viewport.top - OVERSCAN,
            viewport.top + viewport.height + OVERSCAN,
        );
        // The row with the keyboard stays, or scrolling would drop the focus.
        let mut lanes: Vec<_> = near
            .iter()
            .chain(cursor.as_ref().and_then(|id| lineup.lane(id)))
            .collect();
        lanes.sort_by_key(|lane| lane.top as i64);
        lanes.dedup();
        lanes
            .into_iter()
            .map(|lane| lane.id.clone())
            .collect::<Vec<_>>()
    });
    let length = move |of: fn(&pitlane_web::lineup::Lineup) -> f64| {
        text(move || rem(of(&app.lineup.read())))
    };
    let is_mouse = |event: &web_sys::PointerEvent| event.pointer_type() == "mouse";
    let has_pits = move || app.lineup.read().lanes.iter().any(|lane| lane.is_in_pits);
    view! {
        <section class="board" aria-label="Sessions" class:stacked=move || app.lineup.read().track.tower == 0.0
            style:--tower=length(|lineup| lineup.track.tower) style:--start=length(|lineup| lineup.track.start)
            style:--finish=length(|lineup| lineup.track.finish) style:--pits=length(|lineup| lineup.pits_top)>
            <div class="scale" aria-hidden="true">
                <b>"On track"</b> <b class="what">"Context used"</b>
                <div><span>"0%"</span><span>"25%"</span><span>"50%"</span><span>"75%"</span><span>"100%"</span></div>
            </div>
            <div class="scroller" node_ref=scroller on:scroll=move |_| measure()
                on:pointerenter=move |event| app.is_pointed_at.set(is_mouse(&event)) on:pointerleave=move |_| app.is_pointed_at.set(false)>
                <div class="lanes" style:height=length(|lineup| lineup.height)>
                    <div class="asphalt"></div>
                    {when(has_pits, || view! { <h2 class="pits">"In the pits"</h2> }.into_any())}
                    <ul><For each=move || in_view.get() key=String::clone children=move |id| row(app, id) /></ul>
                    <canvas class="cars" node_ref=canvas aria-hidden="true"></canvas>
                </div>
            </div>
            {pointers(app)}
        </section>
    }
}

/// Whoever needs the user is never out of sight, whether scrolled away or filtered out.
fn pointers(app: App) -> impl IntoView {
    let hidden = Memo::new(move |_| {
        let (board, lineup, viewport) = (app.board.read(), app.lineup.read(), app.viewport.get());
        let mut waiting: Vec<_> = board
            .sessions
            .iter()
            .filter(|session| session.state == State::NeedsYou && session.is_live())
            .collect();
        waiting.sort_by_key(|session| session.state_since);
        let pointer = |session: &pitlane_shared::Session| {
            let direction = match lineup
                .lane(&session.id)
                .map(|lane| lane.top + lane.height / 2.0 - viewport.top)
            {
                Some(..0.0) => "↑ ",
                Some(depth) if depth > viewport.height => "↓ ",
                Some(_) => return None,
                None => "",
            };
            Some((
                session.id.clone(),
                format!(
                    "{direction}{} needs you",
                    headline::distinct_name(&board, session)
                ),
            ))
        };
        waiting.into_iter().filter_map(pointer).collect::<Vec<_>>()
    });
    let buttons = move || {
        let hidden = hidden.get();
        let more = hidden.get(MOST_POINTERS).map(|(id, _)| {
            (
                id.clone(),
                format!("and {} more", hidden.len() - MOST_POINTERS),
            )
        });
        let pointer = |(id, label): (String, String)| {
            button(
                "go",
                move || label.clone(),
                move || app.point_to(id.clone()),
            )
        };
        hidden
            .into_iter()
            .take(MOST_POINTERS)
            .chain(more)
            .map(pointer)
            .collect::<Vec<_>>()
    };
    view! { <div class="pointers">{buttons}</div> }
}
